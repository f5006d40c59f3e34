import type { Change } from "@turnwise/transcript/store";

type Listener = (change: Change) => void;

/** Who in this process is subscribed to which conversation. */
export class Listeners {
  readonly #byConversation = new Map<string, Set<{ listener: Listener }>>();

  get size(): number {
    return this.#byConversation.size;
  }

  conversationIds(): Iterable<string> {
    return this.#byConversation.keys();
  }

  has(conversationId: string): boolean {
    return this.#byConversation.has(conversationId);
  }

  add(conversationId: string, listener: Listener): () => void {
    // Wrapped, so that one function can be subscribed twice and unsubscribed once.
    const entry = { listener };
    const entries = this.#byConversation.get(conversationId) ?? new Set();
    this.#byConversation.set(conversationId, entries.add(entry));
    return () => {
      if (entries.delete(entry) && entries.size === 0) this.#byConversation.delete(conversationId);
    };
  }

  notify(conversationId: string, change: Change): void {
    const entries = this.#byConversation.get(conversationId);
    if (!entries) return;
    for (const { listener } of entries) {
      try {
        listener(change);
      } catch {
        // The write has happened. One listener's fault must not report it as failed, or starve the others.
      }
    }
  }
}
