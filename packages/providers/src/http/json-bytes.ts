/** How many pieces are joined into a block. A write costs about as much as copying this many short messages. */
const BLOCK_PIECES = 64;

/** Each block that was joined, by its last piece. It goes when that piece does. */
const blocks = new WeakMap<Buffer, { pieces: readonly Buffer[]; bytes: Buffer }>();

/**
 * A request's JSON, in pieces. A conversation sends nearly the same pieces at each step, so each full block of them is
 * joined only once, and a step copies little more than what is new.
 */
export class JsonBytes {
  readonly parts: Buffer[] = [];

  /** Only `pieces` are expected to come again. */
  constructor(head: string, pieces: readonly Buffer[] = [], tail = "") {
    let start = 0;
    this.parts.push(Buffer.from(head));
    for (; start + BLOCK_PIECES <= pieces.length; start += BLOCK_PIECES)
      this.parts.push(joined(pieces.slice(start, start + BLOCK_PIECES)));
    this.parts.push(Buffer.concat([...pieces.slice(start), Buffer.from(tail)]));
  }

  get length(): number {
    return this.parts.reduce((sum, { length }) => sum + length, 0);
  }

  toString(): string {
    return this.parts.join("");
  }
}

function joined(pieces: readonly Buffer[]): Buffer {
  const last = pieces.at(-1) as Buffer;
  const known = blocks.get(last);
  if (known?.pieces.every((piece, index) => piece === pieces[index])) return known.bytes;
  const bytes = Buffer.concat(pieces);
  // If the history has shifted, this block replaces those that it overlaps.
  for (const piece of pieces) blocks.delete(piece);
  blocks.set(last, { pieces, bytes });
  return bytes;
}
