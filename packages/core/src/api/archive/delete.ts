import { isTurnwiseError } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { longId } from "../../ids.ts";
import type { Runtime } from "../runtime.ts";
import { type Erasure, eraseSessions } from "./sessions.ts";

export async function deleteConversation(runtime: Runtime, conversationId: string, _actor?: string): Promise<Erasure> {
  const { store, plugins, targets } = runtime;
  await quiet(runtime, conversationId);
  // The store goes last: after a failure or a crash, the conversation is still there to be deleted again.
  for (const plugin of plugins) await withRoom(store, () => plugin.erase?.({ conversationId }));
  const stored = await store.get(conversationId);
  const erasure = await eraseSessions(targets.providers, await store.read(conversationId), stored?.cwd);
  await store.delete(conversationId);
  runtime.engine.forget(conversationId);
  return erasure;
}

/** Runs a write that a delete depends on. On a full disk, deleting an unknown id frees the room kept for deleting. */
export async function withRoom(store: Store, write: () => unknown): Promise<void> {
  try {
    await write();
  } catch (error) {
    if (!isTurnwiseError(error, "store-full")) throw error;
    await store.delete(longId());
    await write();
  }
}

/** Waits for what this process still does for a conversation, which could otherwise store the content again. */
export async function quiet(runtime: Runtime, conversationId: string): Promise<void> {
  await runtime.engine.settled(conversationId);
  await runtime.sessions.closeAll(conversationId);
  await Promise.all(
    [...runtime.afterwork].filter((work) => work.conversationId === conversationId).map(({ done }) => done),
  );
  await runtime.engine.settled(conversationId);
}
