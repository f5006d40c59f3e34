/** OpenCode's stored messages as neutral history, and its form of a file. No I/O, clock or randomness. */
import type { JsonObject, MediaPart, Part } from "@turnwise/transcript";
import type { Message, StoredSession } from "@turnwise/transcript/provider";
import { dataUrl } from "../../http/history.ts";
import { defined, listOf, objectOf, textOf } from "../../http/json.ts";
import { type Stored, withSummary } from "../stored-history.ts";

export type ToolMessage = Extract<Message, { role: "tool" }>;

export function fileOf(part: MediaPart): JsonObject {
  // OpenCode inlines `text/plain`, and hands any other type to a model that may not take it.
  const mime = /^text\/|^application\/json$/.test(part.mediaType) ? "text/plain" : part.mediaType;
  return defined({ type: "file", mime, filename: part.name, url: dataUrl({ ...part, mediaType: mime }) });
}

export function mediaOf(file: unknown): MediaPart[] {
  const { url, mime, filename } = objectOf(file);
  const header = /^data:[^,]*;base64,/.exec(textOf(url))?.[0];
  if (!header) return [];
  const mediaType = textOf(mime);
  const type = mediaType.startsWith("image/") ? "image" : "file";
  return [defined({ type, mediaType, name: textOf(filename) || undefined, data: textOf(url).slice(header.length) })];
}

export function storedHistory(stored: readonly unknown[]): Omit<StoredSession, "info"> {
  const records = stored.map(objectOf);
  const placeOf = (id: unknown): number => records.findIndex(({ info }) => objectOf(info).id === id);
  const index = records.findLastIndex(({ info }) => {
    const { summary, finish, error } = objectOf(info);
    return summary === true && Boolean(finish) && !error;
  });
  if (index < 0) return { messages: neutralMessages(records) };
  const { info, parts } = records[index] ?? {};
  const text = listOf(parts)
    .map(objectOf)
    .flatMap((part) => (part.type === "text" ? [part.text] : []))
    .join("\n\n");
  // The request for a summary names the first of the messages that stay beside it.
  const request = listOf(records[placeOf(objectOf(info).parentID)]?.parts).map(objectOf);
  const tail = request.find(({ type }) => type === "compaction")?.tail_start_id;
  const end = tail && placeOf(tail) >= 0 ? placeOf(tail) : index;
  const summary: Stored = { role: "summary", text };
  return withSummary([...neutralMessages(records.slice(0, end)), summary, ...neutralMessages(records.slice(end))]);
}

export function neutralMessages(stored: readonly unknown[]): Message[] {
  return stored.map(objectOf).flatMap(({ info, parts }): Message[] => {
    const all = listOf(parts).map(objectOf);
    if (objectOf(info).role === "user") {
      const content = all.flatMap((part): Part[] => {
        if (part.type === "text") return part.text && !part.ignored ? [{ type: "text", text: textOf(part.text) }] : [];
        // A command that runs as a sub-agent.
        if (part.type === "subtask" && part.prompt) return [{ type: "text", text: textOf(part.prompt) }];
        // A text file's content is in a text part beside it.
        return part.type === "file" && part.mime !== "text/plain" ? mediaOf(part) : [];
      });
      return content.length > 0 ? [{ role: "user", parts: content }] : [];
    }
    // A summary repeats messages that are all still here.
    if (objectOf(info).summary === true) return [];
    const joined = (type: string): string =>
      all.flatMap((part) => (part.type === type && part.text ? [part.text] : [])).join("\n\n");
    const [text, reasoning] = [joined("text"), joined("reasoning") || undefined];
    const tools = all.filter((part) => part.type === "tool");
    if (!text && tools.length === 0) return [];
    const calls = tools.map(({ id, tool, state }) => ({
      id: textOf(id),
      name: textOf(tool),
      input: objectOf(state).input ?? {},
    }));
    return [defined({ role: "assistant", text, calls, reasoning }), ...tools.map(resultOf)];
  });
}

function resultOf({ id, tool, state }: JsonObject): ToolMessage {
  const { status, output, error, attachments } = objectOf(state);
  const isError = status !== "completed";
  const text = isError ? textOf(error) || "Interrupted; it may have partly run." : textOf(output);
  const media = listOf(attachments).flatMap(mediaOf);
  return {
    role: "tool",
    callId: textOf(id),
    name: textOf(tool),
    text,
    isError,
    ...(media.length > 0 && { attachments: media }),
  };
}
