import { AsyncResource } from "node:async_hooks";
import { type EventBody, isDelta, TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import type { Command, Lease, Store } from "@turnwise/transcript/store";
import { frozen } from "../frozen.ts";
import { type CommitClock, clockOf } from "./commit-clock.ts";
import type { Ledger } from "./ledger.ts";

/** How much may pile up in memory while the store is stalled. Past this, the turn fails. */
const MAX_PENDING_EVENTS = 100_000;
const MAX_PENDING_CHARACTERS = 64_000_000;

export interface JournalListener {
  stored(events: TurnwiseEvent[]): void;
  failed(error: unknown): void;
}

/** The only writer of a log. Writing is synchronous; events are numbered at once and stored in batches. */
export class Journal {
  readonly scope = new AsyncResource("TurnwiseJournal");
  readonly #store: Store;
  readonly #lease: Lease;
  readonly #ledger: Ledger;
  readonly #listener: JournalListener;
  readonly #clock: CommitClock;
  #pending: TurnwiseEvent[] = [];
  #pendingCharacters = 0;
  #consumed: string[] = [];
  readonly #posts: Command[] = [];
  #storedSeq: number;
  /** The latest commit. Once one has failed, all later ones do. */
  #tail: Promise<void> = Promise.resolve();
  #commitQueued = false;
  #streaming = false;

  constructor(store: Store, lease: Lease, ledger: Ledger, listener: JournalListener) {
    this.#store = store;
    this.#lease = lease;
    this.#ledger = ledger;
    this.#listener = listener;
    this.#clock = clockOf(store);
    this.#storedSeq = ledger.seq;
  }

  /** Returns the event's `seq`. */
  write(turnId: string | undefined, body: EventBody): number {
    const last = this.#pending.at(-1);
    if (last && last.turnId === turnId && this.#merge(last, body)) return last.seq;

    // Skip a `seq` before an item's end. A slow reader is given the text of pruned deltas under that number.
    const seq = this.#ledger.seq + (body.type === "item.completed" ? 2 : 1);
    const event = stamped(body, this.#lease.conversation.id, turnId, seq);
    this.#ledger.apply(event);
    if (this.#pending.push(event) === MAX_PENDING_EVENTS) this.#overflow();

    const wasStreaming = this.#streaming;
    this.#streaming = isDelta(body);
    if (wasStreaming && this.#streaming) this.#clock.later(this);
    else this.#clock.soon(this);
    return seq;
  }

  /** Removes a command from the inbox, in one transaction with whatever is written in the same tick. */
  consume(commandId: string): void {
    this.#consumed.push(commandId);
    void this.commit();
  }

  /** Adds a command to the inbox, just ahead of whatever is written in the same tick. */
  post(command: Command): void {
    this.#posts.push(command);
  }

  /** Resolves once the store has all that was written. */
  commit(): Promise<void> {
    if (this.#commitQueued || this.#pending.length + this.#consumed.length === 0) return this.#tail;
    this.#commitQueued = true;
    this.#tail = this.#tail.then(() => this.#append());
    this.#tail.catch(this.#listener.failed);
    return this.#tail;
  }

  async #append(): Promise<void> {
    const summary = this.#ledger.takeSummary();
    const batch = { after: this.#storedSeq, events: this.#pending, consumed: this.#consumed, summary };
    this.#pending = [];
    this.#consumed = [];
    this.#storedSeq = this.#ledger.seq;
    this.#pendingCharacters = 0;
    this.#commitQueued = false;
    this.#clock.forget(this);
    for (const event of batch.events) frozen(event);
    for (const command of this.#posts.splice(0)) await this.#store.post(this.#lease.conversation.id, command);
    await this.#store.append(this.#lease, batch);
    this.#listener.stored(batch.events);
  }

  /** Adds a delta's text to the one before it, if that is of the same stream. */
  #merge(last: EventBody, next: EventBody): boolean {
    if (last.type !== next.type) return false;
    if (last.type === "activity.event") {
      const { activityId, event } = next as typeof last;
      return last.activityId === activityId && this.#merge(last.event, event);
    }
    if (last.type === "activity.delta") {
      const { activityId, field } = next as typeof last;
      if (last.activityId !== activityId || last.field !== field) return false;
    } else if (last.type !== "content.delta" && last.type !== "reasoning.delta") return false;
    else if (last.itemId !== (next as typeof last).itemId) return false;

    const { text } = next as typeof last;
    last.text += text;
    this.#pendingCharacters += text.length;
    if (this.#pendingCharacters > MAX_PENDING_CHARACTERS) this.#overflow();
    return true;
  }

  #overflow(): void {
    this.#pendingCharacters = 0;
    const problem = "The store cannot keep up with this turn's output.";
    this.#listener.failed(
      new TurnwiseError({ code: "store-unavailable", problem, remedy: "Check its disk or database." }),
    );
  }
}

function stamped(body: EventBody, conversationId: string, turnId: string | undefined, seq: number): TurnwiseEvent {
  const at = Date.now();
  if (body.type !== "content.delta" && body.type !== "reasoning.delta")
    return { ...body, conversationId, turnId, seq, at };
  // Most events are text deltas, and an object literal is smaller and faster to make than a spread.
  return { type: body.type, itemId: body.itemId, step: body.step, text: body.text, conversationId, turnId, seq, at };
}
