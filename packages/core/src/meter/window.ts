import type { Identify, PluginHost, Subjects } from "@turnwise/transcript/plugin";
import { meteredEvents, subjectsOf } from "./records.ts";
import { chargeIn, chargeKey, hasReached, spendOf } from "./spend.ts";

export interface Spent {
  tokens: number;
  costUsd: number;
  /** In the order that they started. */
  turnIds: string[];
}

interface Charge {
  at: number;
  tokens: number;
  costUsd: number;
  /** Set for the start of a turn. */
  turnId?: string;
}

/** Another process's event may be stored this long after its time stamp, clock differences included. */
const LATENESS_MS = 10_000;

/** What each user and organization has spent, counted from the store: all of the window once, then only what is new. */
export class SlidingWindow {
  readonly #store: PluginHost["store"];
  readonly #identify: Identify;
  readonly #windowMs: number;
  readonly #charges = new Map<string, Charge[]>();
  /** Events that a later read will meet again, with their times. */
  readonly #counted = new Map<string, number>();
  #readAt = 0;
  #sweptAt = 0;
  #reading: Promise<void> = Promise.resolve();
  #queued: Promise<void> | undefined;

  constructor(store: PluginHost["store"], identify: Identify, windowMs: number) {
    this.#store = store;
    this.#identify = identify;
    this.#windowMs = windowMs;
  }

  /** Resolves once all that was stored before this call is counted. Callers at the same moment share one read. */
  refresh(): Promise<void> {
    this.#queued ??= this.#reading.then(() => {
      this.#queued = undefined;
      const read = this.#read();
      this.#reading = read.catch(() => {});
      return read;
    });
    return this.#queued;
  }

  spent(per: keyof Subjects, subject: string, since: number): Spent {
    const charges = (this.#charges.get(`${per}:${subject}`) ?? []).filter(({ at }) => at >= since);
    const starts = charges.filter(({ turnId }) => turnId).sort((a, b) => a.at - b.at);
    return {
      tokens: charges.reduce((sum, { tokens }) => sum + tokens, 0),
      costUsd: charges.reduce((sum, { costUsd }) => sum + costUsd, 0),
      turnIds: starts.map(({ turnId }) => turnId as string),
    };
  }

  /** The time of the latest charge that has to leave the window before less than `limit` is spent in it. */
  lastToExpire(
    per: keyof Subjects,
    subject: string,
    figure: "tokens" | "costUsd" | "requests",
    limit: number,
  ): number | undefined {
    let used = 0;
    return (this.#charges.get(`${per}:${subject}`) ?? [])
      .toSorted((a, b) => b.at - a.at)
      .find((charge) => {
        used += figure === "requests" ? Number(charge.turnId !== undefined) : charge[figure];
        return hasReached(used, limit);
      })?.at;
  }

  async #read(): Promise<void> {
    const now = Date.now();
    const since = Math.max(now - this.#windowMs, this.#readAt - LATENESS_MS);
    const subjects = new Map<string | undefined, Subjects>();
    for await (const event of meteredEvents(this.#store, { since })) {
      const { at, turnId, type } = event;
      if (this.#counted.has(chargeKey(event))) continue;
      if (!subjects.has(turnId)) subjects.set(turnId, await subjectsOf(this.#store, this.#identify, event));
      this.#counted.set(chargeKey(event), at);
      const charge = { at, ...spendOf(chargeIn(event)), ...(type === "turn.started" && { turnId }) };
      for (const [per, subject] of Object.entries(subjects.get(turnId) ?? {}))
        if (subject !== undefined) this.#add(`${per}:${subject}`, charge);
    }
    this.#readAt = now;
    if (now - this.#sweptAt > LATENESS_MS) this.#sweep(now);
  }

  #add(key: string, charge: Charge): void {
    const charges = this.#charges.get(key) ?? [];
    charges.push(charge);
    this.#charges.set(key, charges);
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    for (const [key, at] of this.#counted) if (at < now - LATENESS_MS) this.#counted.delete(key);
    for (const [key, charges] of this.#charges) {
      const current = charges.filter(({ at }) => at >= now - this.#windowMs);
      if (current.length > 0) this.#charges.set(key, current);
      else this.#charges.delete(key);
    }
  }
}
