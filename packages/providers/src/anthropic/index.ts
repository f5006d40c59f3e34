import type { Anthropic } from "@anthropic-ai/sdk";
import type { ModelInfo, ModelProvider } from "@turnwise/transcript/provider";
import { type Call, Endpoint, quietSdk } from "../http/endpoint.ts";
import { namingTool } from "../http/errors.ts";
import { defined, merge, objectOf } from "../http/json.ts";
import { reportUnusable } from "../http/notices.ts";
import { checkModelOptions, type VendorModelOptions, variable } from "../http/options.ts";
import { listedBy, Prices } from "../http/prices.ts";
import { lookupTimeoutMs, statusOf, withDefault } from "../http/status.ts";
import { messagesRequest } from "./request.ts";
import { MessagesStream } from "./stream.ts";

/** `baseURL` may be given with or without its `/v1`. */
export interface AnthropicOptions extends VendorModelOptions {
  /** Prompt caching, for five minutes. Default: on. A write costs more than plain input, so turn it off for one-shots. */
  cache?: boolean | undefined;
  /** Names for the `anthropic-beta` header. Setting that in `headers` would replace the ones that we need. */
  betas?: string[] | undefined;
}

const bindingBeta = "thinking-binding-controls-2026-08-01";

/** Anthropic's Messages API. Reads `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL`. */
export function anthropic(options: AnthropicOptions = {}): ModelProvider {
  checkModelOptions("anthropic()", options, { env: true, cache: true, betas: true });
  const { id = "anthropic", env, cache = true, betas = [], model: defaultModel = "claude-sonnet-5-5" } = options;
  const address = options.baseURL ?? variable(env, "ANTHROPIC_BASE_URL") ?? "https://api.anthropic.com";
  const apiKey = options.apiKey ?? (() => variable(env, "ANTHROPIC_API_KEY"));
  const baseURL = address.replace(/\/v1\/?$/, "");
  const endpoint = new Endpoint({ ...options, id, baseURL, apiKey }, "ANTHROPIC_API_KEY");
  const prices = new Prices(options, listedBy("anthropic", /^claude-/));
  let listed: ModelInfo[] = [];

  const sdk = <Result>(call: Call, use: (client: Anthropic) => PromiseLike<Result>): Promise<Result> =>
    endpoint.throughSdk(call, async (connection) => {
      const { Anthropic } = await import("@anthropic-ai/sdk");
      return use(new Anthropic({ ...connection, ...quietSdk, streamIdleTimeout: null, openTelemetry: false }));
    });

  async function models(): Promise<ModelInfo[]> {
    listed = await sdk({ timeoutMs: lookupTimeoutMs }, async (client) => {
      const found = new Map<string, ModelInfo>();
      for await (const model of client.models.list({ limit: 1000 })) {
        // A cursor that does not advance would never end.
        if (found.has(model.id)) break;
        found.set(model.id, infoOf(model));
      }
      return [...found.values()];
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
    contextTokens: async (model = defaultModel) =>
      (await prices.contextTokens(model)) ?? listed.find((known) => known.id === model)?.contextTokens,
    secrets: () => endpoint.secrets(),
    close: () => endpoint.close(),

    async step(request, emit) {
      const { model = defaultModel, context, signal } = request;
      const translator = new MessagesStream(emit);
      reportUnusable(request, emit);
      const body = merge(messagesRequest(request, { provider: id, model, cache }, emit), options.vendorOptions);
      const names = objectOf(body.thinking).block_binding ? [...betas, bindingBeta] : betas;
      const headers = { "anthropic-beta": names.join(",") || undefined };
      // `messages.create` would write to the console about models that are being retired.
      await sdk({ context, signal, translator }, (client) =>
        client.post("/v1/messages", { body, headers, stream: true }).asResponse(),
      ).catch(namingTool(request.tools));
      return prices.add(model, translator.end());
    },
  };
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
