const MAX_BYTES = 8 * 2 ** 20;
const MAX_BLOB_BYTES = 2 ** 16;
/** About what a key and its place in the map take. */
const OVERHEAD_BYTES = 512;

/** The small blobs that were last read or written. With them, comparing two new snapshots starts no program. */
export class RecentBlobs {
  readonly #blobs = new Map<string, Buffer>();
  #bytes = 0;

  get(key: string): Buffer | undefined {
    return this.#blobs.get(key);
  }

  add(key: string, blob: Buffer): void {
    if (blob.length > MAX_BLOB_BYTES || this.#blobs.has(key)) return;
    if (this.#bytes > MAX_BYTES) this.clear();
    // A copy, since the blob may be a slice of a far larger buffer.
    this.#blobs.set(key, Buffer.from(blob));
    this.#bytes += blob.length + OVERHEAD_BYTES;
  }

  clear(): void {
    this.#blobs.clear();
    this.#bytes = 0;
  }
}
