/** Neutral history as OpenCode's messages. No I/O, clock or randomness. */
import type { JsonObject, Part } from "@turnwise/transcript";
import type { Message, ToolCall } from "@turnwise/transcript/provider";
import { fileOf, type ToolMessage } from "../../agent/opencode/history.ts";
import { isObject } from "../../http/json.ts";
import { idAt, inlined } from "../shapes.ts";

export interface NativeMessage {
  info: JsonObject;
  parts: JsonObject[];
}

export interface Seed {
  sessionId: string;
  cwd: string;
  agent: string;
  model: { providerID: string; modelID: string };
  /** Every message is dated before this, so that the next prompt sorts last. */
  now: number;
  /** Makes the ids unique: 14 letters or digits. */
  salt: string;
}

export function partsOf(parts: readonly Part[]): JsonObject[] {
  return parts.map((part) => (part.type === "text" ? { type: "text", text: part.text } : fileOf(part)));
}

/** Reasoning is left out, since OpenCode would glue it to the answer. */
export function nativeMessages(history: readonly Message[], seed: Seed): NativeMessage[] {
  const { sessionId: sessionID, agent, model, cwd, salt } = seed;
  const messages: NativeMessage[] = [];
  let parentID = "";
  const add = (index: number, info: JsonObject, parts: JsonObject[]): string => {
    const created = seed.now - history.length - 1 + index;
    const id = idAt("msg", created, 0, salt);
    let counter = 0;
    const place = (part: JsonObject): JsonObject => ({
      ...part,
      id: idAt("prt", created, counter++, salt),
      sessionID,
      messageID: id,
    });
    const placeAll = (part: JsonObject): JsonObject => {
      if (!isObject(part.state)) return place(part);
      const { attachments, ...state } = part.state;
      const time = { start: created, end: created };
      const files = attachments ? { attachments: (attachments as JsonObject[]).map(place) } : {};
      return place({ ...part, state: { ...state, time, ...files } });
    };
    const time = info.role === "user" ? { created } : { created, completed: created };
    messages.push({ info: { ...info, id, sessionID, agent, time }, parts: parts.map(placeAll) });
    return id;
  };

  history.forEach((message, index) => {
    if (message.role === "user") parentID = add(index, { role: "user", model }, partsOf(message.parts.map(inlined)));
    if (message.role !== "assistant") return;
    parentID ||= add(index - 1, { role: "user", model }, [{ type: "text", text: "(The conversation began earlier.)" }]);
    const calls = message.calls.map((call, place) => toolPart(call, history[index + 1 + place] as ToolMessage));
    const tokens = { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } };
    const finish = calls.length > 0 ? "tool-calls" : "stop";
    const info = {
      role: "assistant",
      parentID,
      ...model,
      mode: agent,
      path: { cwd, root: cwd },
      cost: 0,
      tokens,
      finish,
    };
    add(index, info, [...(message.text.trim() ? [{ type: "text", text: message.text }] : []), ...calls]);
  });
  return messages;
}

function toolPart(call: ToolCall, { text, isError, attachments }: ToolMessage): JsonObject {
  const input = isObject(call.input) ? call.input : { input: call.input };
  const state = isError
    ? { status: "error", input, error: text }
    : { status: "completed", input, output: text, title: "", metadata: {}, attachments: attachments?.map(fileOf) };
  return { type: "tool", callID: call.id, tool: call.name, state };
}
