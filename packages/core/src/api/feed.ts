import { setTimeout as sleep } from "node:timers/promises";
import { isTurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import type { Change, Store } from "@turnwise/transcript/store";
import { closed, notFound } from "../errors.ts";
import type { SharedReads } from "./shared-reads.ts";

/** Events held for one reader. One that falls further behind reads from the store instead. */
const MAX_HELD = 500;

const RETRY_READ_MS = 500;

/** `feeds` has every open feed, so that `close()` can end them. */
type Source = { store: Store; feeds: Set<Feed>; reads: SharedReads };

export interface FeedOptions {
  /**
   * Set by a turn's readers. They wait for a store that is unavailable, since the turn may still be running, and they
   * never wait for a conversation that is not stored.
   */
  followsTurn?: boolean;
  /** The feed ends once this log is redacted, or deleted and perhaps made anew by someone else. */
  revision?: string;
  /** Other events are neither held for the reader nor wake it. */
  only?(event: TurnwiseEvent): boolean;
}

/** One reader's view of a log: what is stored after a cursor, then what arrives, with nothing missed or repeated. */
export class Feed {
  readonly #source: Source;
  readonly #conversationId: string;
  readonly #options: FeedOptions;
  readonly #unsubscribe: () => void;
  #held: TurnwiseEvent[] = [];
  /** The last `seq` that was taken in. */
  #tail: number;
  #behind = true;
  #reading: Promise<void> | undefined;
  #wake: (() => void) | undefined;
  #end: { error: unknown } | undefined;

  constructor(source: Source, conversationId: string, after: number, options: FeedOptions = {}) {
    this.#options = options;
    this.#source = source;
    this.#conversationId = conversationId;
    this.#tail = after;
    this.#unsubscribe = source.store.subscribe(conversationId, (change) => this.#notice(change));
    source.feeds.add(this);
    source.reads.outdate(conversationId);
  }

  /** The next events. Once they run out after `close`, it throws the error given there. */
  async next(): Promise<TurnwiseEvent[]> {
    while (this.#held.length === 0) {
      if (this.#end) throw this.#end.error;
      if (this.#behind || this.#reading) await this.#catchUp().catch((error) => this.#waitOut(error));
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    const events = this.#held;
    this.#held = [];
    return events;
  }

  /** Takes what is left to read while the store is still open, and closes. */
  async finish(): Promise<void> {
    await this.#reading?.catch(() => {});
    if (this.#behind) await this.#catchUp(Number.MAX_SAFE_INTEGER).catch(() => {});
    this.close(closed());
  }

  close(error?: unknown): void {
    if (this.#end) return;
    this.#end = { error };
    this.#unsubscribe();
    this.#source.feeds.delete(this);
    this.#wake?.();
  }

  async #waitOut(error: unknown): Promise<void> {
    if (!this.#options.followsTurn || !isTurnwiseError(error, "store-unavailable")) throw error;
    this.#behind = true;
    await sleep(RETRY_READ_MS);
  }

  #take(events: readonly TurnwiseEvent[]): void {
    for (const event of events) {
      if (this.#options.only?.(event) ?? true) this.#held.push(event);
      this.#tail = event.seq;
    }
  }

  #notice(change: Change): void {
    if (change.type === "commands" || (change.type === "unknown" && change.onlyLabels)) return;
    this.#source.reads.outdate(this.#conversationId);
    const follows = change.type === "events" && change.after === this.#tail && !this.#reading;
    if (follows && this.#held.length < MAX_HELD) this.#take(change.events);
    else this.#behind = true;
    if (this.#behind || this.#held.length > 0) this.#wake?.();
  }

  #catchUp(limit = MAX_HELD): Promise<void> {
    this.#reading ??= this.#read(limit).finally(() => (this.#reading = undefined));
    return this.#reading;
  }

  async #read(limit: number): Promise<void> {
    const { revision, followsTurn } = this.#options;
    this.#behind = false;
    const read = this.#source.reads.read(this.#conversationId, this.#tail, limit);
    const page = await read.events;
    if (revision !== undefined && (await read.conversation())?.revision !== revision) {
      return this.close(notFound("conversation", this.#conversationId));
    }
    this.#take(page);
    if (page.length === limit) this.#behind = true;
    if (page.length === 0 && (followsTurn || this.#tail > 0) && !(await read.conversation())) {
      this.close(notFound("conversation", this.#conversationId));
    }
  }
}

/**
 * A store may prune deltas before a slow reader gets to them. The function returned here puts the missing text back,
 * as one delta in the gap that is left before each `item.completed`, so that printing deltas always prints it all.
 */
export function restoreDeltas(after: number): (event: TurnwiseEvent) => TurnwiseEvent | undefined {
  const shown = new Map<string, number>();
  return (event) => {
    if (event.type === "content.delta" || event.type === "reasoning.delta") {
      shown.set(event.itemId, (shown.get(event.itemId) ?? 0) + event.text.length);
    }
    if (event.type === "item.discarded") shown.delete(event.itemId);
    if (event.type !== "item.completed") return undefined;
    const { conversationId, turnId, itemId, step, seq, at } = event;
    const text = event.text.slice(shown.get(itemId));
    shown.delete(itemId);
    // Skip an item that began before the cursor, since we cannot know how much of it the reader has.
    if (text === "" || event.startSeq <= after || seq - 1 <= after) return undefined;
    return { type: `${event.kind}.delta`, itemId, step, text, conversationId, turnId, seq: seq - 1, at };
  };
}
