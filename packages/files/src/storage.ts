/** What is where under `dir`, and how much room it takes. */

import { randomUUID } from "node:crypto";
import { realpathSync } from "node:fs";
import { chmod, realpath, rename, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { BoundedCache } from "@turnwise/transcript/cache";
import { makePrivateFolder, namesOrNone, Pace, removeFolder, statsOf } from "./disk.ts";
import { ifMissing, unavailable } from "./errors.ts";
import { type Git, gitProgram } from "./git.ts";
import { withLock } from "./lock.ts";
import { keyOf, pathInside } from "./names.ts";
import { Objects } from "./objects.ts";
import type { Settings } from "./options.ts";

/** A temporary file of this age was left by a crash. */
const ABANDONED_MS = 3_600_000;
const RECENT_BYTES = 8 * 2 ** 20;

export class Storage {
  readonly settings: Settings;
  readonly git: Git;
  readonly dir: string;
  /** All but the isolated folders. */
  readonly snapshots: string;
  readonly isolated: string;
  /** The small blobs that were last read or written. With them, comparing two new snapshots starts no program. */
  readonly #recent = new BoundedCache<Buffer>(RECENT_BYTES);
  /** The room taken when it was last measured, and what this process has asked for since. */
  #usage: { measured: number; added: number } | undefined;

  constructor(settings: Settings) {
    this.settings = settings;
    this.git = gitProgram(settings.command);
    this.dir = withoutLinks(resolve(settings.dir));
    this.snapshots = join(this.dir, "snapshots");
    this.isolated = join(this.dir, "isolated");
  }

  /** A folder of the stored format, whose version is in its path. */
  folder(name: "conversations" | "isolations" | "unfinished" | "locks" | "trash"): string {
    return join(this.snapshots, "v1", name);
  }

  async prepare(): Promise<void> {
    for (const folder of [this.snapshots, this.isolated]) {
      await makePrivateFolder(folder);
      await chmod(folder, 0o700);
      // So that it is never committed, should `dir` be in a repository.
      const rules = join(folder, ".gitignore");
      if (!statsOf(rules)) await writeFile(rules, "*\n", { mode: 0o600 });
    }
    for (const name of await namesOrNone(this.folder("trash"))) await removeFolder(join(this.folder("trash"), name));
  }

  objectsOf(conversationId: string): Objects {
    return this.objectsAt(keyOf(conversationId));
  }

  objectsAt(key: string): Objects {
    return new Objects(join(this.folder("conversations"), key), this.git, this.#recent);
  }

  withLock<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    return withLock(this.folder("locks"), name, work);
  }

  /** Moves it away first, so that a crash leaves it whole or gone. The next start empties the trash. */
  async discard(folder: string): Promise<void> {
    const trashed = join(this.folder("trash"), randomUUID());
    await makePrivateFolder(dirname(trashed));
    await rename(folder, trashed).catch(ifMissing);
    await removeFolder(trashed);
    this.#recent.clear();
  }

  /** The real path of a folder that may have snapshots. */
  async rootOf(path: string): Promise<string> {
    const root = await realpath(path).catch(ifMissing);
    const remedy = "Give the project's own folder as `cwd`.";
    if (!root || !statsOf(root)?.isDirectory()) throw unavailable(`There is no folder ${path}.`, remedy);
    if (holdsHome(root)) throw unavailable(`${root} is too wide for snapshots: it is or holds your home.`, remedy);
    if (root === this.dir || root === this.isolated || pathInside(this.snapshots, root) !== undefined) {
      throw unavailable(`${root} is where snapshots are kept.`, "Give checkpoints() a `dir` outside the project.");
    }
    return root;
  }

  /** Throws unless there is room. Other processes write too, so it measures again after each 1% of the limit. */
  async reserve(bytes: number): Promise<void> {
    const { maxTotalBytes } = this.settings;
    let usage = this.#usage;
    if (!usage || usage.added > maxTotalBytes / 100 || usage.measured + usage.added + bytes > maxTotalBytes) {
      usage = { measured: await this.#measureAndSweep(), added: 0 };
      this.#usage = usage;
    }
    if (usage.measured + usage.added + bytes > maxTotalBytes) {
      throw unavailable(
        `The snapshots in ${this.dir} take ${usage.measured} bytes. ${bytes} more would pass the limit of ${maxTotalBytes}.`,
        "Delete old conversations, list large folders in a .gitignore, or raise `maxTotalBytes`.",
      );
    }
    usage.added += bytes;
  }

  async #measureAndSweep(): Promise<number> {
    const pace = new Pace();
    const measure = async (path: string): Promise<number> => {
      if (pace.isDue) await pace.rest();
      const stats = statsOf(path);
      if (!stats) return 0;
      if (basename(path).startsWith("tmp_")) {
        if (Date.now() - stats.mtimeMs > ABANDONED_MS) await removeFolder(path);
        return 0;
      }
      // A pack that conversations share counts once.
      if (!stats.isDirectory()) return stats.size / stats.nlink;
      let bytes = 0;
      for (const name of await namesOrNone(path)) bytes += await measure(join(path, name));
      return bytes;
    };
    return Math.round(await measure(this.snapshots));
  }
}

/** True of the home folder, of what is above it, and of the root of any drive. */
export function holdsHome(folder: string): boolean {
  return dirname(folder) === folder || pathInside(folder, withoutLinks(homedir())) !== undefined;
}

/** The real path, for one whose end may not exist yet. */
function withoutLinks(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(withoutLinks(dirname(path)), basename(path));
  }
}
