/** What every cache in Turnwise is made of, so that each has a limit in bytes. */

/** About what an object, or a key's place in a map, takes besides its contents. */
const OVERHEAD_BYTES = 64;

/** A map that holds up to a number of bytes. To make room, it drops what was used longest ago. */
export class BoundedCache<Value> {
  readonly #maxBytes: number;
  /** Least recently used first. */
  readonly #entries = new Map<string, { value: Value; bytes: number }>();
  #bytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** Counts as a use. */
  get(key: string): Value | undefined {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    return entry.value;
  }

  /** `valueBytes` is for a value that is not plain data. One that is larger than the whole cache is not kept. */
  set(key: string, value: Value, valueBytes: number = bytesOf(value)): void {
    this.delete(key);
    const bytes = 2 * OVERHEAD_BYTES + bytesOf(key) + valueBytes;
    if (bytes > this.#maxBytes) return;
    this.#entries.set(key, { value, bytes });
    this.#bytes += bytes;
    for (const oldest of this.#entries.keys()) {
      if (this.#bytes <= this.#maxBytes) break;
      this.delete(oldest);
    }
  }

  delete(key: string): void {
    this.#bytes -= this.#entries.get(key)?.bytes ?? 0;
    this.#entries.delete(key);
  }

  keys(): Iterable<string> {
    return this.#entries.keys();
  }

  clear(): void {
    this.#entries.clear();
    this.#bytes = 0;
  }
}

/** About how much memory some plain data takes, at two bytes a character. It must have no cycles. */
export function bytesOf(data: unknown): number {
  let bytes = 0;
  // No recursion, since a tool's result may be deeply nested.
  for (const left = [data]; left.length > 0; ) {
    const value = left.pop();
    if (typeof value === "string") bytes += 16 + 2 * value.length;
    else if (typeof value !== "object" || value === null) bytes += 8;
    else if (ArrayBuffer.isView(value)) bytes += 4 * OVERHEAD_BYTES + value.byteLength;
    else {
      bytes += OVERHEAD_BYTES;
      for (const inner of Object.values(value)) left.push(inner);
    }
  }
  return bytes;
}
