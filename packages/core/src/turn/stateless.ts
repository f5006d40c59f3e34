/** Model calls that are not steps of a turn: `app.models`, summaries, and plugins' own calls. */
import { untilAborted, validatorFor } from "@turnwise/tools/gate";
import { addUsage, type JsonObject, type Settings, TurnwiseError, type Usage } from "@turnwise/transcript";
import type { TurnInfo, Validation } from "@turnwise/transcript/plugin";
import type { Message, ModelProvider } from "@turnwise/transcript/provider";
import type { Runtime } from "../api/runtime.ts";
import { adaptMessages } from "../context/media.ts";
import { checkOutput, invalidOutput, repairRequest, withOutputRequest } from "../context/output.ts";
import type { ModelReference } from "../options.ts";
import { listOf, type Target } from "../targets.ts";
import { beforeStep } from "./hooks.ts";
import { withRetries } from "./retry.ts";

interface CallOptions {
  signal?: AbortSignal;
  /** The turn that it is made for: plugins may refuse it, and its usage is logged there. */
  turn?: TurnInfo;
}

interface ChatOptions extends CallOptions {
  instructions?: string;
  output?: JsonObject;
  validate?(value: unknown): Promise<Validation>;
  settings?: Settings;
  context?: JsonObject;
}

export async function chatOnce(
  runtime: Runtime,
  reference: ModelReference,
  input: string | readonly Message[],
  options: ChatOptions = {},
): Promise<{ text: string; usage: Usage; output?: unknown }> {
  const messages: Message[] =
    typeof input === "string" ? [{ role: "user", parts: [{ type: "text", text: input }] }] : [...input];
  const validate = options.validate ?? (options.output && validatorFor(options.output));
  let usage: Usage = {};
  for (let repaired = false; ; repaired = true) {
    const { text, usage: used } = await callModel(runtime, reference, options, (target, signal) =>
      step(target, messages, options, signal),
    );
    usage = addUsage(usage, used);
    if (!validate) return { text, usage };
    const checked = await checkOutput(text, validate);
    if (checked.ok) return { text, usage, output: checked.value };
    if (repaired) throw invalidOutput(checked.problem);
    if (text.trim() !== "") messages.push({ role: "assistant", text, calls: [] });
    messages.push({ role: "user", parts: repairRequest(checked.problem) });
  }
}

/** One reference only: vectors from different models must not be mixed. */
export function embed(
  runtime: Runtime,
  reference: string,
  texts: string[],
  options: CallOptions = {},
): Promise<{ vectors: number[][]; usage?: Usage }> {
  return callModel(runtime, reference, options, ({ provider, model }, signal) => {
    if (!provider.embed) throw unsupported(`${provider.id} offers no embeddings.`, "Name a provider that does.");
    return provider.embed({ model, texts, signal });
  });
}

async function step(
  { provider, model }: Target<ModelProvider>,
  given: Message[],
  options: ChatOptions,
  signal: AbortSignal,
): Promise<{ text: string; usage?: Usage }> {
  const { output, settings = {} } = options;
  const native = provider.capabilities.output;
  const instructions = output && !native ? withOutputRequest(options.instructions, output) : options.instructions;
  const context = options.context ?? options.turn?.context;
  const messages = await adaptMessages(provider, given);
  let text = "";
  const { usage, revised } = await provider.step(
    { model, instructions, messages, tools: [], settings, output: native ? output : undefined, context, signal },
    (event) => {
      if (event.type === "content.delta") text += event.text;
    },
  );
  return { text: revised?.text ?? text, usage };
}

async function callModel<Result extends { usage?: Usage }>(
  runtime: Runtime,
  reference: ModelReference,
  { turn, signal = turn?.signal ?? new AbortController().signal }: CallOptions,
  call: (target: Target<ModelProvider>, signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const targets = runtime.targets.inOrder(listOf(reference));
  for (;;) {
    const target = targets.shift() as Target;
    const { provider } = target;
    if (provider.kind !== "model")
      throw unsupported(`${provider.id} is an agent, and this needs a model.`, "Name a model.");
    if (turn) await beforeStep(runtime, target.reference, turn, signal);
    try {
      const retries = targets.length > 0 ? 0 : runtime.options.maxRetries;
      const result = await withRetries(() => untilAborted(signal, call({ ...target, provider }, signal)), {
        retries,
        signal,
      });
      if (turn && result.usage) logUsage(runtime, turn, target.reference, result.usage);
      return result;
    } catch (error) {
      if (!runtime.targets.rest(target, error) || targets.length === 0) throw error;
    }
  }
}

function logUsage(runtime: Runtime, { conversationId, turnId }: TurnInfo, model: string, usage: Usage): void {
  const running = runtime.engine.drivers.get(conversationId)?.current;
  const event = { type: "step.completed", step: running?.scope.step ?? 0, model, aside: true, usage } as const;
  if (running?.id === turnId && !running.signal.aborted) running.write(event);
  else if (turnId !== "") runtime.record(conversationId, turnId, event);
}

function unsupported(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "unsupported", problem, remedy });
}
