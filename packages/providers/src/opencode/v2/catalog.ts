import type { JsonObject } from "@turnwise/transcript";
import type { ModelInfo } from "@turnwise/transcript/provider";
import { defined, listOf, numberOf, objectOf, textOf } from "../../http/json.ts";
import type { Server } from "../server.ts";

export async function recordOfData(server: Server, path: string, cwd?: string): Promise<JsonObject> {
  return objectOf(objectOf(await server.request("GET", path, { cwd })).data);
}

export async function listOfData(server: Server, path: string, cwd?: string): Promise<JsonObject[]> {
  return listOf(objectOf(await server.request("GET", path, { cwd })).data).map(objectOf);
}

/** The replies hold API keys, so only the fields named here leave this function. */
export async function listModels(server: Server, cwd?: string): Promise<ModelInfo[]> {
  const models = await listOfData(server, "/model", cwd);
  const usual = await defaultModel(server, cwd);
  return models.map(({ providerID, id, name, limit, variants }) => {
    const efforts = listOf(variants).map((variant) => textOf(objectOf(variant).id));
    return defined({
      id: `${providerID}/${id}`,
      name: textOf(name) || undefined,
      isDefault: (providerID === usual?.providerID && id === usual?.id) || undefined,
      contextTokens: numberOf(objectOf(limit).context) || undefined,
      efforts: efforts.length > 0 ? efforts : undefined,
    });
  });
}

export async function defaultModel(
  server: Server,
  cwd?: string,
): Promise<{ providerID: string; id: string } | undefined> {
  const { providerID, id } = await recordOfData(server, "/model/default", cwd);
  return id ? { providerID: textOf(providerID), id: textOf(id) } : undefined;
}

/** The default comes first. */
export async function listModes(server: Server, cwd: string): Promise<string[]> {
  const agents = await listOfData(server, "/agent", cwd);
  return agents.filter(({ mode, hidden }) => mode !== "subagent" && !hidden).map(({ id }) => textOf(id));
}
