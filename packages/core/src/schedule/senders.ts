import { BoundedCache, bytesOf } from "@turnwise/transcript/cache";
import type { ConversationInfo } from "@turnwise/transcript/store";
import type { Given } from "../turn/given.ts";

/** The memory for earlier turns' contexts and functions. Past this size, the oldest turns are forgotten. */
const REMEMBERED_BYTES = 32 * 2 ** 20;
/** The size that is assumed for a remembered turn's functions, since only its context can be measured. */
const BYTES_PER_TURN = 4000;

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
  /** By conversation, then by turn. */
  readonly #callers = new Map<string, Map<string, Set<Caller>>>();
  /**
   * What earlier turns were given, for `continue()`. The key includes the conversation's revision, which a redaction
   * changes, so nothing from before a redaction is found.
   */
  readonly #remembered = new BoundedCache<Given>(REMEMBERED_BYTES);

  /** Adds a caller, and returns a function that removes it. */
  add(conversationId: string, caller: Caller): () => void {
    const turns = this.#callers.get(conversationId) ?? new Map<string, Set<Caller>>();
    const callers = turns.get(caller.turnId) ?? new Set();
    this.#callers.set(conversationId, turns.set(caller.turnId, callers.add(caller)));
    return () => {
      if (!callers.delete(caller) || callers.size > 0) return;
      turns.delete(caller.turnId);
      if (turns.size === 0) this.#callers.delete(conversationId);
    };
  }

  hasCallers(conversationId: string): boolean {
    return this.#callers.has(conversationId);
  }

  /** The callers who wait for `turnId`, or without it, for any of the conversation's turns. */
  callersOf(conversationId: string, turnId?: string): Caller[] {
    const turns = this.#callers.get(conversationId);
    if (turnId !== undefined) return [...(turns?.get(turnId) ?? [])];
    return [...(turns?.values() ?? [])].flatMap((callers) => [...callers]);
  }

  isSentHere(conversationId: string, turnId: string): boolean {
    return this.callersOf(conversationId, turnId).some((caller) => caller.sent);
  }

  remember({ id, revision }: Conversation, turnId: string, given: Given): void {
    const key = JSON.stringify([id, revision, turnId]);
    if (this.#remembered.get(key) || Object.values(given).every((value) => value === undefined)) return;
    this.#remembered.set(key, given, BYTES_PER_TURN + bytesOf(given.context));
  }

  givenTo({ id, revision }: Conversation, turnId: string): Given {
    const waiting = this.callersOf(id, turnId).find((caller) => caller.given);
    return waiting?.given ?? this.#remembered.get(JSON.stringify([id, revision, turnId])) ?? {};
  }
}
