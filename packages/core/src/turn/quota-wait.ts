/**
 * `waitForQuota`: when its providers are out of quota, a turn waits in the store and resumes after the earliest reset.
 */
import { errorInfo, isTurnwiseError, TurnwiseError } from "@turnwise/transcript";
import { isOutOfReach } from "../targets.ts";
import type { ActiveTurn } from "./active-turn.ts";
import type { Run } from "./run.ts";

/** After this many waits the turn fails, so that it cannot go on for ever. */
const MAX_WAITS = 10;
/** Added to a reset time, because the vendor's clock may differ from ours. It doubles with each wait. */
const MARGIN_MS = 1000;

/** For each turn, the earliest reset time of the limits that it or its workers have hit. */
const firstResets = new WeakMap<ActiveTurn, number>();
/** For each team's run, the quota error of a worker that the turn will have to wait for. */
const spentWorkers = new WeakMap<Run, { team: string; error: TurnwiseError }>();

/** Records when the limit behind this error resets. Errors with no reset time, such as billing errors, are ignored. */
export function noteReset(turn: ActiveTurn, { code, retryAfterMs }: TurnwiseError): void {
  if ((code !== "quota-exceeded" && code !== "rate-limited") || retryAfterMs === undefined) return;
  firstResets.set(turn, Math.min(firstResets.get(turn) ?? Infinity, Date.now() + retryAfterMs));
}

export function stillSpent(providerId: string, until: number): TurnwiseError {
  return new TurnwiseError({
    code: "quota-exceeded",
    problem: `The subscription of ${providerId} is spent until ${new Date(until).toISOString()}.`,
    remedy: "Wait for it to reset, or list a fallback model.",
    retryAfterMs: until - Date.now(),
  });
}

/** Whether this error would make the turn wait for quota instead of failing. */
export function waitsOn(turn: ActiveTurn, error: unknown): error is TurnwiseError {
  const { options, record, signal } = turn;
  if (!options.waitForQuota || !record.started || !firstResets.has(turn) || signal.aborted) return false;
  return isTurnwiseError(error) && isOutOfReach(error.code) && waitsOf(turn) < MAX_WAITS;
}

/**
 * Records that a worker ran out of quota, without stopping the team's other workers. Returns the error that the planner
 * will read as that worker's result after the wait.
 */
export function noteSpentWorker(parent: Run, { code, message }: TurnwiseError): TurnwiseError {
  const error = new TurnwiseError({
    code,
    problem: `A worker had to wait for a usage limit to reset (${message})`,
    remedy: "Give it the same task, word for word, and it goes on from there.",
  });
  spentWorkers.set(parent, { team: parent.progress.using, error });
  return error;
}

/** Throws if a worker ran out of quota, so that the turn waits and the planner does not continue without it. */
export function assertNoSpentWorker(parent: Run): void {
  const spent = spentWorkers.get(parent);
  if (spent?.team === parent.progress.using) throw spent.error;
}

/**
 * Suspends the turn until the quota resets, instead of failing it. If it cannot wait, does nothing and returns `false`.
 */
export function waitForQuota(turn: ActiveTurn, error: unknown): boolean {
  if (!waitsOn(turn, error)) return false;
  const { scope, services } = turn;
  turn.requests.withdraw();
  scope.endItems("discard");
  scope.close("interrupted");
  const until = Math.ceil(Math.max(firstResets.get(turn) ?? 0, Date.now())) + MARGIN_MS * 2 ** waitsOf(turn);
  turn.write({ type: "turn.waiting", until, error: turn.mask.value(errorInfo(error)) });
  turn.finish();
  void services.sessions.closeAll(turn.info.conversationId);
  return true;
}

function waitsOf({ record }: ActiveTurn): number {
  return record.events.filter(({ type }) => type === "turn.waiting").length;
}
