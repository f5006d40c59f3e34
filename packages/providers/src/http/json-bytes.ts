import { toJson } from "./json.ts";
import { isSame } from "./memo.ts";

/** How many items are joined into a block. A write costs about as much as copying this many short messages. */
const BLOCK_ITEMS = 64;

/** The JSON of each lasting item, after a comma. It is `null` until the item is first sent. */
const encoded = new WeakMap<object, Buffer | null>();

/** Each block that was joined, by its last item. It goes when that item does. */
const blocks = new WeakMap<object, { items: readonly object[]; bytes: Buffer }>();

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
      // The first item goes without its comma.
      loose.push(Buffer.from(text), pieceOf(value[0]).subarray(1));
      let start = 1;
      for (; start + BLOCK_ITEMS <= value.length; start += BLOCK_ITEMS) {
        if (loose.length > 0) this.parts.push(Buffer.concat(loose));
        this.parts.push(joined(value.slice(start, start + BLOCK_ITEMS)));
        loose = [];
      }
      loose.push(...value.slice(start).map(pieceOf));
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

function joined(items: readonly object[]): Buffer {
  const last = items.at(-1) as object;
  const known = blocks.get(last);
  if (known && isSame(known.items, items)) return known.bytes;
  const bytes = Buffer.concat(items.map(pieceOf));
  // If the history has shifted, this block replaces those that it overlaps.
  for (const item of items) blocks.delete(item);
  if (items.every((item) => encoded.has(item))) blocks.set(last, { items, bytes });
  return bytes;
}
