/** For protocols whose clients name their chat and its messages: the AI SDK's and AG-UI. */
import {
  type Answer,
  isDeferred,
  isTurnwiseError,
  type Notice,
  type OpenRequest,
  type ResultAnswer,
  type ResultRequest,
  type TurnwiseEvent,
} from "@turnwise/transcript";
import type { SessionConfig } from "@turnwise/transcript/gateway";
import type { Access, Place, StartedTurn } from "../access.ts";
import { notFound } from "../http/errors.ts";
import { notesOf } from "../notes.ts";
import { readBack, readBackTo, type Tail } from "../read-back.ts";
import { branchForList, keyFor } from "./align.ts";
import { type Exchange, toHistory } from "./messages.ts";
import { hasActed } from "./relay.ts";
import { parsePauseId } from "./updates.ts";

const startedAgain: Notice = {
  code: "chat-cleared",
  message:
    "The request had no earlier messages, so the chat starts again. If this client sends only its last message, set `lastMessageOnly` on the gateway.",
  level: "info",
};

/** A log is never rewritten, so an edit goes on in a branch, and the chat's own conversation points to the latest. */
export async function headOf(access: Access, threadId: string): Promise<string> {
  const root = await access.find(threadId);
  const head = root && notesOf(root).head;
  const info = head === undefined ? undefined : await access.visible(head);
  // A host's own fork has copied its original's `head`.
  return info && (notesOf(info).root ?? threadId) === threadId ? info.id : threadId;
}

/** `runId` is the same when a client sends a request again, and differs or is absent when its user asks again. */
export async function sendToThread(
  access: Access,
  { threadId, runId }: { threadId: string; runId: string | undefined },
  exchange: Exchange,
  options: SessionConfig & { cwd?: string; readOnly?: boolean },
): Promise<{ turn: StartedTurn; notice?: Notice }> {
  const { earlier, last, instructions } = exchange;
  const place: Place = { conversationId: await headOf(access, threadId), history: toHistory(earlier) };
  const key = last && keyFor(last, runId);
  let notice: Notice | undefined;
  if (await access.find(place.conversationId)) {
    const { chat, info } = await access.open(place.conversationId, "send");
    const atMessage = (): Promise<Place["branch"]> => access.sent.branchAt(chat, info.revision, exchange);
    place.branch = access.lastMessageOnly ? await atMessage() : branchForList((await chat.state()).turns, earlier);
    if (runId && typeof place.branch === "object" && place.branch.before) {
      const { turn, later, after } = await readBackTo(chat, place.branch.before);
      if (turn && later.length === 0 && turn.options.key === key && hasActed(turn))
        return { turn: { chat, turnId: turn.id, after } };
    }
    // The user typed instead of answering, and the new turn would otherwise wait behind the old one for ever.
    if (!info.requests.every(isDeferred)) await chat.cancel();
    if (place.branch && earlier.length === 0 && !(await atMessage())) notice = startedAgain;
  }
  const turn = await access.send(place, last?.parts, { ...options, instructions, key });
  if (place.branch) await access.note(threadId, () => ({ head: turn.chat.id }));
  return { turn, notice };
}

/** Answers the request that a response stopped at, and says where the next one goes on. */
export async function resumeThread(
  access: Access,
  threadId: string,
  pause: string,
  toAnswer: (request: OpenRequest) => Answer,
): Promise<{ turn: StartedTurn; seen: number }> {
  const place = parsePauseId(pause);
  const { chat } = await access.open(await headOf(access, threadId), "view");
  const [event] = place ? await chat.events({ after: place.seq - 1, limit: 1 }) : [];
  if (event?.type !== "request.opened" || event.request.id !== place?.requestId) throw notFound("request");
  // If someone answered first, theirs stands, and the client still gets the rest of the turn.
  await access.answer(event.request.id, toAnswer(event.request), chat.id);
  const { turnId } = event.request;
  return { turn: { chat, turnId, after: (await readBackTo(chat, turnId)).after }, seen: event.seq };
}

/** The same for a client tool's call, which the client knows by its id. With any other id there is nothing to resume. */
export async function resumeAfterCall(
  access: Access,
  threadId: string,
  callId: string,
  toResult: (request: ResultRequest) => ResultAnswer,
): Promise<{ turn: StartedTurn; seen: number } | undefined> {
  const head = await headOf(access, threadId);
  if (!(await access.find(head))) return undefined;
  const { chat } = await access.open(head, "view");
  const callIn = ({ events }: Tail): TurnwiseEvent | undefined =>
    events.findLast(
      (event) =>
        event.type === "request.opened" &&
        event.request.kind === "result" &&
        (callId === event.request.id || callId === event.request.activityId),
    );
  const event = callIn(await readBack(chat, (tail) => callIn(tail) !== undefined));
  if (event?.type !== "request.opened" || event.request.kind !== "result") return undefined;
  const { id, turnId } = event.request;
  await access.answer(id, toResult(event.request), chat.id).catch((error) => {
    if (!isTurnwiseError(error, "invalid-input")) throw error;
    // These clients send a result once, so the model is told, and need not wait for the timeout.
    return access.answer(id, { error: error.message }, chat.id);
  });
  return { turn: { chat, turnId, after: (await readBackTo(chat, turnId)).after }, seen: event.seq };
}
