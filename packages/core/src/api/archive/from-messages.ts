import type { EventBody, Part, TurnwiseEvent } from "@turnwise/transcript";
import type { Message, StoredSession } from "@turnwise/transcript/provider";
import { longId, shortId } from "../../ids.ts";
import { Scope } from "../../log/scope.ts";

interface Origin {
  provider: string;
  sessionId: string;
  at?: number;
  summary?: StoredSession["summary"];
}

/** The log that would have given these messages. Each user message starts a turn. */
export function eventsFromMessages(messages: readonly Message[], origin?: Origin): TurnwiseEvent[] {
  const events: TurnwiseEvent[] = [];
  const at = origin?.at ?? Date.now();
  let turnId = "";
  let scope: Scope | undefined;
  const callIds = new Map<string, string>();
  const write = (body: EventBody): number => {
    const seq = 2 * (events.length + 1);
    events.push({ ...body, conversationId: "", turnId, seq, at });
    return seq;
  };
  const endTurn = (): void => {
    scope?.close("interrupted");
    if (scope) write({ type: "turn.completed", reason: "done", usage: {} });
  };
  const startTurn = (input: Part[]): Scope => {
    endTurn();
    turnId = longId();
    write({ type: "turn.queued", input, options: {} });
    write({ type: "turn.started", model: origin ? [origin.provider] : [], using: origin?.provider });
    return new Scope(write);
  };

  for (const [index, message] of messages.entries()) {
    if (message.role === "user") scope = startTurn(message.parts);
    else if (message.role === "assistant") {
      scope ??= startTurn([]);
      scope.close("interrupted");
      scope.completeItem("reasoning", { kind: "reasoning", text: message.reasoning ?? "" });
      scope.completeItem("content", { kind: "content", text: message.text });
      for (const { id, name, input } of message.calls) {
        const ours = shortId();
        callIds.set(id, ours);
        scope.upsert(ours, { name, input: input ?? {}, status: "running" });
      }
      scope.step++;
    } else {
      const id = callIds.get(message.callId) ?? "";
      const status = message.isError ? "failed" : "completed";
      if (scope?.activity(id)) scope.upsert(id, { status, output: message.text, attachments: message.attachments });
    }
    if (index + 1 === origin?.summary?.replaces) {
      const { text: summary, replaces: summarized } = origin.summary;
      write({ type: "context.compacted", through: events.at(-1)?.seq, summary, summarized, dropped: 0, cleared: 0 });
    }
  }
  if (origin && scope)
    write({
      type: "session.bound",
      provider: origin.provider,
      sessionId: origin.sessionId,
      status: "stale",
      seen: 0,
      tools: "",
    });
  endTurn();
  return events;
}
