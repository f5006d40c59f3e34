import type { LanguageModelV4Message, SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { JsonObject, Part } from "@turnwise/transcript";
import type { ModelRequest, ToolCall } from "@turnwise/transcript/provider";
import {
  type AssistantMessage,
  alternating,
  hasText,
  inputOf,
  isFilled,
  ownData,
  readable,
  resultText,
  sendable,
} from "../http/history.ts";

/** One part of a reply. Text and calls are in the log already, so only their places and metadata are kept. */
export type KeptPart = { providerOptions?: SharedV4ProviderOptions } & (
  | { type: "text"; length: number }
  | { type: "call" }
  | { type: "reasoning"; text: string }
  /** Goes back as it is, such as a call that the vendor ran, or its result. */
  | { type: "other"; part: JsonObject }
);

/** Stored with a step, for the model that made it. */
export interface KeptReply {
  version: 1;
  parts: KeptPart[];
}

export function promptOf(request: ModelRequest, provider: string, isV3: boolean): LanguageModelV4Message[] {
  const { instructions } = request;
  const prompt: { role: string; content: unknown }[] = hasText(instructions)
    ? [{ role: "system", content: instructions }]
    : [];
  const messages = alternating(sendable(request.messages));
  let results: JsonObject[] = [];
  // Many services take only text in a result, so media follows the last result, as the user's.
  let media: Part[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === "user") {
      prompt.push({ role: "user", content: userParts(message.parts, isV3) });
    } else if (message.role === "assistant") {
      prompt.push({ role: "assistant", content: assistantParts(message, ownData(message, provider, request.model)) });
    } else {
      const output = { type: message.isError ? "error-text" : "text", value: resultText(message).toWellFormed() };
      results.push({ type: "tool-result", toolCallId: message.callId, toolName: message.name, output });
      media.push(...(message.attachments ?? []));
      if (messages[index + 1]?.role === "tool") continue;
      prompt.push({ role: "tool", content: results });
      if (media.length > 0) prompt.push({ role: "user", content: userParts(media, isV3) });
      [results, media] = [[], []];
    }
  }
  return prompt as LanguageModelV4Message[];
}

function userParts(parts: Part[], isV3: boolean): JsonObject[] {
  return parts
    .filter(isFilled)
    .map(readable)
    .map((part) => {
      if (part.type === "text") return { type: "text", text: part.text.toWellFormed() };
      const { mediaType, name: filename, data } = part;
      return { type: "file", mediaType, filename, data: isV3 ? data : { type: "data", data } };
    });
}

/** In the order that the model made them. If the text or the calls have changed since, only the reasoning is kept. */
export function assistantParts({ text, calls }: Pick<AssistantMessage, "text" | "calls">, data: unknown): JsonObject[] {
  const kept = (data as KeptReply | undefined)?.parts ?? [];
  const length = kept.reduce((sum, part) => sum + (part.type === "text" ? part.length : 0), 0);
  const isIntact = length === text.length && kept.filter(({ type }) => type === "call").length === calls.length;
  const plain: KeptPart[] = [{ type: "text", length: text.length }, ...calls.map((): KeptPart => ({ type: "call" }))];
  let textEnd = 0;
  let callIndex = 0;
  return (isIntact ? kept : [...kept.filter(({ type }) => type === "reasoning"), ...plain]).flatMap(
    (part): JsonObject[] => {
      const { providerOptions } = part;
      if (part.type === "reasoning") return [part];
      if (part.type === "other") return [{ ...part.part, providerOptions }];
      if (part.type === "call") {
        const call = calls[callIndex++] as ToolCall;
        return [{ type: "tool-call", toolCallId: call.id, toolName: call.name, input: inputOf(call), providerOptions }];
      }
      const piece = text.slice(textEnd, textEnd + part.length);
      textEnd += part.length;
      return hasText(piece) ? [{ type: "text", text: piece.toWellFormed(), providerOptions }] : [];
    },
  );
}
