/**
 * Erases a source's quotes, or one person's words, from a conversation that may be in use. Whatever may hold a copy,
 * such as a summary or an agent's session, is erased too.
 */

import { setTimeout as sleep } from "node:timers/promises";
import { isDelta, type Section, type TurnwiseEvent } from "@turnwise/transcript";
import type { Lease, Summary } from "@turnwise/transcript/store";
import { notFound } from "../../errors.ts";
import { currentHold } from "../../holds.ts";
import { digest, longId } from "../../ids.ts";
import type { CommandOf } from "../../log/lookup.ts";
import { eachPaced, filterPaced } from "../../pace.ts";
import type { Engine } from "../../schedule/engine.ts";
import { actorIn } from "../../stores/actors.ts";
import { ignoring } from "../../stores/errors.ts";
import { eraseSandboxes } from "../../turn/auto.ts";
import { folderOf } from "../../turn/info.ts";
import { actorOfCommand, turnsOf, withoutActor } from "./actor.ts";
import { retitled, withoutDerived, withoutEchoes } from "./derived.ts";
import { blobKeys, blobsInUse } from "./media.ts";
import { eraseSessions } from "./sessions.ts";
import { update } from "./update.ts";

/** How long to wait for quotes to be erased. After that, the lease's holder finishes the work with nobody waiting. */
const ERASE_WAIT_MS = 10_000;

/** Resolves once it is done or, where a turn is running, once that turn knows of it. */
export async function requestErasure(engine: Engine, conversationId: string, sourceIds: string[]): Promise<void> {
  await engine.post(conversationId, { type: "erase", id: longId(), sourceIds }).catch(ignoring("not-found"));
  await engine.drivers.get(conversationId)?.catchUp();
  const hold = currentHold(engine.services.store);
  // Do not wait inside a redaction of this conversation. It holds the lease, and waits for the erasure afterwards.
  if (hold?.conversationId !== conversationId || !("hasLease" in hold)) await untilErased(engine, conversationId);
}

/** Waits for the quotes that plugins asked to have erased, unless a running turn has the conversation. */
export async function untilErased({ services: { store }, drivers, closing }: Engine, id: string): Promise<void> {
  for (const deadline = Date.now() + ERASE_WAIT_MS; Date.now() < deadline && !closing.aborted; await sleep(5)) {
    if (!(await store.commands(id)).some(({ type }) => type === "erase")) return;
    if (drivers.get(id)?.running || (await store.get(id))?.status === "running") return;
  }
}

/** Carries out an `erase` command. The log may have an open turn, which goes on from the new log. */
export function carryOutErasure(
  engine: Engine,
  lease: Lease,
  { sourceIds, actorDigest }: CommandOf<"erase">,
): Promise<void> {
  return actorDigest === undefined ? eraseSources(engine, lease, sourceIds) : eraseActor(engine, lease, actorDigest);
}

async function eraseSources(engine: Engine, lease: Lease, sourceIds: string[]): Promise<void> {
  const { store, sessions, targets } = engine.services;
  const { conversationId: id, path: cwd } = folderOf(lease.conversation);
  const log = await filterPaced(await store.read(id), (event) => !isDelta(event));
  const erasedIds = new Set(sourceIds);
  const isErased = (source: { id: string }): boolean => erasedIds.has(source.id);
  const first = log.findIndex(
    (event) => event.type === "context.added" && event.sections.some(({ sources }) => sources?.some(isErased)),
  );
  if (first < 0) return;
  const withoutQuotes = (section: Section): Section[] => {
    const { true: gone, false: sources } = Object.groupBy(section.sources ?? [], (source) => `${isErased(source)}`);
    if (!gone) return [section];
    if (!sources || gone.some(({ id }) => !section.text.includes(id))) return [];
    const lines = section.text.split("\n").filter((line) => !gone.some(({ id }) => line.includes(id)));
    return [{ ...section, text: lines.join("\n"), sources }];
  };

  await sessions.closeAll(id);
  const erasure = await eraseSessions(targets.providers, log, cwd);
  const events: TurnwiseEvent[] = [];
  await eachPaced(log.entries(), ([index, event]) => {
    const kept =
      event.type === "context.added"
        ? { ...event, sections: event.sections.flatMap(withoutQuotes) }
        : withoutDerived(event, erasure, index > first, false);
    if (kept) events.push(kept);
  });
  await rewrite(engine, lease, events, { keepsAllBlobs: true });
}

