/** The export format: a header, the events, the blobs, and a last line that shows that nothing is missing. */

import { MAX_DEPTH, withinDepth } from "@turnwise/tools/gate";
import { isTurnEnd, messageOf, TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import type { NewConversation } from "@turnwise/transcript/store";
import { digest } from "../../ids.ts";
import { pacer } from "../../pace.ts";
import { blobKeys } from "./media.ts";

export const FORMAT = "turnwise.conversation";
export const VERSION = 1;
export const MAX_CHARACTERS = 500_000_000;
const SLICE = 2 ** 20;
/** An event wraps a tool's input, once more for each level of sub-agent. */
const MAX_LINE_DEPTH = MAX_DEPTH + 20;

export interface Archive {
  conversation: Partial<NewConversation>;
  events: TurnwiseEvent[];
  blobs: Map<string, Uint8Array>;
}

/** An export as text, as bytes, or as a stream of either. */
export type ExportFile = string | Uint8Array | AsyncIterable<string | Uint8Array>;

export async function fromJsonLines(file: ExportFile): Promise<Archive> {
  const schemas = await import("@turnwise/transcript/schemas");
  const checkOrder = orderChecker();
  /** The first line that names each attachment. */
  const named = new Map<string, number>();
  let archive: Archive | undefined;
  let [count, last, ended] = [0, 1, false];

  const pace = pacer();
  for await (const { json, number } of linesOf(file)) {
    await pace();
    const check = (problem: string | undefined | false): void => {
      if (problem) throw damaged(number, problem);
    };
    check(ended && "it comes after the end of the export");
    const value = parse(json, number);
    count++;
    last = number;
    if (!archive) {
      check(value.format !== FORMAT && "it is not the header of a Turnwise export");
      checkVersion(value.version);
      check(schemas.problemIn(schemas.archiveHeaderSchema, value));
      const { title, cwd, owner, metadata } = value.conversation as NewConversation;
      archive = { conversation: { title, cwd, owner, metadata }, events: [], blobs: new Map() };
      continue;
    }
    check(schemas.problemIn("type" in value ? schemas.eventSchema : schemas.archiveLineSchema, value));
    if ("type" in value) {
      const event = value as unknown as TurnwiseEvent;
      check(checkOrder(event));
      archive.events.push(event);
      for (const key of await blobKeys([event])) if (!named.has(key)) named.set(key, number);
    } else if (typeof value.blob === "string") {
      const bytes = Buffer.from(value.data as string, "base64");
      check(digest(bytes) !== value.blob && "the attachment does not match its key");
      archive.blobs.set(value.blob, bytes);
    } else {
      check(value.lines !== count && `it counts ${value.lines} lines, and there are ${count}`);
      ended = true;
    }
  }
  if (!archive || !ended) throw damaged(last, archive ? "the export stops there, before its end" : "the file is empty");
  for (const [key, number] of named)
    if (!archive.blobs.has(key)) throw damaged(number, "its attachment is not in the export");
  return archive;
}

/** The lines that are not blank. `trim` also takes off a byte order mark and a carriage return. */
async function* linesOf(file: ExportFile): AsyncGenerator<{ json: string; number: number }> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let [line, number] = ["", 1];
  const decode = (bytes: Uint8Array): string => {
    if (bytes.length === 0) return "";
    // Windows PowerShell saves a command's output as UTF-16, with a byte order mark.
    decoder ??= new TextDecoder({ 255: "UTF-16LE", 254: "UTF-16BE" }[bytes[0] ?? 0] ?? "UTF-8", { fatal: true });
    try {
      return decoder.decode(bytes, { stream: true });
    } catch {
      const [sound = ""] = new TextDecoder(decoder.encoding).decode(bytes).split("\uFFFD", 1);
      throw damaged(number + sound.split("\n").length - 1, `it is not ${decoder.encoding.toUpperCase()} text`);
    }
  };
  for await (const piece of typeof file === "string" || file instanceof Uint8Array ? [file] : file) {
    if (typeof piece !== "string" && !(piece instanceof Uint8Array)) throw damaged(number, "it is not text or bytes");
    for (let start = 0; start < piece.length; start += SLICE) {
      const text =
        typeof piece === "string" ? piece.slice(start, start + SLICE) : decode(piece.subarray(start, start + SLICE));
      const [rest, ...others] = text.split("\n");
      line += rest;
      if (line.length > MAX_CHARACTERS) throw damaged(number, `it has more than ${MAX_CHARACTERS} characters`);
      for (const next of others) {
        if (line.trim()) yield { json: line.trim(), number };
        [line, number] = [next, number + 1];
      }
    }
  }
  if (line.trim()) yield { json: line.trim(), number };
}

function checkVersion(version: unknown): void {
  if (!(Number(version) > VERSION)) return;
  throw new TurnwiseError({
    code: "store-incompatible",
    problem: `This export has version ${version}, and we read up to ${VERSION}.`,
    remedy: "Upgrade Turnwise.",
  });
}

function orderChecker(): (event: TurnwiseEvent) => string | undefined {
  const turns = new Map<string | undefined, "open" | "ended">();
  let seq = 0;
  return (event) => {
    if (event.seq <= seq) return `its seq ${event.seq} does not follow ${seq}`;
    seq = event.seq;
    const state = turns.get(event.turnId);
    if (event.type === "turn.queued" && (state || !event.turnId)) return "its turn has no id of its own";
    if (event.type !== "turn.queued" && event.turnId && !state) return "its turn was never queued";
    if (isTurnEnd(event) && state !== "open") return "its turn has already ended";
    if (event.type === "turn.queued" || isTurnEnd(event)) turns.set(event.turnId, state ? "ended" : "open");
    return undefined;
  };
}

function parse(json: string, number: number): Record<string, unknown> {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    throw damaged(number, `it is not JSON (${messageOf(error).replace(/, .* is not valid JSON/s, "")})`);
  }
  if (typeof value !== "object" || value === null) throw damaged(number, "it is not a JSON object");
  if (isTooDeep(value)) throw damaged(number, "it is nested too deeply");
  return value as Record<string, unknown>;
}

/** A stored log may hold a tool's result of any depth that can be written as JSON. */
function isTooDeep(value: object): boolean {
  if (withinDepth(value, MAX_LINE_DEPTH)) return false;
  try {
    JSON.stringify(value);
    return !withinDepth(
      JSON.parse(JSON.stringify(value, (key, inner) => (key === "output" ? 0 : inner))),
      MAX_LINE_DEPTH,
    );
  } catch {
    return true;
  }
}

function damaged(line: number, problem: string): TurnwiseError {
  return new TurnwiseError({
    code: "invalid-import",
    problem: `Nothing was imported, because of line ${line}: ${problem}.`,
    remedy: "Mend that line, or export the conversation again.",
  });
}
