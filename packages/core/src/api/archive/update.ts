import { isTurnwiseError, type JsonObject } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Store } from "@turnwise/transcript/store";
import { notFound } from "../../errors.ts";
import { toJson } from "../../input.ts";
import { type ConversationHead, findHead } from "../../log/lookup.ts";

/** What is left out stays as it is. */
export interface Changes {
  title?: string | undefined;
  metadata?: JsonObject | ((current: JsonObject) => JsonObject) | undefined;
}

export async function update(store: Store, stored: ConversationHead, given: Changes): Promise<void> {
  checkOptionNames("update", given, { title: true, metadata: true }, "invalid-input");
  const { title, metadata } = given;
  const { id, metadata: current = {} } = stored;
  if (typeof metadata !== "function") return store.update(id, toJson({ title, metadata }, "`metadata`"));
  // The function gets a copy, since it may change what it is given.
  const changes = toJson({ title, metadata: metadata(structuredClone(current)) }, "`metadata`");
  await store.update(id, changes, current).catch(async (error) => {
    if (!isTurnwiseError(error, "conflict")) throw error;
    const latest = await findHead(store, id);
    if (!latest) throw notFound("conversation", id);
    await update(store, latest, given);
  });
}
