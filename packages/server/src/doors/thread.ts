/** For protocols whose clients name their chat and its messages: the AI SDK's and AG-UI. */
import type { Answer, OpenRequest } from "@turnwise/transcript";
import type { SessionConfig } from "@turnwise/transcript/gateway";
import type { Access, StartedTurn } from "../access.ts";
import { notFound } from "../http/errors.ts";
import { notesOf } from "../notes.ts";
import { type Exchange, toHistory } from "./messages.ts";
import { parsePauseId } from "./updates.ts";

const keyPrefix = "message:";

/** A log is never rewritten, so an edit goes on in a fork, and the chat's own conversation points to the latest. */
export async function headOf(access: Access, threadId: string): Promise<string> {
  const root = await access.find(threadId);
  const head = root && notesOf(root).head;
  return head && (await access.find(head)) ? head : threadId;
}

export async function sendToThread(
  access: Access,
  threadId: string,
  { earlier, last, instructions }: Exchange,
  options: SessionConfig & { cwd?: string },
): Promise<StartedTurn> {
  let conversationId = await headOf(access, threadId);
  if (await access.find(conversationId)) {
    const { chat, info } = await access.open(conversationId);
    // The user typed instead of answering, and the new turn would otherwise wait behind the old one for ever.
    if (info.status === "waiting") await chat.cancel();
    const turns = (await chat.state()).turns.filter(({ options }) => options.key?.startsWith(keyPrefix));
    const indexOf = (id: string | undefined): number =>
      turns.findIndex(({ options }) => options.key === keyPrefix + id);
    const previous = indexOf(earlier.findLast(({ role }) => role === "user")?.id);
    const replaced = turns[indexOf(last.id)] ?? (previous === -1 ? undefined : turns[previous + 1]);
    if (replaced) {
      conversationId = (await access.fork(conversationId, replaced.id)).id;
      await access.note(threadId, () => ({ head: conversationId }));
    }
  }
  const key = last.id && keyPrefix + last.id;
  return access.send(conversationId, last.parts, { ...options, instructions, key, history: toHistory(earlier) });
}

/** Answers the request that a response stopped at, and says where the next one goes on. */
export async function resumeThread(
  access: Access,
  threadId: string,
  pause: string,
  toAnswer: (request: OpenRequest) => Answer,
): Promise<{ turn: StartedTurn; seen: number }> {
  const place = parsePauseId(pause);
  const { chat } = await access.open(await headOf(access, threadId));
  const [event] = place ? await chat.events({ after: place.seq - 1, limit: 1 }) : [];
  if (event?.type !== "request.opened" || event.request.id !== place?.requestId) throw notFound("request");
  // If someone answered first, theirs stands, and the client still gets the rest of the turn.
  await access.answer(event.request.id, toAnswer(event.request), chat.id);
  return { turn: { chat, turnId: event.request.turnId, after: 0 }, seen: event.seq };
}
