/** Brings a ledger up to date with its log, from a saved fold where the store keeps one. */

import type { Lease, Store } from "@turnwise/transcript/store";
import { eachPaced } from "../pace.ts";
import { Ledger } from "./ledger.ts";
import type { ConversationHead } from "./lookup.ts";

const READ_PAGE = 5000;
/** About 200 short turns. A shorter log has no saved fold. */
const EVENTS_BETWEEN_SAVES = 1000;
/** Each save writes the fold's head again, so a large head is saved less often, and an event's share stays the same. */
const HEAD_BYTES_PER_EVENT = 100;

/** The `eventCount` at which a ledger is next saved. One that is not here has no saved fold to add to. */
const dueAt = new WeakMap<Ledger, number>();

/** `cached` is a ledger of this revision of the log, which may be behind. */
export async function loadLedger(store: Store, conversation: ConversationHead, cached?: Ledger): Promise<Ledger> {
  const { id, lastSeq, model } = conversation;
  // A fold that cannot be read is as good as none. If the store itself is failing, reading the log says so.
  const ledger = cached ?? (await restored(store, conversation).catch(() => undefined)) ?? new Ledger();
  while (ledger.seq < lastSeq) {
    const page = await store.read(id, { after: ledger.seq, limit: READ_PAGE });
    await eachPaced(page, (event) => ledger.apply(event));
    if (page.length < READ_PAGE) ledger.seq = Math.max(ledger.seq, lastSeq);
  }
  // A fork from before the first turn has a model, and no event that names it.
  ledger.model ??= model;
  if (store.editsSummaries?.()) ledger.lists.allowEdits();
  return ledger;
}

/** Saves the fold if the log has grown enough. Never rejects: without it, reopening only takes longer. */
export async function saveIfDue(store: Store, lease: Lease, ledger: Ledger): Promise<void> {
  const due = dueAt.get(ledger);
  if (!store.putFold || ledger.eventCount < (due ?? EVENTS_BETWEEN_SAVES) || !ledger.isAtRest) return;
  postpone(ledger, 0);
  try {
    const { saveFold } = await import("./saved-fold.ts");
    postpone(ledger, await saveFold(store, lease, ledger, { afresh: due === undefined }));
  } catch {
    // The disk may be full, for one. It is tried again later.
  }
}

async function restored(store: Store, conversation: ConversationHead): Promise<Ledger | undefined> {
  if (conversation.lastSeq < EVENTS_BETWEEN_SAVES) return undefined;
  const [head] = (await store.getFold?.(conversation.id, 0, 0)) ?? [];
  if (!head) return undefined;
  const { restoreFold } = await import("./saved-fold.ts");
  const { ledger, headBytes } = await restoreFold(store, conversation, head);
  postpone(ledger, headBytes);
  return ledger;
}

function postpone(ledger: Ledger, headBytes: number): void {
  dueAt.set(ledger, ledger.eventCount + Math.max(EVENTS_BETWEEN_SAVES, headBytes / HEAD_BYTES_PER_EVENT));
}
