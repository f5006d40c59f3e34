/** An agent's turn: find its session, prompt it, and record how far that session has got. */
import type { Tool } from "@turnwise/tools";
import { untilAborted } from "@turnwise/tools/gate";
import type { CompletionReason, ContextUse, Part } from "@turnwise/transcript";
import type { AgentProvider, AgentSession } from "@turnwise/transcript/provider";
import { withOutputRequest } from "../context/output.ts";
import { endsWithin } from "../waiting.ts";
import { assertEnforceable, noteUnscreened, replacementTools } from "./agent/controls.ts";
import type { WarmSession } from "./agent/pool.ts";
import { PromptHost, type Spawn } from "./agent/prompt-host.ts";
import { type AgentJob, bind, probe, readySession } from "./agent/session.ts";
import type { Attempt } from "./attempt.ts";
import { sendPastRefusals } from "./past-refusals.ts";
import { StepPreparer } from "./prepare-step.ts";
import { isAtStepLimit, mayStep, toolsFor } from "./run.ts";

/** How long an agent gets to stop by itself after a cancel, before its session is closed. */
const CANCEL_GRACE_MS = 3000;

export async function runAgent(attempt: Attempt<AgentProvider>, spawn: Spawn): Promise<CompletionReason> {
  const { run, target } = attempt;
  const { turn, signal, worker, depth } = run;
  const { sessions } = turn.services;
  assertEnforceable(run, target.provider);
  noteUnscreened(run, target.provider);
  const name = [target.provider.id, ...run.scope.path].join("/");
  const slot = await sessions.take(turn.info.conversationId, name, { nested: depth > 0, signal });
  try {
    const wasSentBack = run.progress.repaired || run.progress.failedChecks > 0 || turn.port.wasCutOff;
    const beganByAgent = turn.record.queued.origin === "agent" && depth === 0 && !wasSentBack;
    const preparer = new StepPreparer(run);
    for (let follows = beganByAgent; ; follows = false) {
      if (!worker) turn.takeSteering();
      // The answer is already in the log, for example from before a restart.
      if (run.progress.finished) return run.progress.finished;
      if (isAtStepLimit(run)) return "step-limit";
      const step = turn.stopOn?.isReached ? undefined : await preparer.next(attempt);
      if (!step) return "done";
      await mayStep(run, step.target);
      const job = { attempt: step, slot, spawn, preparer, tools: await offeredTools(step) };
      const reason = await (follows ? follow(job) : promptPastRefusals(job));
      if (preparer.isAhead) continue;
      if (worker || reason !== "done" || turn.port.steering().length === 0) return reason;
    }
  } finally {
    sessions.release(slot, !worker);
  }
}

async function offeredTools({ run, target: { provider } }: Attempt<AgentProvider>): Promise<readonly Tool[]> {
  const tools = await toolsFor(run);
  if (provider.capabilities.tools) return [...tools, ...(await replacementTools(provider, tools))];
  if (tools.length > 0)
    run.scope.notice({
      code: "tools-unsupported",
      level: "warning",
      message: `${provider.id} cannot use the host's tools.`,
    });
  return [];
}

async function promptPastRefusals(job: AgentJob): Promise<CompletionReason> {
  const { scope, signal, history } = job.attempt.run;
  const { reason } = await sendPastRefusals(job.attempt, {
    async send(leftOut) {
      if (leftOut) {
        scope.endItems("discard");
        scope.close("interrupted");
      }
      return { reason: await prompt({ ...job, leftOut }) };
    },
    probe: (leftOut) => probe({ ...job, leftOut }),
    // Repeating is safe, because a new session gets the old one's work as history and continues from there.
    canRepeat: () => !signal.aborted,
    hasShownText: () => history.read().messages.at(-1)?.role === "assistant",
  });
  return reason;
}

async function prompt(job: AgentJob): Promise<CompletionReason> {
  const { run, target } = job.attempt;
  const { warm, input } = await readySession(job);
  const request: Part[] = run.output ? [{ type: "text", text: withOutputRequest(undefined, run.output.schema) }] : [];
  return attend(job, warm, () =>
    warm.session.prompt({
      input: [...input, ...request],
      model: target.model,
      settings: run.settings,
      output: run.output?.schema,
      continues: run.progress.asked === "continue",
      repairs: run.progress.asked === "repair",
    }),
  );
}

