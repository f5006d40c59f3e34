/** OpenCode 2's stored messages as neutral history. No I/O, clock or randomness. */
import type { JsonObject, MediaPart, Part } from "@turnwise/transcript";
import type { StoredSession } from "@turnwise/transcript/provider";
import { defined, listOf, objectOf, textOf } from "../../http/json.ts";
import { type Stored, userMessage, withSummary } from "../stored-history.ts";
import { mediaOf, type ToolMessage } from "./history.ts";

/** The files that messages refer to as `media:<hash>`, in base64 by that address. */
export type Blobs = ReadonlyMap<string, string>;

export function storedHistory2(messages: readonly JsonObject[], blobs: Blobs): Omit<StoredSession, "info"> {
  return withSummary(messages.flatMap((message) => neutralOf(message, blobs)));
}

/** A tool's result. */
export function contentOf(content: unknown, blobs?: Blobs): { text: string; media: MediaPart[] } {
  const blocks = listOf(content).map(objectOf);
  const media = blocks.flatMap((block) => (block.type === "file" ? fileIn(block, blobs) : []));
  return { text: blocks.flatMap(({ type, text }) => (type === "text" ? [text] : [])).join("\n"), media };
}

function neutralOf(message: JsonObject, blobs: Blobs): Stored[] {
  switch (message.type) {
    case "user": {
      const words: Part[] = message.text ? [{ type: "text", text: textOf(message.text) }] : [];
      const parts = [...words, ...listOf(message.files).flatMap((file) => fileIn(objectOf(file), blobs))];
      return parts.length > 0 ? [{ role: "user", parts }] : [];
    }
    case "shell":
      return [userMessage(`I ran \`${textOf(message.command)}\`:\n${textOf(objectOf(message.output).output)}`)];
    case "assistant":
      return answerOf(textOf(message.id), listOf(message.content).map(objectOf), blobs);
    case "compaction": {
      // The last messages before a summary stay beside it, as text.
      const text = [textOf(message.summary), textOf(objectOf(message.metadata).recent)].join("\n\n").trim();
      return message.status === "completed" && message.summary ? [{ role: "summary", text }] : [];
    }
    default:
      return [];
  }
}

function answerOf(messageId: string, content: JsonObject[], blobs: Blobs): Stored[] {
  const joined = (type: string): string =>
    content.flatMap((part) => (part.type === type && part.text ? [part.text] : [])).join("\n\n");
  const [text, reasoning] = [joined("text"), joined("reasoning") || undefined];
  // Models reuse call ids.
  const tools = content
    .filter(({ type }) => type === "tool")
    .map(({ name, state }, place) => ({ id: `${messageId}_${place}`, name: textOf(name), state: objectOf(state) }));
  if (!text && tools.length === 0) return [];
  const calls = tools.map(({ id, name, state }) => ({ id, name, input: objectOf(state.input) }));
  const results = tools.map(({ id: callId, name, state }): ToolMessage => {
    const { text: output, media } = contentOf(state.content, blobs);
    const isError = state.status !== "completed";
    const words = isError ? textOf(objectOf(state.error).message) || "Interrupted; it may have partly run." : output;
    return { role: "tool", callId, name, text: words, isError, ...(media.length > 0 && { attachments: media }) };
  });
  return [defined({ role: "assistant", text, calls, reasoning }), ...results];
}

function fileIn({ uri, data, mime, name }: JsonObject, blobs: Blobs | undefined): MediaPart[] {
  const base64 = data ?? blobs?.get(textOf(uri));
  return mediaOf({ url: base64 === undefined ? uri : `data:${mime};base64,${base64}`, mime, filename: name });
}
