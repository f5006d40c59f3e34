/** `waitForQuota`: a turn whose providers are spent waits in the store, and goes on after the first reset. */
import { errorInfo, isTurnwiseError, TurnwiseError } from "@turnwise/transcript";
import { isOutOfReach } from "../targets.ts";
import type { ActiveTurn } from "./active-turn.ts";
import type { Run } from "./run.ts";

/** After this many waits the turn fails, so that it cannot go on for ever. */
const MAX_WAITS = 10;
/** Added to a reset time, and doubled for each earlier wait, since the vendor's clock is not ours. */
const MARGIN_MS = 1000;

/** The first reset among the limits that a turn and its workers have met. */
const firstResets = new WeakMap<ActiveTurn, number>();
/** By a team's run: the team, and the error of a worker of its that the turn will wait for. */
const spentWorkers = new WeakMap<Run, { team: string; error: TurnwiseError }>();

/** Notes when the limit that caused this error resets. A billing stop does not. */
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

/** Whether a turn that this error reaches will wait, and not fail. */
export function waitsOn(turn: ActiveTurn, error: unknown): error is TurnwiseError {
  const { options, record, signal } = turn;
  if (!options.waitForQuota || !record.started || !firstResets.has(turn) || signal.aborted) return false;
  return isTurnwiseError(error) && isOutOfReach(error.code) && waitsOf(turn) < MAX_WAITS;
}

/** Lets the team's other workers finish before the turn waits. Returns the error that the planner reads afterwards. */
export function noteSpentWorker(parent: Run, { code, message }: TurnwiseError): TurnwiseError {
  const error = new TurnwiseError({
    code,
    problem: `A worker had to wait for a usage limit to reset (${message})`,
    remedy: "Give it the same task, word for word, and it goes on from there.",
  });
  spentWorkers.set(parent, { team: parent.progress.using, error });
  return error;
}

/** Keeps a planner from going on without a worker that is only waiting. */
export function assertNoSpentWorker(parent: Run): void {
  const spent = spentWorkers.get(parent);
  if (spent?.team === parent.progress.using) throw spent.error;
}

/** Sets the turn aside in place of failing with `error`. Returns `false`, doing nothing, if it cannot wait. */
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
