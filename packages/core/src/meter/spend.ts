import { type Budget, type TurnwiseEvent, type Usage, usageIn } from "@turnwise/transcript";

/** What has been used, in the figures of a budget. */
export type Spend = Record<keyof Budget, number>;

export const FIGURES = ["costUsd", "tokens", "ms"] as const;
export const NOTHING: Readonly<Spend> = { costUsd: 0, tokens: 0, ms: 0 };

export function spendOf({ inputTokens = 0, outputTokens = 0, costUsd = 0 }: Usage = {}): Spend {
  return { costUsd, tokens: inputTokens + outputTokens, ms: 0 };
}

export function addSpend(one: Spend, other: Spend): Spend {
  return { costUsd: one.costUsd + other.costUsd, tokens: one.tokens + other.tokens, ms: one.ms + other.ms };
}

/** Whether `used` has got to a limit. Sums of dollars are inexact, so figures this close count as equal. */
export function hasReached(used: number, limit = Infinity): boolean {
  return used >= limit - 1e-9;
}

export function hasPassed(used: number, limit = Infinity): boolean {
  return used > limit + 1e-9;
}

/** What an event adds to the bill of its store. A fork's or an import's copy was paid for elsewhere. */
export function chargeIn(event: TurnwiseEvent): Usage | undefined {
  return event.copied ? undefined : usageIn(event);
}

/** Names a charge, also once it has moved to the record of a deleted conversation. */
export function chargeKey({ turnId, seq }: TurnwiseEvent): string {
  return `${turnId}:${seq}`;
}