/** The log is rewritten last, since it is how a second try knows what to erase. */
async function eraseActor(engine: Engine, lease: Lease, actorDigest: string): Promise<void> {
  const { store, sessions, targets, options } = engine.services;
  const { conversationId: id, path: cwd } = folderOf(lease.conversation);
  const log = await filterPaced(await store.read(id), (event) => !isDelta(event));
  const commands = await store.commands(id);
  const actors = new Set(commands.map(actorOfCommand));
  await eachPaced(log, (event) => actors.add(actorIn(event)));
  const actor = [...actors].find((name) => name !== undefined && digest(name) === actorDigest);
  if (actor === undefined) return;

  await sessions.closeAll(id);
  const erasure = await eraseSessions(targets.providers, log, cwd);
  await eraseSandboxes(options, id);
  const turnIds = turnsOf(log, actor);
  const { edit, replace } = await withoutActor(log, actor);
  const events: TurnwiseEvent[] = [];
  let tainted = false;
  await eachPaced(withoutEchoes(log, turnIds), (event) => {
    tainted ||= actorIn(event) === actor;
    const kept = edit(event);
    const clean = kept && withoutDerived(kept, erasure, tainted, false);
    if (clean) events.push(clean);
  });

  const current = await store.get(id);
  if (!current) throw notFound("conversation", id);
  await update(store, current, { title: retitled(current.title, log, events, replace) });
  const consumed = commands
    .filter((command) =>
      command.type === "context"
        ? turnIds.includes(command.turnId)
        : command.type === "steer" && command.actor === actor,
    )
    .map((command) => command.id);
  const summary = await summaryFrom(current, events);
  if (summary || consumed.length > 0)
    await store.append(lease, { after: current.lastSeq, events: [], consumed, summary });
  const hadAttachments =
    (await blobKeys(log)).length > (await blobKeys(events)).length ||
    commands.some(({ id, type }) => type === "steer" && consumed.includes(id));
  await rewrite(engine, lease, events, { keepsAllBlobs: !hadAttachments });
}

/** A summary has a copy of each open request. This one has them as they are in `events`, or is `undefined` for none. */
async function summaryFrom(current: Summary, events: readonly TurnwiseEvent[]): Promise<Summary | undefined> {
  if (current.requests.length === 0) return undefined;
  const requests = new Map(current.requests.map((request) => [request.id, request]));
  await eachPaced(events, (event) => {
    const listed = event.type === "request.opened" && requests.get(event.request.id);
    // The listed one also says who has claimed it.
    if (listed) requests.set(listed.id, { ...listed, ...event.request });
  });
  const { status, model, startedAt, workdir, waitingTurns } = current;
  return { status, model, startedAt, workdir, waitingTurns, requests: [...requests.values()] };
}

async function rewrite(
  { services: { store }, senders }: Engine,
  lease: Lease,
  events: TurnwiseEvent[],
  { keepsAllBlobs }: { keepsAllBlobs: boolean },
): Promise<void> {
  const { id } = lease.conversation;
  await store.rewrite(lease, { events, blobs: await blobsInUse(store, id, events), keepsAllBlobs });
  const rewritten = (await store.get(id)) ?? lease.conversation;
  await eachPaced(events, ({ type, turnId = "" }) => {
    if (type === "turn.queued") senders.remember(rewritten, turnId, senders.givenTo(lease.conversation, turnId));
  });
}
