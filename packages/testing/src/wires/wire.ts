/** What each vendor's dialect implements, and the pieces that they share. */
import { createHash, randomUUID } from "node:crypto";
import type { MediaPart, Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import type { OfferedTool, ResolvedCall } from "../calls.ts";
import type { FullReply, ReplyUsage, WireName } from "../script.ts";

// biome-ignore lint/suspicious/noExplicitAny: a body of the wrong shape throws while it is read, and is answered 400.
export type Json = any;

/** A reply that is ready for the wire. */
export interface Answer {
  model: string;
  text: string[];
  reasoning: string[];
  calls: ResolvedCall[];
  usage: Required<ReplyUsage>;
  finish: FullReply["finish"];
}

export interface Wire {
  name: WireName;
  streamType: string;
  read(body: Json): { instructions: string[]; messages: Message[]; tools: OfferedTool[] };
  /** Each rule of the vendor's that the request breaks. */
  violations(body: Json, model: string): Iterable<string>;
  /** `content` runs to the last delta. Holds and cuts fall between it and `ending`. */
  stream(answer: Answer, body: Json): { content: string[]; ending: string[] };
  whole(answer: Answer, body: Json): unknown;
  error(status: number, message: string, code?: string): unknown;
}

export function sse(data: unknown): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

export function namedSse(type: string, data: object): string {
  return `event: ${type}\n${sse({ type, ...data })}`;
}

export function newId(prefix: string): string {
  return `${prefix}_${randomUUID().replaceAll("-", "").slice(0, 24)}`;
}

/** It needs no state, so a signature stays good on a later server, as a stored conversation requires. */
export function sign(wire: WireName, text: string): string {
  return createHash("sha256").update(`${wire}\n${text}`).digest("base64");
}

export function argumentsOf({ input }: ResolvedCall): string {
  return typeof input === "string" ? input : JSON.stringify(input);
}

/** Arguments stream in two pieces, so that a reader has to join them. */
export function halves(text: string): string[] {
  const points = [...text];
  const middle = Math.ceil(points.length / 2);
  return [points.slice(0, middle).join(""), points.slice(middle).join("")];
}

export function parseArguments(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function blocksOf(content: Json): Json[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
}

export function textOf(content: Json): string {
  return blocksOf(content)
    .flatMap((block) => block.text ?? [])
    .join("\n");
}

export function media(mediaType: string, data: string): MediaPart {
  return { type: mediaType.startsWith("image/") ? "image" : "file", mediaType, data };
}

/** A link that is not a data URL gives a part without data. */
export function mediaAt(url: string | undefined, type: MediaPart["type"]): MediaPart {
  const [header, mediaType] = /^data:([^;,]+);base64,/.exec(url ?? "") ?? [];
  return url && header && mediaType ? media(mediaType, url.slice(header.length)) : { type, mediaType: "", name: url };
}

/** A result takes its name from its call, which most wires do not repeat. */
export function toolMessage(earlier: Message[], callId: string, parts: Part[], isError = false): Message {
  const caller = earlier.findLast((message) => message.role === "assistant");
  const name = caller?.calls.find(({ id }) => id === callId)?.name ?? "";
  const attachments = parts.filter((part) => part.type !== "text");
  return { role: "tool", callId, name, text: textOf(parts), isError, ...(attachments.length > 0 && { attachments }) };
}

/** Joins neighbours of one role, as Anthropic and Gemini do before they judge a history. */
export function runsOf(entries: { role: string; blocks: Json[] }[]): { role: string; blocks: Json[] }[] {
  const runs: { role: string; blocks: Json[] }[] = [];
  for (const { role, blocks } of entries) {
    const last = runs.at(-1);
    if (last?.role === role) last.blocks.push(...blocks);
    else runs.push({ role, blocks: [...blocks] });
  }
  return runs;
}

export function* badToolNames(names: string[], pattern: RegExp): Iterable<string> {
  for (const name of names) if (!pattern.test(name)) yield `The tool name "${name}" does not match ${pattern}.`;
}
