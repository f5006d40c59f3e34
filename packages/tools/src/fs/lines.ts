import { open } from "node:fs/promises";
import { encodingOf } from "./encoding.ts";

const CHUNK_BYTES = 64 * 1024;

/** Enough to tell an image, a binary file or a key by. */
export async function readHead(path: string): Promise<Buffer> {
  const file = await open(path);
  try {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(8192), 0, 8192, 0);
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}

/** A text in pieces of any length. */
export type Pieces = AsyncIterable<string> | Iterable<string>;

export async function* readText(path: string, signal: AbortSignal): AsyncGenerator<string> {
  const file = await open(path);
  try {
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    let decoder: TextDecoder | undefined;
    for (;;) {
      signal.throwIfAborted();
      const { bytesRead } = await file.read(buffer);
      if (bytesRead === 0) break;
      const bytes = buffer.subarray(0, bytesRead);
      decoder ??= new TextDecoder(encodingOf(bytes));
      yield decoder.decode(bytes, { stream: true });
    }
    yield decoder?.decode() ?? "";
  } finally {
    await file.close();
  }
}

/**
 * Lines without their endings, a batch at a time. A line is cut soon after `maxLineCharacters`, so memory stays flat
 * even for a file with no line breaks.
 */
export async function* splitLines(pieces: Pieces, maxLineCharacters: number): AsyncGenerator<string[]> {
  let unfinished = "";
  for await (const piece of pieces) {
    const lines = piece.split("\n");
    lines[0] = unfinished.length > maxLineCharacters ? unfinished : unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    if (lines.length > 0) yield lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
  }
  if (unfinished !== "") yield [unfinished];
}

/** The text without the first `count` characters of one line, which is counted from 1. */
export async function* skipColumns(pieces: Pieces, line: number, count: number): AsyncGenerator<string> {
  let linesBefore = line - 1;
  let remaining = count;
  for await (const piece of pieces) {
    let start = 0;
    while (remaining > 0 && linesBefore > 0 && piece.includes("\n", start)) {
      start = piece.indexOf("\n", start) + 1;
      linesBefore--;
    }
    if (remaining === 0 || linesBefore > 0) {
      yield piece;
      continue;
    }
    const lineEnd = piece.indexOf("\n", start);
    const skipped = Math.min(remaining, (lineEnd === -1 ? piece.length : lineEnd) - start);
    remaining = lineEnd === -1 ? remaining - skipped : 0;
    yield piece.slice(0, start) + piece.slice(start + skipped);
  }
}

export function shorten(line: string, maxCharacters: number): string {
  return line.length > maxCharacters ? `${line.slice(0, maxCharacters).toWellFormed()} [line cut]` : line;
}
