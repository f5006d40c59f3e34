/** A model's tool loop. Its state is all in the log, so it can stop after any step and continue in another process. */
import type { Tool } from "@turnwise/tools";
import { type Activity, type CompletionReason, isTurnwiseError, type Settings } from "@turnwise/transcript";
import { forcesCall, type ModelProvider, type StepResult } from "@turnwise/transcript/provider";
import { stepWithObjectRoot } from "../context/object-root.ts";
import { Omissions } from "../context/omissions.ts";
import { withOutputRequest } from "../context/output.ts";
import { type Piece, withoutRefused } from "../context/refusals.ts";
import { storeBlobs } from "../log/blobs.ts";
import { endsWithin } from "../waiting.ts";
import type { Attempt } from "./attempt.ts";
import { failAsUnknown, policyFor, runCalls } from "./calls.ts";
import { givenTo, sendPastRefusals } from "./past-refusals.ts";
import { StepPreparer } from "./prepare-step.ts";
import { withRetries } from "./retry.ts";
import { isAtStepLimit, mayStep, type Run, toolsFor } from "./run.ts";
import { StepStream } from "./step-stream.ts";
import { assertVendorToolsAllowed, vendorOptionsFor } from "./vendor-tools.ts";

/** How long to wait for a cancelled reply to report its usage. */
const USAGE_GRACE_MS = 250;

type Model = Attempt<ModelProvider>;

export async function runModel(attempt: Model): Promise<CompletionReason> {
  const { run } = attempt;
  const { turn, worker, maxSteps } = run;
  /** Kept per model, because a plugin may choose a different model for a step. */
  const known = new Map<string, { window: number | undefined; omissions: Omissions }>();
  const preparer = new StepPreparer(run);
  for (;;) {
    if (!worker) turn.takeSteering();
    const { finished, steps } = run.progress;
    if (finished) return steps > maxSteps ? "step-limit" : finished;
    if (turn.stopOn?.isReached) return "done";
    // At its limit a worker gets one more step, without tools, to report what it has done so far.
    if ((steps >= maxSteps || isAtStepLimit(run)) && !worker) return "step-limit";
    turn.checkpoint();

    const step = await preparer.next(attempt);
    if (!step) return "done";
    const { reference, model, provider } = step.target;
    if (!known.has(reference))
      assertVendorToolsAllowed(provider, policyFor(run), turn.services, vendorOptionsFor(run, provider));
    await mayStep(run, step.target);
    const tools = await offeredTools(step, !known.has(reference));
    const { window, omissions } = known.get(reference) ?? {
      window: await step.call(() => provider.contextTokens?.(model)),
      omissions: new Omissions(),
    };
    known.set(reference, { window, omissions });
    await step.prepareHistory({ window, tools });
    await turn.commit();
    const calls = await takeStep(step, tools, omissions);
    await runCalls(run, calls, tools);
  }
}

async function offeredTools({ run, target: { provider, reference } }: Model, first: boolean): Promise<readonly Tool[]> {
  const tools = await toolsFor(run);
  if (provider.capabilities.tools || tools.length === 0) return tools;
  if (first)
    run.scope.notice({
      code: "tools-unsupported",
      level: "warning",
      message: `${reference} cannot use tools, so none are offered.`,
    });
  return [];
}

