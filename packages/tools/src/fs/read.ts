import { readFile, stat } from "node:fs/promises";
import { basename } from "node:path";
import type { Tool, ToolResult } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { defineTool } from "../define-tool.ts";
import { toolResult } from "../tool-result.ts";
import { decode } from "./encoding.ts";
import { imageTypeOf, MAX_IMAGE_BYTES } from "./images.ts";
import { type Pieces, readHead, readText, skipColumns, splitLines } from "./lines.ts";
import { ifMissing, refusal } from "./refusal.ts";
import { startsLikeKey } from "./secrets.ts";
import { type FileToolsOptions, type Place, secretRefusal, Workspace } from "./workspace.ts";

const MAX_LINES = 2000;
const MAX_LINE_CHARACTERS = 10_000;
const MAX_CHARACTERS = 50_000;
const MAX_DOCUMENT_BYTES = 50 * 2 ** 20;

export const rangeFields = {
  offset: z.int().min(0).optional().describe("The first line to read, counted from 1"),
  limit: z.int().min(1).optional().describe("How many lines to read"),
  column: z.int().min(0).optional().describe("The character of the first line to start at, to read on in a long line"),
};

interface Range {
  offset?: number | undefined;
  limit?: number | undefined;
  column?: number | undefined;
}

export function readTool(options: FileToolsOptions): Tool {
  return defineTool({
    name: "fs_read",
    description:
      `Read a text file, PDF or DOCX, up to ${MAX_LINES} lines or ${MAX_CHARACTERS} characters at a time, ` +
      "or look at a PNG, JPEG, GIF or WebP image. Paths start at the project's root.",
    input: z.object({ path: z.string().min(1), ...rangeFields }),
    kind: "read",
    needsApproval: false,
    idempotent: true,
    async describe({ path }, { cwd }) {
      const { target } = await (await Workspace.open(options, cwd)).locate(path);
      return { actions: [{ effect: "read", target }], title: path };
    },
    async execute({ path, ...range }, { cwd, signal }) {
      return readPlace(await (await Workspace.open(options, cwd)).locate(path), range, signal);
    },
  });
}

export async function readPlace(place: Place, range: Range, signal: AbortSignal): Promise<string | ToolResult> {
  const { source } = place;
  const name = place.name || ".";
  const stats = await stat(source).catch(ifMissing);
  if (!stats) throw refusal(`${name} does not exist.`, "List its folder to find the right name.");
  if (stats.isDirectory()) throw refusal(`${name} is a folder.`, "Use fs_list.");
  if (!stats.isFile()) throw refusal(`${name} is a pipe, socket or device.`, "Only ordinary files can be read.");

  const head = await readHead(source);
  const mediaType = await imageTypeOf(head);
  if (mediaType) {
    if (stats.size > MAX_IMAGE_BYTES) {
      throw refusal(`${name} is an image of over ${MAX_IMAGE_BYTES} bytes.`, "Make a smaller copy and read that.");
    }
    const data = await readFile(source, "base64");
    const image = { type: "image", mediaType, name: basename(name), data } as const;
    return toolResult({ output: `${name} (${mediaType}, ${stats.size} bytes)`, attachments: [image] });
  }
  const start = decode(head);
  const mayBeDocument = /^(\s*%PDF-|PK)/.test(start);
  if (mayBeDocument && stats.size <= MAX_DOCUMENT_BYTES) {
    const { readDocument } = await import("../convert/index.ts");
    const document = await readDocument(await readFile(source), { signal });
    if (document?.unread)
      return `[${document.unread}]${document.text && `\n${await readRange([document.text], range)}`}`;
    if (document) return readRange([document.text], range);
  }
  if (start.includes("\0") || start.startsWith("%PDF-")) {
    throw refusal(`${name} is a binary file of ${stats.size} bytes.`, "Use a command that understands its format.");
  }
  if (startsLikeKey(start)) throw secretRefusal(name);
  const text = await readRange(readText(source, signal), range);
  return text.includes("\uFFFD")
    ? `${text}\n[\uFFFD stands for what is not UTF-8 text. Convert the file to read that.]`
    : text;
}

async function readRange(text: Pieces, { offset, limit = MAX_LINES, column }: Range): Promise<string> {
  const first = offset || 1;
  const kept: string[] = [];
  let characters = 0;
  let number = 0;
  for await (const lines of splitLines(skipColumns(text, first, (column || 1) - 1), MAX_CHARACTERS + 1)) {
    for (const whole of lines) {
      if (++number < first) continue;
      // The first line may fill the result, so that every call gets on.
      const line =
        kept.length === 0
          ? cut(whole, MAX_CHARACTERS, number, column || 1)
          : cut(whole, MAX_LINE_CHARACTERS, number, 1);
      characters += line.length + 1;
      if (kept.length === Math.min(limit, MAX_LINES) || (kept.length > 0 && characters > MAX_CHARACTERS)) {
        return `${kept.join("\n")}\n[Lines ${first}-${number - 1}. There is more: read on with offset ${number}.]`;
      }
      kept.push(line.replaceAll("\0", "\uFFFD"));
    }
  }
  if (kept.length > 0) return kept.join("\n");
  if (column && column > 1)
    throw refusal(`The file ends before line ${first}, column ${column}.`, "Use a smaller column.");
  if (number === 0) return "[The file is empty.]";
  throw refusal(`The file has only ${number} lines.`, "Use a smaller offset.");
}

function cut(line: string, maxCharacters: number, number: number, column: number): string {
  if (line.length <= maxCharacters) return line.toWellFormed();
  // The two halves of an emoji stay together.
  const end = (line.codePointAt(maxCharacters - 1) ?? 0) > 0xffff ? maxCharacters - 1 : maxCharacters;
  return `${line.slice(0, end).toWellFormed()} [line cut: read on with offset ${number} and column ${column + end}]`;
}
