import type { TurnwiseEvent } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { frozen } from "../frozen.ts";
import { type ConversationHead, findHead } from "../log/lookup.ts";

/** The events after a `seq`, and a way to see the conversation as it was after they were read. */
interface Read {
  events: Promise<readonly TurnwiseEvent[]>;
  conversation(): Promise<ConversationHead | undefined>;
}

/**
 * Lets feeds that are at the same place in a log share one read. A write by another process wakes all the feeds of its
 * conversation at once, and each queued message has one.
 */
export class SharedReads {
  readonly #store: Store;
  /** The latest read of each conversation, while it is under way and no change is known to have come since it began. */
  readonly #reads = new Map<string, Read & { after: number; limit: number }>();

  constructor(store: Store) {
    this.#store = store;
  }

  read(conversationId: string, after: number, limit: number): Read {
    const other = this.#reads.get(conversationId);
    if (other?.after === after && other.limit === limit) return other;
    const events = this.#store.read(conversationId, { after, limit }).then(frozen);
    let got: Promise<ConversationHead | undefined> | undefined;
    const read = { after, limit, events, conversation: () => (got ??= findHead(this.#store, conversationId)) };
    const end = (): void => void (this.#reads.get(conversationId) === read && this.outdate(conversationId));
    this.#reads.set(conversationId, read);
    events.then(end, end);
    return read;
  }

  /** A read that is under way may have missed a change, so nobody else may join it. */
  outdate(conversationId: string): void {
    this.#reads.delete(conversationId);
  }
}
