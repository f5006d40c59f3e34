import type { ModelInfo, ModelProvider } from "@turnwise/transcript/provider";
import { embedInBatches } from "../http/embed.ts";
import { namingTool } from "../http/errors.ts";
import { fitToModel, withCatalogFacts } from "../http/fit.ts";
import { listOf, objectOf } from "../http/json.ts";
import { reportUnusable } from "../http/notices.ts";
import { checkModelOptions, type VendorModelOptions } from "../http/options.ts";
import { listedBy, Prices } from "../http/prices.ts";
import { statusOf, withDefault } from "../http/status.ts";
import { VendorOptions } from "../http/vendor-options.ts";
import { plainApi } from "./api.ts";
import { bodyOf } from "./body.ts";
import { builtInTools } from "./built-in-tools.ts";
import { clientApi, type GoogleClient } from "./client.ts";
import { configOf, contentsOf, readableMedia } from "./request.ts";
import { GeminiStream } from "./stream.ts";

/** `baseURL` may end in the API's version. Without one it is `v1beta`, which has the preview models. */
export interface GoogleOptions extends VendorModelOptions {
  /** A `GoogleGenAI`, such as one for Vertex AI. It addresses, signs and sends each request. */
  client?: GoogleClient | undefined;
}

/** The Gemini API. Reads `GOOGLE_API_KEY` or else `GEMINI_API_KEY`, and `GOOGLE_GEMINI_BASE_URL`. */
export function google(options: GoogleOptions = {}): ModelProvider {
  checkModelOptions("google()", options, { env: true, client: true });
  const { id = "google", client, model: defaultModel = "gemini-3.8-flash" } = options;
  const api = client ? clientApi({ ...options, id }, client) : plainApi({ ...options, id });
  const vendor = new VendorOptions(id, options.vendorOptions);
  const prices = new Prices(options, listedBy("google", /^gemini-/));
  let listed: ModelInfo[] = [];

  async function models(): Promise<ModelInfo[]> {
    listed = await withCatalogFacts("google", await api.models());
    return withDefault(listed, defaultModel);
  }

  return {
    kind: "model",
    id,
    name: "Google Gemini",
    capabilities: { tools: true, images: true, files: true, output: true },
    status: () => statusOf(models),
    models,
    pricing: async (model = defaultModel) => (model ? prices.pricing(model) : undefined),
    contextTokens: async (model = defaultModel) =>
      (await prices.contextTokens(model)) ?? listed.find((known) => known.id === model)?.contextTokens,
    vendorTools: (given) => vendor.describeTools(given),
    secrets: () => api.secrets(),
    close: () => api.close(),

    async step(given, emit) {
      const { context, signal } = given;
      const model = (given.model ?? defaultModel).replace(/^models\//, "");
      const request = await fitToModel(given, { vendor: "google", model }, emit);
      const translator = new GeminiStream(emit);
      reportUnusable(request, emit, readableMedia);
      const contents = contentsOf(request, id, model);
      const isMixed = request.tools.length > 0 && vendor.toolsFor(request).length > 0;
      const ours = bodyOf(contents, configOf(request, model, emit), { isMixed, isVertex: client?.vertexai === true });
      const watched = vendor.watching(translator, request, () => builtInTools(emit));
      const reading = api
        .generate(model, vendor.addTo(ours, request), { context, signal, translator: watched })
        .catch(namingTool(request.tools));
      return prices.charge(model, translator, reading, emit);
    },

    embed: ({ model = "gemini-embedding-001", texts, signal }) =>
      embedInBatches(texts, 100, async (batch) => {
        // Bare strings would become one content, and so one vector, on the multimodal models.
        const contents = batch.map((text) => ({ parts: [{ text }] }));
        const embeddings = listOf(objectOf(await api.embed(model, contents, { signal })).embeddings);
        return { vectors: embeddings.map((embedding) => objectOf(embedding).values) };
      }),
  };
}
