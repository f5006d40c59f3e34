import type { LanguageModelV4, LanguageModelV4Message, LanguageModelV4StreamPart } from "@ai-sdk/provider";
import { TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames, givenOptions, type Optional } from "@turnwise/transcript/options";
import type { ModelProvider } from "@turnwise/transcript/provider";
import { defineModel, MODEL_CAPABILITIES } from "../define.ts";
import { fitToModel } from "../http/fit.ts";
import { objectOf } from "../http/json.ts";
import { reportUnusable } from "../http/notices.ts";
import { checkModelOptions, type HttpModelOptions } from "../http/options.ts";
import { listedBy, Prices } from "../http/prices.ts";
import { Relay, secretsOf } from "../http/relay.ts";
import { maxResumes } from "../http/stop-reason.ts";
import { VendorOptions } from "../http/vendor-options.ts";
import { callOptions, namespaceOf, usesResponses } from "./request.ts";
import { PartStream } from "./stream.ts";

/** A language model of the AI SDK, such as `mistral("mistral-large-latest")`. Your own copy and version of it fits. */
export interface AISDKModel {
  readonly specificationVersion: "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<unknown>;
}

/** The address, key and `fetch` are the model's own. `vendorOptions` are what the AI SDK calls `providerOptions`. */
export interface AISDKOptions extends Omit<HttpModelOptions, "baseURL" | "apiKey" | "fetch" | "model"> {
  /** Default: tools, images, files and structured output. */
  capabilities?: Optional<ModelProvider["capabilities"]> | undefined;
}

/** Makes a provider of one AI SDK model. `id` defaults to the name of the model's own provider. */
export function fromAISDK(given: AISDKModel, options: AISDKOptions = {}): ModelProvider {
  checkModelOptions("fromAISDK()", options, { capabilities: true });
  checkOptionNames("`capabilities`", options.capabilities, MODEL_CAPABILITIES);
  const model = checked(given);
  const { modelId } = model;
  const { id = namespaceOf(model), headers } = options;
  const vendor = new VendorOptions(id, options.vendorOptions);
  const isLocal = /^(ollama|lm-?studio)/.test(model.provider);
  const prices = new Prices(options, isLocal ? undefined : listedBy(namespaceOf(model), /./));
  let secrets = secretsOf(headers);
  const relay = new Relay({ ...options, id }, () => secrets);

  return defineModel({
    id,
    capabilities: { tools: true, images: true, files: true, output: true, ...givenOptions(options.capabilities) },
    models: async () => [{ id: modelId, isDefault: true }],
    pricing: async () => (isLocal ? "free" : prices.pricing(modelId)),
    contextTokens: () => prices.contextTokens(modelId),
    vendorTools: (vendorOptions) => vendor.describeTools(vendorOptions),
    secrets: () => secrets,
    close: async () => relay.close(),

    async step(request, emit) {
      if (request.model !== undefined && request.model !== modelId) {
        const problem = `"${id}" is the one model ${modelId}, not ${request.model}.`;
        throw new TurnwiseError({ code: "unknown-model", problem, remedy: "Call `fromAISDK` once for each model." });
      }
      reportUnusable(request, emit);
      const fitted = await fitToModel(request, { vendor: namespaceOf(model), model: modelId }, emit);
      const call = callOptions(fitted, { id, model, vendor }, emit);
      const reply = new PartStream(request, emit, usesResponses(model));
      let { prompt } = call;
      async function open(abortSignal: AbortSignal): Promise<AsyncIterable<LanguageModelV4StreamPart>> {
        secrets = secretsOf(headers, await headersOf(model));
        return withErrorsThrown((await model.doStream({ ...call, prompt, headers, abortSignal })).stream);
      }
      async function read(): Promise<void> {
        for (let resumes = 0; ; resumes++) {
          await relay.run(
            open,
            { push: (part) => reply.push(part), end: () => reply.check() },
            { signal: request.signal },
          );
          const content = resumes < maxResumes && reply.resume();
          if (!content) return;
          prompt = [...call.prompt, { role: "assistant", content } as unknown as LanguageModelV4Message];
        }
      }
      return prices.charge(modelId, reply, read(), emit);
    },
  });
}

/** The two versions differ in the form of a file and in `reasoning`, which `callOptions` sees to. */
function checked(model: AISDKModel): LanguageModelV4 {
  if (typeof model?.doStream !== "function") {
    throw new TurnwiseError({
      code: "invalid-config",
      problem: "`fromAISDK` was not given a language model.",
      remedy: 'Pass what a provider makes of a name, such as `mistral("mistral-large-latest")`.',
    });
  }
  if (model.specificationVersion === "v3" || model.specificationVersion === "v4") return model as LanguageModelV4;
  throw new TurnwiseError({
    code: "invalid-config",
    problem: `${model.modelId} follows version ${model.specificationVersion} of the AI SDK's specification, and Turnwise knows v3 and v4.`,
    remedy: "Use a release of its provider for AI SDK 6 or 7, or update Turnwise.",
  });
}

/** The specification does not show a model's key, which we must know to hide it. The AI SDK's own providers keep it here. */
async function headersOf(model: object): Promise<unknown> {
  const { headers } = objectOf(objectOf(model).config);
  return typeof headers === "function" ? headers() : headers;
}

async function* withErrorsThrown(
  parts: AsyncIterable<LanguageModelV4StreamPart>,
): AsyncIterable<LanguageModelV4StreamPart> {
  for await (const part of parts) {
    if (part.type === "error" && part.error instanceof Error) throw part.error;
    yield part;
  }
}
