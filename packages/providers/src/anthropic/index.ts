import type { Anthropic } from "@anthropic-ai/sdk";
import type { ModelInfo, ModelProvider } from "@turnwise/transcript/provider";
import { clientService, type VendorClient } from "../http/client.ts";
import { Endpoint } from "../http/endpoint.ts";
import { namingTool } from "../http/errors.ts";
import { fitToModel } from "../http/fit.ts";
import { defined, listOf, objectOf, textOf } from "../http/json.ts";
import { reportUnusable } from "../http/notices.ts";
import { checkModelOptions, type VendorModelOptions, variable } from "../http/options.ts";
import { allPages } from "../http/pages.ts";
import { listedBy, Prices } from "../http/prices.ts";
import type { Service } from "../http/service.ts";
import { lookupTimeoutMs, statusOf, withDefault } from "../http/status.ts";
import { maxResumes } from "../http/stop-reason.ts";
import { VendorOptions } from "../http/vendor-options.ts";
import { messagesRequest } from "./request.ts";
import { serverTools } from "./server-tools.ts";
import { MessagesStream } from "./stream.ts";

/** `baseURL` may be given with or without its `/v1`. */
export interface AnthropicOptions extends VendorModelOptions {
  /** A client such as `AnthropicBedrock` or `AnthropicVertex`. It addresses, signs and sends each request. */
  client?: VendorClient | undefined;
  /**
   * Prompt caching: for five minutes, which is the default, or for an hour with `"1h"`. A write costs more than plain
   * input, so turn it off for one-shots.
   */
  cache?: boolean | "1h" | undefined;
  /** Names for the `anthropic-beta` header. Setting that in `headers` would replace the ones that we need. */
  betas?: string[] | undefined;
}

const apiVersion = "2026-10-21";
const bindingBeta = "thinking-binding-controls-2026-08-01";

/** Anthropic's Messages API. Reads `ANTHROPIC_API_KEY` or else `ANTHROPIC_AUTH_TOKEN`, and `ANTHROPIC_BASE_URL`. */
export function anthropic(options: AnthropicOptions = {}): ModelProvider {
  checkModelOptions("anthropic()", options, { env: true, client: true, cache: true, betas: true });
  const { id = "anthropic", client, cache = true, betas = [], model: defaultModel = "claude-sonnet-5-5" } = options;
  const service = client ? clientService({ ...options, id }, client) : endpointOf(id, options);
  const vendor = new VendorOptions(id, options.vendorOptions);
  const prices = new Prices(options, listedBy("anthropic", /^claude-/));
  let listed: ModelInfo[] = [];

  async function models(): Promise<ModelInfo[]> {
    // Bedrock and Vertex have no such list.
    if (client && !("models" in client)) return options.model ? [{ id: options.model, isDefault: true }] : [];
    listed = await allPages(async (cursor) => {
      const path = `v1/models?limit=1000${cursor ? `&after_id=${encodeURIComponent(cursor)}` : ""}`;
      const page = objectOf(await service.request(path, undefined, { timeoutMs: lookupTimeoutMs }));
      const entries = listOf(page.data) as Anthropic.ModelInfo[];
      return { models: entries.map(infoOf), next: page.has_more ? textOf(page.last_id) : undefined };
    });
    return withDefault(listed, defaultModel);
  }

  return {
    kind: "model",
    id,
    name: "Anthropic",
    capabilities: { tools: true, images: true, files: true, output: true },
    status: () => statusOf(models),
    models,
    pricing: async (model = defaultModel) => (model ? prices.pricing(model) : undefined),
    contextTokens: async (model = defaultModel) =>
      (await prices.contextTokens(model)) ?? listed.find((known) => known.id === model)?.contextTokens,
    vendorTools: (given) => vendor.describeTools(given),
    secrets: () => service.secrets(),
    close: () => service.close(),

    async step(given, emit) {
      const { model = defaultModel, context, signal } = given;
      const request = await fitToModel(given, { vendor: "anthropic", model }, emit);
      const translator = new MessagesStream(emit);
      reportUnusable(request, emit);
      const body = vendor.addTo(messagesRequest(request, { provider: id, model, cache }, emit), request);
      const names = objectOf(body.thinking).block_binding ? [...betas, bindingBeta] : betas;
      const headers = { "anthropic-beta": names.join(",") || undefined };
      async function read(): Promise<void> {
        for (let resumes = 0, messages = body.messages; ; resumes++) {
          const watched = vendor.watching(translator, request, () => serverTools(emit));
          await service
            .request("v1/messages", { ...body, messages }, { context, signal, headers, translator: watched })
            .catch(namingTool(request.tools));
          const content = resumes < maxResumes && translator.resume();
          if (!content) break;
          messages = [...listOf(body.messages), { role: "assistant", content }];
        }
      }
      return prices.charge(model, translator, read(), emit);
    },
  };
}

function endpointOf(id: string, options: AnthropicOptions): Service {
  const { env } = options;
  const address = options.baseURL ?? variable(env, "ANTHROPIC_BASE_URL") ?? "https://api.anthropic.com";
  const apiKey = options.apiKey ?? (() => variable(env, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"));
  const headers = (key: string): Record<string, string> => ({
    "anthropic-version": apiVersion,
    authorization: `Bearer ${key}`,
  });
  const baseURL = address.replace(/\/v1\/?$/, "");
  return new Endpoint({ ...options, id, baseURL, apiKey }, { keyVariable: "ANTHROPIC_API_KEY", headers });
}

function infoOf({ id, display_name: name, max_input_tokens, capabilities }: Anthropic.ModelInfo): ModelInfo {
  const levels = ["low", "medium", "high", "xhigh", "max"] as const;
  const efforts = levels.filter((level) => capabilities?.effort?.[level]?.supported);
  return defined({
    id,
    name,
    contextTokens: max_input_tokens || undefined,
    efforts: efforts.length > 0 ? efforts : undefined,
  });
}
