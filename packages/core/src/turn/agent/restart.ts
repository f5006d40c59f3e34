/**
 * Goes on with an agent's turn that a crash or `close()` cut off. The old session may say that the user refused the
 * calls that were open, so a new one gets the history from the log.
 */
import { denialText, verdictFrom } from "@turnwise/tools/gate";
import { type Activity, type EventBody, isSettled, type Part, type Trail } from "@turnwise/transcript";
import { CONTINUE } from "@turnwise/transcript/provider";
import { interrupted } from "../../errors.ts";
import { eventsAt, unusedAnswers } from "../../log/cut.ts";
import { APPROVED_NOT_STARTED, NOT_STARTED } from "../../log/history.ts";
import { openRequests, type RequestRecord, stateOf } from "../../log/ledger.ts";
import type { Scope } from "../../log/scope.ts";
import type { ActiveTurn } from "../active-turn.ts";
import { runOne } from "../calls.ts";
import { type Run, toolsFor } from "../run.ts";

/** So that a turn which brings its host down does not do so for ever. */
const MAX_RESTARTS = 10;
/** How many of a sub-agent's calls its parent is told of, and how much of each one's title. */
const MAX_LISTED = 50;
const MAX_TITLE = 200;

const RESTARTED =
  "The program that runs you was restarted, which interrupted your work. The user did not ask you to stop.";

/** A call that was at the gate, with the approval that it asked for, or a client tool's with its request for a result. */
interface Waiting {
  scope: Scope;
  activity: Activity;
  asked: RequestRecord;
}

/** Ends all that died with the agent's process. With `keepApprovals`, the calls that wait for one, or for a page, stay as they are. */
export function closeDeadWork(turn: ActiveTurn, { keepApprovals }: { keepApprovals: boolean }): Waiting[] {
  const { record, requests } = turn;
  const made = [...record.requests.values()];
  function close(scope: Scope, { entries, model }: Trail, parentModel = ""): Waiting[] {
    scope.endItems(turn.port.goesOn ? "discard" : "complete");
    return entries.flatMap((entry) => {
      if (entry.type !== "activity" || isSettled(entry.activity)) return [];
      const { activity, trail } = entry;
      const inner = trail ? close(scope.child(activity.id), trail, model ?? parentModel) : [];
      const kind = activity.status === "running" ? "result" : activity.status !== "background" && "approval";
      const asked = made.findLast(({ request }) => request.activityId === entry.id && request.kind === kind);
      if (asked && keepApprovals) return { scope, activity, asked };
      if (inner.length > 0) return inner;
      // One that has a verdict has started, and asked for more.
      const neverRan = !activity.verdict && (asked || isBeforeGate(turn, activity, model ?? parentModel));
      const output = neverRan ? NOT_STARTED : trail && workSoFar(scope.child(activity.id), trail);
      scope.upsert(activity.id, { status: "interrupted", output });
      return [];
    });
  }
  const waiting = close(turn.scope, stateOf(record));
  for (const { id } of openRequests(record))
    if (!waiting.some(({ asked }) => asked.request.id === id)) requests.withdrawOne(id);
  return waiting;
}

/** Fails a turn that may not go on, so that `continue()` finds a history in which nobody refused anything. */
export function abandon(turn: ActiveTurn): never {
  const hadOpenCalls = turn.scope.unsettled().length > 0;
  closeDeadWork(turn, { keepApprovals: false });
  for (const binding of hadOpenCalls ? turn.port.ledger.history.bindings.values() : [])
    if (binding.status === "prompting") turn.write({ ...binding, status: "stale" });
  throw interrupted();
}

/** Waits for the approvals that were open, with no agent running, and then tells the agent what happened. */
export async function restart(run: Run): Promise<void> {
  const { turn, scope } = run;
  const { events } = turn.record;
  if (events.filter(isRestart).length >= MAX_RESTARTS) abandon(turn);
  const waiting = closeDeadWork(turn, { keepApprovals: true });
  await Promise.all(waiting.map((call) => turn.requests.during(call.activity.id, () => awaitAnswer(run, call))));
  closeDeadWork(turn, { keepApprovals: false });

  const allowed = unusedAnswers(turn.record).filter(({ resolution }) => resolution?.answer?.decision === "allow");
  turn.requests.carryOver(allowed);
  const wasPrompted = events.some(({ type }) => type === "session.bound");
  if (wasPrompted && !run.progress.finished) scope.write(restartMessage([], allowed.length > 0));
}

