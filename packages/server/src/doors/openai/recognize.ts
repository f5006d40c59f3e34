/**
 * An OpenAI client names no conversation: it sends the whole chat each time. So each answer leaves a mark, a hash of
 * the chat as that client now has it, and a request whose earlier messages hash to a mark goes on from there.
 */
import { createHash } from "node:crypto";
import type { Access, Place } from "../../access.ts";
import { type Mark, notesOf } from "../../notes.ts";
import { readBackTo } from "../../read-back.ts";
import { type ClientMessage, textOf } from "../messages.ts";

type Found = { conversationId: string; mark: Mark };

/** The first marks are those that another chat may share, so they are kept to show that. */
const marksKept = { first: 5, last: 50 };

/** `scope` keeps apart the chats and users that share a key, where the client tells them apart. */
export function fingerprint(scope: unknown[], messages: ClientMessage[]): string {
  const hash = createHash("sha256").update(JSON.stringify(scope));
  const add = (role: string, said: { length: number }): unknown =>
    said.length > 0 && hash.update(JSON.stringify([role, said]));
  // A client may or may not join an answer and its continuation into one message.
  let answer = "";
  for (const message of messages) {
    if (message.role === "user") {
      add("assistant", answer);
      add("user", message.parts);
      answer = "";
    } else answer += message.id ?? normalized(textOf(message));
  }
  add("assistant", answer);
  return hash.digest("base64url").slice(0, 22);
}

/** Clients trim answers, and some put the reasoning back in front of them. */
function normalized(answer: string): string {
  return answer.replace(/^\s*<(think|details)\b[\s\S]*?<\/\1>/, "").replace(/\s+/g, "");
}

/** Where a history goes on. Nowhere if two conversations had it, since the one with its tool results may be another user's. */
export async function recognize(access: Access, hash: string): Promise<Place | undefined> {
  let marks = marksFor(access, hash);
  let { value: found } = await marks.next();
  if (!found) {
    await access.recent.catchUp({ isThorough: true });
    marks = marksFor(access, hash);
    found = (await marks.next()).value;
  }
  if (!found || found.mark.shared || (await marks.next()).value) return undefined;
  return placeAfter(access, found.conversationId, found.mark.turnId);
}

/** The conversation itself if that turn is its last, and otherwise a branch that ends with it. */
export async function placeAfter(access: Access, conversationId: string, turnId: string): Promise<Place | undefined> {
  if (!(await access.visible(conversationId))) return undefined;
  const { turn, later } = await readBackTo((await access.open(conversationId, "view")).chat, turnId);
  if (!turn) return undefined;
  // A client never sees a turn that nobody sent, such as a decision's, so its absence from the list is no edit.
  const next = later.find(({ origin }) => origin === undefined || origin === "continue");
  return { conversationId, branch: next && { before: next.id } };
}

/** Marks with the same text are all flagged, so that none is trusted once the others are deleted or too old to find. */
export async function leaveMark(access: Access, conversationId: string, mark: Mark): Promise<void> {
  const twins: Found[] = [];
  for await (const found of marksFor(access, mark.hash)) {
    if (found.conversationId === conversationId) continue;
    twins.push(found);
    // The earlier ones were flagged along with it.
    if (found.mark.shared) break;
  }
  const flagged = (each: Mark): Mark =>
    twins.length > 0 && each.hash === mark.hash ? { ...each, shared: true } : each;
  const change = async (id: string, added: Mark[]): Promise<void> => {
    if (await access.visible(id))
      await access.note(id, ({ marks = [] }) => ({
        marks: [...marks, ...added]
          .filter((_, index, all) => index < marksKept.first || index >= all.length - marksKept.last)
          .map(flagged),
      }));
  };
  for (const twin of twins) if (!twin.mark.shared) await change(twin.conversationId, []);
  await change(conversationId, [mark]);
  await access.recent.reread(conversationId);
}

/** `shared` is about a mark's text, so it is left out of one that was found by an answer's id. */
async function* marksFor(access: Access, hash: string): AsyncGenerator<Found, undefined> {
  for await (const info of access.recent.find(`mark ${hash}`)) {
    const mark = notesOf(info).marks?.findLast((each) => each.hash === hash || each.hashById === hash);
    if (mark && (await access.permissions.may("view", info)))
      yield { conversationId: info.id, mark: mark.hash === hash ? mark : { ...mark, shared: undefined } };
  }
}
