import type { JsonObject } from "@turnwise/transcript";
import type { Optional } from "@turnwise/transcript/options";
import type { ModelProvider } from "@turnwise/transcript/provider";
import { Endpoint } from "../http/endpoint.ts";
import { listOf, numberOf, objectOf, textOf } from "../http/json.ts";
import { checkModelOptions } from "../http/options.ts";
import { lookupTimeoutMs, noModels, statusOf } from "../http/status.ts";
import { chatProvider, type OpenAICompatibleOptions } from "./compatible.ts";

/** LM Studio's server, by default on port 1234, with `recoverTextCalls` on. With no model named, the loaded one. */
export function lmstudio(options: Optional<Omit<OpenAICompatibleOptions, "dialect" | "env">> = {}): ModelProvider {
  checkModelOptions("lmstudio()", options, { capabilities: true, recoverTextCalls: true });
  const { id = "lmstudio", baseURL = "http://127.0.0.1:1234", recoverTextCalls = true } = options;
  // LM Studio shows its address without the /v1 that its routes have.
  const settled = { ...options, id, recoverTextCalls, baseURL: baseURL.replace(/^(https?:\/\/[^/]+)\/?$/, "$1/v1") };
  const endpoint = new Endpoint(settled);

  /** Only LM Studio's own API says what is loaded, and with what window. Both change at a click, so ask each time. */
  async function loaded(model = options.model): Promise<JsonObject | undefined> {
    const asked = endpoint.request("../api/v0/models", undefined, { timeoutMs: lookupTimeoutMs });
    return listOf(objectOf(await asked.catch(() => undefined)).data)
      .map(objectOf)
      .find((entry) => entry.state === "loaded" && (model ? entry.id === model : entry.type !== "embeddings"));
  }

  const provider = chatProvider(settled, endpoint, async () => textOf((await loaded())?.id));
  return {
    ...provider,
    name: "LM Studio",
    status: () => statusOf(provider.models, noModels.lmstudio),
    contextTokens: async (model) => options.contextTokens ?? numberOf((await loaded(model))?.loaded_context_length),
  };
}
