/** Model calls that are not steps of a turn: `app.models`, summaries, and plugins' own calls. */
import { untilAborted, validatorFor } from "@turnwise/tools/gate";
import { addUsage, type FinishReason, type JsonObject, type Settings, type Usage } from "@turnwise/transcript";
import type { TurnInfo, Validation } from "@turnwise/transcript/plugin";
import type { Message, ModelProvider } from "@turnwise/transcript/provider";
import { MediaAdapter } from "../context/media.ts";
import { stepWithObjectRoot } from "../context/object-root.ts";
import { Omissions } from "../context/omissions.ts";
import { checkOutput, invalidOutput, repairRequest, withOutputRequest } from "../context/output.ts";
import { incomplete, unsupported } from "../errors.ts";
import type { ModelReference } from "../options.ts";
import { listOf, type Target } from "../targets.ts";
import { beforeStep } from "./hooks.ts";
import { withRetries } from "./retry.ts";
import type { Services } from "./services.ts";
import type { Spending } from "./spending.ts";
import { assertVendorToolsAllowed } from "./vendor-tools.ts";

/** The turn that a call is made for: plugins may refuse the call, and its usage is logged there. */
export interface CalledFor {
  info: TurnInfo;
  /** Absent once the turn has ended. */
  spending?: Spending;
  commit(): Promise<void>;
  logUsage(model: string, usage: Usage): void;
}

interface CallOptions {
  signal?: AbortSignal;
  turn?: CalledFor;
  /** Called with an error that came from the model, and not from a plugin. */
  onFailure?(error: unknown): void;
}

interface Said {
  text: string;
  reason: FinishReason;
}

interface ChatOptions extends CallOptions {
  instructions?: string;
  output?: JsonObject;
  validate?(value: unknown): Promise<Validation>;
  settings?: Settings;
  context?: JsonObject;
}

export async function chatOnce(
  services: Services,
  reference: ModelReference,
  input: string | readonly Message[],
  options: ChatOptions = {},
): Promise<Said & { usage: Usage; output?: unknown }> {
  const messages: Message[] =
    typeof input === "string" ? [{ role: "user", parts: [{ type: "text", text: input }] }] : [...input];
  const validate = options.validate ?? (options.output && validatorFor(options.output));
  let usage: Usage = {};
  for (let repaired = false; ; repaired = true) {
    const {
      text,
      reason,
      usage: used,
    } = await callModel(services, reference, options, (target, signal) => {
      if (!options.turn) assertVendorToolsAllowed(target.provider, services.policy, services);
      return step(target, messages, options, signal);
    });
    usage = addUsage(usage, used);
    if (!validate) return { text, reason, usage };
    if (reason !== "done") throw incomplete(reason);
    const checked = await checkOutput(text, validate);
    if (checked.ok) return { text, reason, usage, output: checked.value };
    if (repaired) throw invalidOutput(checked.problem);
    if (text.trim() !== "") messages.push({ role: "assistant", text, calls: [] });
    messages.push({ role: "user", parts: repairRequest(checked.problem) });
  }
}

/** Embeds with one model and no fallback, because vectors from different models must not be mixed. */
export function embed(
  services: Services,
  reference: string,
  texts: string[],
  options: CallOptions = {},
): Promise<{ vectors: number[][]; usage?: Usage }> {
  return callModel(services, reference, options, ({ provider, model }, signal) => {
    if (!provider.embed) throw unsupported(`${provider.id} offers no embeddings.`, "Name a provider that does.");
    return provider.embed({ model, texts, signal });
  });
}

async function step(
  { provider, model, reference }: Target<ModelProvider>,
  given: Message[],
  options: ChatOptions,
  signal: AbortSignal,
): Promise<Said & { usage?: Usage }> {
  const { output, settings = {} } = options;
  const native = provider.capabilities.output;
  const instructions = output && !native ? withOutputRequest(options.instructions, output) : options.instructions;
  const context = options.context ?? options.turn?.info.context;
  const messages = await new MediaAdapter(provider).adapt(given);
  const omissions = new Omissions();
  for (;;) {
    const request = omissions.apply({
      model,
      instructions,
      messages,
      tools: [],
      settings,
      output: native ? output : undefined,
      context,
      signal,
      withoutVendorTools: options.turn !== undefined,
    });
    let text = "";
    try {
      const result = await stepWithObjectRoot(provider, request, (event) => {
        if (event.type === "content.delta") text += event.text;
        if (event.type === "content.break") text = "";
        if (event.type === "usage.discarded" && !signal.aborted) options.turn?.logUsage(reference, { ...event.usage });
      });
      return { text: result.revised?.text ?? text, reason: result.reason ?? "done", usage: result.usage };
    } catch (error) {
      if (!omissions.learn(error, request)) throw error;
    }
  }
}

async function callModel<Result extends { usage?: Usage }>(
  services: Services,
  reference: ModelReference,
  { turn, onFailure, signal = turn?.info.signal ?? new AbortController().signal }: CallOptions,
  call: (target: Target<ModelProvider>, signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  if (listOf(reference).length > 1) await services.targets.rests.refresh();
  const targets = services.targets.inOrder(listOf(reference));
  for (;;) {
    const target = targets.shift() as Target;
    const { provider } = target;
    if (provider.kind !== "model")
      throw unsupported(`${provider.id} is an agent, and this needs a model.`, "Name a model.");
    await turn?.spending?.assertMayCall(target);
    if (turn) await untilAborted(signal, beforeStep(services, target.reference, turn));
    try {
      const retries = targets.length > 0 ? 0 : services.options.maxRetries;
      const result = await withRetries(() => untilAborted(signal, call({ ...target, provider }, signal)), {
        retries,
        signal,
      });
      if (turn && result.usage) turn.logUsage(target.reference, { ...result.usage });
      await turn?.spending?.checkPriced(target, result.usage);
      return result;
    } catch (error) {
      onFailure?.(error);
      if (!services.targets.rest(target, error) || targets.length === 0) throw error;
    }
  }
}
