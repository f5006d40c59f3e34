/** `app.erase()`: all that is kept of one person. Each step finds what is left to do, so a failed call can be repeated. */

import { type EventType, isDeferred, type TurnwiseEvent } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Store } from "@turnwise/transcript/store";
import { invalidInput } from "../../errors.ts";
import { digest, longId } from "../../ids.ts";
import { unfinishedSends } from "../../log/lookup.ts";
import { filterLog } from "../../log/pages.ts";
import { allPages, pagesOf } from "../../pages.ts";
import { actorIn } from "../../stores/actors.ts";
import { ignoring } from "../../stores/errors.ts";
import { folderOf } from "../../turn/info.ts";
import { innermost } from "../audit.ts";
import { Conversation } from "../conversation.ts";
import type { Runtime } from "../runtime.ts";
import { actorOfCommand, turnsOf } from "./actor.ts";
import { inBatches } from "./batches.ts";
import { chatOf } from "./branches.ts";
import { eraseInPlugins, inEachPlugin } from "./delete.ts";
import { anonymizeRecords, isRecord } from "./records.ts";
import { type Erasure, eraseSessions, merged } from "./sessions.ts";
import { untilErased } from "./sources.ts";

type Left = Erasure["left"];

export async function erasePerson(runtime: Runtime, who: { owner: string }): Promise<Erasure> {
  runtime.assertOpen();
  checkOptionNames("erase()", who, { owner: true }, "invalid-input");
  const owner = who?.owner;
  // A list with no owner is everyone's.
  if (typeof owner !== "string" || owner === "")
    throw invalidInput("There is nobody to erase.", "Give `owner` as the person's id.");
  const { store } = runtime;

  const own = await sessionsMadeFor(store, { owner });
  const left = await deleteOwned(runtime, owner);
  for (const conversationId of await conversationsActedIn(store, owner)) {
    own.push(...(await sessionsMadeFor(store, { conversationId })));
    const there = await eraseFrom(runtime, conversationId, owner);
    left.push(...there.map((entry) => ({ ...entry, conversationId })));
  }
  await inEachPlugin(runtime, (plugin, call) => plugin.eraseOwner?.(owner, call));
  await anonymizeRecords(store, owner);
  // Delete an id that does not exist, because only a delete clears the disk of the values that updates replaced.
  await store.delete(longId());
  return merged([{ left, own }]);
}

/** The sessions that were made for these conversations. A fork names them too, but must not report them as left. */
async function sessionsMadeFor(store: Store, where: { owner: string } | { conversationId: string }): Promise<string[]> {
  const events = await allPages((cursor) => store.scan({ types: ["session.bound"], ...where, limit: 1000, cursor }));
  return events.flatMap((event) => (event.type === "session.bound" && !event.copied ? event.sessionId : []));
}

/** Deletes their conversations, and then looks again, since a request that was under way may have made another. */
async function deleteOwned(runtime: Runtime, owner: string): Promise<Left> {
  const all = await allPages((cursor) => runtime.store.list({ owner, hidden: true, limit: 500, cursor }));
  const owned = all.filter((info) => !isRecord(info));
  // Deleting one conversation of a chat deletes its branches too.
  const onePerChat = new Map<string | undefined, string>();
  for (const info of owned) onePerChat.set((await chatOf(runtime.store, info)).at(-1), info.id);
  const left: Left = [];
  await inBatches([...onePerChat.values()], async (id) => {
    const erasure = await new Conversation(runtime, { id, owner }).delete();
    left.push(...erasure.left.map((entry) => ({ ...entry, conversationId: id })));
  });
  return owned.length === 0 ? left : [...left, ...(await deleteOwned(runtime, owner))];
}

async function conversationsActedIn(store: Store, actor: string): Promise<Set<string>> {
  const ids = new Set<string>();
  // Inboxes first, since a command moves from there into the log.
  for await (const page of pagesOf((cursor) => store.list({ pending: true, hidden: true, limit: 500, cursor })))
    for (const { id } of page)
      if ((await store.commands(id)).some((command) => actorOfCommand(command) === actor)) ids.add(id);
  const types: EventType[] = ["turn.queued", "input.added", "request.resolved", "activity.upsert", "activity.event"];
  for await (const page of pagesOf((cursor) => store.scan({ types, actor, limit: 1000, cursor })))
    for (const event of page) if (actorIn(event) === actor) ids.add(event.conversationId);
  return ids;
}

/** Someone else's conversation goes on, so whoever holds its lease rewrites it, between two steps. */
async function eraseFrom(runtime: Runtime, conversationId: string, actor: string): Promise<Left> {
  const { store, engine, targets } = runtime;
  for (const { id, event } of (await unfinishedSends(store, conversationId)).reverse())
    if (event.options.actor === actor) await engine.cancel(conversationId, id);
  const before = await store.get(conversationId);
  const isTheirs = (event: TurnwiseEvent): boolean => actorIn(event) === actor;
  const matters = (event: TurnwiseEvent): boolean => isTheirs(event) || event.type === "files.changed";
  const log = await filterLog(store, conversationId, matters).catch(ignoring("store-damaged"));
  if (!before) return [];
  if (!log) return [{ reason: "damaged" }];

  const turnIds = new Set(turnsOf(log, actor));
  for (const { id: requestId, turnId } of before.requests.filter(isDeferred))
    if (turnIds.has(turnId)) {
      const events = [{ type: "request.resolved", requestId, by: "withdrawn" } as const];
      await engine.post(conversationId, { type: "record", id: longId(), turnId, events });
    }
  await engine.work.quietHooks(conversationId);
  const touched = [...new Set(log.filter(isTheirs).flatMap(({ turnId }) => turnId || []))];
  if (touched.length > 0) await eraseInPlugins(runtime, { conversationId, turnIds: touched });

  const command = { type: "erase", id: longId(), sourceIds: [] as string[], actorDigest: digest(actor) } as const;
  await engine.post(conversationId, command).catch(ignoring("not-found"));
  await engine.drivers.get(conversationId)?.catchUp();
  await untilErased(engine, conversationId);
  if ((await store.commands(conversationId)).some(({ id }) => id === command.id)) return [{ reason: "running" }];

  // The sessions that could not be erased are still in the log. Trying again tells why.
  const sessions = await filterLog(store, conversationId, (event) => {
    const body = innermost(event);
    return event.seq <= before.lastSeq && body.type === "session.bound" && body.status === "stale";
  });
  const { left } = await eraseSessions(targets.providers, sessions, folderOf(before).path);
  const files = log.flatMap((event) =>
    event.type === "files.changed" && !event.copied && turnIds.has(event.turnId ?? "") ? event.paths : [],
  );
  return files.length > 0 ? [...left, { reason: "snapshots", files: [...new Set(files)] }] : left;
}