/** Makes one model call. Its tool calls are logged as pending in the same commit as the end of the step. */
async function takeStep(attempt: Model, tools: readonly Tool[], omissions: Omissions): Promise<Activity[]> {
  const { run, target } = attempt;
  const { scope, turn } = run;
  const stream = new StepStream(scope, tools);
  const result = await request(attempt, tools, stream, omissions).finally(() => stream.close());
  await stream.vendorCalls.logFiles((files) => storeBlobs(turn.services.store, turn.info.conversationId, files));
  if (result.revised) stream.revise(result.revised);
  scope.endItems("complete");

  // The output limit or a content filter may cut a call's arguments off in a way that still parses.
  const isWhole = result.reason !== "length" && result.reason !== "refusal";
  // Not every server heeds `toolChoice`.
  const mayCall = isWhole && settingsFor(run).toolChoice !== "none";
  if (isWhole && !mayCall && result.calls?.length) {
    const message = `${target.reference} made a tool call although it was told to make none. The call did not run.`;
    scope.notice({ code: "setting-ignored", level: "warning", message });
  }
  const calls = stream.settle(mayCall ? (result.calls ?? []) : []);
  scope.write({
    type: "step.completed",
    step: scope.step++,
    model: target.reference,
    reason: calls.length > 0 ? "calls" : (result.reason ?? "done"),
    usage: result.usage && { ...result.usage },
    context: attempt.room.after(result.usage),
    ...(stream.vendorCalls.sources && { sources: stream.vendorCalls.sources }),
    ...(result.vendor !== undefined && {
      vendor: { provider: target.provider.id, model: target.model, data: structuredClone(result.vendor) },
    }),
  });
  // Fail calls of tools that were not offered right away. The log does not record what was offered, so recovery would
  // run such a call if it were left pending.
  const isOffered = ({ name }: Activity): boolean => tools.some((tool) => tool.name === name);
  for (const call of calls) if (!isOffered(call)) failAsUnknown(scope, call, tools);
  await run.turn.spending.checkPriced(target, result.usage, run.limitsCost);
  return calls.filter(isOffered);
}

async function request(
  attempt: Model,
  tools: readonly Tool[],
  stream: StepStream,
  omissions: Omissions,
): Promise<StepResult> {
  const { run, target, room, hasFallback } = attempt;
  const { provider, model } = target;
  const { turn, signal, scope, output } = run;
  const native = provider.capabilities.output;
  const step = async (leftOut: Piece[] | undefined, emit: StepStream["emit"], retry: boolean): Promise<StepResult> => {
    const modelRequest = omissions.apply({
      model,
      instructions: output && !native ? withOutputRequest(room.instructions, output.schema) : room.instructions,
      messages: await attempt.adapt(withoutRefused(givenTo(attempt), leftOut)),
      tools,
      settings: room.limit(settingsFor(run)),
      output: native ? output?.schema : undefined,
      vendorOptions: vendorOptionsFor(run, provider),
      context: turn.info.context,
      signal,
    });
    const onEvent: typeof emit = (event) => {
      if (event.type === "usage.discarded") turn.logUsage(target.reference, { ...event.usage });
      else if (!signal.aborted) emit(event);
    };
    let reply: Promise<StepResult> | undefined;
    const send = (): Promise<StepResult> => (reply = stepWithObjectRoot(provider, modelRequest, onEvent));
    try {
      return await withRetries(() => attempt.call(send), {
        retries: retry ? turn.services.options.maxRetries : 0,
        signal,
        allowed: () => !stream.started,
        onRetry: (notice) => scope.notice(notice),
      });
    } catch (error) {
      if (reply && signal.aborted && stream.started)
        await endsWithin(
          reply.catch(() => {}),
          USAGE_GRACE_MS,
        );
      const notice = !stream.started && omissions.learn(error, modelRequest);
      if (!notice) throw error;
      scope.notice(notice);
      return step(leftOut, emit, retry);
    }
  };
  for (let overflows = 0; ; ) {
    try {
      return await sendPastRefusals(attempt, {
        // If there is a fallback, do not retry: switching to it is faster than waiting.
        send: (leftOut) => step(leftOut, stream.emit, !hasFallback),
        probe: (leftOut, { retry }) => step(leftOut, () => {}, retry),
        canRepeat: () => !stream.started,
        hasShownText: () => stream.started,
      });
    } catch (error) {
      if (stream.started || !isTurnwiseError(error, "context-overflow") || overflows++ === 3) throw error;
      if (!(await attempt.makeRoom())) throw error;
    }
  }
}

/** The settings for this step. A forced tool call applies only to the first step, or the turn could never end. */
function settingsFor({ settings, progress: { steps }, maxSteps, choosesForStep }: Run): Settings {
  if (steps >= maxSteps) return { ...settings, toolChoice: "none" };
  return steps > 0 && !choosesForStep && forcesCall(settings) ? { ...settings, toolChoice: "auto" } : settings;
}
