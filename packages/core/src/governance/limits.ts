import type { Identify, TurnInfo } from "@turnwise/transcript/plugin";
import { hasReached } from "../meter/spend.ts";
import type { SlidingWindow } from "../meter/window.ts";
import { blocked } from "./blocked.ts";

/** The most that one user or organization may spend in a window. Give at least one figure. */
export interface Limit {
  per: "user" | "organization";
  /** The window slides: it is always the last this many milliseconds. */
  windowMs: number;
  /** Input and output together. */
  tokens?: number;
  /** A hosted model with no known price is refused as `cost-unknown`. */
  costUsd?: number;
  /** Turns. */
  requests?: number;
  /** For the error. Default: one that describes the limit. */
  name?: string;
}

export async function checkLimits(
  limits: readonly Limit[],
  meter: SlidingWindow,
  identify: Identify,
  turn: TurnInfo,
): Promise<void> {
  await meter.refresh();
  const subjects = identify(turn);
  for (const limit of limits) {
    const subject = subjects[limit.per];
    if (subject === undefined) continue;
    const charges = meter.chargesOf(limit.per, subject);
    // A turn that has started is judged by those before it, so that later ones do not stop it half way.
    const since = Date.now() - limit.windowMs;
    const used = charges.usedSince(since, turn.turnId);
    if (hasReached(used.requests, limit.requests) && charges.mayHaveSummed(turn.turnId)) {
      const startedAt = await meter.startOf(turn);
      if (startedAt !== undefined && startedAt >= since) used.requests = charges.requestsBetween(since, startedAt);
    }
    const reached = (["requests", "tokens", "costUsd"] as const).find((figure) =>
      hasReached(used[figure], limit[figure]),
    );
    if (!reached) continue;
    const problem = `this ${limit.per} has reached ${limit[reached]} ${reached === "costUsd" ? "US dollars" : reached} in ${limit.windowMs / 1000} seconds`;
    const chargedAt = charges.lastToExpire(reached, limit[reached] ?? 0);
    const when = chargedAt === undefined ? "later" : `after ${new Date(chargedAt + limit.windowMs).toISOString()}`;
    throw blocked(
      limit.name ?? `limits.${limit.per}.${reached}`,
      problem,
      `Try again ${when}, or have the limit raised.`,
    );
  }
}
