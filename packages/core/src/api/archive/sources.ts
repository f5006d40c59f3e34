/** Takes what plugins quoted from a source out of a conversation, and with it all that may hold a copy. */
import { setTimeout as sleep } from "node:timers/promises";
import { isDelta, type Section, type TurnwiseEvent } from "@turnwise/transcript";
import type { Lease } from "@turnwise/transcript/store";
import { longId } from "../../ids.ts";
import type { Engine } from "../../schedule/engine.ts";
import { ignoring } from "../../stores/errors.ts";
import { blobKeys } from "./media.ts";
import { withoutDerived } from "./redact.ts";
import { eraseSessions } from "./sessions.ts";

/** Past this, it is left to whoever has the conversation. */
const WAIT_MS = 10_000;

/** Resolves once it is done or, where a turn is running, once that turn knows of it. */
export async function requestErasure(engine: Engine, conversationId: string, sourceIds: string[]): Promise<void> {
  const { store } = engine.services;
  const id = longId();
  await engine.post(conversationId, { type: "erase", id, sourceIds }).catch(ignoring("not-found"));
  await engine.drivers.get(conversationId)?.catchUp();
  for (const deadline = Date.now() + WAIT_MS; Date.now() < deadline && !engine.closing.aborted; await sleep(5)) {
    if (engine.drivers.get(conversationId)?.running || (await store.get(conversationId))?.status === "running") return;
    if (!(await store.commands(conversationId)).some((command) => command.id === id)) return;
  }
}

/** The log may have an open turn, which goes on from the new log. */
export async function eraseSources({ services, senders }: Engine, lease: Lease, sourceIds: string[]): Promise<void> {
  const { store, sessions, targets } = services;
  const { id, cwd } = lease.conversation;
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
  // Messages that are still in the inbox have attachments too.
  const inputs = (await store.commands(id)).flatMap((command) =>
    command.type === "send" ? command.event.input : command.type === "steer" ? command.input : [],
  );
  const waiting = inputs.flatMap((part) => (part.type !== "text" && part.blob) || []);
  await store.rewrite(lease, { events, blobs: [...(await blobKeys(events)), ...waiting] });
  const rewritten = (await store.get(id)) ?? lease.conversation;
  for (const { type, turnId = "" } of log)
    if (type === "turn.queued") senders.remember(rewritten, turnId, senders.givenTo(lease.conversation, turnId));
}
