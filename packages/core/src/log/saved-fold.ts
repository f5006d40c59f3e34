/**
 * A ledger as numbered parts in a store. Part 0, the head, is all but the messages, and each save replaces it. Each
 * other part holds the messages of one stretch of the log, and is written once. So a save costs only what is new.
 */
import { gunzipSync, gzip } from "node:zlib";
import type { Lease, Store } from "@turnwise/transcript/store";
import { promisify } from "../fs.ts";
import { eachPaced } from "../pace.ts";
import type { Ledger } from "./ledger.ts";
import { ledgerFrom, ledgerText } from "./ledger-text.ts";
import { type ConversationHead, findHead } from "./lookup.ts";
import { restoreStretch, type Stretch, stretchesOf } from "./stretches.ts";

/** Raise it whenever the same log would fold to something else. Folds that were saved under another are made again. */
export const FOLD_VERSION = 2;
const PARTS_PER_READ = 16;

interface Head {
  seq: number;
  /** How many parts follow. */
  parts: number;
  ledger: string;
}

/** Throws if a part is missing, is damaged, or is not of this log as it is now. */
export async function restoreFold(
  store: Store,
  conversation: ConversationHead,
  headPart: Uint8Array,
): Promise<{ ledger: Ledger; headBytes: number }> {
  const head = unpack<Head>(conversation, headPart);
  const ledger = ledgerFrom(head.ledger);
  let through = 0;
  for (let first = 1; first <= head.parts; first += PARTS_PER_READ) {
    const parts = await store.getFold?.(conversation.id, first, Math.min(head.parts, first + PARTS_PER_READ - 1));
    await eachPaced(parts ?? [], (part) => {
      const stretch = unpack<Stretch>(conversation, part);
      if (stretch.after !== through) throw new Error("The parts of a saved fold do not join.");
      restoreStretch(ledger.history, stretch);
      through = stretch.through;
    });
  }
  if (through !== head.seq || through > conversation.lastSeq) throw new Error("A saved fold does not match its log.");
  return { ledger, headBytes: head.ledger.length };
}

/**
 * Adds to the saved fold, which another process may have taken further, or replaces it. The ledger must be at rest.
 * Resolves to the size of the head. That is written last, so a save that is cut off leaves the one before it whole.
 */
export async function saveFold(
  store: Store,
  lease: Lease,
  ledger: Ledger,
  { afresh }: { afresh: boolean },
): Promise<number> {
  const { conversation } = lease;
  const head: Head = { seq: ledger.seq, parts: 0, ledger: ledgerText(ledger) };
  const stored = await findHead(store, conversation.id);
  // The log may have been rewritten under this lease, and then the ledger still has what was erased.
  if (stored?.revision !== conversation.revision || stored.lastSeq !== head.seq) return 0;

  const earlier = afresh ? undefined : await storedHead(store, conversation).catch(() => undefined);
  const base = earlier && earlier.seq <= head.seq ? earlier : { seq: 0, parts: 0 };
  head.parts = base.parts;
  for (const stretch of stretchesOf(ledger.history, base.seq, head.seq))
    await store.putFold?.(lease, ++head.parts, await pack(conversation, stretch));
  await store.putFold?.(lease, 0, await pack(conversation, head));
  return head.ledger.length;
}

async function storedHead(store: Store, conversation: ConversationHead): Promise<Head | undefined> {
  const [part] = (await store.getFold?.(conversation.id, 0, 0)) ?? [];
  return part && unpack<Head>(conversation, part);
}

function stampOf({ id, createdAt, revision }: ConversationHead): string {
  return JSON.stringify([FOLD_VERSION, id, createdAt, revision]);
}

/** gzip has a checksum, so damage does not go unnoticed. Its work is done on the thread pool. */
function pack(conversation: ConversationHead, content: Head | Stretch): Promise<Uint8Array> {
  return promisify(gzip)(JSON.stringify({ stamp: stampOf(conversation), content }), { level: 1 });
}

function unpack<Content>(conversation: ConversationHead, part: Uint8Array): Content {
  const { stamp, content } = JSON.parse(String(gunzipSync(part, { chunkSize: 64 * 1024 })));
  if (stamp !== stampOf(conversation)) throw new Error("A saved fold is of another log, or another version.");
  return content;
}
