/** The export format: a header, the events, the blobs, and a last line that shows that nothing is missing. */
import { isTurnEnd, messageOf, TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import type { NewConversation } from "@turnwise/transcript/store";
import { digest } from "../../ids.ts";
import { MAX_DEPTH, withinDepth } from "../../input.ts";
import { blobKeys } from "./media.ts";

export const FORMAT = "turnwise.conversation";
export const VERSION = 1;
export const MAX_CHARACTERS = 500_000_000;
/** An event wraps a tool's input, once more for each level of sub-agent. */
const MAX_LINE_DEPTH = MAX_DEPTH + 20;

export interface Archive {
  conversation: Partial<NewConversation>;
  events: TurnwiseEvent[];
  blobs: Map<string, Uint8Array>;
}

export async function fromJsonLines(file: string | Uint8Array): Promise<Archive> {
  if (file.length > MAX_CHARACTERS) throw damaged(1, `the export has more than ${MAX_CHARACTERS} characters`);
  const text = typeof file === "string" ? file : decode(file);
  // `trim` also takes off a byte order mark and a carriage return.
  const lines = text
    .split("\n")
    .map((line, index) => ({ json: line.trim(), number: index + 1 }))
    .filter(({ json }) => json !== "");
  const { archiveLineSchema, archiveHeaderSchema, eventSchema, problemIn } = await import(
    "@turnwise/transcript/schemas"
  );

  const [first, ...rest] = lines;
  if (!first) throw damaged(1, "the file is empty");
  const header = parse(first);
  if (header.format !== FORMAT) throw damaged(first.number, "it is not the header of a Turnwise export");
  if (Number(header.version) > VERSION) {
    throw new TurnwiseError({
      code: "store-incompatible",
      problem: `This export has version ${header.version}, and we read up to ${VERSION}.`,
      remedy: "Upgrade Turnwise.",
    });
  }
  const check = (problem: string | undefined, line: number): void => {
    if (problem) throw damaged(line, problem);
  };
  check(problemIn(archiveHeaderSchema, header), first.number);
  const { title, cwd, owner, metadata } = header.conversation as NewConversation;
  const archive: Archive = { conversation: { title, cwd, owner, metadata }, events: [], blobs: new Map() };
  const checkOrder = orderChecker();
  /** The first line that names each attachment. */
  const named = new Map<string, number>();

  for (const [index, line] of rest.entries()) {
    const value = parse(line);
    check(problemIn("type" in value ? eventSchema : archiveLineSchema, value), line.number);
    if ("type" in value) {
      check(checkOrder(value as unknown as TurnwiseEvent), line.number);
      archive.events.push(value as unknown as TurnwiseEvent);
      for (const key of await blobKeys(archive.events.slice(-1))) if (!named.has(key)) named.set(key, line.number);
    } else if (typeof value.blob === "string") {
      const bytes = Buffer.from(value.data as string, "base64");
      if (digest(bytes) !== value.blob) throw damaged(line.number, "the attachment does not match its key");
      archive.blobs.set(value.blob, bytes);
    } else {
      const extra = rest[index + 1];
      if (extra) throw damaged(extra.number, "it comes after the end of the export");
      if (value.lines !== lines.length)
        throw damaged(line.number, `it counts ${value.lines} lines, and there are ${lines.length}`);
      for (const [key, number] of named)
        if (!archive.blobs.has(key)) throw damaged(number, "its attachment is not in the export");
      return archive;
    }
  }
  throw damaged(lines.at(-1)?.number ?? 1, "the export stops there, before its end");
}

/** Windows PowerShell saves a command's output as UTF-16, with a byte order mark. */
function decode(bytes: Uint8Array): string {
  const encoding = { 255: "UTF-16LE", 254: "UTF-16BE" }[bytes[0] ?? 0] ?? "UTF-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const lines = new TextDecoder(encoding).decode(bytes).split("\n");
    throw damaged(lines.findIndex((line) => line.includes("\uFFFD")) + 1, `it is not ${encoding} text`);
  }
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

function parse({ json, number }: { json: string; number: number }): Record<string, unknown> {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    throw damaged(number, `it is not JSON (${messageOf(error).replace(/, .* is not valid JSON/s, "")})`);
  }
  if (typeof value !== "object" || value === null) throw damaged(number, "it is not a JSON object");
  if (!withinDepth(value, MAX_LINE_DEPTH)) throw damaged(number, "it is nested too deeply");
  return value as Record<string, unknown>;
}

function damaged(line: number, problem: string): TurnwiseError {
  return new TurnwiseError({
    code: "invalid-import",
    problem: `Nothing was imported, because of line ${line}: ${problem}.`,
    remedy: "Mend that line, or export the conversation again.",
  });
}
