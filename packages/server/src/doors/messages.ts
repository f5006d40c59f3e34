import type { MediaPart, Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { z } from "zod";
import { refusal } from "../http/errors.ts";

/** A message of another protocol, in our parts. Only a user's message needs its media. */
export interface ClientMessage {
  id?: string;
  role: string;
  parts: Part[];
}

/** A request that holds a whole chat. */
export interface Exchange {
  instructions?: string;
  /** The user's and assistant's messages before `last`. */
  earlier: ClientMessage[];
  /** The user's new message. Absent when the list ends with an answer, which the client wants continued. */
  last?: ClientMessage;
}

export function toExchange(messages: ClientMessage[]): Exchange {
  const system = messages.filter(({ role, parts }) => (role === "system" || role === "developer") && parts.length > 0);
  const earlier = messages.filter(({ role }) => role === "user" || role === "assistant");
  const last = earlier.at(-1)?.role === "user" ? earlier.pop() : undefined;
  if (last ? last.parts.length === 0 : earlier.every(({ parts }) => parts.length === 0))
    throw refusal("invalid-input", "There is no message to answer, or it is empty.", "End `messages` with a user's.");
  return { instructions: system.map(textOf).join("\n\n") || undefined, earlier, last };
}

export function textOf({ parts }: Pick<ClientMessage, "parts">): string {
  return parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n");
}

export function toHistory(messages: ClientMessage[]): Message[] {
  return messages
    .filter(({ parts }) => parts.length > 0)
    .map((message) =>
      message.role === "user"
        ? { role: "user", parts: message.parts }
        : { role: "assistant", text: textOf(message), calls: [] },
    );
}

export function textPart(text: string | null | undefined): Part[] {
  return text ? [{ type: "text", text }] : [];
}

export function mediaPart(mediaType: string, data: string, name?: string): MediaPart {
  return { type: mediaType.startsWith("image/") ? "image" : "file", mediaType, data, ...(name && { name }) };
}

/** Any other address would have the server fetch what a client names. */
export function fromDataUrl(url: string, name?: string): MediaPart {
  const [header, mediaType] = /^data:([^;,]*)[^,]{0,200};base64,/i.exec(url.slice(0, 500)) ?? [];
  if (header) return mediaPart(mediaType || "application/octet-stream", url.slice(header.length), name);
  throw refusal("unsupported", "The gateway does not fetch attachments.", "Send the bytes as a base64 data URL.");
}

const openaiPart = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("refusal"), refusal: z.string() }),
  z.object({ type: z.literal("image_url"), image_url: z.object({ url: z.string() }) }),
  z.object({ type: z.literal("file"), file: z.object({ file_data: z.string(), filename: z.string().optional() }) }),
]);

export const maxMessages = 10_000;

export const openaiMessages = z
  .array(z.object({ role: z.string(), content: z.union([z.string(), z.array(openaiPart)]).nullish() }))
  .min(1)
  .max(maxMessages);

export function fromOpenai(messages: z.infer<typeof openaiMessages>): ClientMessage[] {
  const toParts = (part: z.infer<typeof openaiPart>): Part[] => {
    if (part.type === "image_url") return [fromDataUrl(part.image_url.url)];
    if (part.type === "file") return [fromDataUrl(part.file.file_data, part.file.filename)];
    return textPart(part.type === "text" ? part.text : part.refusal);
  };
  return messages.map(({ role, content }) => ({
    role,
    parts: Array.isArray(content) ? content.flatMap(toParts) : textPart(content),
  }));
}
