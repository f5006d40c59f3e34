import { TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames, givenOptions, type Optional } from "@turnwise/transcript/options";
import type { ModelInfo, ModelProvider, ModelRequest, StepResult } from "@turnwise/transcript/provider";
import { MODEL_CAPABILITIES } from "../define.ts";
import { type Emit, recoverable } from "../http/answer.ts";
import { knownModel, vendorAt } from "../http/catalog.ts";
import { embeddingsIn, embedInBatches } from "../http/embed.ts";
import { Endpoint } from "../http/endpoint.ts";
import { badResponse, windowIn } from "../http/errors.ts";
import { fitToModel, withCatalogFacts, withoutImages } from "../http/fit.ts";
import { defined, listOf, numberOf, objectOf, textOf } from "../http/json.ts";
import { reportUnusable } from "../http/notices.ts";
import type { VendorModelOptions } from "../http/options.ts";
import { checkModelOptions } from "../http/options.ts";
import { isLocal } from "../http/price.ts";
import { listedAt, Prices } from "../http/prices.ts";
import type { Call } from "../http/service.ts";
import { isEmbedder, lookupTimeoutMs, soleModel, statusOf, withDefault } from "../http/status.ts";
import { VendorOptions } from "../http/vendor-options.ts";
import { ChatRequests } from "./chat-request.ts";
import { ChatStream } from "./chat-stream.ts";
import { type DialectName, dialectAt, dialects } from "./dialects.ts";
import { chatTools, hostedTools } from "./hosted-tools.ts";
import { responsesRequest } from "./responses-request.ts";
import { ResponsesStream } from "./responses-stream.ts";

/** `id` and `baseURL` have no defaults, since this may be any server. */
export interface OpenAICompatibleOptions extends VendorModelOptions {
  id: string;
  /** The API's root, which usually ends in `/v1`. */
  baseURL: string;
  /** Whose rules to follow. Default: told from `baseURL`, so set it when a proxy hides the service. */
  dialect?: DialectName | undefined;
  /** Default: tools, images and structured output, but no files. */
  capabilities?: Optional<ModelProvider["capabilities"]> | undefined;
  /** Takes a complete call that the model wrote as text for a call. Default: off. */
  recoverTextCalls?: boolean | undefined;
}

/** Any server that speaks chat completions. It has no variables of its own, so its key never comes from `env`. */
export function openaiCompatible(options: OpenAICompatibleOptions): ModelProvider {
  checkModelOptions("openaiCompatible()", options, {
    env: true,
    dialect: true,
    capabilities: true,
    recoverTextCalls: true,
  });
  return chatProvider(options, new Endpoint(options));
}

