/** Neutral history as OpenCode 2's messages. No I/O, clock or randomness. */
import type { JsonObject, MediaPart, Part } from "@turnwise/transcript";
import type { Message, ToolCall } from "@turnwise/transcript/provider";
import { fileOf, type ToolMessage } from "../../agent/opencode/history.ts";
import { defined, isObject } from "../../http/json.ts";
import { idAt, inlined } from "../shapes.ts";

/** Stored answers must name a model. They are not the work of any that OpenCode has. */
const model = { providerID: "turnwise", id: "history" };

export function promptOf(input: readonly Part[]): JsonObject {
  const { text, media } = split(input);
  return { text, files: media.map((part) => defined({ uri: fileOf(part).url, name: part.name })) };
}

/** Every message is dated before `now`, and `salt` makes the ids unique. Reasoning is left out. */
export function nativeMessages(
  history: readonly Message[],
  { now, salt }: { now: number; salt: string },
): JsonObject[] {
  const opening: Message[] =
    history[0]?.role === "assistant"
      ? [{ role: "user", parts: [{ type: "text", text: "(The conversation began earlier.)" }] }]
      : [];
  return [...opening, ...history].flatMap((message, index, all): JsonObject[] => {
    const created = now - all.length + index;
    const id = idAt("msg", created, 0, salt);
    if (message.role === "user") {
      const { text, media } = split(message.parts.map(inlined));
      const files = media.map(({ data, mediaType: mime, name }) =>
        defined({ data, mime, name, source: { type: "inline" } }),
      );
      return [{ id, type: "user", time: { created }, text, files }];
    }
    if (message.role !== "assistant") return [];
    const time = { created, completed: created };
    const calls = message.calls.map((call, place) => ({
      ...toolOf(call, all[index + 1 + place] as ToolMessage),
      time,
    }));
    const content = [...(message.text.trim() ? [{ type: "text", text: message.text }] : []), ...calls];
    const finish = calls.length > 0 ? "tool-calls" : "stop";
    return [{ id, type: "assistant", time, agent: "build", model, content, finish }];
  });
}

function split(parts: readonly Part[]): { text: string; media: MediaPart[] } {
  const text = parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n");
  return { text, media: parts.filter((part) => part.type !== "text") };
}

function toolOf(call: ToolCall, { text, isError, attachments = [] }: ToolMessage): JsonObject {
  const input = isObject(call.input) ? call.input : { input: call.input };
  const files = attachments
    .map(fileOf)
    .map(({ url, mime, filename }) => defined({ type: "file", uri: url, mime, name: filename }));
  const state = isError
    ? { status: "error", input, error: { type: "tool.execution", message: text } }
    : { status: "completed", input, content: [{ type: "text", text }, ...files] };
  return { type: "tool", id: call.id, name: call.name, state };
}
