import type { JsonObject, Part } from "@turnwise/transcript";
import type { Message, ModelRequest } from "@turnwise/transcript/provider";
import { alternating, inputOf, isFilled, ownData, readable, resultText, sendable } from "../http/history.ts";
import { lasting } from "../http/json-bytes.ts";
import { Memo } from "../http/memo.ts";
import { piecesOf } from "../http/signed-turn.ts";

/** Later steps send the same object, so change only a copy. */
export interface WireMessage {
  readonly role: "user" | "assistant";
  readonly content: readonly JsonObject[];
}

const translated = new Memo<WireMessage>();

/** Results and what the user said after them share one message, results first. */
export function wireMessages(request: ModelRequest, provider: string): WireMessage[] {
  const messages = alternating(sendable(request.messages));
  const sent: WireMessage[] = [];
  let group: Message[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === "assistant") {
      const data = ownData(message, provider, request.model);
      sent.push(
        translated.get(message, [data], () => lasting({ role: "assistant", content: blocksOf(message, data) })),
      );
      continue;
    }
    group.push(message);
    if (index + 1 < messages.length && messages[index + 1]?.role !== "assistant") continue;
    sent.push(userMessage(group));
    group = [];
  }
  return sent;
}

function userMessage(group: Message[]): WireMessage {
  return translated.get(group[0] as Message, group, () =>
    lasting({ role: "user", content: group.flatMap((message) => blocksOf(message)) }),
  );
}

export function withoutThinking(message: WireMessage): WireMessage {
  if (!message.content.some(isThinking)) return message;
  return { ...message, content: message.content.filter((block) => !isThinking(block)) };
}

function isThinking({ type }: JsonObject): boolean {
  return type === "thinking" || type === "redacted_thinking";
}

/** Whether the request goes on with a tool loop that began without thinking, as another model's does. */
export function continuesWithoutThinking(messages: WireMessage[]): boolean {
  const start = messages.findLastIndex(({ role, content }) => role === "user" && content[0]?.type !== "tool_result");
  const first = messages[start + 1]?.content[0];
  return first !== undefined && !isThinking(first);
}

function blocksOf(message: Message, data?: unknown): JsonObject[] {
  if (message.role === "user") return contentOf(message.parts);
  if (message.role === "tool") {
    const content = contentOf([{ type: "text", text: resultText(message) }, ...(message.attachments ?? [])]);
    // The API takes only text in a result that is marked as an error.
    const is_error = (message.isError && content.every(({ type }) => type === "text")) || undefined;
    return [{ type: "tool_result", tool_use_id: message.callId, content, is_error }];
  }
  return piecesOf(message, data).map((piece) => {
    if (piece.type === "reasoning") return piece.block;
    if (piece.type === "text") return { type: "text", text: piece.text };
    return { type: "tool_use", id: piece.call.id, name: piece.call.name, input: inputOf(piece.call) };
  });
}

function contentOf(parts: Part[]): JsonObject[] {
  return parts
    .filter(isFilled)
    .map(readable)
    .map((part) => {
      if (part.type === "text") return { type: "text", text: part.text };
      const source = { type: "base64", media_type: part.mediaType, data: part.data };
      return part.type === "image" ? { type: "image", source } : { type: "document", source, title: part.name };
    });
}
