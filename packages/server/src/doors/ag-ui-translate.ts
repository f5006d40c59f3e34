import type { Activity, CompletionReason, JsonObject, OpenRequest } from "@turnwise/transcript";
import { z } from "zod";
import { remember } from "../routes/schemas.ts";
import { describeRequest, outputText, pauseId, type TurnEnd, type Update } from "./updates.ts";

/** The `payload` that resolves an interrupt. */
export const approvalPayload = z.object({
  approved: z.boolean(),
  reason: z.string().optional(),
  remember: remember.optional(),
  editedArgs: z.unknown().optional(),
});
export const questionPayload = z.object({ answers: z.array(z.array(z.string())) });

const unfinished: Record<Exclude<CompletionReason, "done">, string> = {
  length: "The answer stopped at its output limit.",
  "step-limit": "The turn stopped at its step limit.",
  refusal: "The model refused, or a content filter cut its answer off.",
};

/** Translates one run's updates to AG-UI events. `given` are the messages that the client sent. */
export function agUiTranslator(
  run: { threadId: string; runId: string },
  given: JsonObject[],
): (update: Update) => JsonObject[] {
  const open = new Map<string, "content" | "reasoning">();
  /** The client's messages as they now stand, by id. Only a snapshot of them all can take one back. */
  const messages = new Map(given.map((message) => [message.id, message]));

  function call({ id: toolCallId, name, input = {} }: Activity): JsonObject[] {
    const delta = JSON.stringify(input);
    const toolCalls = [{ id: toolCallId, type: "function", function: { name, arguments: delta } }];
    messages.set(toolCallId, { id: toolCallId, role: "assistant", toolCalls });
    return [
      { type: "TOOL_CALL_START", toolCallId, toolCallName: name },
      { type: "TOOL_CALL_ARGS", toolCallId, delta },
      { type: "TOOL_CALL_END", toolCallId },
    ];
  }

  function end(messageId: string): JsonObject[] {
    const kind = open.get(messageId);
    open.delete(messageId);
    const types = { content: ["TEXT_MESSAGE_END"], reasoning: ["REASONING_MESSAGE_END", "REASONING_END"] };
    return kind ? types[kind].map((type) => ({ type, messageId })) : [];
  }
  const endAll = (): JsonObject[] => [...open.keys()].flatMap(end);

  return (update) => {
    switch (update.type) {
      case "text": {
        const { id: messageId, kind, text: delta } = update;
        const starts = open.has(messageId) ? [] : startOf(kind, messageId);
        open.set(messageId, kind);
        const content = `${messages.get(messageId)?.content ?? ""}${delta}`;
        messages.set(messageId, { id: messageId, role: kind === "content" ? "assistant" : "reasoning", content });
        return [
          ...starts,
          { type: kind === "content" ? "TEXT_MESSAGE_CONTENT" : "REASONING_MESSAGE_CONTENT", messageId, delta },
        ];
      }
      case "text-end":
        return end(update.id);
      case "text-discarded":
        messages.delete(update.id);
        return [
          ...end(update.id),
          { type: "MESSAGES_SNAPSHOT", messages: [...messages.values()] },
          { type: "CUSTOM", name: "turnwise.discarded", value: { messageId: update.id } },
        ];
      case "call":
        return call(update.activity);
      case "result": {
        const { id: toolCallId } = update.activity;
        if (given.at(-1)?.toolCallId === toolCallId) return [];
        const content = outputText(update.activity);
        const messageId = `${toolCallId}-result`;
        messages.set(messageId, { id: messageId, role: "tool", toolCallId, content });
        return [{ type: "TOOL_CALL_RESULT", messageId, toolCallId, role: "tool", content }];
      }
      case "request": {
        // A call with no result is how the protocol has a page run a tool. Its next run brings the result.
        if (update.request.kind === "result")
          return [
            ...endAll(),
            ...call(update.activity),
            { type: "RUN_FINISHED", ...run, outcome: { type: "success" } },
          ];
        const interrupts = [{ id: pauseId(update), toolCallId: update.activity.id, ...interrupt(update.request) }];
        const finished = { type: "RUN_FINISHED", ...run, outcome: { type: "interrupt", interrupts } };
        return [...endAll(), ...call(update.activity), finished];
      }
      case "plan":
        return [{ type: "CUSTOM", name: "turnwise.plan", value: update.entries }];
      case "data":
        return [{ type: "CUSTOM", name: update.name, value: update.value }];
      case "notice":
        return [{ type: "CUSTOM", name: "turnwise.notice", value: update.notice }];
      case "step":
        return [];
      case "end":
        return [...endAll(), ending(update.event, run)];
    }
  };
}

function startOf(kind: "content" | "reasoning", messageId: string): JsonObject[] {
  if (kind === "content") return [{ type: "TEXT_MESSAGE_START", messageId, role: "assistant" }];
  return [
    { type: "REASONING_START", messageId },
    { type: "REASONING_MESSAGE_START", messageId, role: "reasoning" },
  ];
}

function interrupt(request: OpenRequest): JsonObject {
  return {
    reason: request.kind === "approval" ? "tool_call" : "input_required",
    message: describeRequest(request),
    responseSchema: z.toJSONSchema(request.kind === "approval" ? approvalPayload : questionPayload),
    ...(request.expiresAt && { expiresAt: new Date(request.expiresAt).toISOString() }),
  };
}

function ending(event: TurnEnd, run: JsonObject): JsonObject {
  if (event.type === "turn.failed") return { type: "RUN_ERROR", message: event.error.message, code: event.error.code };
  if (event.type === "turn.cancelled") return { type: "RUN_FINISHED", ...run, outcome: { type: "cancelled" } };
  // The protocol has no outcome for an answer that was cut short.
  if (event.reason !== "done") return { type: "RUN_ERROR", message: unfinished[event.reason], code: "incomplete" };
  return { type: "RUN_FINISHED", ...run, outcome: { type: "success" }, result: event.output ?? undefined };
}
