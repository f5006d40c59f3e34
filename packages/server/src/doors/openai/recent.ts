/**
 * Finds a caller's conversations by the hashes in their notes. A store has no index of those, so this process keeps
 * one. It only says where to look: each conversation that it names is read again before it is believed.
 */
import type { Orchestrator } from "@turnwise/core";
import { BoundedCache } from "@turnwise/transcript/cache";
import { type ConversationInfo, hasTurn } from "@turnwise/transcript/store";
import { notesOf } from "../../notes.ts";

const conversationsSearched = 1000;
const maxBytes = 32 * 2 ** 20;
const bytesOfEntry = 200;

/** How long after a turn's end the same request is taken for a retry. Clients wait some seconds between tries. */
const retryWindowMs = 60_000;

/**
 * Another process writes a note just after the event that moves its conversation up the list, and its clock may
 * differ. So the list is read this much further back, once in a while.
 */
const overlap = { ms: 10_000, everyMs: 1000 };

/** The hash of a mark, of a recent request, or of a recent request of whose answer nothing was sent. */
type Key = `${"mark" | "asked" | "unanswered"} ${string}`;

/** One owner's share of the index. */
export class RecentChats {
  readonly #app: Orchestrator;
  readonly #owner: string | undefined;
  readonly #resized: (bytes: number) => void;
  /** Oldest first. */
  readonly #entries = new Map<Key, { id: string; turnId: string }[]>();
  #count = 0;
  #readAt = 0;
  #overlappedAt = 0;
  #reading: Promise<unknown> = Promise.resolve();

  constructor(app: Orchestrator, owner: string | undefined, resized: (bytes: number) => void) {
    this.#resized = resized;
    this.#app = app;
    this.#owner = owner;
  }

  /** Takes in the conversations that have moved since the last time. `isThorough` does not put the overlap off. */
  catchUp({ isThorough }: { isThorough: boolean }): Promise<void> {
    const reading = this.#reading.then(() => this.#read(isThorough));
    this.#reading = reading.catch(() => {});
    return reading;
  }

  /** Takes in a note that this process has just written. */
  async reread(conversationId: string): Promise<void> {
    const info = await this.#app.conversations.get(conversationId);
    if (info) this.#add(info);
  }

  /** The conversations that have the key now, latest first, without those in which one of `exceptTurns` left it. */
  async *find(key: Key, exceptTurns?: ReadonlySet<string>): AsyncGenerator<ConversationInfo> {
    // The share that the request caught up with may have been dropped since.
    if (this.#readAt === 0) await this.catchUp({ isThorough: true });
    for (const entry of this.#entries.get(key)?.toReversed() ?? []) {
      if (exceptTurns?.has(entry.turnId)) continue;
      const info = await this.#app.conversations.get(entry.id);
      if (info && this.#keysOf(info).has(key)) yield info;
      else this.#replace(key, this.#entries.get(key)?.filter((each) => each !== entry) ?? []);
    }
  }

  async #read(isThorough: boolean): Promise<void> {
    const now = Date.now();
    const overlaps = isThorough || Math.abs(now - this.#overlappedAt) >= overlap.everyMs;
    const since = overlaps ? this.#overlappedAt - overlap.ms : this.#readAt;
    const moved: ConversationInfo[] = [];
    let cursor: string | undefined;
    do {
      const limit = Math.min(4 + 3 * moved.length, conversationsSearched - moved.length);
      const page = await this.#app.conversations.list({ owner: this.#owner, limit, cursor });
      moved.push(...page.items);
      cursor = page.cursor;
    } while (cursor && moved.length < conversationsSearched && (moved.at(-1)?.updatedAt ?? now) >= since);
    for (const info of moved.reverse()) this.#add(info);
    this.#readAt = now;
    if (overlaps) this.#overlappedAt = now;
    this.#resized((this.#count + 2) * bytesOfEntry);
  }

  #add(info: ConversationInfo): void {
    for (const [key, turnId] of this.#keysOf(info)) {
      const entries = this.#entries.get(key) ?? [];
      if (entries.findLast(({ id }) => id === info.id)?.turnId === turnId) continue;
      const others = entries.filter(({ id }) => id !== info.id).slice(-conversationsSearched);
      this.#replace(key, [...others, { id: info.id, turnId }]);
    }
  }

  #replace(key: Key, entries: { id: string; turnId: string }[]): void {
    this.#count += entries.length - (this.#entries.get(key)?.length ?? 0);
    if (entries.length > 0) this.#entries.set(key, entries);
    else this.#entries.delete(key);
  }

  /** With the turn that left each. */
  #keysOf(info: ConversationInfo): Map<Key, string> {
    const keys = new Map<Key, string>();
    if (this.#owner !== undefined && info.owner !== this.#owner) return keys;
    const { marks = [], lastRequest } = notesOf(info);
    for (const { hash, hashById = hash, turnId } of marks)
      keys.set(`mark ${hash}`, turnId).set(`mark ${hashById}`, turnId);
    if (!lastRequest || (!hasTurn(info) && Date.now() - info.updatedAt > retryWindowMs)) return keys;
    keys.set(`asked ${lastRequest.hash}`, lastRequest.turnId);
    if (!lastRequest.answered) keys.set(`unanswered ${lastRequest.hash}`, lastRequest.turnId);
    return keys;
  }
}

/** Returns a function that gives an owner's share. One that was dropped to make room starts again from the store. */
export function recentChats(app: Orchestrator): (owner: string | undefined) => RecentChats {
  const shares = new BoundedCache<RecentChats>(maxBytes);
  return (owner) => {
    const key = owner ?? "";
    const known = shares.get(key);
    const share: RecentChats = known ?? new RecentChats(app, owner, (bytes) => shares.set(key, share, bytes));
    if (!known) shares.set(key, share, 0);
    return share;
  };
}
