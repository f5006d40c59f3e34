import type { JsonObject } from "@turnwise/transcript";
import type { ModelInfo } from "@turnwise/transcript/provider";
import { Endpoint } from "../http/endpoint.ts";
import { defined, listOf, numberOf, objectOf, textOf } from "../http/json.ts";
import { type VendorModelOptions, variable } from "../http/options.ts";
import { allPages } from "../http/pages.ts";
import type { Call, Service } from "../http/service.ts";
import { lookupTimeoutMs } from "../http/status.ts";

/** What we ask of Gemini, with plain requests or through Google's client. */
export interface GeminiApi extends Omit<Service, "request"> {
  generate(model: string, body: JsonObject, call: Call): Promise<unknown>;
  embed(model: string, contents: object[], call: Call): Promise<unknown>;
  models(): Promise<ModelInfo[]>;
}

export function plainApi(options: VendorModelOptions & { id: string }): GeminiApi {
  const { env } = options;
  const address =
    options.baseURL ?? variable(env, "GOOGLE_GEMINI_BASE_URL") ?? "https://generativelanguage.googleapis.com";
  const apiKey = options.apiKey ?? (() => variable(env, "GOOGLE_API_KEY", "GEMINI_API_KEY"));
  const endpoint = new Endpoint(
    { ...options, baseURL: address, apiKey },
    { keyVariable: "GOOGLE_API_KEY or GEMINI_API_KEY", headers: (key) => ({ "x-goog-api-key": key }) },
  );
  const root = /\/v1(alpha|beta)?\/*$/.test(endpoint.url.pathname) ? "" : "v1beta/";
  return {
    generate: (model, body, call) =>
      endpoint.request(`${root}${nameOf(model)}:streamGenerateContent?alt=sse`, body, call),
    embed(model, contents, call) {
      const requests = contents.map((content) => ({ model: nameOf(model), content }));
      return endpoint.request(`${root}${nameOf(model)}:batchEmbedContents`, { requests }, call);
    },
    models: () =>
      allPages(async (cursor) => {
        const path = `${root}models?pageSize=1000${cursor ? `&pageToken=${encodeURIComponent(cursor)}` : ""}`;
        const page = objectOf(await endpoint.request(path, undefined, { timeoutMs: lookupTimeoutMs }));
        return { models: usableAmong(listOf(page.models)), next: textOf(page.nextPageToken) };
      }),
    secrets: () => endpoint.secrets(),
    close: () => endpoint.close(),
  };
}

/** Those that can answer or embed. Vertex AI does not say what a model can do. */
export function usableAmong(entries: readonly unknown[]): ModelInfo[] {
  return entries.map(objectOf).flatMap((entry) => {
    const actions = entry.supportedGenerationMethods ?? entry.supportedActions;
    if (actions && !listOf(actions).some((action) => action === "generateContent" || action === "embedContent"))
      return [];
    const id = textOf(entry.name).replace(/^(publishers\/google\/)?models\//, "");
    return defined({
      id,
      name: textOf(entry.displayName) || undefined,
      contextTokens: numberOf(entry.inputTokenLimit),
    });
  });
}

/** The name is one segment of the path, whatever it holds. */
function nameOf(model: string): string {
  const [, folder = "models/", name = ""] = /^(models\/|tunedModels\/)?(.*)$/s.exec(model) ?? [];
  return folder + encodeURIComponent(name);
}
