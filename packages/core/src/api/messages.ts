/** Checks the messages that a host brings from elsewhere. One in a vendor's own form is refused, never half read. */

import { withinDepth } from "@turnwise/tools/gate";
import type { Message } from "@turnwise/transcript/provider";
import { invalidInput } from "../errors.ts";
import { checkPart } from "../input.ts";

/** Neutral messages, or the usual shorthand for those that are only text. */
export type ChatMessage = Message | { role: "system" | "user" | "assistant"; content: string };

const FORMS =
  'Use { role: "user" | "assistant", content: "…" }, { role: "user", parts }, { role: "assistant", text, calls } or ' +
  '{ role: "tool", callId, name, text, isError }.';

/** With `system: false`, the caller has nowhere to put a system message. */
export function toNeutral(
  messages: readonly ChatMessage[],
  allowed = { system: true },
): { system: string[]; history: Message[] } {
  if (!Array.isArray(messages as unknown)) throw invalidInput("The messages are not a list.", FORMS);
  const system: string[] = [];
  const history: Message[] = [];
  const callIds = new Set<string>();
  for (const [index, message] of messages.entries()) {
    if (!isWellFormed(message)) throw invalidInput(`Message ${index} is malformed.`, FORMS);
    if (!("content" in message)) {
      if (message.role === "assistant") for (const { id } of message.calls) callIds.add(id);
      if (message.role === "tool" && !callIds.has(message.callId))
        throw invalidInput(`Message ${index} is the result of no call.`, "Put it after the message that has its call.");
      history.push(message);
    } else if (message.role === "user")
      history.push({ role: "user", parts: [{ type: "text", text: message.content }] });
    else if (message.role === "assistant") history.push({ role: "assistant", text: message.content, calls: [] });
    else if (allowed.system) system.push(message.content);
    else throw invalidInput(`Message ${index} is a system message.`, "Pass its text to send() as `instructions`.");
  }
  return { system, history };
}

function isWellFormed(message: ChatMessage): boolean {
  const areTexts = (...values: unknown[]): boolean => values.every((value) => typeof value === "string");
  if (typeof message !== "object" || message === null || !withinDepth(message)) return false;
  if ("content" in message) {
    const { role, content, tool_calls: calls } = message as typeof message & { tool_calls?: unknown[] };
    return areTexts(content) && ["system", "user", "assistant"].includes(role) && !calls?.length;
  }
  switch (message.role) {
    case "user":
      return Array.isArray(message.parts) && message.parts.every(checkPart);
    case "assistant":
      return (
        areTexts(message.text, message.reasoning ?? "") &&
        Array.isArray(message.calls) &&
        message.calls.every((call) => areTexts(call?.id, call?.name))
      );
    case "tool": {
      const { callId, text, attachments = [] } = message;
      return areTexts(callId, text) && Array.isArray(attachments) && attachments.every(checkPart);
    }
    default:
      return false;
  }
}