/** Whether the agent had given its answer, and only the host's check was cut off. */
export function reachedCheck({ record }: ActiveTurn): boolean {
  const last = record.events.findLast(({ type }) => ["session.bound", "input.added", "activity.upsert"].includes(type));
  return last?.type === "activity.upsert" && last.activity.name === "check" && last.activity.input === undefined;
}

/** What the workers with this one's task had done when a restart or a spent quota cut them off. Empty if they had made no call. */
export function earlierWork({ turn, scope }: Run, activityId: string): { event: EventBody; seq: number }[] {
  const { events } = turn.record;
  const waitedAt = events.findLast(({ type }) => type === "turn.waiting")?.seq ?? 0;
  if (waitedAt === 0 && !events.some(isRestart)) return [];
  const { name, input } = scope.activity(activityId) as Activity;
  const task = JSON.stringify([name, input]);
  const cutOff = eventsAt(turn.record, scope.path).flatMap(({ event, seq }) => {
    if (event.type !== "activity.upsert") return [];
    const { activity } = event;
    const isUnfinished = activity.status === "interrupted" || (activity.status === "failed" && seq < waitedAt);
    return isUnfinished && JSON.stringify([activity.name, activity.input]) === task ? activity.id : [];
  });
  const work = cutOff.flatMap((id) => eventsAt(turn.record, [...scope.path, id]));
  return work.some(({ event }) => event.type === "activity.upsert") ? work : [];
}

/** It ends as the message of `continue()` does, by which a team knows that it is no new request. */
export function restartMessage(task: readonly Part[], hasApproved = false): EventBody<"input.added"> {
  const approved = hasApproved ? " A call that was approved has not run yet: make it again, exactly as before." : "";
  const input: Part[] = [...task, { type: "text", text: RESTARTED + approved }, ...CONTINUE];
  return { type: "input.added", origin: "restart", input };
}

/** A host tool is run here. An agent's own call can be run only by the agent, which is asked to make it again. */
async function awaitAnswer(run: Run, { scope, activity, asked }: Waiting): Promise<void> {
  const { turn, signal, readOnly } = run;
  const { request } = asked;
  // Only a host tool's approval can be deferred, and only a host tool runs in a page.
  const hostCall = request.id === turn.record.decided?.id || request.kind === "result" ? { readOnly } : asked.hostCall;
  const tools = hostCall ? await toolsFor(run) : [];
  if (hostCall && tools.some(({ name }) => name === activity.name))
    return runOne({ turn, scope, signal, readOnly: hostCall.readOnly, worker: request.agent }, activity, tools);
  if (request.kind === "result") return scope.upsert(activity.id, { status: "interrupted" });

  const resolution = await turn.requests.rejoin(request.id);
  const verdict = verdictFrom(resolution, { rule: request.kind === "approval" ? request.rule : undefined });
  if (verdict.decision === "deny")
    scope.upsert(activity.id, { status: "denied", verdict, output: denialText(verdict) });
  else
    scope.upsert(activity.id, { status: "interrupted", output: activity.verdict ? undefined : APPROVED_NOT_STARTED });
}

/** Whether the call cannot have started. A team's coverage says nothing of its planner's. */
function isBeforeGate({ services }: ActiveTurn, { kind, status }: Activity, reference: string): boolean {
  const { provider } = services.targets.find(reference) ?? {};
  if (!provider || status !== "pending") return false;
  if (provider.kind === "model") return true;
  const effect = kind === "command" ? "command" : kind === "edit" && "write";
  return !!effect && !provider.roles && provider.coverage[effect].level === "enforced";
}

/** A sub-agent's calls are not in its parent's history, and the parent must not have them made twice. */
function workSoFar(scope: Scope, { entries, model }: Trail): string | undefined {
  const calls = entries.flatMap(({ id }) => {
    const { title, name, status, input, output } = scope.activity(id) ?? {};
    const outcome = output === APPROVED_NOT_STARTED ? "approved, and yet to be made" : status;
    return input === undefined ? [] : `- ${(title ?? name)?.slice(0, MAX_TITLE).toWellFormed()} (${outcome})`;
  });
  if (calls.length === 0) return undefined;
  // Only a worker of ours names its model, and only its history can be given back to it.
  const advice = model ? ["Give it the same task, word for word, and it goes on from there."] : [];
  return ["Its last calls were:", ...calls.slice(-MAX_LISTED), ...advice].join("\n");
}

function isRestart(event: EventBody): boolean {
  return event.type === "input.added" && event.origin === "restart";
}
