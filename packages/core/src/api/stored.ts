/** Finds or makes the conversation that a handle stands for. */
import { resolve } from "node:path";
import type { Part } from "@turnwise/transcript";
import type { ConversationInfo, NewConversation, Store } from "@turnwise/transcript/store";
import { conflict } from "../errors.ts";

const TITLE_CHARACTERS = 80;

/** The stored conversation, which must agree with what the handle says of it. */
export async function findConversation(store: Store, wanted: NewConversation): Promise<ConversationInfo | undefined> {
  const stored = await store.get(wanted.id);
  if (stored) assertSame(stored, wanted);
  return stored;
}

export async function createConversation(
  store: Store,
  wanted: NewConversation,
  input: readonly Part[],
): Promise<ConversationInfo> {
  const { conversation } = await store.create({ ...wanted, cwd: wanted.cwd ?? process.cwd(), title: titleOf(input) });
  assertSame(conversation, wanted);
  return conversation;
}

export function titleOf(parts: readonly Part[]): string | undefined {
  const text = parts.find((part) => part.type === "text")?.text;
  return text?.trimStart().slice(0, TITLE_CHARACTERS).toWellFormed().replace(/\s+/g, " ").trim();
}

function assertSame(stored: ConversationInfo, { id, cwd, owner }: NewConversation): void {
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