/** `currentModel` asks the server which model to use when none is named. */
export function chatProvider(
  options: OpenAICompatibleOptions,
  endpoint: Endpoint,
  currentModel?: () => Promise<string | undefined>,
): ModelProvider {
  checkOptionNames("`capabilities`", options.capabilities, MODEL_CAPABILITIES);
  const { id } = options;
  const dialect = options.dialect ? dialects[options.dialect] : dialectAt(endpoint.url);
  if (!dialect) {
    const remedy = `Use one of ${Object.keys(dialects).join(", ")}.`;
    throw new TurnwiseError({ code: "invalid-config", problem: `There is no dialect "${options.dialect}".`, remedy });
  }
  const vendor = new VendorOptions(id, options.vendorOptions);
  const requests = new ChatRequests(id, dialect, vendor);
  const prices = new Prices(options, listedAt(endpoint.url));
  /** Whose models these are, in the catalog. */
  const maker = options.dialect ?? vendorAt(endpoint.url);
  /** Azure's older addresses, which name a deployment, have only chat completions. */
  const hasResponses = !endpoint.url.pathname.includes("/deployments/");
  /** What overflows have taught us, by model. */
  const windows = new Map<string | undefined, number | undefined>();
  let listed: ModelInfo[] = [];
  let defaultModel = options.model;

  async function models(call: Call = {}): Promise<ModelInfo[]> {
    listed = modelsIn(await endpoint.request("models", undefined, { ...call, timeoutMs: lookupTimeoutMs }));
    return withDefault(await withCatalogFacts(maker, listed), options.model);
  }

  async function soleAmong(call: Call, wantsEmbedder: boolean): Promise<string> {
    const all = await models(call);
    return soleModel(id, all.length === 1 ? all : all.filter((model) => isEmbedder(model.id) === wantsEmbedder));
  }

  async function chatStep(given: ModelRequest, model: string, emit: Emit): Promise<StepResult> {
    const { context, signal } = given;
    const sees = options.capabilities?.images ?? (await knownModel(maker, model))?.takesImages ?? !dialect.textOnly;
    const settings = dialect.settings?.(given, model, emit) ?? given.settings;
    const request = { ...(sees ? given : withoutImages(given, model, emit)), settings };
    const translator = new ChatStream(emit, recoverable(request, options.recoverTextCalls ?? false));
    const watched = vendor.watching(translator, request, () => chatTools(emit));
    const reading = endpoint.request("chat/completions", requests.body(request, model), {
      context,
      signal,
      translator: watched,
    });
    return prices.charge(model, translator, reading, emit);
  }

  async function responsesStep(request: ModelRequest, model: string, emit: Emit): Promise<StepResult> {
    const { context, signal } = request;
    const translator = new ResponsesStream(emit);
    const body = vendor.addTo(responsesRequest(request, id, model, emit), request);
    const watched = vendor.watching(translator, request, () => hostedTools(emit));
    const reading = endpoint.request("responses", body, { context, signal, translator: watched });
    return prices.charge(model, translator, reading, emit);
  }

  return {
    kind: "model",
    id,
    capabilities: {
      tools: true,
      images: true,
      files: false,
      output: true,
      ...dialect.capabilities,
      ...givenOptions(options.capabilities),
    },
    status: () => statusOf(models),
    models: () => models(),
    vendorTools: (given) => vendor.describeTools(given),
    secrets: () => endpoint.secrets(),
    close: () => endpoint.close(),

    async step(request, emit) {
      const { context, signal } = request;
      let model = request.model || defaultModel || (await currentModel?.());
      if (!model) model = defaultModel = await soleAmong({ context, signal }, false);
      reportUnusable(request, emit);
      const fitted = await fitToModel(request, { vendor: maker, model }, emit);
      const usesResponses = hasResponses && request.tools.length > 0 && dialect.needsResponsesForTools?.(model);
      try {
        return await (usesResponses ? responsesStep : chatStep)(fitted, model, emit);
      } catch (error) {
        if (windowIn(error)) windows.set(model, windowIn(error));
        throw error;
      }
    },

    async pricing(model = defaultModel) {
      if (isLocal(endpoint.url)) return "free";
      // OpenRouter says what it billed with each answer.
      return model && dialect !== dialects.openrouter ? prices.pricing(model) : undefined;
    },

    /** Asks the server nothing: not every one lists its models, and a turn should cost one request. */
    async contextTokens(model = defaultModel) {
      return (
        options.contextTokens ??
        windows.get(model) ??
        listed.find((known) => known.id === model)?.contextTokens ??
        prices.contextTokens(model)
      );
    },

    async embed({ model: named, texts, signal }) {
      const model = named ?? (await soleAmong({ signal }, true));
      const send = async (input: string[]): Promise<ReturnType<typeof embeddingsIn>> =>
        embeddingsIn(await endpoint.request("embeddings", { model, input }, { signal }));
      return prices.add(model, await embedInBatches(texts, 128, send));
    },
  };
}

function modelsIn(reply: unknown): ModelInfo[] {
  const entries = Array.isArray(reply) ? reply : objectOf(reply).data;
  // Ollama with no models sends null.
  if (entries === undefined) throw badResponse("The reply is not a list of models.");
  return listOf(entries)
    .map(objectOf)
    .filter(({ id }) => textOf(id) !== "")
    .map((entry) =>
      defined({
        id: textOf(entry.id),
        name: textOf(entry.name) || undefined,
        // vLLM, OpenRouter, Groq, Mistral and llama.cpp each have a name for it.
        contextTokens: numberOf(
          entry.max_model_len ??
            entry.context_length ??
            entry.context_window ??
            entry.max_context_length ??
            objectOf(entry.meta).n_ctx,
        ),
      }),
    );
}
