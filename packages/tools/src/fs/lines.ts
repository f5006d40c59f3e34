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

/**
 * A file's lines, without their endings, a batch at a time. A line is cut soon after `maxLineCharacters`, so memory
 * stays flat even for a file with no line breaks.
 */
export async function* readLines(
  path: string,
  maxLineCharacters: number,
  signal: AbortSignal,
): AsyncGenerator<string[]> {
  const file = await open(path);
  try {
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    let decoder: TextDecoder | undefined;
    let unfinished = "";
    for (;;) {
      signal.throwIfAborted();
      const { bytesRead } = await file.read(buffer);
      if (bytesRead === 0) break;
      const bytes = buffer.subarray(0, bytesRead);
      decoder ??= new TextDecoder(encodingOf(bytes));
      const lines = decoder.decode(bytes, { stream: true }).split("\n");
      lines[0] = unfinished.length > maxLineCharacters ? unfinished : unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      if (lines.length > 0) yield lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
    }
    unfinished += decoder?.decode() ?? "";
    if (unfinished !== "") yield [unfinished];
  } finally {
    await file.close();
  }
}

export function shorten(line: string, maxCharacters: number): string {
  return line.length > maxCharacters ? `${line.slice(0, maxCharacters).toWellFormed()} [line cut]` : line;
}
