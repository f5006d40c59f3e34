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

/** Limits restarts, so that a turn that crashes its host cannot do so for ever. */
const MAX_RESTARTS = 10;
/** The most calls of a sub-agent that are listed for its parent, and the most characters of each call's title. */
const MAX_LISTED = 50;
const MAX_TITLE = 200;

const RESTARTED =
  "The program that runs you was restarted, which interrupted your work. The user did not ask you to stop.";

/** A call that was waiting when the turn was cut off: for an approval, or for a client tool's result. */
interface Waiting {
  scope: Scope;
  activity: Activity;
  asked: RequestRecord;
}

/**
 * Closes the activities and requests that died with the agent's process. With `keepApprovals`, calls that wait for an
 * approval or for a client tool's result stay open, and are returned.
 */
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
      // A call that has a verdict had already started, so its open request was for some further permission.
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

/**
 * Fails a turn that may not be continued. If calls were open, the agent's session is marked stale, because it may
 * record them as refused by the user. `continue()` then starts a new session from the log.
 */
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

/**
 * The events of earlier workers that had the same task and were cut off by a restart or a quota. Empty if they made no
 * tool call.
 */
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

/**
 * The message that tells an agent about the restart. It ends with the same text as `continue()` sends, which is how a
 * team knows that it is not a new request.
 */
export function restartMessage(task: readonly Part[], hasApproved = false): EventBody<"input.added"> {
  const approved = hasApproved ? " A call that was approved has not run yet: make it again, exactly as before." : "";
  const input: Part[] = [...task, { type: "text", text: RESTARTED + approved }, ...CONTINUE];
  return { type: "input.added", origin: "restart", input };
}

/**
 * Waits for a cut-off call's answer. A host tool is then run here. Only the agent can run its own tools, so it is asked
 * later to repeat such a call.
 */
async function awaitAnswer(run: Run, { scope, activity, asked }: Waiting): Promise<void> {
  const { turn, signal, readOnly } = run;
  const { request } = asked;
  // A deferred approval and a request for a client's result always belong to a host tool.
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

/**
 * Whether the call cannot have started, because it had not passed the gate. For a team this is never certain, because
 * the team's `coverage` does not say whether its planner waits for the gate.
 */
function isBeforeGate({ services }: ActiveTurn, { kind, status }: Activity, reference: string): boolean {
  const { provider } = services.targets.find(reference) ?? {};
  if (!provider || status !== "pending") return false;
  if (provider.kind === "model") return true;
  const effect = kind === "command" ? "command" : kind === "edit" && "write";
  return !!effect && !provider.roles && provider.coverage[effect].level === "enforced";
}

/**
 * Lists a sub-agent's calls for its parent. They are not in the parent's history, so it might otherwise have them done
 * again.
 */
function workSoFar(scope: Scope, { entries, model }: Trail): string | undefined {
  const calls = entries.flatMap(({ id }) => {
    const { title, name, status, input, output } = scope.activity(id) ?? {};
    const outcome = output === APPROVED_NOT_STARTED ? "approved, and yet to be made" : status;
    return input === undefined ? [] : `- ${(title ?? name)?.slice(0, MAX_TITLE).toWellFormed()} (${outcome})`;
  });
  if (calls.length === 0) return undefined;
  // Only Turnwise's own workers have a `model` in their trail, and only they can be resumed with their history.
  const advice = model ? ["Give it the same task, word for word, and it goes on from there."] : [];
  return ["Its last calls were:", ...calls.slice(-MAX_LISTED), ...advice].join("\n");
}

function isRestart(event: EventBody): boolean {
  return event.type === "input.added" && event.origin === "restart";
}
