import type { Identify, PluginHost, Subjects, TurnInfo } from "@turnwise/transcript/plugin";
import type { Arrivals } from "@turnwise/transcript/store";
import { type Charge, Charges } from "./charges.ts";
import { meteredEvents, subjectsOf } from "./records.ts";
import { chargeIn, chargeKey, spendOf } from "./spend.ts";

/** Another process's event may be stored this long after its time stamp, clock differences included. */
const LATENESS_MS = 10_000;

/** A charge that was read and is not counted yet. */
type Fresh = { key: string; turnId: string | undefined; charge: Charge };

/** What each user and organization has spent, counted from the store: all of the window once, then only what is new. */
export class SlidingWindow {
  readonly #store: PluginHost["store"];
  readonly #identify: Identify;
  readonly #windowMs: number;
  readonly #charges = new Map<string, Charges>();
  readonly #arrivals: Arrivals | undefined;
  /** Events that a later read will meet again, with their times. */
  readonly #counted = new Map<string, number>();
  #readAt = 0;
  /** The earliest time of the events that were stored and are not read yet. It outlasts a read that fails. */
  #unreadFrom = -Infinity;
  #sweptAt = 0;
  #reading: Promise<void> = Promise.resolve();
  #queued: Promise<void> | undefined;

  constructor(store: PluginHost["store"], identify: Identify, windowMs: number) {
    this.#store = store;
    this.#identify = identify;
    this.#windowMs = windowMs;
    this.#arrivals = store.trackArrivals?.();
  }

  close(): void {
    this.#arrivals?.stop();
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

  chargesOf(per: keyof Subjects, subject: string): Charges {
    return this.#charges.get(`${per}:${subject}`) ?? new Charges();
  }

  /** When a turn started, if it has. */
  async startOf({ conversationId, turnId }: TurnInfo): Promise<number | undefined> {
    return (await this.#store.scan({ types: ["turn.started"], conversationId, turnId, limit: 1 })).items[0]?.at;
  }

  async #read(): Promise<void> {
    const now = Date.now();
    this.#unreadFrom = Math.min(this.#unreadFrom, (await this.#arrivals?.earliest()) ?? -Infinity);
    const since = Math.max(now - this.#windowMs, this.#readAt - LATENESS_MS, this.#unreadFrom);
    const subjects = new Map<string | undefined, Subjects>();
    const fresh: Fresh[] = [];
    for await (const event of since === Infinity ? [] : meteredEvents(this.#store, { since })) {
      const { at, turnId, type } = event;
      const key = chargeKey(event);
      if (this.#counted.has(key)) continue;
      if (!subjects.has(turnId)) subjects.set(turnId, await subjectsOf(this.#store, this.#identify, event));
      const { tokens, costUsd } = spendOf(chargeIn(event));
      fresh.push({ key, turnId, charge: { at, tokens, costUsd, requests: Number(type === "turn.started") } });
    }
    for (const each of fresh.reverse()) this.#count(each, subjects.get(each.turnId) ?? {});
    this.#readAt = now;
    this.#unreadFrom = Infinity;
    if (now - this.#sweptAt > LATENESS_MS) this.#sweep(now);
  }

  #count({ key, turnId, charge }: Fresh, subjects: Subjects): void {
    // While a conversation is being deleted, its charges are in its record too.
    if (this.#counted.has(key)) return;
    this.#counted.set(key, charge.at);
    for (const [per, subject] of Object.entries(subjects)) {
      if (subject === undefined) continue;
      const charges = this.chargesOf(per as keyof Subjects, subject);
      charges.add(charge, charge.requests > 0 ? turnId : undefined);
      this.#charges.set(`${per}:${subject}`, charges);
    }
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    for (const [key, at] of this.#counted) if (at < now - LATENESS_MS) this.#counted.delete(key);
    for (const [key, charges] of this.#charges) {
      charges.dropBefore(now - this.#windowMs);
      charges.sumOld(now);
      if (charges.isEmpty) this.#charges.delete(key);
    }
  }
}
