import type { Client } from "@turnwise/react";
import { type Answer, type OpenRequest, TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";

const EVENTS_SEARCHED = 500;

/** Rejects with `conflict` if the request was settled in another way meanwhile, and says how. */
export async function answerRequest(client: Client, request: OpenRequest, given: Answer): Promise<void> {
  if (await client.requests.answer(request.id, given)) return;
  const { lastSeq } = await client.conversations.get(request.conversationId);
  const { events } = await client.request<{ events: TurnwiseEvent[] }>(
    `/api/conversations/${encodeURIComponent(request.conversationId)}/events`,
    { query: { after: Math.max(0, lastSeq - EVENTS_SEARCHED) } },
  );
  const resolved = events
    .filter((event) => event.type === "request.resolved")
    .find(({ requestId }) => requestId === request.id);
  const outcome = resolved?.answer && request.kind === "approval" ? OUTCOMES[resolved.answer.decision] : "answered";
  const problem = resolved && !resolved.answer ? "It is no longer waiting for an answer." : `Already ${outcome}.`;
  throw new TurnwiseError({ code: "conflict", problem, remedy: "This answer changed nothing." });
}

const OUTCOMES = { allow: "allowed", deny: "denied" };
