import { type JsonObject, type TurnwiseEvent, usageIn } from "@turnwise/transcript";
import type { PluginHost } from "@turnwise/transcript/plugin";
import { longId } from "../ids.ts";
import { allPages, pagesOf } from "../pages.ts";

export interface Subjects {
  user?: string;
  organization?: string;
}

export type Identify = (sender: { owner?: string; actor?: string; metadata: JsonObject }) => Subjects;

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
const TYPES = ["turn.started", "step.completed", "activity.event"] as const;
const CARRIED = "turnwise.spentBy";

/** What each user and organization has spent, counted from the store: all of the window once, then only what is new. */
export class Meter {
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

  /** Copies the figures, and no content, out of a conversation that is being deleted. Deleting must not reset a limit. */
  async carryOver(conversationId: string): Promise<void> {
    const since = Math.max(Date.now() - this.#windowMs, 0);
    const found = await allPages((cursor) =>
      this.#store.scan({ types: [...TYPES], conversationId, since, cursor, limit: 1000 }),
    );
    const id = longId();
    const spentBy: Record<string, Subjects> = {};
    const events: TurnwiseEvent[] = [];
    for (const event of found.filter(chargeOf).sort((a, b) => a.seq - b.seq)) {
      const { turnId = "", seq, at } = event;
      spentBy[turnId] ??= await this.#subjectsOf(event);
      const usage = usageIn(event);
      const body = usage
        ? { type: "step.completed" as const, step: 0, model: "", usage }
        : { type: "turn.started" as const, model: [""] };
      events.push({ ...body, conversationId: id, turnId, seq, at });
    }
    if (events.length > 0)
      await this.#store.create(
        { id, hidden: true, metadata: { [CARRIED]: spentBy } },
        { events, summary: { status: "idle", requests: [] } },
      );
  }

  async #read(): Promise<void> {
    const now = Date.now();
    const since = Math.max(now - this.#windowMs, this.#readAt - LATENESS_MS);
    const subjects = new Map<string | undefined, Subjects>();
    for await (const page of pagesOf((cursor) => this.#store.scan({ types: [...TYPES], since, cursor, limit: 1000 }))) {
      for (const event of page) {
        const charge = chargeOf(event);
        const key = `${event.turnId}:${event.seq}`;
        if (!charge || this.#counted.has(key)) continue;
        if (!subjects.has(event.turnId)) subjects.set(event.turnId, await this.#subjectsOf(event));
        this.#counted.set(key, event.at);
        for (const [per, subject] of Object.entries(subjects.get(event.turnId) ?? {}))
          if (subject !== undefined) this.#add(`${per}:${subject}`, charge);
      }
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

  async #subjectsOf({ conversationId, turnId = "" }: TurnwiseEvent): Promise<Subjects> {
    const { owner, metadata = {}, hidden } = (await this.#store.get(conversationId)) ?? {};
    const carried = hidden && (metadata[CARRIED] as Record<string, Subjects> | undefined)?.[turnId];
    if (carried) return carried;
    const [queued] = (await this.#store.scan({ types: ["turn.queued"], conversationId, turnId, limit: 1 })).items;
    return this.#identify({
      owner,
      metadata,
      actor: queued?.type === "turn.queued" ? queued.options.actor : undefined,
    });
  }
}

function chargeOf(event: TurnwiseEvent): Charge | undefined {
  const { at, turnId, copied } = event;
  if (copied) return undefined;
  // A direct tool call names no model, and is no request.
  if (event.type === "turn.started") return event.model.length > 0 ? { at, turnId, tokens: 0, costUsd: 0 } : undefined;
  const usage = usageIn(event);
  return usage && { at, tokens: (usage.inputTokens ?? 0) + (usage.outputTokens ?? 0), costUsd: usage.costUsd ?? 0 };
}