/** Follows a turn that the agent started by itself. If that session has closed since, the turn is simply done. */
async function follow(job: AgentJob): Promise<CompletionReason> {
  const { warm } = job.slot;
  if (!warm?.session.follow || warm.session.closed) return "done";
  // If other providers have had turns since, this session has missed them, and must be marked stale afterwards.
  const isBehind = (job.attempt.run.history.read().seqs.at(-1) ?? 0) > warm.seen;
  return attend(job, warm, warm.session.follow.bind(warm.session), isBehind);
}

/** Connects the session to this run while `work` lasts. */
async function attend(
  job: AgentJob,
  warm: WarmSession,
  work: () => Promise<{ reason?: CompletionReason }>,
  isBehind = false,
): Promise<CompletionReason> {
  const { attempt, slot } = job;
  const { turn, scope, signal } = attempt.run;
  const { session, link } = warm;
  bind(job, warm, isBehind ? "stale" : "prompting");
  await turn.commit();

  const host = new PromptHost(job);
  link.attach(host, attempt.target.reference);
  const working = (async () => {
    signal.throwIfAborted();
    return work();
  })();
  const stopSteering = forwardSteering(attempt, session);
  const { steps } = host.reports;
  let succeeded = false;
  try {
    const { reason = "done" } = (await attempt.call(() => Promise.race([working, steps.halted]))) ?? {};
    const { halt } = steps;
    if (!halt) await host.reports.settle();
    signal.throwIfAborted();
    if (halt?.refusal) throw halt.refusal.error;
    job.preparer.keepForNext(halt?.changes);
    if (halt) return turn.stopOn?.isReached ? "done" : "step-limit";
    succeeded = true;
    return reason;
  } finally {
    const isStopped = signal.aborted || (!succeeded && steps.halt !== undefined);
    if (isStopped && !(await stops(session, working))) void turn.services.sessions.empty(slot);
    const wasSteered = await stopSteering();
    await host.reports.settle();
    // Text that a failure cut off is left open, for failover to discard.
    if (succeeded || isStopped) scope.endItems("complete");
    link.detach();
    // The session is reused only if its history is sure to match the log. It may not match if the prompt produced
    // nothing (the agent may not have saved it), if steering was sent (a stopped agent drops its queue), or if the
    // agent was stopped as a call ended (it may have recorded that call as cancelled).
    const lacksResult = job.preparer.isAhead || turn.stopOn?.isReached;
    const knowsAll = succeeded || (host.reports.produced && !wasSteered && !lacksResult);
    bind(job, warm, !isBehind && knowsAll ? "idle" : "stale", contextAfter(attempt, session, host));
  }
}

function contextAfter(
  { target: { provider }, room }: Attempt<AgentProvider>,
  { context: { tokens, window } = {} }: AgentSession,
  { reports }: PromptHost,
): ContextUse | undefined {
  // An agent that hides its steps reports only their total usage, which is not the size of its context.
  const counted = tokens || (provider.capabilities.hidesSteps ? undefined : reports.lastTokens);
  // With no count, estimate the size, except in two cases. The member that spoke for a team has already logged it, and
  // a prompt that produced nothing has not changed it.
  if (!counted && (provider.roles || !reports.produced)) return undefined;
  return { tokens: counted ?? room.after().tokens, ...(window && { window }) };
}

function stops(session: AgentSession, working: Promise<unknown>): Promise<boolean> {
  return endsWithin(Promise.allSettled([Promise.resolve().then(() => session.cancel()), working]), CANCEL_GRACE_MS);
}

/**
 * Forwards steering messages to the running prompt. A message that comes too late stays in the inbox for the next
 * prompt. The returned function stops the forwarding, and resolves to whether there were any messages.
 */
function forwardSteering({ run, media }: Attempt, session: AgentSession): () => Promise<boolean> {
  const { turn } = run;
  if (run.worker || !session.steer) return async () => false;
  let sending = Promise.resolve();
  let open = true;
  let wasSteered = false;
  const send = async (): Promise<void> => {
    for (const command of turn.port.steering()) {
      wasSteered = true;
      const [message] = await media.adapt([{ role: "user", parts: command.input }]);
      open &&= message?.role === "user" && (await untilAborted(run.signal, session.steer?.(message.parts))) === true;
      if (open) turn.takeSteering([command]);
    }
  };
  turn.onSteer = () => {
    sending = sending.then(send).catch(() => {
      open = false;
    });
  };
  turn.onSteer();
  return () => {
    turn.onSteer = undefined;
    return sending.then(() => wasSteered);
  };
}
