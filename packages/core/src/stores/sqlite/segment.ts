import { brotliCompress, brotliCompressSync, brotliDecompress, brotliDecompressSync, constants } from "node:zlib";
import type { TurnwiseEvent } from "@turnwise/transcript";
import { promisify } from "../../fs.ts";

/** Consecutive events, less the deltas, as `encode` makes them, joined by commas. Text while open, Brotli once sealed. */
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
  // The default buffer is 16 kB however short the text, and a great many of those bring on full garbage collections.
  const options = { params, chunkSize: Math.min(constants.Z_DEFAULT_CHUNK, text.length + 64) };
  return text.length > INLINE_SIZE ? promisify(brotliCompress)(text, options) : brotliCompressSync(text, options);
}

export async function textOf({ body, size }: Segment): Promise<string> {
  if (typeof body === "string") return body;
  const options = { chunkSize: size + 64 };
  const offThread = size > 4 * INLINE_SIZE;
  return (
    offThread ? await promisify(brotliDecompress)(body, options) : brotliDecompressSync(body, options)
  ).toString();
}

/**
 * An event as three JSON values: `seq`, `at` and its body. Before them comes `[conversationId, turnId]`, unless it is
 * that of `previous`. Those ids would be a third of a short turn's text, and parsing is most of the cost of a read.
 */
export function encode(event: TurnwiseEvent, previous: TurnwiseEvent | undefined): string {
  const { conversationId, turnId, seq, at, ...body } = event;
  const same = previous?.conversationId === conversationId && previous.turnId === turnId;
  return `${same ? "" : `${JSON.stringify([conversationId, turnId])},`}${JSON.stringify([seq, at, body]).slice(1, -1)}`;
}

/** `undefined` if the segment is damaged. */
export function eventsOf(segment: Segment): Promise<TurnwiseEvent[] | undefined> {
  return decode(segment).catch(() => undefined);
}

async function decode(segment: Segment): Promise<TurnwiseEvent[]> {
  const values = JSON.parse(`[${await textOf(segment)}]`);
  const events: TurnwiseEvent[] = [];
  let ids: [conversationId: string, turnId: string | null] = ["", null];
  for (let index = 0; index < values.length; index += 3) {
    if (Array.isArray(values[index])) ids = values[index++];
    const event: TurnwiseEvent = values[index + 2];
    event.conversationId = ids[0];
    if (ids[1] !== null) event.turnId = ids[1];
    event.seq = values[index];
    event.at = values[index + 1];
    events.push(event);
  }
  return events;
}
