/** One conversation's stored bytes: a bare git repository that has only packs of blobs, and is never collected. */

import { createHash, randomUUID } from "node:crypto";
import { link, readFile, rename } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { BoundedCache } from "@turnwise/transcript/cache";
import { makePrivateFolder, namesOrNone, removeFolder, statsOf } from "./disk.ts";
import { snapshotGone } from "./errors.ts";
import type { Git, GitCall, GitResult } from "./git.ts";

/** A pack is held in memory while it is written, and is shared with another conversation whole or not at all. */
const PACK_BYTES = 8 * 2 ** 20;
const PACK_OBJECTS = 4096;
const MAX_RECENT_BLOB_BYTES = 2 ** 16;

/** Git's name for a blob with these bytes. */
export function idOf(content: Buffer): string {
  return createHash("sha1").update(`blob ${content.length}\0`).update(content).digest("hex");
}

export class Objects {
  readonly path: string;
  readonly #git: Git;
  readonly #recent: BoundedCache<Buffer>;
  /** Added, and not written yet. */
  readonly #unsaved = new Map<string, Buffer>();
  #unsavedBytes = 0;

  constructor(path: string, git: Git, recent: BoundedCache<Buffer>) {
    this.path = path;
    this.#git = git;
    this.#recent = recent;
  }

  /** Differs once it has been erased and made again. `undefined` while it does not exist. */
  get generation(): number | undefined {
    return statsOf(join(this.path, "HEAD"))?.mtimeMs;
  }

  async create(): Promise<void> {
    if (this.generation !== undefined) return;
    const draft = join(dirname(this.path), `tmp_${randomUUID()}`);
    await makePrivateFolder(draft);
    try {
      const args = ["init", "--bare", "--quiet", "--template=", "--object-format=sha1", "--shared=0600"];
      await this.git(args, { cwd: draft, env: { GIT_DIR: draft } });
      await rename(draft, this.path);
    } catch (error) {
      await removeFolder(draft);
      // Another process may have been first.
      if (this.generation === undefined) throw error;
    }
  }

  /** Runs git on this repository, with none of the user's settings. */
  git(args: readonly string[], call: Partial<GitCall> = {}): Promise<GitResult> {
    const alone = { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1", GIT_ATTR_NOSYSTEM: "1" };
    return this.#git(args, {
      cwd: this.path,
      ...call,
      env: { ...alone, GIT_DIR: this.path, ...call.env },
      settings: ["core.attributesFile=/dev/null", "core.compression=1", ...(call.settings ?? [])],
    });
  }

  /** Gives the id of the bytes. They can be read at once, and are on the disk after `save()`. */
  async add(content: Buffer, id = idOf(content)): Promise<string> {
    this.#unsaved.set(id, content);
    this.#unsavedBytes += content.length;
    if (this.#unsavedBytes >= PACK_BYTES || this.#unsaved.size >= PACK_OBJECTS) await this.save();
    return id;
  }

  async save(): Promise<void> {
    if (this.#unsaved.size === 0) return;
    const blobs = [...this.#unsaved.values()].flatMap((blob) => [Buffer.from(`blob\ndata ${blob.length}\n`), blob]);
    await this.git(["fast-import", "--quiet", "--depth=0"], {
      input: Buffer.concat(blobs),
      settings: ["fastimport.unpackLimit=0"],
      // Else glibc gives zlib's buffers back to the system after each blob, which takes most of the time.
      env: { MALLOC_TRIM_THRESHOLD_: `${PACK_BYTES}` },
    });
    const scope = this.#scope();
    for (const [id, blob] of this.#unsaved) this.#remember(scope + id, blob);
    this.#unsaved.clear();
    this.#unsavedBytes = 0;
  }

  /** Gives a function from each of these ids to its bytes. */
  async read(ids: readonly string[]): Promise<(id: string) => Buffer> {
    const scope = this.#scope();
    const found = new Map(ids.map((id) => [id, this.#unsaved.get(id) ?? this.#recent.get(scope + id)]));
    const wanted = [...found.keys()].filter((id) => !found.get(id));
    if (wanted.length > 0) {
      if (this.generation === undefined || !wanted.every((id) => /^[\da-f]{40}$/.test(id))) throw snapshotGone();
      const { output } = await this.git(["cat-file", "--batch", "--buffer"], { input: `${wanted.join("\n")}\n` });
      let at = 0;
      for (const id of wanted) {
        const start = output.indexOf("\n", at) + 1;
        const [, type, size] = output.toString("latin1", at, start - 1).split(" ");
        if (type !== "blob") throw snapshotGone();
        const blob = output.subarray(start, start + Number(size));
        found.set(id, blob);
        this.#remember(scope + id, blob);
        at = start + blob.length + 1;
      }
    }
    return (id) => found.get(id) as Buffer;
  }

  /**
   * Takes these blobs from another conversation, and no others: what only that one had must go when it is erased. A
   * pack that holds nothing else is shared as a hard link, which needs no room and outlasts the original.
   */
  async copyFrom(source: Objects, ids: ReadonlySet<string>): Promise<void> {
    const [from, to] = [join(source.path, "objects", "pack"), join(this.path, "objects", "pack")];
    const missing = new Set(ids);
    for (const index of (await namesOrNone(from)).filter((name) => /^pack-.*\.idx$/.test(name))) {
      const packed = idsInPack(await readFile(join(from, index)));
      if (!packed.every((id) => ids.has(id))) continue;
      try {
        // Git sees a pack once its index is there.
        for (const name of [index.replace(/idx$/, "pack"), index]) await link(join(from, name), join(to, name));
        for (const id of packed) missing.delete(id);
      } catch {
        // Not every file system has hard links. These blobs are then copied with the rest.
      }
    }
    if (missing.size === 0) return;
    await this.git(["pack-objects", "--quiet", "--window=0", `--max-pack-size=${PACK_BYTES}`, join(to, "pack")], {
      input: `${[...missing].join("\n")}\n`,
      env: { GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(source.path, "objects")) },
    });
  }

  #remember(key: string, blob: Buffer): void {
    // A copy, since the blob may be a slice of a far larger buffer.
    if (blob.length <= MAX_RECENT_BLOB_BYTES) this.#recent.set(key, Buffer.from(blob));
  }

  /** A recent blob counts only for this conversation, and only until any process erases it. */
  #scope(): string {
    return `${basename(this.path)} ${this.generation} `;
  }

  /** Lends a folder that goes with the conversation, should a crash leave it behind. */
  async withScratch<Result>(work: (folder: string) => Promise<Result>): Promise<Result> {
    const folder = join(this.path, `tmp_${randomUUID()}`);
    await makePrivateFolder(folder);
    try {
      return await work(folder);
    } finally {
      await removeFolder(folder);
    }
  }
}

/** A pack's index has a header of 8 bytes, 256 counts of which the last is the total, and then the ids. */
function idsInPack(index: Buffer): string[] {
  const start = 8 + 256 * 4;
  const length = index.readUInt32BE(start - 4);
  return Array.from({ length }, (_, at) => index.toString("hex", start + at * 20, start + (at + 1) * 20));
}

/** Splits a list so that each part's bytes can be held in memory together. */
export function* inBatches<Item>(items: readonly Item[], sizeOf: (item: Item) => number): Generator<Item[]> {
  let batch: Item[] = [];
  let bytes = 0;
  for (const item of items) {
    batch.push(item);
    bytes += sizeOf(item);
    if (bytes < PACK_BYTES * 4) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
