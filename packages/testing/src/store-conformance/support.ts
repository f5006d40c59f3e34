import assert from "node:assert/strict";
import type { EventBody, TurnwiseEvent } from "@turnwise/transcript";
import type { Command, Lease, NewConversation, Page, Store, Summary } from "@turnwise/transcript/store";

/** Each case gets two connections to the same empty storage. */
export type Cases = Record<string, (store: Store, other: Store) => Promise<void>>;

export const LONG_MS = 600_000;
export const IDLE: Summary = { status: "idle", requests: [] };
export const END: EventBody = { type: "turn.completed", reason: "done", usage: {} };
export const DELTA: EventBody = { type: "content.delta", itemId: "item", step: 1, text: "piece" };

/** Text that databases are known to cut, mangle or refuse. */
export const AWKWARD = "nul\0 lone\ud83d \udc00 pair😀 \\u0000 \"'%_\n\u2028 É";

export function note(message: string): EventBody {
  return { type: "notice", code: "note", message };
}

export function cancel(id: string): Command {
  return { id, type: "cancel", turnId: "turn" };
}

export function eventAt(seq: number, body: EventBody, envelope: Partial<TurnwiseEvent> = {}): TurnwiseEvent {
  return { ...body, conversationId: "chat", turnId: "turn", seq, at: 1000 + seq, ...envelope } as TurnwiseEvent;
}

export function notes(...seqs: number[]): TurnwiseEvent[] {
  return seqs.map((seq) => eventAt(seq, note(`note ${seq}`)));
}

/** Creates a conversation and takes its lease. */
export async function leased(store: Store, fields: NewConversation = { id: "chat" }, ttlMs = LONG_MS): Promise<Lease> {
  await store.create(fields);
  const lease = await store.acquire(fields.id, ttlMs);
  assert.ok(lease, "a new conversation's lease is free");
  return lease;
}

export async function allPages<Item>(fetch: (from: { cursor?: string }) => Promise<Page<Item>>): Promise<Item[][]> {
  const pages: Item[][] = [];
  let cursor: string | undefined;
  do {
    const page = await fetch(cursor === undefined ? {} : { cursor });
    if (page.items.length > 0) pages.push(page.items);
    cursor = page.cursor;
  } while (cursor !== undefined);
  return pages;
}
