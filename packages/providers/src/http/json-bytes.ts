import { toJson } from "./json.ts";
import { isSame } from "./memo.ts";

/** How many pieces are joined into a block. A write costs about as much as copying this many short messages. */
const BLOCK_PIECES = 64;

/** The JSON of each lasting item, after a comma. It is `null` until the item is first sent. */
const encoded = new WeakMap<object, Buffer | null>();

/** Each block that was joined, by its last piece. It goes when that piece does. */
const blocks = new WeakMap<Buffer, { pieces: readonly Buffer[]; bytes: Buffer }>();

/**
 * Marks a message or a tool that later steps will send again, so that it is serialized only once. It must not be
 * changed after this: change a copy.
 */
export function lasting<Item extends object>(item: Item): Item {
  encoded.set(item, null);
  return item;
}

/**
 * A request's JSON, in parts. A conversation sends nearly the same lists at each step, so each full block of their
 * lasting items is joined only once, and a step copies little more than what is new.
 */
export class JsonBytes {
  readonly parts: Buffer[] = [];

  constructor(body: object) {
    let loose: Buffer[] = [];
    let text = "{";
    let comma = "";
    for (const [name, value] of Object.entries(body)) {
      const isLasting = Array.isArray(value) && value.some((item) => encoded.has(item));
      const field = isLasting ? `${toJson(name)}:[` : toJson({ [name]: value }).slice(1, -1);
      if (field === "") continue;
      text += comma + field;
      comma = ",";
      if (!isLasting) continue;
      const pieces = value.map(pieceOf);
      // The first item goes without its comma.
      loose.push(Buffer.from(text), (pieces[0] as Buffer).subarray(1));
      let start = 1;
      for (; start + BLOCK_PIECES <= pieces.length; start += BLOCK_PIECES) {
        if (loose.length > 0) this.parts.push(Buffer.concat(loose));
        this.parts.push(joined(pieces.slice(start, start + BLOCK_PIECES)));
        loose = [];
      }
      loose.push(...pieces.slice(start));
      text = "]";
    }
    const end = Buffer.from(`${text}}`);
    this.parts.push(loose.length > 0 ? Buffer.concat([...loose, end]) : end);
  }

  get length(): number {
    return this.parts.reduce((sum, { length }) => sum + length, 0);
  }

  toString(): string {
    return this.parts.join("");
  }
}

function pieceOf(item: object): Buffer {
  const known = encoded.get(item);
  if (known) return known;
  const bytes = Buffer.from(`,${toJson(item)}`);
  if (known === null) encoded.set(item, bytes);
  return bytes;
}

function joined(pieces: readonly Buffer[]): Buffer {
  const last = pieces.at(-1) as Buffer;
  const known = blocks.get(last);
  if (known && isSame(known.pieces, pieces)) return known.bytes;
  const bytes = Buffer.concat(pieces);
  // If the history has shifted, this block replaces those that it overlaps.
  for (const piece of pieces) blocks.delete(piece);
  blocks.set(last, { pieces, bytes });
  return bytes;
}
