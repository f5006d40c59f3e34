/** The log is the outbox. All that is kept beside it is how far a receiver has got, in a hidden conversation's metadata. */
import { type EventType, isTurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import type { PluginHost } from "@turnwise/transcript/plugin";
import type { ConversationInfo } from "@turnwise/transcript/store";
import { allPages } from "../pages.ts";
import { messageId } from "./receiver.ts";

/** Another process's event may be stored this long after its time stamp, clock differences included. */
const LATENESS_MS = 60_000;
const MAX_SET_ASIDE = 100;

type Bookmark = {
  /** By type: the events before this time are dealt with. */
  since: Record<string, number>;
  /** The later ones that are dealt with: their times, by message id. */
  done: Record<string, number>;
  /** Those that the receiver keeps refusing, by message id. They are tried again, and hold up no others. */
  setAside: Record<string, { conversationId: string; seq: number }>;
};

/** What one receiver has yet to take. It holds no content, so what is erased from a log is never sent. */
export class Outbox {
  readonly #store: PluginHost["store"];
  readonly #id: string;
  readonly #types: EventType[];
  readonly #bookmark: Bookmark;

  /** A type that the receiver has not had before begins at `startedAt`. */
  constructor(store: PluginHost["store"], { id, metadata }: ConversationInfo, types: EventType[], startedAt: number) {
    this.#store = store;
    this.#id = id;
    this.#types = types;
    this.#bookmark = { since: {}, done: {}, setAside: {}, ...structuredClone(metadata) };
    for (const type of types) this.#bookmark.since[type] ??= startedAt;
  }

  /** How many sent events it remembers. */
  get size(): number {
    return Object.keys(this.#bookmark.done).length;
  }

  isDone(event: TurnwiseEvent): boolean {
    const id = messageId(event);
    return id in this.#bookmark.done && !(id in this.#bookmark.setAside);
  }

  /** Every event that is still to be sent, oldest first. */
  async search(): Promise<TurnwiseEvent[]> {
    const { since, done, setAside } = this.#bookmark;
    const now = Date.now();
    const sinceOf = (type: string): number => since[type] as number;
    const query = { types: this.#types, since: Math.min(...this.#types.map(sinceOf)), limit: 1000 };
    const found = await allPages((cursor) => this.#store.scan({ ...query, cursor }));
    const unsent = found
      .filter((event) => !event.copied && event.at >= sinceOf(event.type) && !(messageId(event) in done))
      .reverse();

    const settled = Math.min(now - LATENESS_MS, unsent[0]?.at ?? now);
    for (const type of this.#types) since[type] = Math.max(sinceOf(type), settled);
    for (const [id, at] of Object.entries(done)) if (at < settled) delete done[id];

    const again: TurnwiseEvent[] = [];
    for (const [id, { conversationId, seq }] of Object.entries(setAside)) {
      const [event] = await this.#store
        .read(conversationId, { after: seq - 1, limit: 1 })
        .catch((error) => (isTurnwiseError(error, "store-damaged") ? [] : Promise.reject(error)));
      if (event && messageId(event) === id) again.push(event);
      else delete setAside[id];
    }
    return [...again, ...unsent];
  }

  markSent(event: TurnwiseEvent): void {
    const id = messageId(event);
    this.#bookmark.done[id] = event.at;
    delete this.#bookmark.setAside[id];
  }

  isSetAside(event: TurnwiseEvent): boolean {
    return messageId(event) in this.#bookmark.setAside;
  }

  /** Returns `false` if too many are set aside already. */
  setAside(event: TurnwiseEvent): boolean {
    const { done, setAside } = this.#bookmark;
    if (Object.keys(setAside).length >= MAX_SET_ASIDE) return false;
    const id = messageId(event);
    done[id] = event.at;
    setAside[id] = { conversationId: event.conversationId, seq: event.seq };
    return true;
  }

  save(): Promise<void> {
    return this.#store.update(this.#id, { metadata: this.#bookmark });
  }
}
