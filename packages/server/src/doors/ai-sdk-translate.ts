import type { Activity, JsonObject } from "@turnwise/transcript";
import { describeRequest, outputText, pauseId, type TurnEnd, type Update } from "./updates.ts";

/** The client has no code for tools other than client tools, and must not try to run them. */
const serverSide = { dynamic: true, providerExecuted: true };

const finishReasons = { done: "stop", length: "length", refusal: "content-filter", "step-limit": "tool-calls" };

/** Translates one response's updates to the chunks of the AI SDK's UI message stream. */
export function aiSdkTranslator(): (update: Update) => JsonObject[] {
  const open = new Map<string, "text" | "reasoning">();
  let stepDue = true;
  /** `reset-step` takes back a whole step, so what should stay is then sent again from here. */
  let stepChunks: JsonObject[] = [];

  function end(id: string): JsonObject[] {
    const kind = open.get(id);
    open.delete(id);
    return kind ? [{ type: `${kind}-end`, id }] : [];
  }
  const endAll = (): JsonObject[] => [...open.keys()].flatMap(end);

  function step(): JsonObject[] {
    if (!stepDue || open.size > 0) return [];
    stepDue = false;
    return [{ type: "start-step" }];
  }

  function call({ activity }: Extract<Update, { activity: unknown }>): JsonObject[] {
    const { id: toolCallId, name: toolName, input = {}, title } = activity;
    return [...step(), { type: "tool-input-available", toolCallId, toolName, input, title, ...serverSide }];
  }

  function clientCall({ id: toolCallId, name: toolName, input }: Activity): JsonObject[] {
    const chunk = { type: "tool-input-available", toolCallId, toolName, input };
    return [...step(), chunk, { type: "finish", finishReason: "tool-calls" }];
  }

  function discard(id: string): JsonObject[] {
    open.delete(id);
    stepChunks = stepChunks.filter((chunk) => chunk.id !== id);
    return [{ type: "reset-step" }, ...stepChunks];
  }

  function translate(update: Exclude<Update, { type: "text-discarded" }>): JsonObject[] {
    switch (update.type) {
      case "text": {
        const { id, text: delta } = update;
        const kind = update.kind === "content" ? "text" : "reasoning";
        const start = open.has(id) ? [] : [...step(), { type: `${kind}-start`, id }];
        open.set(id, kind);
        return [...start, { type: `${kind}-delta`, id, delta }];
      }
      case "text-end":
        return end(update.id);
      case "call":
        return call(update);
      case "result": {
        const { id: toolCallId, status, output = null } = update.activity;
        if (status === "denied") return [{ type: "tool-output-denied", toolCallId }];
        if (status === "completed" || status === "background" || status === "deferred")
          return [{ type: "tool-output-available", toolCallId, output, ...serverSide }];
        return [{ type: "tool-output-error", toolCallId, errorText: outputText(update.activity), ...serverSide }];
      }
      case "request": {
        // The client sends an answer only once every call of the last step has ended, so this one gets its own.
        stepDue = true;
        if (update.request.kind === "result") return [...endAll(), ...clientCall(update.activity)];
        const asked = {
          approvalId: pauseId(update),
          toolCallId: update.activity.id,
          reason: describeRequest(update.request),
        };
        return [...endAll(), ...call(update), { type: "tool-approval-request", ...asked }, { type: "finish" }];
      }
      case "plan":
        return [{ type: "data-plan", id: "plan", data: update.entries }];
      case "data":
        return [{ type: `data-${update.name}`, data: update.value }];
      case "notice":
        return [{ type: "data-notice", data: update.notice, transient: true }];
      case "step":
        stepDue = true;
        return [];
      case "end":
        return [...endAll(), ...ending(update.event)];
    }
  }

  return (update) => {
    if (update.type === "text-discarded") return discard(update.id);
    const chunks = translate(update);
    for (const chunk of chunks) {
      if (chunk.type === "start-step") stepChunks = [];
      else if (!chunk.transient) stepChunks.push(chunk);
    }
    return chunks;
  };
}

function ending(event: TurnEnd): JsonObject[] {
  if (event.type === "turn.failed") return [{ type: "error", errorText: event.error.message }];
  // `useChat` ignores `abort`, and would show half an answer as a whole one.
  if (event.type === "turn.cancelled")
    return [{ type: "abort" }, { type: "error", errorText: "The turn was cancelled." }];
  const { reason, usage } = event;
  return [{ type: "finish", finishReason: finishReasons[reason] ?? "other", messageMetadata: { usage, reason } }];
}
