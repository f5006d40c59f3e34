import type { JsonObject, MediaPart, Part } from "@turnwise/transcript";
import type { Message, ModelRequest } from "@turnwise/transcript/provider";
import { isObject } from "./json.ts";

export type AssistantMessage = Extract<Message, { role: "assistant" }>;
export type ToolMessage = Extract<Message, { role: "tool" }>;

/** Opens a history that begins with the assistant, or closes one that ends with it: most vendors refuse both. */
const goOn: Message = { role: "user", parts: [{ type: "text", text: "Continue." }] };

/** History as every vendor takes it: nothing blank, the user first, and the assistant not last. */
export function sendable(messages: readonly Message[]): Message[] {
  const kept = messages.filter(hasContent);
  if (kept[0]?.role !== "user") kept.unshift(goOn);
  if (kept.at(-1)?.role === "assistant") kept.push(goOn);
  return kept;
}

/** Joins neighbours of one role, for the chat templates that insist on taking turns. */
export function alternating(messages: readonly Message[]): Message[] {
  const joined: Message[] = [];
  for (const message of messages) {
    const last = joined.at(-1);
    if (last?.role === "user" && message.role === "user") {
      joined[joined.length - 1] = { role: "user", parts: [...last.parts, ...message.parts] };
    } else if (last?.role === "assistant" && message.role === "assistant") {
      joined[joined.length - 1] = { ...message, text: paragraphs([last.text, message.text]) };
    } else {
      joined.push(message);
    }
  }
  return joined;
}

function hasContent(message: Message): boolean {
  if (message.role === "user") return message.parts.some(isFilled);
  return message.role === "tool" || message.calls.length > 0 || hasText(message.text);
}

export function hasText(text: string | undefined): text is string {
  return text !== undefined && /\S/.test(text);
}

export function isFilled(part: Part): boolean {
  return part.type !== "text" || hasText(part.text);
}

export function paragraphs(texts: (string | undefined)[]): string {
  return texts.filter(hasText).join("\n\n");
}

/** What this provider and model left on the message. Nobody else may be sent it. */
export function ownData(message: Message, provider: string, model: string | undefined): unknown {
  if (message.role !== "assistant" || message.vendor?.provider !== provider) return undefined;
  return message.vendor.model === model ? message.vendor.data : undefined;
}

/** A call whose arguments were cut off or invalid has no object for its input, but vendors demand one. */
export function inputOf({ input }: { input: unknown }): JsonObject {
  return isObject(input) ? input : {};
}

export function resultText({ text }: ToolMessage): string {
  return hasText(text) ? text : "(no output)";
}

export function dataUrl({ mediaType, data }: MediaPart): string {
  return `data:${mediaType};base64,${data}`;
}

/** Vendors take PDFs as files. A file of text is sent as text, and anything else as a note that says what it was. */
export function readable(part: Part): Part {
  if (part.type !== "file" || part.mediaType === "application/pdf") return part;
  if (part.mediaType.startsWith("image/")) return { ...part, type: "image" };
  const name = `${part.name ?? "A file"} (${part.mediaType})`;
  if (!isTextFile(part)) return { type: "text", text: `[${name} was left out: this model cannot read it.]` };
  return { type: "text", text: `${name}:\n${new TextDecoder().decode(Buffer.from(part.data ?? "", "base64"))}` };
}

export function isTextFile({ mediaType }: MediaPart): boolean {
  return /^text\/|[/+](json|xml|yaml|javascript)\b/.test(mediaType);
}

/** For servers where a forced format would keep the model from calling its tools. */
export function withOutputInWords({ instructions, output }: ModelRequest): string {
  return paragraphs([
    instructions,
    `Give your final answer as only JSON that fits this schema: ${JSON.stringify(output)}`,
  ]);
}
