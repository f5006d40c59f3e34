import { countLeading } from "../sorted.ts";
import { hasReached } from "./spend.ts";

/** What a limit counts. `requests` is the turns that started. */
export type Used = Record<"requests" | "tokens" | "costUsd", number>;

export interface Charge extends Used {
  at: number;
}

const NONE: Used = { requests: 0, tokens: 0, costUsd: 0 };

/** One user's or organization's charges in order of time, with running totals, so that no check adds them up again. */
export class Charges {
  readonly #charges: Charge[] = [];
  /** Entry N is the total of the first N charges. Those after a change are made when they are next needed. */
  #totals: Used[] = [NONE];
  /** By turn id. */
  readonly #starts = new Map<string, Charge>();

  get isEmpty(): boolean {
    return this.#charges.length === 0;
  }

  /** It is cheapest to add the oldest first. `turnId` is given for the start of a turn. */
  add(charge: Charge, turnId?: string): void {
    const index = countLeading(this.#charges, ({ at }) => at <= charge.at);
    this.#charges.splice(index, 0, charge);
    this.#totals.length = Math.min(this.#totals.length, index + 1);
    if (turnId !== undefined) this.#starts.set(turnId, charge);
  }

  /** What was used from a time on. If the turn has started, `requests` counts only the turns that started before it. */
  usedSince(since: number, turnId: string): Used {
    const before = this.#totalOf(countLeading(this.#charges, ({ at }) => at < since));
    const all = this.#totalOf(this.#charges.length);
    const start = this.#starts.get(turnId);
    const { requests } = start && start.at >= since ? this.#totalOf(this.#indexOf(start)) : all;
    return {
      requests: requests - before.requests,
      tokens: all.tokens - before.tokens,
      costUsd: all.costUsd - before.costUsd,
    };
  }

  /** The time of the latest charge that has to expire before less than `limit` is used. */
  lastToExpire(figure: keyof Used, limit: number): number | undefined {
    const all = this.#totalOf(this.#charges.length)[figure];
    const count = countLeading(this.#totals, (before) => hasReached(all - before[figure], limit));
    return this.#charges[Math.min(count, this.#charges.length) - 1]?.at;
  }

  dropBefore(time: number): void {
    const count = countLeading(this.#charges, ({ at }) => at < time);
    if (count === 0) return;
    this.#charges.splice(0, count);
    this.#totals = [NONE];
    for (const [turnId, { at }] of this.#starts) if (at < time) this.#starts.delete(turnId);
  }

  #indexOf(charge: Charge): number {
    return this.#charges.indexOf(
      charge,
      countLeading(this.#charges, ({ at }) => at < charge.at),
    );
  }

  #totalOf(count: number): Used {
    for (let known = this.#totals.length - 1; known < count; known++) {
      const [total, { requests, tokens, costUsd }] = [this.#totals[known] as Used, this.#charges[known] as Charge];
      this.#totals.push({
        requests: total.requests + requests,
        tokens: total.tokens + tokens,
        costUsd: total.costUsd + costUsd,
      });
    }
    return this.#totals[count] as Used;
  }
}
