import { isTurnwiseError, type JsonObject, TurnwiseError } from "@turnwise/transcript";
import type { ModelInfo, ModelProvider } from "@turnwise/transcript/provider";
import type { EmbedRequest, EmbedResponse, ListResponse, PullRequest, ShowResponse } from "ollama/browser";
import { type Emit, recoverable } from "../http/answer.ts";
import { embedWhole } from "../http/embed.ts";
import { Endpoint } from "../http/endpoint.ts";
import { badResponse, streamCut } from "../http/errors.ts";
import { defined, listOf, merge, numberOf, objectOf, textOf } from "../http/json.ts";
import { reportUnusable } from "../http/notices.ts";
import { checkModelOptions, type VendorModelOptions, variable } from "../http/options.ts";
import { isLocal } from "../http/price.ts";
import { Prices } from "../http/prices.ts";
import type { Call } from "../http/service.ts";
import { isEmbedder, lookupTimeoutMs, noModels, soleModel, statusOf, withDefault } from "../http/status.ts";
import { VendorOptions } from "../http/vendor-options.ts";
import { type Abilities, abilitiesIn, afterLackOfMemory } from "./abilities.ts";
import { ollamaURL } from "./host.ts";
import { chatRequest, offeredTools } from "./request.ts";
import { OllamaStream } from "./stream.ts";

/** `baseURL` takes every form that `OLLAMA_HOST` does, such as a bare host or port. */
export interface OllamaOptions extends VendorModelOptions {
  /** Sent as `num_ctx`. Default: the Modelfile's, or else 32,768. It is never more than the model was trained for. */
  contextTokens?: number | undefined;
  /** Takes a complete call that the model wrote as text for a call. Default: on. */
  recoverTextCalls?: boolean | undefined;
}

/** One line of a download. `status` is Ollama's own wording, and is `success` at the end. */
export interface PullProgress {
  status: string;
  /** Of the layer that is being fetched, not of the whole model. */
  completedBytes?: number;
  totalBytes?: number;
}

/** A model provider that can also download models. */
export interface OllamaProvider extends ModelProvider {
  /** Has the server download a model. A pull that was stopped goes on where it left off. */
  pull(model: string, options?: { onProgress?(progress: PullProgress): void; signal?: AbortSignal }): Promise<void>;
}

