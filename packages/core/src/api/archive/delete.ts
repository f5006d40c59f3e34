import { type EventType, isTurnwiseError } from "@turnwise/transcript";
import type { Plugin } from "@turnwise/transcript/plugin";
import type { Store } from "@turnwise/transcript/store";
import { longId } from "../../ids.ts";
import { filterLog } from "../../log/pages.ts";
import { recordSpending } from "../../meter/records.ts";
import { allPages } from "../../pages.ts";
import { HOOK_GRACE_MS } from "../../schedule/work.ts";
import { ignoring } from "../../stores/errors.ts";
import { eraseSandboxes } from "../../turn/auto.ts";
import { folderOf } from "../../turn/info.ts";
import { endsWithin, withGrace } from "../../waiting.ts";
import { recordDeletion } from "../audit.ts";
import { cancelTurns } from "../cancel.ts";
import type { Runtime } from "../runtime.ts";
import { chatOf } from "./branches.ts";
import { type Erased, type Erasure, eraseSessions, merged } from "./sessions.ts";

const RECANCEL_MS = 250;

/** Also deletes the others of its chat. */
export async function deleteConversation(runtime: Runtime, conversationId: string, actor?: string): Promise<Erasure> {
  const { store } = runtime;
  const stored = await store.get(conversationId);
  const results: Erased[] = [];
  for (const id of stored ? await chatOf(store, stored) : [conversationId]) {
    results.push(await deleteOne(runtime, id, actor));
  }
  return merged(results);
}

async function deleteOne(runtime: Runtime, conversationId: string, actor: string | undefined): Promise<Erased> {
  const { store, targets } = runtime;
  // Keep cancelling until nothing runs here, since another process may send a new turn meanwhile.
  do await withRoom(store, () => cancelTurns(runtime, conversationId));
  while (!(await endsWithin(runtime.engine.settled(conversationId), RECANCEL_MS)));
  await quiet(runtime, conversationId);
  // The store goes last: after a failure or a crash, the conversation is still there to be deleted again.
  await withRoom(store, () => eraseInPlugins(runtime, { conversationId }));
  const stored = await store.get(conversationId);
  const types: EventType[] = ["session.bound", "activity.upsert", "activity.event"];
  const whole = await filterLog(store, conversationId, ({ type }) => types.includes(type)).catch(
    ignoring("store-damaged"),
  );
  const log =
    whole ?? (await allPages((cursor) => store.scan({ types, conversationId, cursor, limit: 1000 }))).reverse();
  const erasure = await eraseSessions(targets.providers, log, stored && folderOf(stored).path);
  const files = (await runtime.options.files?.erase(conversationId)) ?? [];
  if (files.length > 0) erasure.left.push({ reason: "not-merged", files });
  await eraseSandboxes(runtime.options, conversationId);
  if (!whole) erasure.left.push({ reason: "damaged" });
  if (stored) await withRoom(store, () => recordDeletion(store, stored, { log, damaged: !whole, actor }));
  const identify = runtime.plugins.find((plugin) => plugin.identify)?.identify;
  if (stored) await withRoom(store, () => recordSpending(store, stored, identify));
  await store.delete(conversationId);
  runtime.engine.forget(conversationId);
  return erasure;
}

export function eraseInPlugins(
  runtime: Runtime,
  target: { conversationId: string; turnIds?: string[] },
): Promise<void> {
  return inEachPlugin(runtime, (plugin, call) => plugin.erase?.(target, call));
}

/** Calls a hook on each plugin. Soon after `close()`, this aborts the hooks and rejects. It is safe to repeat. */
export async function inEachPlugin(
  { plugins, closing }: Runtime,
  hook: (plugin: Plugin, call: { signal: AbortSignal }) => unknown,
): Promise<void> {
  const stop = new AbortController();
  try {
    for (const plugin of plugins)
      await withGrace(closing, HOOK_GRACE_MS, Promise.resolve(hook(plugin, { signal: stop.signal })));
  } catch (error) {
    stop.abort(error);
    throw error;
  }
}

/** Runs a write that a delete depends on. On a full disk, deleting an unknown id frees the room kept for deleting. */
async function withRoom(store: Store, write: () => unknown): Promise<void> {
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
  await runtime.engine.work.quietHooks(conversationId);
  await runtime.engine.settled(conversationId);
}
