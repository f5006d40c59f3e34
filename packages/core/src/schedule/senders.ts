import type { ConversationInfo } from "@turnwise/transcript/store";
import type { Given } from "../turn/given.ts";

/** About how many characters are kept of what turns were given. Past that, the oldest are dropped. */
const MAX_REMEMBERED = 16_000_000;
/** What a turn is counted as, besides its context. */
const CHARACTERS_PER_TURN = 2000;

/** A caller in this process who waits for a turn. */
export interface Caller {
  turnId: string;
  /** False for one that only joined the turn. */
  sent: boolean;
  /** Set once the store is known to have the turn. */
  accepted?: boolean;
  given?: Given;
  /** Set if `close()` cut the turn off. */
  cutOff?: boolean;
  /** Ends its wait when the turn's ending cannot be stored. */
  fail(error: unknown): void;
}

type Conversation = Pick<ConversationInfo, "id" | "revision">;

/** Who waits for which turn in this process, and what they gave it that no store can hold. */
export class Senders {
  readonly #callers = new Map<string, Set<Caller>>();
  /** For `continue()`. A redaction changes the revision, so nothing from before one is found. */
  readonly #remembered = new Map<string, { given: Given; size: number }>();
  #size = 0;

  /** Returns the function that removes it again. */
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
