import type { EventBody, TurnwiseEvent } from "@turnwise/transcript";
import type { Message, StoredSession } from "@turnwise/transcript/provider";
import { MessageWriter } from "../../log/write-messages.ts";

interface Origin {
  provider: string;
  sessionId: string;
  at?: number;
  summary?: StoredSession["summary"];
}

/** The log that would have given these messages. */
export function eventsFromMessages(messages: readonly Message[], origin?: Origin): TurnwiseEvent[] {
  const events: TurnwiseEvent[] = [];
  const at = origin?.at ?? Date.now();
  const write = (turnId: string, body: EventBody): number => {
    const seq = 2 * (events.length + 1);
    events.push({ ...body, conversationId: "", turnId, seq, at });
    return seq;
  };
  const model = origin ? [origin.provider] : [];
  const writer = new MessageWriter(write, { type: "turn.started", model, using: origin?.provider });
  for (const [index, message] of messages.entries()) {
    writer.add(message);
    if (index + 1 !== origin?.summary?.replaces) continue;
    const { text: summary, replaces: summarized } = origin.summary;
    const through = events.at(-1)?.seq;
    writer.scope?.write({ type: "context.compacted", through, summary, summarized, dropped: 0, cleared: 0 });
  }
  if (origin) {
    const { provider, sessionId } = origin;
    writer.scope?.write({ type: "session.bound", provider, sessionId, status: "stale", seen: 0, tools: "" });
  }
  writer.endTurn();
  return events;
}
