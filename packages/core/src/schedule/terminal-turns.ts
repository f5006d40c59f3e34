/** Brings in the turns that were made in an agent's terminal since its session was last read. */

import { untilAborted } from "@turnwise/tools/gate";
import { type EventBody, isTurnwiseError, messageOf, type Notice } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import type { Message } from "@turnwise/transcript/provider";
import { storeBlobs } from "../log/blobs.ts";
import { type Followed, marksOfImport, newsIn } from "../log/followed.ts";
import type { Journal } from "../log/journal.ts";
import type { ConversationHead } from "../log/lookup.ts";
import { MessageWriter } from "../log/write-messages.ts";
import { screenMessage } from "../turn/hooks.ts";
import { turnInfo } from "../turn/info.ts";
import { type Services, secretMask } from "../turn/services.ts";

/** Reading is limited to this long, because the user's next message waits for it. */
const READ_TIMEOUT_MS = 20_000;

export interface TerminalTurns {
  messages: Message[];
  event: EventBody<"session.followed">;
}

/**
 * Reads a session's new turns. Returns `undefined` if there are none, or if the session or its agent is gone. Plugins
 * screen the messages as `history`.
 */
export async function readTerminalTurns(
  services: Services,
  conversation: ConversationHead,
  followed: Followed,
  closing: AbortSignal,
): Promise<TerminalTurns | undefined> {
  const agent = services.targets.find(followed.provider)?.provider;
  if (agent?.kind !== "agent" || !agent.sessions) return undefined;
  const { importedThrough } = followed;
  // The sessions on this machine are its user's.
  if (importedThrough && conversation.owner !== undefined) return undefined;
  const signal = AbortSignal.any([closing, AbortSignal.timeout(READ_TIMEOUT_MS)]);
  const stored = await untilAborted(signal, agent.sessions.load(followed.sessionId)).catch((error) => {
    if (!isTurnwiseError(error, "not-found")) throw error;
  });
  const whole = withoutOpenTurn(stored?.messages ?? []);
  const { event } = newsIn(followed, whole);
  const imported = importedThrough && (await services.store.read(conversation.id, { limit: importedThrough }));
  const marks = imported
    ? marksOfImport(
        imported.filter(({ seq }) => seq <= importedThrough),
        whole,
      )
    : followed.marks;
  if (!marks) return undefined;
  const { news } = newsIn({ ...followed, marks }, whole);
  const turn = turnInfo(services, conversation, { signal });
  const messages: Message[] = [];
  for (const message of secretMask(services).value(news))
    messages.push(await untilAborted(signal, storable(services, message, turn)));
  return messages.length > 0 ? { messages, event } : undefined;
}

/**
 * Logs the turns, and returns how many there were. They are marked as copies, so that audit trails and limits do not
 * count them, and their agent does not become the conversation's model.
 */
export function writeTerminalTurns(journal: Journal, { messages, event }: TerminalTurns): number {
  const { provider } = event;
  const route = { by: "terminal", reason: "It was made in the agent's own terminal." };
  const turnIds = new Set<string>();
  const writer = new MessageWriter(
    (turnId, body) => {
      turnIds.add(turnId);
      return journal.write(turnId, Object.assign({ copied: true }, body));
    },
    { type: "turn.started", model: [provider], using: provider, route },
  );
  for (const message of messages) writer.add(message);
  writer.endTurn();
  journal.write(undefined, event);
  return turnIds.size;
}

/**
 * Reads the followed sessions before a message is sent. A session that cannot be read gives a notice, and the message
 * is still sent. Call the returned function to log the turns and get the notices.
 */
export async function readBeforeSend(
  services: Services,
  conversation: ConversationHead,
  followed: readonly Followed[],
  journal: Journal,
  closing: AbortSignal,
): Promise<() => Notice[]> {
  const notices: Notice[] = [];
  const read = (session: Followed): Promise<TerminalTurns | undefined> =>
    readTerminalTurns(services, conversation, session, closing).catch((error) => {
      const message = `Turns made in the terminal of ${session.provider} are not brought in. ${messageOf(error)}`;
      return void notices.push({
        code: "session-unread",
        level: "warning",
        message: secretMask(services).value(message),
      });
    });
  const all = await Promise.all(followed.map(read));
  return () => {
    for (const turns of all) if (turns) writeTerminalTurns(journal, turns);
    return notices;
  };
}

/** Drops the last turn if it has no answer yet. It may still be running, so its calls' results are not final. */
function withoutOpenTurn(messages: readonly Message[]): readonly Message[] {
  const last = messages.at(-1);
  if (last?.role === "assistant" && last.calls.length === 0) return messages;
  return messages.slice(
    0,
    Math.max(
      messages.findLastIndex(({ role }) => role === "user"),
      0,
    ),
  );
}

async function storable(services: Services, given: Message, turn: TurnInfo): Promise<Message> {
  const message = await screenMessage(services, given, turn);
  const { store } = services;
  if (message.role === "user")
    return { ...message, parts: await storeBlobs(store, turn.conversationId, message.parts) };
  if (message.role === "assistant" || !message.attachments) return message;
  return { ...message, attachments: await storeBlobs(store, turn.conversationId, message.attachments) };
}
