import { type ErrorInfo, isTurnwiseError, TurnwiseError } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { cancelled } from "../errors.ts";
import type { CommandOf } from "../log/lookup.ts";

export const RETRY_OUTAGE_MS = 2000;

type Stop = CommandOf<"cancel">;

/** Stores cancel commands. If the store fails, the turn still stops in this process, and the write is retried. */
export class Stops {
  readonly #store: Store;
  readonly #closing: AbortSignal;
  readonly #onStoredLate: (conversationId: string) => void;
  /** The cancels that are not stored yet, by turn id. */
  readonly unstored = new Map<string, Stop>();

  constructor(store: Store, closing: AbortSignal, onStoredLate: (conversationId: string) => void) {
    this.#store = store;
    this.#closing = closing;
    this.#onStoredLate = onStoredLate;
  }

  /** Stores a cancel. With `error`, the turn ends as failed. Rejects if the first attempt to store it fails. */
  async post(conversationId: string, turnId: string, error?: ErrorInfo): Promise<void> {
    const stop: Stop = { type: "cancel", id: `cancel:${turnId}`, turnId, ...(error && { error }) };
    this.unstored.set(turnId, stop);
    await this.#try(conversationId, stop);
  }

  async #try(conversationId: string, stop: Stop): Promise<void> {
    try {
      await this.#store.post(conversationId, stop);
    } catch (error) {
      if (!isTurnwiseError(error, "not-found")) {
        setTimeout(() => this.#retry(conversationId, stop), RETRY_OUTAGE_MS).unref();
        throw error;
      }
    }
    this.unstored.delete(stop.turnId);
  }

  #retry(conversationId: string, stop: Stop): void {
    if (this.#closing.aborted || this.unstored.get(stop.turnId) !== stop) return;
    this.#try(conversationId, stop).then(
      () => this.#onStoredLate(conversationId),
      () => {},
    );
  }
}

export function reasonFor({ error }: Stop): Error {
  return error ? TurnwiseError.from(error) : cancelled();
}
