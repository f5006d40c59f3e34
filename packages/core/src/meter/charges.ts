import { countLeading } from "../sorted.ts";
import { hasReached } from "./spend.ts";

/** What a limit counts. `requests` is the turns that started. */
export type Used = Record<"requests" | "tokens" | "costUsd", number>;

export interface Charge extends Used {
  at: number;
  /** If it is the sum of several: the time of the first. `at` is that of the last, so none expires early. */
  from?: number;
}

/** Past this many charges, those that are close in time are added up. */
const MOST_KEPT_APART = 1000;
/** Younger ones stay apart, so that turns which start together are told apart. */
const YOUNG_MS = 60_000;
/** A sum spans at most this part of its age, so a charge counts at most that much longer than any window says. */
const SPAN_PER_AGE = 0.01;

const NONE: Used = { requests: 0, tokens: 0, costUsd: 0 };

/** One user's or organization's charges in order of time, with running totals, so that no check adds them up again. */
export class Charges {
  #charges: Charge[] = [];
  /** Entry N is the total of the first N charges. Those after a change are made when they are next needed. */
  #totals: Used[] = [NONE];
  /** By turn id. A start that is part of a sum is not here. */
  readonly #starts = new Map<string, Charge>();
  #hasSums = false;

  get isEmpty(): boolean {
    return this.#charges.length === 0;
  }

  /** Whether the turn may have a start that is part of a sum. */
  mayHaveSummed(turnId: string): boolean {
    return this.#hasSums && !this.#starts.has(turnId);
  }

  /** How many turns started from `since` until before `until`. */
  requestsBetween(since: number, until: number): number {
    return this.#totalBefore(until).requests - this.#totalBefore(since).requests;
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
    const before = this.#totalBefore(since);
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

  /** Leaves the last minute's charges and about 2,000 sums for a month, however many charges there were. */
  sumOld(now: number): void {
    if (this.#charges.length <= MOST_KEPT_APART) return;
    const kept: Charge[] = [];
    const summed = new Set<Charge>();
    for (const charge of this.#charges) {
      const last = kept.at(-1);
      const from = Math.min(last?.from ?? last?.at ?? Infinity, charge.from ?? charge.at);
      const age = now - charge.at;
      if (last && age > YOUNG_MS && charge.at - from <= age * SPAN_PER_AGE) {
        kept[kept.length - 1] = { ...sumOf(last, charge), from, at: charge.at };
        summed.add(last).add(charge);
      } else kept.push(charge);
    }
    if (summed.size === 0) return;
    this.#charges = kept;
    this.#totals = [NONE];
    this.#hasSums = true;
    for (const [turnId, start] of this.#starts) if (summed.has(start)) this.#starts.delete(turnId);
  }

  #totalBefore(time: number): Used {
    return this.#totalOf(countLeading(this.#charges, ({ at }) => at < time));
  }

  #indexOf(charge: Charge): number {
    return this.#charges.indexOf(
      charge,
      countLeading(this.#charges, ({ at }) => at < charge.at),
    );
  }

  #totalOf(count: number): Used {
    for (let known = this.#totals.length - 1; known < count; known++)
      this.#totals.push(sumOf(this.#totals[known] as Used, this.#charges[known] as Charge));
    return this.#totals[count] as Used;
  }
}

function sumOf(a: Used, b: Used): Used {
  return { requests: a.requests + b.requests, tokens: a.tokens + b.tokens, costUsd: a.costUsd + b.costUsd };
}
