import { readFile, stat } from "node:fs/promises";
import { basename } from "node:path";
import type { Tool, ToolResult } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { defineTool } from "../define-tool.ts";
import { toolResult } from "../tool-result.ts";
import { decode } from "./encoding.ts";
import { imageTypeOf, MAX_IMAGE_BYTES } from "./images.ts";
import { readHead, readLines, shorten } from "./lines.ts";
import { ifMissing, refusal } from "./refusal.ts";
import { startsLikeKey } from "./secrets.ts";
import { type FileToolsOptions, type Place, secretRefusal, Workspace } from "./workspace.ts";

const MAX_LINES = 2000;
const MAX_LINE_CHARACTERS = 10_000;
const MAX_CHARACTERS = 50_000;

export const rangeFields = {
  offset: z.int().min(0).optional().describe("The first line to read, counted from 1"),
  limit: z.int().min(1).optional().describe("How many lines to read"),
};

interface Range {
  offset?: number | undefined;
  limit?: number | undefined;
}

export function readTool(options: FileToolsOptions): Tool {
  return defineTool({
    name: "fs_read",
    description:
      `Read a text file, up to ${MAX_LINES} lines or ${MAX_CHARACTERS} characters at a time, ` +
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
  const mediaType = imageTypeOf(head);
  if (mediaType) {
    if (stats.size > MAX_IMAGE_BYTES) {
      throw refusal(`${name} is an image of over ${MAX_IMAGE_BYTES} bytes.`, "Make a smaller copy and read that.");
    }
    const data = await readFile(source, "base64");
    const image = { type: "image", mediaType, name: basename(name), data } as const;
    return toolResult({ output: `${name} (${mediaType}, ${stats.size} bytes)`, attachments: [image] });
  }
  const start = decode(head);
  if (start.includes("\0") || start.startsWith("%PDF-")) {
    throw refusal(`${name} is a binary file of ${stats.size} bytes.`, "Use a command that understands its format.");
  }
  if (startsLikeKey(start)) throw secretRefusal(name);
  return readRange(source, range, signal);
}

async function readRange(path: string, { offset, limit = MAX_LINES }: Range, signal: AbortSignal): Promise<string> {
  const first = offset || 1;
  const kept: string[] = [];
  let characters = 0;
  let count = 0;
  for await (const lines of readLines(path, MAX_LINE_CHARACTERS, signal)) {
    for (const whole of lines) {
      if (++count < first) continue;
      const line = shorten(whole, MAX_LINE_CHARACTERS).replaceAll("\0", "\uFFFD");
      characters += line.length + 1;
      if (kept.length === Math.min(limit, MAX_LINES) || characters > MAX_CHARACTERS) {
        return `${kept.join("\n")}\n[Lines ${first}-${count - 1}. There is more: read on with offset ${count}.]`;
      }
      kept.push(line);
    }
  }
  if (count === 0) return "[The file is empty.]";
  if (kept.length === 0) throw refusal(`The file has only ${count} lines.`, "Use a smaller offset.");
  return kept.join("\n");
}
