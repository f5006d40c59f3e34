import type { IndexEntry, IndexFilter } from "../contract.ts";

export interface EntryRow {
  space: string;
  id: string;
  embedder: string;
  tags: string;
  data: string;
}

export function toEntry({ space, id, embedder, tags, data }: EntryRow): IndexEntry {
  return { space, id, tags: JSON.parse(tags), ...(embedder && { embedder }), data: JSON.parse(data) };
}

/** A condition on `entries`, and its values. */
export function conditionOf({ spaces, ids, tags, notEmbeddedBy }: IndexFilter): [sql: string, ...values: string[]] {
  const anyOf = "IN (SELECT value FROM json_each(?))";
  const conditions = [
    [`space ${anyOf}`, spaces && JSON.stringify(spaces)],
    [`id ${anyOf}`, ids && JSON.stringify(ids)],
    [`key IN (SELECT entry FROM tags WHERE tag ${anyOf})`, tags && JSON.stringify(tags)],
    ["embedder != ?", notEmbeddedBy],
  ].filter((condition): condition is [string, string] => condition[1] !== undefined);
  return [conditions.map(([sql]) => sql).join(" AND ") || "true", ...conditions.map(([, value]) => value)];
}

/** The first and last chunk keys of a space. */
export function rangeOf(space: number | bigint): [bigint, bigint] {
  const first = BigInt(space) << 32n;
  return [first, first + 0xffff_ffffn];
}

export function bytesOf(vector: Float32Array): Uint8Array {
  return new Uint8Array(vector.buffer, vector.byteOffset, vector.byteLength);
}

/** One bit for each dimension, padded to whole 64-bit words, which sqlite-vec compares fastest. */
export function signsOf(vector: Float32Array): Uint8Array {
  const bits = new Uint8Array(Math.ceil(vector.length / 64) * 8);
  for (let index = 0; index < vector.length; index++) {
    if ((vector[index] as number) > 0) bits[index >> 3] = (bits[index >> 3] as number) | (1 << (index & 7));
  }
  return bits;
}
