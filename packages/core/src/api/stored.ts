/** Finds or makes the conversation that a handle stands for. */

import { resolve } from "node:path";
import type { Part } from "@turnwise/transcript";
import type { NewConversation, Store } from "@turnwise/transcript/store";
import { conflict } from "../errors.ts";
import { type ConversationHead, findHead } from "../log/lookup.ts";
import type { Isolate } from "../options.ts";
import type { Services } from "../turn/services.ts";
import { loadArchive } from "./load-archive.ts";
import { titleOf } from "./title.ts";

/** What a handle says of its conversation. */
export type Wanted = NewConversation & { isolate?: Isolate | undefined };

/** The stored conversation, which must agree with what the handle says of it. */
export async function findConversation(store: Store, wanted: Wanted): Promise<ConversationHead | undefined> {
  const stored = await findHead(store, wanted.id);
  if (stored) assertSame(stored, wanted);
  return stored;
}

export async function createConversation(
  services: Services,
  wanted: Wanted,
  input: readonly Part[],
): Promise<ConversationHead> {
  const { isolate: how, ...fields } = wanted;
  const { id, cwd = process.cwd() } = fields;
  const isolated = how
    ? await (await loadArchive()).isolate(services, { conversationId: id, path: cwd }, how)
    : undefined;
  const creating = services.store.create(
    { ...fields, cwd, title: titleOf(input) },
    isolated && {
      events: [{ ...isolated, conversationId: id, seq: 1, at: Date.now() }],
      summary: { status: "idle", requests: [], workdir: isolated.workdir },
    },
  );
  const { conversation } = await (how
    ? creating.catch(async (error) => (await loadArchive()).abandon(services, id, error))
    : creating);
  assertSame(conversation, wanted);
  return conversation;
}

export function assertSame(stored: ConversationHead, { id, cwd, owner, isolate: how }: Wanted): void {
  if (how && stored.workdir === undefined) {
    throw conflict(`The conversation "${id}" is not isolated.`, "Fork it with `isolate: true`, or use another id.");
  }
  if (owner !== undefined && owner !== stored.owner) {
    throw conflict(`The conversation "${id}" has another owner.`, "Use another id.");
  }
  if (cwd !== undefined && stored.cwd !== undefined && cwd !== resolve(stored.cwd)) {
    throw conflict(
      `The conversation "${id}" works in ${stored.cwd}, not in ${cwd}.`,
      "Leave `cwd` out, or fork it with another.",
    );
  }
}
