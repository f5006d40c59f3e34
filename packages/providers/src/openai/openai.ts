import type { ModelInfo, ModelProvider } from "@turnwise/transcript/provider";
import type { OpenAI } from "openai";
import { embeddingsIn, embedInBatches } from "../http/embed.ts";
import { type Call, Endpoint, quietSdk } from "../http/endpoint.ts";
import { merge } from "../http/json.ts";
import { reportUnusable } from "../http/notices.ts";
import { checkModelOptions, type VendorModelOptions, variable } from "../http/options.ts";
import { listedBy, Prices } from "../http/prices.ts";
import { lookupTimeoutMs, statusOf, withDefault } from "../http/status.ts";
import { responsesRequest } from "./responses-request.ts";
import { ResponsesStream } from "./responses-stream.ts";

/** OpenAI's Responses API, with nothing stored on its side. Reads `OPENAI_API_KEY` and `OPENAI_BASE_URL`. */
export function openai(options: VendorModelOptions = {}): ModelProvider {
  checkModelOptions("openai()", options, { env: true });
  const { id = "openai", env, model: defaultModel = "gpt-6.1-sol" } = options;
  const baseURL = options.baseURL ?? variable(env, "OPENAI_BASE_URL") ?? "https://api.openai.com/v1";
  const apiKey = options.apiKey ?? (() => variable(env, "OPENAI_API_KEY"));
  const endpoint = new Endpoint({ ...options, id, baseURL, apiKey }, "OPENAI_API_KEY");
  const prices = new Prices(options, listedBy("openai", /^(ft:)?(gpt-|chatgpt|o\d|codex|text-embedding)/));

  const sdk = <Result>(call: Call, use: (client: OpenAI) => PromiseLike<Result>): Promise<Result> =>
    endpoint.throughSdk(call, async (connection) =>
      use(new (await import("openai")).OpenAI({ ...connection, ...quietSdk })),
    );

  async function models(): Promise<ModelInfo[]> {
    const { data } = await sdk({ timeoutMs: lookupTimeoutMs }, (client) => client.models.list());
    const usable = data.filter(
      (model) => !/audio|realtime|tts|transcribe|whisper|image|dall-e|sora|moderation/.test(model.id),
    );
    return withDefault(
      usable.map((model) => ({ id: model.id })),
      defaultModel,
    );
  }

  return {
    kind: "model",
    id,
    name: "OpenAI",
    capabilities: { tools: true, images: true, files: true, output: true },
    status: () => statusOf(models),
    models,
    contextTokens: (model = defaultModel) => prices.contextTokens(model),
    secrets: () => endpoint.secrets(),
    close: () => endpoint.close(),

    async step(request, emit) {
      const { model = defaultModel, context, signal } = request;
      const translator = new ResponsesStream(emit);
      reportUnusable(request, emit);
      const body = merge(responsesRequest(request, id, model, emit), options.vendorOptions);
      await sdk({ context, signal, translator }, (client) => client.responses.create(body).asResponse());
      return prices.add(model, translator.end());
    },

    async embed({ model = "text-embedding-3-small", texts, signal }) {
      const send = (input: string[]): Promise<unknown> =>
        sdk({ signal }, (client) => client.embeddings.create({ model, input, encoding_format: "float" }));
      return prices.add(model, await embedInBatches(texts, 256, (batch) => send(batch).then(embeddingsIn)));
    },
  };
}