/** Ollama's own API, which unlike its `/v1` takes a window size. Reads `OLLAMA_HOST`. */
export function ollama(options: OllamaOptions = {}): OllamaProvider {
  checkModelOptions("ollama()", options, { env: true, recoverTextCalls: true });
  const { id = "ollama", recoverTextCalls = true } = options;
  const baseURL = ollamaURL(options.baseURL ?? variable(options.env, "OLLAMA_HOST"));
  const endpoint = new Endpoint({ ...options, id, baseURL });
  const vendor = new VendorOptions(id, options.vendorOptions);
  const prices = new Prices(options);
  const wantedTokens = numberOf(objectOf(options.vendorOptions?.options).num_ctx) ?? options.contextTokens;
  const known = new Map<string, Abilities>();
  let defaultModel = options.model;

  const ask = async <Reply>(route: string, body: object | undefined, call: Call): Promise<Reply> =>
    objectOf(await endpoint.request(`api/${route}`, body, call)) as Reply;

  /** Newest first, and the newest that can chat is the default. */
  async function models(call: Call = {}): Promise<ModelInfo[]> {
    const reply = await ask<ListResponse>("tags", undefined, { ...call, timeoutMs: lookupTimeoutMs });
    if (!Array.isArray(reply.models)) throw badResponse("The reply is not Ollama's list of models.");
    const newest = reply.models.find(({ name, details }) => !isEmbedder(name) && !details?.family?.includes("bert"));
    return withDefault(
      reply.models.map(({ name }) => ({ id: name })),
      defaultModel ?? newest?.name,
    );
  }

  async function resolve(named: string | undefined, call: Call): Promise<{ model: string; abilities: Abilities }> {
    if (!named) defaultModel ??= soleModel(id, await models(call));
    const model = named || (defaultModel as string);
    let abilities = known.get(model);
    if (!abilities) {
      const reply = await ask<ShowResponse>("show", { model }, call).catch(withPullAdvice(model));
      abilities = abilitiesIn(model, reply, wantedTokens);
      known.set(model, abilities);
    }
    return { model, abilities };
  }

  /** A smaller window is kept once it has worked. */
  async function chat(
    model: string,
    body: JsonObject,
    abilities: Abilities,
    call: Call & { translator: OllamaStream },
    emit: Emit,
  ): Promise<void> {
    try {
      await ask("chat", { model, ...body, stream: true }, call);
    } catch (error) {
      const isOurWindow = objectOf(body.options).num_ctx === abilities.contextTokens;
      const smaller = isOurWindow && !call.translator.hasBegun && afterLackOfMemory(abilities, error);
      if (!smaller) throw error;
      return chat(model, merge(body, { options: { num_ctx: smaller.contextTokens } }), smaller, call, emit);
    }
    if (abilities.contextTokens >= (known.get(model)?.contextTokens ?? 0)) return;
    known.set(model, abilities);
    const message = `Memory is short, so ${model} has a window of ${abilities.contextTokens} tokens. Set \`contextTokens\` to choose one.`;
    emit({ type: "notice", code: "window-reduced", level: "warning", message });
  }

  return {
    kind: "model",
    id,
    name: "Ollama",
    capabilities: { tools: true, images: true, files: false, output: true },
    status: () => statusOf(models, noModels.ollama),
    models: () => models(),
    secrets: () => endpoint.secrets(),
    close: () => endpoint.close(),

    async pricing(model = defaultModel) {
      // A local server passes its cloud models on to ollama.com.
      if (isLocal(endpoint.url) && !/[-:]cloud$/.test(model ?? "")) return "free";
      return model ? prices.pricing(model) : undefined;
    },

    /** A failure is left for the step to report, where a retry or a fallback can follow. */
    contextTokens: (model) =>
      resolve(model, { timeoutMs: lookupTimeoutMs }).then(
        ({ abilities }) => abilities.contextTokens,
        () => undefined,
      ),

    async step(given, emit) {
      const { context, signal } = given;
      const { model, abilities } = await resolve(given.model, { context, signal });
      const request = { ...given, tools: offeredTools(given, model, abilities, emit) };
      const translator = new OllamaStream(emit, recoverable(request, recoverTextCalls));
      reportUnusable(request, emit);
      const body = vendor.addTo(chatRequest(request, model, abilities, emit), request);
      const reading = chat(model, body, abilities, { context, signal, translator }, emit);
      return prices.charge(model, translator, reading, emit);
    },

    async embed({ model: named, texts, signal }) {
      const model =
        named ??
        soleModel(
          id,
          (await models({ signal })).filter((entry) => isEmbedder(entry.id)),
        );
      const embeddings = await embedWhole(texts, 64, async (input) => {
        // Left to itself, Ollama cuts a text to the model's window and says nothing.
        const asked = ask<EmbedResponse>("embed", { model, input, truncate: false } satisfies EmbedRequest, { signal });
        const reply = await asked.catch(withPullAdvice(model));
        return { vectors: listOf(reply.embeddings), usage: { inputTokens: numberOf(reply.prompt_eval_count) } };
      });
      return prices.add(model, embeddings);
    },

    async pull(model, { onProgress, signal } = {}) {
      let isDone = false;
      const frame = ({ status, completed, total }: JsonObject): boolean => {
        onProgress?.(
          defined({ status: textOf(status), completedBytes: numberOf(completed), totalBytes: numberOf(total) }),
        );
        isDone = status === "success";
        return isDone;
      };
      await ask("pull", { model, stream: true } satisfies PullRequest, { signal, translator: { frame } });
      known.clear();
      if (!isDone) throw streamCut(`The download of ${model} stopped before its end.`);
    },
  };
}

function withPullAdvice(model: string): (error: unknown) => never {
  return (error) => {
    if (!isTurnwiseError(error, "unknown-model")) throw error;
    const remedy = `Get it with \`ollama pull ${model}\`, or with the provider's \`pull\`.`;
    throw new TurnwiseError({ code: "unknown-model", problem: `Ollama has no model "${model}".`, remedy });
  };
}
