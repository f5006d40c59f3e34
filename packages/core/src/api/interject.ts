/** What a person adds to a running turn: a steering message, or the answer to a request. */
import { checkRemember } from "@turnwise/tools/gate";
import {
  type Answer,
  type EventBody,
  type Notice,
  type OpenRequest,
  type TurnOptions,
  TurnwiseError,
} from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import type { Command, NewConversation } from "@turnwise/transcript/store";
import { cancelled } from "../errors.ts";
import { longId } from "../ids.ts";
import { toParts } from "../input.ts";
import { loadBlobs, storeBlobs } from "../log/blobs.ts";
import { answerId, type CommandOf, type ConversationHead, findCommand, findSend } from "../log/lookup.ts";
import type { Input } from "../options.ts";
import { inheritanceIn } from "../schedule/continuation.ts";
import { screen, screenAnswer, screensContent } from "../turn/hooks.ts";
import { folderOf, turnInfo } from "../turn/info.ts";
import { withGrace } from "../waiting.ts";
import { Feed } from "./feed.ts";
import type { Runtime } from "./runtime.ts";
import { findConversation } from "./stored.ts";
import { SCREENING_GRACE_MS } from "./submit.ts";

/** Resolves once the message is stored. If a plugin throws, so does this, and the turn goes on without the message. */
export async function submitSteering(
  runtime: Runtime,
  conversation: NewConversation,
  { turnId, input, actor, signal }: { turnId?: string; input: Input; actor?: string; signal: AbortSignal },
): Promise<void> {
  const { store } = runtime;
  const parts = toParts(input);
  const stored = await findConversation(store, conversation);
  const takesSteering = ({ event }: CommandOf<"send">): boolean => event.origin !== "compact";
  // A turn that runs here is found by its id, without a pass over the timed messages before it.
  const running = runtime.engine.drivers.get(conversation.id)?.running?.record;
  const knownId = turnId ?? (running?.waitsUntil === undefined ? running?.id : undefined);
  let send = knownId === undefined ? undefined : await findCommand(store, conversation.id, "send", knownId);
  if (turnId === undefined && !(send && takesSteering(send)))
    send = await findSend(store, conversation.id, "first", takesSteering);
  if (!stored || !send) {
    throw new TurnwiseError({
      code: "turn-ended",
      problem: "That turn is not running.",
      remedy: "Send the message as a new turn.",
    });
  }
  await postScreened(runtime, stored, send, signal, async (info) => {
    info.input = await loadBlobs(store, stored.id, parts);
    const screened = await storeBlobs(store, stored.id, await screen(runtime, info.input, "steering", info));
    return { type: "steer", id: longId(), turnId: send.id, input: screened, actor, context: send.context };
  });
}

/** Resolves to whether this answer was the first. If a plugin throws, so does this, and the request stays open. */
export async function submitAnswer(
  runtime: Runtime,
  stored: ConversationHead,
  request: OpenRequest,
  answer: Answer,
  signal: AbortSignal,
  by?: CommandOf<"answer">["by"],
): Promise<boolean> {
  const { id: requestId, conversationId, turnId } = request;
  const command = { type: "answer", id: answerId(requestId), requestId, answer, ...(by && { by }) } as const;
  await checkRemember(request, answer, folderOf(stored).path);
  if (!screensContent(runtime)) return runtime.engine.post(conversationId, command);
  const { options, given } = await inheritanceIn(runtime.store, runtime.engine.senders, stored, turnId);
  return postScreened(
    runtime,
    stored,
    { id: turnId, event: { options }, context: given.context },
    signal,
    async (info) => ({
      ...command,
      answer: await screenAnswer(runtime, answer, request, info),
    }),
  );
}

/** Posts a command for a running turn, once plugins have seen its content. */
async function postScreened(
  runtime: Runtime,
  conversation: ConversationHead,
  send: Pick<CommandOf<"send">, "id" | "context"> & { event: { options: TurnOptions } },
  interrupt: AbortSignal,
  make: (info: TurnInfo) => Promise<Command>,
): Promise<boolean> {
  const { id: turnId, event } = send;
  // Later calls on the conversation wait for this one, so a stalled plugin must not outlast the turn's cancel.
  const stop = new AbortController();
  const cancels = new Feed(runtime, conversation.id, conversation.lastSeq, {
    only: (event) => event.type === "turn.cancelled" && event.turnId === turnId,
  });
  cancels.next().then(
    () => stop.abort(cancelled()),
    () => {},
  );
  const signal = AbortSignal.any([interrupt, stop.signal]);
  const context = structuredClone(send.context);
  const notices: EventBody[] = [];
  const notice = (body: Notice): void => void notices.push({ type: "notice", ...body });
  const info = turnInfo(runtime, conversation, { ...event.options, turnId, context, signal, notice });
  const command = await withGrace(signal, SCREENING_GRACE_MS, make(info)).finally(() => cancels.close());
  if (notices.length > 0) runtime.engine.record(conversation.id, turnId, ...notices);
  return runtime.engine.post(conversation.id, command);
}
