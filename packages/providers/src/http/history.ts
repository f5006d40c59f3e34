import type { JsonObject, MediaPart, Part } from "@turnwise/transcript";
import type { Message, ModelRequest } from "@turnwise/transcript/provider";
import { isObject } from "./json.ts";

export type AssistantMessage = Extract<Message, { role: "assistant" }>;
export type ToolMessage = Extract<Message, { role: "tool" }>;

/** Opens a history that begins with the assistant, or closes one that ends with it: most vendors refuse both. */
const goOn: Message = { role: "user", parts: [{ type: "text", text: "Continue." }] };

/** What each message is sent as, or `null` if it is left out. Its identity lasts, so that later caches hit. */
const tidied = new WeakMap<Message, Message | null>();

/** History as every vendor takes it: nothing blank, legal ids and names, the user first, and the assistant not last. */
export function sendable(messages: readonly Message[]): Message[] {
  const kept: Message[] = [];
  for (const message of messages) {
    let tidy = tidied.get(message);
    if (tidy === undefined) {
      tidy = hasContent(message) ? withLegalCalls(message) : null;
      tidied.set(message, tidy);
    }
    if (tidy) kept.push(tidy);
  }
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

/** An agent's activities and an imported log's calls may be named in ways that model APIs refuse. */
function withLegalCalls(message: Message): Message {
  if (message.role === "user") return message;
  if (message.role === "tool") return { ...message, callId: legalId(message.callId), name: legalName(message.name) };
  const calls = message.calls.map(({ id, name, input }) => ({ id: legalId(id), name: legalName(name), input }));
  return { ...message, calls };
}

/** Mistral's rule is the strictest: nine letters or digits. */
function legalId(id: string): string {
  if (/^[A-Za-z0-9]{9}$/.test(id)) return id;
  const digest = process.getBuiltinModule("node:crypto").hash("sha256", id, "base64");
  return digest.replace(/[^A-Za-z0-9]/g, "").slice(0, 9);
}

function legalName(name: string): string {
  return name
    .replace(/[^\w-]/g, "_")
    .replace(/^(?![A-Za-z_])/, "_")
    .slice(0, 64);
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

/** Most vendors read no file but a PDF. Any other gives way to a note that says what it was. */
export function readable(part: Part): Part {
  if (part.type !== "file" || part.mediaType === "application/pdf") return part;
  if (part.mediaType.startsWith("image/")) return { ...part, type: "image" };
  return {
    type: "text",
    text: `[${part.name ?? "A file"} (${part.mediaType}) was left out: this model cannot read it.]`,
  };
}

/** For servers where a forced format would keep the model from calling its tools. */
export function withOutputInWords({ instructions, output }: ModelRequest): string {
  return paragraphs([
    instructions,
    `Give your final answer as only JSON that fits this schema: ${JSON.stringify(output)}`,
  ]);
}
