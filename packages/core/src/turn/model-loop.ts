/** The tool loop. All that it knows is in the log, so it can stop after any step and go on in another process. */
import type { Tool } from "@turnwise/tools";
import { untilAborted } from "@turnwise/tools/gate";
import { type Activity, type CompletionReason, isTurnwiseError, type Settings } from "@turnwise/transcript";
import type { ModelProvider, StepResult } from "@turnwise/transcript/provider";
import { compact } from "../context/compaction.ts";
import { prepareHistory } from "../context/handoff.ts";
import { messagesFor } from "../context/media.ts";
import { Omissions } from "../context/omissions.ts";
import { withOutputRequest } from "../context/output.ts";
import type { Target } from "../targets.ts";
import { runCalls } from "./calls.ts";
import { withRetries } from "./retry.ts";
import { mayStep, type Run, toolsFor } from "./run.ts";
import { StepStream } from "./step-stream.ts";

type Model = Target<ModelProvider>;

export async function runModel(run: Run, target: Model): Promise<CompletionReason> {
  const { turn, signal } = run;
  const omissions = new Omissions();
  let window: number | undefined;
  for (let first = true; ; first = false) {
    if (!run.worker && turn.takeSteering()) run.finished = undefined;
    if (run.finished) return run.steps > run.maxSteps ? "step-limit" : run.finished;
    // A worker gets one more step, without tools, to say what it has.
    if (run.steps >= run.maxSteps && !run.worker) return "step-limit";
    turn.checkpoint();

    await mayStep(run, target.reference);
    const tools = await offeredTools(run, target, first);
    if (first) window = await untilAborted(signal, target.provider.contextTokens?.(target.model));
    await prepareHistory(run, { window, tools });
    await turn.commit();
    await runCalls(run, await takeStep(run, target, tools, omissions), tools);
  }
}

async function offeredTools(run: Run, { provider, reference }: Model, first: boolean): Promise<readonly Tool[]> {
  const tools = await toolsFor(run);
  if (provider.capabilities.tools || tools.length === 0) return tools;
  if (first)
    run.scope.write({
      type: "notice",
      code: "tools-unsupported",
      level: "warning",
      message: `${reference} cannot use tools, so none are offered.`,
    });
  return [];
}

/** One model call, with its calls recorded as pending in the same commit as its end. */
async function takeStep(run: Run, target: Model, tools: readonly Tool[], omissions: Omissions): Promise<Activity[]> {
  const { scope } = run;
  const stream = new StepStream(scope, tools);
  const result = await request(run, target, tools, stream, omissions).finally(() => stream.close());
  if (result.revised) stream.revise(result.revised);
  scope.endItems("complete");

  // The output limit or a content filter may cut a call's arguments off in a way that still parses.
  const isWhole = result.reason !== "length" && result.reason !== "refusal";
  // Not every server heeds `toolChoice`.
  const mayCall = isWhole && settingsFor(run).toolChoice !== "none";
  if (isWhole && !mayCall && result.calls?.length) {
    const message = `${target.reference} made a tool call although it was told to make none. The call did not run.`;
    scope.write({ type: "notice", code: "setting-ignored", level: "warning", message });
  }
  const calls = stream.settle(mayCall ? (result.calls ?? []) : []);
  run.finished = calls.length > 0 ? undefined : (result.reason ?? "done");
  run.steps++;
  scope.write({
    type: "step.completed",
    step: scope.step++,
    model: target.reference,
    reason: run.finished ?? "calls",
    usage: result.usage,
    ...(result.vendor !== undefined && {
      vendor: { provider: target.provider.id, model: target.model, data: result.vendor },
    }),
  });
  return calls;
}

async function request(
  run: Run,
  { provider, model }: Model,
  tools: readonly Tool[],
  stream: StepStream,
  omissions: Omissions,
): Promise<StepResult> {
  const { turn, signal, scope, output } = run;
  const native = provider.capabilities.output;
  for (let overflows = 0; ; ) {
    const modelRequest = omissions.apply({
      model,
      instructions: output && !native ? withOutputRequest(run.instructions, output.schema) : run.instructions,
      messages: await messagesFor(run, provider, run.history.read().messages),
      tools,
      settings: settingsFor(run),
      output: native ? output?.schema : undefined,
      context: turn.info.context,
      signal,
    });
    const attempt = async (): Promise<StepResult> => {
      signal.throwIfAborted();
      return untilAborted(signal, provider.step(modelRequest, stream.emit));
    };
    try {
      return await withRetries(attempt, {
        // With another provider to go to, waiting for this one is the slower way.
        retries: run.targets.length > 1 ? 0 : turn.runtime.options.maxRetries,
        signal,
        allowed: () => !stream.started,
        onRetry: (notice) => scope.write({ type: "notice", ...notice }),
      });
    } catch (error) {
      if (stream.started) throw error;
      const notice = omissions.learn(error, modelRequest);
      if (notice) {
        scope.write({ type: "notice", ...notice });
        continue;
      }
      if (!isTurnwiseError(error, "context-overflow") || overflows++ === 3) throw error;
      if (!(await compact(run, run.history.read().tokens / 2, { lastResort: true }))) throw error;
    }
  }
}

/** Forcing a call on every step would never let the turn end. */
function settingsFor({ settings, steps, maxSteps }: Run): Settings {
  if (steps >= maxSteps) return { ...settings, toolChoice: "none" };
  return steps > 0 && settings.toolChoice && settings.toolChoice !== "none"
    ? { ...settings, toolChoice: "auto" }
    : settings;
}
