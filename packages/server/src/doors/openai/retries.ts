/**
 * OpenAI's clients send a request again by themselves after a timeout or a lost connection, and the AI SDK does not
 * say that it is a retry. So a conversation notes its latest request, and whether any of the answer was sent.
 */
import type { Access, StartedTurn } from "../../access.ts";
import { notesOf } from "../../notes.ts";
import { readBackTo } from "../../read-back.ts";
import { hasActed } from "../relay.ts";

export async function noteRequest(
  access: Access,
  { chat, turnId }: StartedTurn,
  request: { hash: string; answered?: true },
): Promise<void> {
  if (await access.visible(chat.id)) await access.note(chat.id, () => ({ lastRequest: { ...request, turnId } }));
  await access.recent.reread(chat.id);
}

/** If this request is a retry: the id of a conversation in which it has acted already, or still may. */
export async function findEarlierTry(
  access: Access,
  { hash, headers, streams }: { hash: string; headers: Headers; streams: boolean },
): Promise<string | undefined> {
  const retryCount = headers.get("x-stainless-retry-count");
  const saysRetry = Number(retryCount) > 0;
  // Only the AI SDK retries a stream that has begun. From a chat page, the same request is Stop and then Regenerate.
  const mayRetrySilently = retryCount === null && (!streams || headers.get("user-agent")?.includes("ai-sdk"));
  if (!saysRetry && !mayRetrySilently) return undefined;
  if (saysRetry) await access.recent.catchUp({ isThorough: true });
  // A client that got its answer, or still waits for it, has no cause to retry.
  const tries = saysRetry
    ? access.recent.find(`asked ${hash}`)
    : access.recent.find(`unanswered ${hash}`, access.awaited);
  for await (const info of tries) {
    const turnId = notesOf(info).lastRequest?.turnId ?? "";
    if ((!saysRetry && access.awaited.has(turnId)) || !(await access.visible(info.id))) continue;
    const { turn } = await readBackTo((await access.open(info.id, "view")).chat, turnId);
    if (!turn?.endedAt || hasActed(turn)) return info.id;
  }
  return undefined;
}
