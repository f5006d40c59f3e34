/**
 * An OpenAI client names no conversation: it sends the whole chat each time. So each answer leaves a mark, a hash of
 * the chat as that client now has it, and a request whose earlier messages hash to a mark goes on from there.
 */
import { createHash, randomUUID } from "node:crypto";
import type { ConversationInfo } from "@turnwise/transcript/store";
import type { Access, StartedTurn } from "../access.ts";
import { notesOf } from "../notes.ts";
import { type ClientMessage, textOf } from "./messages.ts";

const marksKept = 50;
const conversationsSearched = 1000;

/** `scope` keeps apart the chats and users that share a token, where the client tells them apart. */
export function fingerprint(scope: unknown[], messages: ClientMessage[]): string {
  const hash = createHash("sha256").update(JSON.stringify(scope));
  for (const message of messages) {
    // Clients trim answers, and some put the reasoning back in front of them.
    const said = message.role === "user" ? message.parts : withoutReasoning(textOf(message)).replace(/\s+/g, "");
    if (said.length > 0) hash.update(JSON.stringify([message.role, said]));
  }
  return hash.digest("base64url").slice(0, 22);
}

function withoutReasoning(text: string): string {
  return text.replace(/^\s*<(think|details)\b[\s\S]*?<\/\1>/, "");
}

/** The conversation to go on in: the marked one, a fork of it after an edit or a regeneration, or a new one. */
export async function recognize(access: Access, mark: string): Promise<string> {
  let passed: { info: ConversationInfo; turnId: string } | undefined;
  let cursor: string | undefined;
  for (let searched = 0; searched < conversationsSearched; searched += 100) {
    const page = await access.app.conversations.list({ owner: access.owner, limit: 100, cursor });
    for (const info of page.items) {
      const marks = notesOf(info).marks ?? [];
      const found = marks.findLast((candidate) => candidate.hash === mark);
      if (!found) continue;
      if (found === marks.at(-1) && info.status === "idle") return info.id;
      passed ??= { info, turnId: found.turnId };
    }
    cursor = page.cursor;
    if (passed || !cursor) break;
  }
  if (!passed) return randomUUID();
  const { info, turnId } = passed;
  const { turns } = await (await access.open(info.id)).chat.state();
  const next = turns[turns.findIndex(({ id }) => id === turnId) + 1];
  return (await access.fork(info.id, next?.id)).id;
}

export async function leaveMark(access: Access, { chat, turnId }: StartedTurn, hash: string): Promise<void> {
  if (await access.find(chat.id))
    await access.note(chat.id, ({ marks = [] }) => ({ marks: [...marks, { hash, turnId }].slice(-marksKept) }));
}
