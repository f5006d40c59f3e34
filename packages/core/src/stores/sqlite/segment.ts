import { promisify } from "node:util";
import { brotliCompress, brotliCompressSync, brotliDecompress, brotliDecompressSync, constants } from "node:zlib";
import type { TurnwiseEvent } from "@turnwise/transcript";

/** Consecutive events, less the deltas, as JSON joined by commas. It is text while open and Brotli once sealed. */
export interface Segment {
  last_seq: number;
  /** The length of the text. */
  size: number;
  body: string | Uint8Array;
}

/** Above this, compression moves to the thread pool. Below it, the trip there costs more than the work. */
const INLINE_SIZE = 128 * 1024;

export async function compress(text: string): Promise<Uint8Array> {
  const params = {
    [constants.BROTLI_PARAM_QUALITY]: 2,
    // The window spans the segment, so that a tool's input is stored once however many events repeat it.
    [constants.BROTLI_PARAM_LGWIN]: Math.min(24, Math.max(16, Math.ceil(Math.log2(text.length)))),
  };
  return text.length > INLINE_SIZE ? promisify(brotliCompress)(text, { params }) : brotliCompressSync(text, { params });
}

export async function textOf({ body, size }: Segment, offThread = size > 4 * INLINE_SIZE): Promise<string> {
  if (typeof body === "string") return body;
  const options = { chunkSize: size + 64 };
  return (
    offThread ? await promisify(brotliDecompress)(body, options) : brotliDecompressSync(body, options)
  ).toString();
}

export async function eventsOf(segment: Segment): Promise<TurnwiseEvent[]> {
  return JSON.parse(`[${await textOf(segment)}]`);
}

/** Decodes segments in order. With `readAhead`, the thread pool decompresses the later ones while one is parsed. */
export async function* decodeAll(segments: Segment[], readAhead: boolean): AsyncGenerator<TurnwiseEvent[]> {
  const ahead = readAhead ? segments.slice(1).map((segment) => textOf(segment, true)) : [];
  // A failure is reported when its turn comes, or never if the reader stops first.
  for (const text of ahead) text.catch(() => {});
  for (const [index, segment] of segments.entries()) {
    yield await eventsOf({ ...segment, body: (await ahead[index - 1]) ?? segment.body });
  }
}
