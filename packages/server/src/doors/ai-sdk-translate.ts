import type { JsonObject } from "@turnwise/transcript";
import { describeRequest, outputText, pauseId, type TurnEnd, type Update } from "./updates.ts";

/** The client has no code for our tools, and must not try to run them. */
const serverSide = { dynamic: true, providerExecuted: true };

const finishReasons = { done: "stop", length: "length", refusal: "content-filter", "step-limit": "tool-calls" };

/** Translates one response's updates to the chunks of the AI SDK's UI message stream. */
export function aiSdkTranslator(): (update: Update) => JsonObject[] {
  const open = new Map<string, "text" | "reasoning">();
  let stepDue = true;
  /** Whether `reset-step` would take more with it than unfinished text. */
  let stepHasKeepers = false;

  function end(id: string): JsonObject[] {
    const kind = open.get(id);
    open.delete(id);
    return kind ? [{ type: `${kind}-end`, id }] : [];
  }
  const endAll = (): JsonObject[] => [...open.keys()].flatMap(end);

  function step(): JsonObject[] {
    if (!stepDue || open.size > 0) return [];
    stepDue = stepHasKeepers = false;
    return [{ type: "start-step" }];
  }

  function call({ activity }: Extract<Update, { activity: unknown }>): JsonObject[] {
    const { id: toolCallId, name: toolName, input = {}, title } = activity;
    const chunks = [...step(), { type: "tool-input-available", toolCallId, toolName, input, title, ...serverSide }];
    stepHasKeepers = true;
    return chunks;
  }

  return (update) => {
    switch (update.type) {
      case "text": {
        const { id, text: delta } = update;
        const kind = update.kind === "content" ? "text" : "reasoning";
        const start = open.has(id) ? [] : [...step(), { type: `${kind}-start`, id }];
        open.set(id, kind);
        return [...start, { type: `${kind}-delta`, id, delta }];
      }
      case "text-end":
        stepHasKeepers ||= open.get(update.id) === "text";
        return end(update.id);
      case "text-discarded":
        if (stepHasKeepers || !open.has(update.id)) return end(update.id);
        open.clear();
        return [{ type: "reset-step" }];
      case "call":
        return call(update);
      case "result": {
        const { id: toolCallId, status, output = null } = update.activity;
        if (status === "denied") return [{ type: "tool-output-denied", toolCallId }];
        if (status === "completed" || status === "background")
          return [{ type: "tool-output-available", toolCallId, output, ...serverSide }];
        return [{ type: "tool-output-error", toolCallId, errorText: outputText(update.activity), ...serverSide }];
      }
      case "request": {
        // The client sends an answer only once every call of the last step has ended, so this one gets its own.
        stepDue = true;
        const asked = {
          approvalId: pauseId(update),
          toolCallId: update.activity.id,
          reason: describeRequest(update.request),
        };
        return [...endAll(), ...call(update), { type: "tool-approval-request", ...asked }, { type: "finish" }];
      }
      case "plan":
        stepHasKeepers = true;
        return [{ type: "data-plan", id: "plan", data: update.entries }];
      case "notice":
        return [{ type: "data-notice", data: update.notice, transient: true }];
      case "step":
        stepDue = true;
        return [];
      case "end":
        return [...endAll(), ending(update.event)];
    }
  };
}

function ending(event: TurnEnd): JsonObject {
  if (event.type === "turn.failed") return { type: "error", errorText: event.error.message };
  if (event.type === "turn.cancelled") return { type: "abort" };
  return {
    type: "finish",
    finishReason: finishReasons[event.reason] ?? "other",
    messageMetadata: { usage: event.usage },
  };
}
