/**
 * OpenAI's clients send a request again by themselves after a timeout or a lost connection, and the AI SDK does not
 * say that it is a retry. So a conversation notes its latest request, and whether any of the answer was sent.
 */
import { type ConversationInfo, hasTurn } from "@turnwise/transcript/store";
import type { Access, StartedTurn } from "../../access.ts";
import { notesOf } from "../../notes.ts";
import { hasActed } from "../relay.ts";

/** How long after a turn's end the same request is taken for a retry. Clients wait some seconds between tries. */
const retryWindowMs = 60_000;

export async function noteRequest(
  access: Access,
  { chat, turnId }: StartedTurn,
  request: { hash: string; answered?: true },
): Promise<void> {
  if (await access.visible(chat.id)) await access.note(chat.id, () => ({ lastRequest: { ...request, turnId } }));
}

/** If this request is a retry: the id of a conversation in which it has acted already, or still may. */
export async function findEarlierTry(
  access: Access,
  recent: ConversationInfo[],
  { hash, headers, streams }: { hash: string; headers: Headers; streams: boolean },
): Promise<string | undefined> {
  const retryCount = headers.get("x-stainless-retry-count");
  const saysRetry = Number(retryCount) > 0;
  // Only the AI SDK retries a stream that has begun. From a chat page, the same request is Stop and then Regenerate.
  const mayRetrySilently = retryCount === null && (!streams || headers.get("user-agent")?.includes("ai-sdk"));
  if (!saysRetry && !mayRetrySilently) return undefined;
  for (const info of recent) {
    const { lastRequest } = notesOf(info);
    const isOld = !hasTurn(info) && Date.now() - info.updatedAt > retryWindowMs;
    if (lastRequest?.hash !== hash || isOld || !(await access.visible(info.id))) continue;
    // A client that got its answer, or still waits for it, has no cause to retry.
    if (!saysRetry && (lastRequest.answered || access.awaited.has(lastRequest.turnId))) continue;
    const turn = (await (await access.open(info.id, "view")).chat.state()).turns.find(
      ({ id }) => id === lastRequest.turnId,
    );
    if (!turn?.endedAt || hasActed(turn)) return info.id;
  }
  return undefined;
}
