import { resolve } from "node:path";
import { type EventBody, errorInfo, isDelta, TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import type { NewConversation, Store } from "@turnwise/transcript/store";
import { conflict, interrupted, notFound } from "../../errors.ts";
import { longId } from "../../ids.ts";
import { checkId, toJson } from "../../input.ts";
import { storeBlobs } from "../../log/blobs.ts";
import { Ledger, openRequests, stateOf } from "../../log/ledger.ts";
import type { ConversationHead } from "../../log/lookup.ts";
import { Scope } from "../../log/scope.ts";
import { eachPaced } from "../../pace.ts";
import { titleOf } from "../title.ts";
import { blobKeys, mapParts } from "./media.ts";

/** The options that name what a copy is given. */
export const FIELDS = { id: true, title: true, cwd: true, owner: true, metadata: true } as const;

interface Source {
  blobs?(key: string): Uint8Array | undefined | Promise<Uint8Array | undefined>;
  /** The model to go on with, if the log names none. */
  model?: string[];
  /** The folder that the copy works in, if not its `cwd`. */
  folder?: EventBody<"folder.isolated">;
  /** The agent's session that the copy keeps up with. */
  followed?: EventBody<"session.followed">;
}

/** Stores a log as a new conversation: all of it, or nothing. */
export async function copyInto(
  { store }: { store: Store },
  wanted: Partial<NewConversation>,
  log: readonly TurnwiseEvent[],
  source: Source = {},
): Promise<ConversationHead> {
  const id = checkId(wanted.id ?? longId());
  const { events: whole, model = source.model } = await ended(log);
  const blobs = new Map<string, Uint8Array>();
  const aside = { putBlob: async (_: string, key: string, bytes: Uint8Array) => void blobs.set(key, bytes) };
  const copies: TurnwiseEvent[] = [];
  await eachPaced(whole, async (event) => {
    // A file must not choose which of this machine's sessions is read.
    if (event.type === "session.followed" || isDelta(event)) return;
    copies.push(copyOf(await mapParts(event, (parts) => storeBlobs(aside, id, parts)), id));
  });
  for (const key of await blobKeys(copies)) {
    const bytes = blobs.get(key) ?? (await source.blobs?.(key));
    if (!bytes) throw notFound("attachment", key);
    blobs.set(key, bytes);
  }
  const { folder, followed } = source;
  for (const own of [folder, followed])
    if (own) copies.push({ ...own, conversationId: id, seq: (copies.at(-1)?.seq ?? 0) + 1, at: Date.now() });
  const first = copies.find((event) => event.type === "turn.queued");
  const { conversation, created } = await store.create(
    {
      ...toJson(wanted, "`metadata`"),
      id,
      cwd: resolve(wanted.cwd ?? "."),
      title: wanted.title ?? titleOf(first?.input ?? []),
    },
    {
      events: copies,
      blobs,
      summary: { status: "idle", requests: [], ...(model && { model }), ...(folder && { workdir: folder.workdir }) },
    },
  );
  if (!created) throw conflict(`There is already a conversation "${id}".`, "Choose another id, or leave it out.");
  const [key] = blobs.keys();
  // Check that the store kept the attachments. If the read itself fails, assume that it did.
  if (key === undefined || (await store.getBlob(id, key).catch(() => true))) return conversation;
  await store.delete(id);
  throw new TurnwiseError({
    code: "store-incompatible",
    problem: "The store dropped the attachments of a copy.",
    remedy: "Have its `create` store `log.blobs`, and run `storeConformance` on it.",
  });
}

/** Two conversations must never write to one session of an agent. */
function copyOf(event: TurnwiseEvent, conversationId: string): TurnwiseEvent {
  if (event.type !== "session.bound") return { ...event, conversationId, copied: true };
  // With no `tools`, it would be followed as an import of version 0.1.
  return { ...event, conversationId, copied: true, status: "stale", tools: event.tools || "none" };
}

/** The log with an ending for each turn that has none, so that nothing in a copy can start to run. */
async function ended(log: readonly TurnwiseEvent[]): Promise<{ events: TurnwiseEvent[]; model: string[] | undefined }> {
  const ledger = new Ledger();
  await eachPaced(log, (event) => ledger.apply(event));
  const events = [...log];
  for (const { id: requestId, turnId } of ledger.deferrals.open.values()) {
    const { conversationId, seq, at } = events.at(-1) as TurnwiseEvent;
    events.push({ type: "request.resolved", requestId, by: "withdrawn", conversationId, turnId, seq: seq + 1, at });
  }
  for (const turn of ledger.open.values()) {
    const write = (body: EventBody): number => {
      const { conversationId, seq, at } = events.at(-1) as TurnwiseEvent;
      events.push({ ...body, conversationId, turnId: turn.id, seq: seq + 2, at });
      return seq + 2;
    };
    const state = stateOf(turn);
    const scope = new Scope(write);
    scope.restore(state);
    for (const { id } of openRequests(turn)) write({ type: "request.resolved", requestId: id, by: "withdrawn" });
    scope.close("interrupted");
    write({ type: "turn.failed", error: errorInfo(interrupted()), usage: state.usage });
  }
  return { events, model: ledger.model };
}
