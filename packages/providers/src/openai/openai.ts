import type { ModelInfo, ModelProvider } from "@turnwise/transcript/provider";
import type { OpenAI } from "openai";
import { clientService, type VendorClient } from "../http/client.ts";
import { embeddingsIn, embedInBatches } from "../http/embed.ts";
import { Endpoint } from "../http/endpoint.ts";
import { fitToModel, withCatalogFacts } from "../http/fit.ts";
import { listOf, objectOf } from "../http/json.ts";
import { reportUnusable } from "../http/notices.ts";
import { checkModelOptions, type VendorModelOptions, variable } from "../http/options.ts";
import { listedBy, Prices } from "../http/prices.ts";
import type { Service } from "../http/service.ts";
import { lookupTimeoutMs, statusOf, withDefault } from "../http/status.ts";
import { VendorOptions } from "../http/vendor-options.ts";
import { hostedTools } from "./hosted-tools.ts";
import { responsesRequest } from "./responses-request.ts";
import { ResponsesStream } from "./responses-stream.ts";

/** The options of `openai()`. */
export interface OpenAIOptions extends VendorModelOptions {
  /** A client such as `AzureOpenAI`. It addresses, signs and sends each request. */
  client?: VendorClient | undefined;
}

/** OpenAI's Responses API, with nothing stored on its side. Reads `OPENAI_API_KEY` and `OPENAI_BASE_URL`. */
export function openai(options: OpenAIOptions = {}): ModelProvider {
  checkModelOptions("openai()", options, { env: true, client: true });
  const { id = "openai", client, model: defaultModel = "gpt-6.1-sol" } = options;
  const service = client ? clientService({ ...options, id }, client) : endpointOf(id, options);
  const vendor = new VendorOptions(id, options.vendorOptions);
  const prices = new Prices(options, listedBy("openai", /^(ft:)?(gpt-|chatgpt|o\d|codex|text-embedding)/));

  async function models(): Promise<ModelInfo[]> {
    const reply = await service.request("models", undefined, { timeoutMs: lookupTimeoutMs });
    const data = listOf(objectOf(reply).data) as OpenAI.Model[];
    const usable = data.filter(
      (model) => !/audio|realtime|tts|transcribe|whisper|image|dall-e|sora|moderation/.test(model.id),
    );
    const named = usable.map((model) => ({ id: model.id }));
    return withDefault(await withCatalogFacts("openai", named), defaultModel);
  }

  return {
    kind: "model",
    id,
    name: "OpenAI",
    capabilities: { tools: true, images: true, files: true, output: true },
    status: () => statusOf(models),
    models,
    pricing: async (model = defaultModel) => (model ? prices.pricing(model) : undefined),
    contextTokens: (model = defaultModel) => prices.contextTokens(model),
    vendorTools: (given) => vendor.describeTools(given),
    secrets: () => service.secrets(),
    close: () => service.close(),

    async step(given, emit) {
      const { model = defaultModel, context, signal } = given;
      const request = await fitToModel(given, { vendor: "openai", model }, emit);
      const translator = new ResponsesStream(emit);
      reportUnusable(request, emit);
      const body = vendor.addTo(responsesRequest(request, id, model, emit), request);
      const watched = vendor.watching(translator, request, () => hostedTools(emit));
      const reading = service.request("responses", body, { context, signal, translator: watched });
      return prices.charge(model, translator, reading, emit);
    },

    async embed({ model = "text-embedding-3-small", texts, signal }) {
      const send = (input: string[]): Promise<unknown> =>
        service.request(
          "embeddings",
          { model, input, encoding_format: "float" } satisfies OpenAI.EmbeddingCreateParams,
          { signal },
        );
      return prices.add(model, await embedInBatches(texts, 256, (batch) => send(batch).then(embeddingsIn)));
    },
  };
}

function endpointOf(id: string, options: OpenAIOptions): Service {
  const { env } = options;
  const baseURL = options.baseURL ?? variable(env, "OPENAI_BASE_URL") ?? "https://api.openai.com/v1";
  const apiKey = options.apiKey ?? (() => variable(env, "OPENAI_API_KEY"));
  const headers = (key: string): Record<string, string | undefined> => ({
    authorization: `Bearer ${key}`,
    "openai-organization": variable(env, "OPENAI_ORG_ID"),
    "openai-project": variable(env, "OPENAI_PROJECT_ID"),
  });
  return new Endpoint({ ...options, id, baseURL, apiKey }, { keyVariable: "OPENAI_API_KEY", headers });
}
