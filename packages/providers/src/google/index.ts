import type { Models } from "@google/genai/web";
import type { ModelInfo, ModelProvider } from "@turnwise/transcript/provider";
import { embedInBatches } from "../http/embed.ts";
import { type Call, Endpoint } from "../http/endpoint.ts";
import { namingTool } from "../http/errors.ts";
import { defined } from "../http/json.ts";
import { reportUnusable } from "../http/notices.ts";
import { checkModelOptions, type VendorModelOptions, variable } from "../http/options.ts";
import { listedBy, Prices } from "../http/prices.ts";
import { lookupTimeoutMs, statusOf, withDefault } from "../http/status.ts";
import { configOf, contentsOf, readableMedia } from "./request.ts";
import { GeminiStream } from "./stream.ts";

/** The Gemini API. Reads `GOOGLE_API_KEY` or else `GEMINI_API_KEY`, and `GOOGLE_GEMINI_BASE_URL`. */
export function google(options: VendorModelOptions = {}): ModelProvider {
  checkModelOptions("google()", options, { env: true });
  const { id = "google", env, model: defaultModel = "gemini-3.8-flash" } = options;
  const address =
    options.baseURL ?? variable(env, "GOOGLE_GEMINI_BASE_URL") ?? "https://generativelanguage.googleapis.com";
  const apiKey = options.apiKey ?? (() => variable(env, "GOOGLE_API_KEY", "GEMINI_API_KEY"));
  const baseURL = address.replace(/\/v1beta\/?$/, "");
  const endpoint = new Endpoint({ ...options, id, baseURL, apiKey }, "GOOGLE_API_KEY or GEMINI_API_KEY");
  const prices = new Prices(options, listedBy("google", /^gemini-/));
  let listed: ModelInfo[] = [];

  const sdk = <Result>(call: Call, use: (models: Models) => Promise<Result>): Promise<Result> =>
    endpoint.throughSdk(call, async ({ apiKey, baseURL: baseUrl, fetch }) => {
      // This build reads no environment, prints nothing and leaves out Google Cloud's sign-in library.
      // Without `retryOptions` and `timeout` it has neither.
      const { GoogleGenAI } = await import("@google/genai/web");
      return use(new GoogleGenAI({ apiKey, httpOptions: { baseUrl, fetch } }).models);
    });

  async function models(): Promise<ModelInfo[]> {
    listed = await sdk({ timeoutMs: lookupTimeoutMs }, async (client) => {
      const found: ModelInfo[] = [];
      const seen = new Set<string>();
      const all = await client.list({ config: { pageSize: 1000 } });
      for await (const { name = "", displayName, inputTokenLimit, supportedActions = [] } of all) {
        // A cursor that does not advance would never end.
        if (seen.has(name)) break;
        seen.add(name);
        if (!supportedActions.some((action) => action === "generateContent" || action === "embedContent")) continue;
        found.push(defined({ id: name.replace(/^models\//, ""), name: displayName, contextTokens: inputTokenLimit }));
      }
      return found;
    });
    return withDefault(listed, defaultModel);
  }

  return {
    kind: "model",
    id,
    name: "Google Gemini",
    capabilities: { tools: true, images: true, files: true, output: true },
    status: () => statusOf(models),
    models,
    contextTokens: async (model = defaultModel) =>
      (await prices.contextTokens(model)) ?? listed.find((known) => known.id === model)?.contextTokens,
    secrets: () => endpoint.secrets(),
    close: () => endpoint.close(),

    async step(request, emit) {
      const { context, signal } = request;
      const model = (request.model ?? defaultModel).replace(/^models\//, "");
      const translator = new GeminiStream(emit);
      reportUnusable(request, emit, readableMedia);
      const contents = contentsOf(request, id, model);
      const httpOptions = { extraBody: options.vendorOptions };
      const config = { ...configOf(request, model, emit), httpOptions, automaticContinuation: false };
      await sdk({ context, signal, translator }, (client) =>
        client.generateContentStream({ model, contents, config }),
      ).catch(namingTool(request.tools));
      return prices.add(model, translator.end());
    },

    embed: ({ model = "gemini-embedding-001", texts, signal }) =>
      embedInBatches(texts, 100, async (batch) => {
        // Bare strings would become one content, and so one vector, on the multimodal models.
        const contents = batch.map((text) => ({ parts: [{ text }] }));
        const { embeddings = [] } = await sdk({ signal }, (client) => client.embedContent({ model, contents }));
        return { vectors: embeddings.map(({ values }) => values) };
      }),
  };
}
