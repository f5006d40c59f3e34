import type { ConversationInfo } from "@turnwise/transcript/store";
import type { Given } from "../turn/given.ts";

/** Roughly how many characters of turns' contexts are kept in memory. Past that, the oldest turns are dropped. */
const MAX_REMEMBERED = 16_000_000;
/** The size that each remembered turn adds, on top of its context. */
const CHARACTERS_PER_TURN = 2000;

/** A caller in this process who waits for a turn. */
export interface Caller {
  turnId: string;
  /** True if this caller sent the turn. False if it only joined a turn that was already there. */
  sent: boolean;
  /** Set once the store is known to have the turn. */
  accepted?: boolean;
  given?: Given;
  /** Set if `close()` cut the turn off. */
  cutOff?: boolean;
  /** Ends the caller's wait with an error. Used when the turn's ending cannot be stored. */
  fail(error: unknown): void;
}

type Conversation = Pick<ConversationInfo, "id" | "revision">;

/**
 * Tracks the callers in this process who wait for turns, and what they passed that cannot be stored, such as functions.
 */
export class Senders {
  readonly #callers = new Map<string, Set<Caller>>();
  /**
   * What earlier turns were given, for `continue()`. The key includes the conversation's revision, which a redaction
   * changes, so nothing from before a redaction is found.
   */
  readonly #remembered = new Map<string, { given: Given; size: number }>();
  #size = 0;

  /** Adds a caller, and returns a function that removes it. */
  add(conversationId: string, caller: Caller): () => void {
    const callers = this.#callers.get(conversationId) ?? new Set();
    this.#callers.set(conversationId, callers.add(caller));
    return () => void (callers.delete(caller) && callers.size === 0 && this.#callers.delete(conversationId));
  }

  callersOf(conversationId: string): Caller[] {
    return [...(this.#callers.get(conversationId) ?? [])];
  }

  isSentHere(conversationId: string, turnId: string): boolean {
    return this.callersOf(conversationId).some((caller) => caller.sent && caller.turnId === turnId);
  }

  remember({ id, revision }: Conversation, turnId: string, given: Given): void {
    const key = JSON.stringify([id, revision, turnId]);
    if (this.#remembered.has(key) || Object.values(given).every((value) => value === undefined)) return;
    const size = CHARACTERS_PER_TURN + JSON.stringify(given.context ?? 0).length;
    this.#remembered.set(key, { given, size });
    this.#size += size;
    for (const [oldest, entry] of this.#remembered) {
      if (this.#size <= MAX_REMEMBERED) break;
      this.#remembered.delete(oldest);
      this.#size -= entry.size;
    }
  }

  givenTo({ id, revision }: Conversation, turnId: string): Given {
    const waiting = this.callersOf(id).find((caller) => caller.given && caller.turnId === turnId);
    return waiting?.given ?? this.#remembered.get(JSON.stringify([id, revision, turnId]))?.given ?? {};
  }
}
