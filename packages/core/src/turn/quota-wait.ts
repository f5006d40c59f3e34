/** `waitForQuota`: a turn whose providers are spent waits in the store, and goes on after the first reset. */
import { errorInfo, isTurnwiseError, TurnwiseError } from "@turnwise/transcript";
import { isOutOfReach } from "../targets.ts";
import type { ActiveTurn } from "./active-turn.ts";

/** After this many waits the turn fails, so that it cannot go on for ever. */
const MAX_WAITS = 10;
/** Added to a reset time, and doubled for each earlier wait, since the vendor's clock is not ours. */
const MARGIN_MS = 1000;

/** The first reset among the limits that a turn and its workers have met. */
const firstResets = new WeakMap<ActiveTurn, number>();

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

/** Sets the turn aside in place of failing with `error`. Returns `false`, doing nothing, if it cannot wait. */
export function waitForQuota(turn: ActiveTurn, error: unknown): boolean {
  const { options, record, scope, signal, services } = turn;
  const resetsAt = firstResets.get(turn);
  if (!options.waitForQuota || !record.started || resetsAt === undefined || signal.aborted) return false;
  const waits = record.events.filter(({ type }) => type === "turn.waiting").length;
  if (!isTurnwiseError(error) || !isOutOfReach(error.code) || waits >= MAX_WAITS) return false;

  turn.requests.withdraw();
  scope.endItems("discard");
  scope.close("interrupted");
  const until = Math.ceil(Math.max(resetsAt, Date.now())) + MARGIN_MS * 2 ** waits;
  turn.write({ type: "turn.waiting", until, error: turn.mask.value(errorInfo(error)) });
  turn.finish();
  void services.sessions.closeAll(turn.info.conversationId);
  return true;
}
