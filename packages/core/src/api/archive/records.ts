/** What is kept of a deleted conversation: an entry in the audit trail, and the meter's figures. */
import type { JsonObject } from "@turnwise/transcript";
import type { ConversationInfo, Store } from "@turnwise/transcript/store";
import { digest } from "../../ids.ts";
import { allPages } from "../../pages.ts";
import { ERASED, mentionOf } from "./actor.ts";
import { inBatches } from "./batches.ts";

export function isRecord({ hidden, metadata = {} }: ConversationInfo): boolean {
  return hidden === true && Object.keys(metadata).some((key) => key.startsWith("turnwise."));
}

/** The figures stay, so that an organization's bill and limits do not change. */
export async function anonymizeRecords(store: Store, name: string): Promise<void> {
  const records = await allPages(async (cursor) => {
    const page = await store.list({ hidden: "only", limit: 500, cursor });
    return { ...page, items: page.items.filter(isRecord) };
  });
  await inBatches(records, async (record) => {
    const metadata = withoutName(record, name);
    if (record.owner === name) await replaceWithoutOwner(store, record, metadata);
    else if (JSON.stringify(metadata) !== JSON.stringify(record.metadata)) await store.update(record.id, { metadata });
  });
}

/** A conversation's id is chosen by its client, and may have the name in it. */
function withoutName({ owner, metadata = {} }: ConversationInfo, name: string): JsonObject {
  const isTheirs = owner === name || Object.values(metadata).some((part) => Object(part).owner === name);
  const anonymized = JSON.stringify(metadata, (key, value) => {
    if (typeof value !== "string") return value;
    // The host's `identify` may have made its `user` from the name.
    const isName =
      /^(owner|actor|user)$/.test(key) &&
      (value === name || (isTheirs && key === "user" && mentionOf(name).test(value)));
    return isName || (isTheirs && /^conversation(Id)?$/.test(key)) ? ERASED : value;
  });
  return JSON.parse(anonymized);
}

/**
 * Replaces a record with a copy that has no owner, since an owner cannot be updated. The copy's id is derived from the
 * record's, so that a second try makes no second copy.
 */
async function replaceWithoutOwner(store: Store, record: ConversationInfo, metadata: JsonObject): Promise<void> {
  const id = digest(record.id);
  const events = (await store.read(record.id)).map((event) => ({ ...event, conversationId: id }));
  await store.create({ id, hidden: true, metadata }, { events, summary: { status: "idle", requests: [] } });
  await store.delete(record.id);
}
