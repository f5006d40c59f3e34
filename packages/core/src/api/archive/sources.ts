/** Takes what plugins quoted from a source out of a conversation, and with it all that may hold a copy. */
import { setTimeout as sleep } from "node:timers/promises";
import { isDelta, type Section, type TurnwiseEvent } from "@turnwise/transcript";
import type { Lease } from "@turnwise/transcript/store";
import { currentHold } from "../../holds.ts";
import { longId } from "../../ids.ts";
import type { Engine } from "../../schedule/engine.ts";
import { ignoring } from "../../stores/errors.ts";
import { folderOf } from "../../turn/info.ts";
import { withoutDerived } from "./derived.ts";
import { blobsInUse } from "./media.ts";
import { eraseSessions } from "./sessions.ts";

/** Past this, erasing quotes is left to whoever has the conversation. */
const ERASE_WAIT_MS = 10_000;

/** Resolves once it is done or, where a turn is running, once that turn knows of it. */
export async function requestErasure(engine: Engine, conversationId: string, sourceIds: string[]): Promise<void> {
  await engine.post(conversationId, { type: "erase", id: longId(), sourceIds }).catch(ignoring("not-found"));
  await engine.drivers.get(conversationId)?.catchUp();
  const hold = currentHold(engine.services.store);
  // A redaction of this conversation has its lease, and waits for the erasure itself once it gives that back.
  if (hold?.conversationId !== conversationId || !("hasLease" in hold)) await untilErased(engine, conversationId);
}

/** Waits for the quotes that plugins asked to have erased, unless a running turn has the conversation. */
export async function untilErased({ services: { store }, drivers, closing }: Engine, id: string): Promise<void> {
  for (const deadline = Date.now() + ERASE_WAIT_MS; Date.now() < deadline && !closing.aborted; await sleep(5)) {
    if (!(await store.commands(id)).some(({ type }) => type === "erase")) return;
    if (drivers.get(id)?.running || (await store.get(id))?.status === "running") return;
  }
}

/** The log may have an open turn, which goes on from the new log. */
export async function eraseSources({ services, senders }: Engine, lease: Lease, sourceIds: string[]): Promise<void> {
  const { store, sessions, targets } = services;
  const { conversationId: id, path: cwd } = folderOf(lease.conversation);
  const log = (await store.read(id)).filter((event) => !isDelta(event));
  const isErased = (source: { id: string }): boolean => sourceIds.includes(source.id);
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
  const events = log.flatMap((event, index): TurnwiseEvent | [] =>
    event.type === "context.added"
      ? { ...event, sections: event.sections.flatMap(withoutQuotes) }
      : (withoutDerived(event, erasure, index > first, false) ?? []),
  );
  await store.rewrite(lease, { events, blobs: await blobsInUse(store, id, events), keepsAllBlobs: true });
  const rewritten = (await store.get(id)) ?? lease.conversation;
  for (const { type, turnId = "" } of log)
    if (type === "turn.queued") senders.remember(rewritten, turnId, senders.givenTo(lease.conversation, turnId));
}
