import type { ModelProvider } from "@turnwise/transcript/provider";
import { Endpoint } from "../model/endpoint.ts";
import { listOf, numberOf, objectOf } from "../model/json.ts";
import { lookupTimeoutMs, statusOf } from "../model/status.ts";
import { chatProvider, type OpenAICompatibleOptions } from "./compatible.ts";

export type LMStudioOptions = Partial<Omit<OpenAICompatibleOptions, "dialect">>;

/** LM Studio's server, by default on port 1234, with `recoverTextCalls` on. */
export function lmstudio(options: LMStudioOptions = {}): ModelProvider {
  const { id = "lmstudio", baseURL = "http://127.0.0.1:1234", recoverTextCalls = true } = options;
  // LM Studio shows its address without the /v1 that its routes have.
  const settled = { ...options, id, recoverTextCalls, baseURL: baseURL.replace(/^(https?:\/\/[^/]+)\/?$/, "$1/v1") };
  const endpoint = new Endpoint(settled);
  const provider = chatProvider(settled, endpoint);
  return {
    ...provider,
    name: "LM Studio",
    status: () => statusOf(provider.models, "LM Studio has no models. Download one in the app, or with `lms get`."),

    /** The window is chosen each time a model is loaded, so it is not cached. Only LM Studio's own API has it. */
    async contextTokens(model = options.model) {
      if (options.contextTokens) return options.contextTokens;
      const reply = await endpoint
        .request("../api/v0/models", undefined, { timeoutMs: lookupTimeoutMs })
        .catch(() => ({}));
      const loaded = listOf(objectOf(reply).data)
        .map(objectOf)
        .filter((entry) => entry.state === "loaded" && (model ? entry.id === model : entry.type !== "embeddings"));
      return numberOf(loaded[0]?.loaded_context_length);
    },
  };
}
