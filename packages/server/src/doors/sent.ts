/** Which turn each of a client's messages became, so that an id that comes again is seen without reading the log. */
import type { Conversation } from "@turnwise/core";
import { BoundedCache, bytesOf } from "@turnwise/transcript/cache";
import { type Branch, messageIn } from "./align.ts";
import type { Exchange } from "./messages.ts";

const maxBytes = 16 * 2 ** 20;

interface Sent {
  /** The last `seq` that was taken in. */
  cursor: number;
  bytes: number;
  turnIds: string[];
  /** From a message's id to the index of its first turn. */
  places: Map<string | undefined, number>;
}

/** It holds ids, and no text. */
export class SentMessages {
  readonly #byLog = new BoundedCache<Sent>(maxBytes);

  /** For a client that leaves messages out: only an id that comes again, or an earlier one, shows an edit. */
  async branchAt(chat: Conversation, revision: string, { earlier, last }: Exchange): Promise<Branch | undefined> {
    const { turnIds, places } = await this.#read(chat, `${revision} ${chat.id}`);
    const previous = places.get(earlier.findLast(({ role }) => role === "user")?.id);
    const before = turnIds[places.get(last?.id) ?? (previous === undefined ? -1 : previous + 1)];
    return before === undefined ? undefined : { before };
  }

  async #read(chat: Conversation, key: string): Promise<Sent> {
    const sent: Sent = this.#byLog.get(key) ?? { cursor: 0, bytes: 0, turnIds: [], places: new Map() };
    for (const event of await chat.events({ after: sent.cursor })) {
      // Another request may have read these meanwhile.
      if (event.seq <= sent.cursor) continue;
      sent.cursor = event.seq;
      const id = event.type === "turn.queued" ? messageIn(event)?.id : undefined;
      if (id === undefined || event.turnId === undefined) continue;
      if (!sent.places.has(id)) sent.places.set(id, sent.turnIds.length);
      sent.turnIds.push(event.turnId);
      sent.bytes += bytesOf([id, event.turnId]);
    }
    this.#byLog.set(key, sent, sent.bytes);
    return sent;
  }
}
