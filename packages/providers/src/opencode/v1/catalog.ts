import type { JsonObject } from "@turnwise/transcript";
import type { ModelInfo } from "@turnwise/transcript/provider";
import { defined, listOf, numberOf, objectOf, textOf } from "../../http/json.ts";
import type { Server } from "../server.ts";

/** Both replies hold API keys, so only the fields named here leave this function. */
export async function listModels(server: Server, cwd?: string): Promise<ModelInfo[]> {
  const [{ providers }, config] = await Promise.all([
    server.request<JsonObject>("GET", "/config/providers", { cwd }),
    server.request<JsonObject>("GET", "/config", { cwd }),
  ]);
  return listOf(providers)
    .map(objectOf)
    .flatMap((provider) =>
      Object.entries(objectOf(provider.models)).map(([key, model]) => {
        const { name, limit, variants } = objectOf(model);
        const id = `${provider.id}/${key}`;
        const efforts = Object.keys(objectOf(variants));
        return defined({
          id,
          name: textOf(name) || undefined,
          isDefault: id === config.model || undefined,
          contextTokens: numberOf(objectOf(limit).context) || undefined,
          efforts: efforts.length > 0 ? efforts : undefined,
        });
      }),
    );
}

export async function listModes(server: Server, cwd: string): Promise<string[]> {
  const agents = listOf(await server.request("GET", "/agent", { cwd })).map(objectOf);
  return agents.filter(({ mode, hidden }) => mode !== "subagent" && !hidden).map(({ name }) => textOf(name));
}
