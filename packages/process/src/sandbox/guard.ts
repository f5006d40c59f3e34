/**
 * What mounts cannot do. A mount needs something to cover, and a stand-in would show in the user's project. So a
 * protected file that does not exist yet is watched for, and taken away as it appears.
 */
import { randomBytes } from "node:crypto";
import { type FSWatcher, mkdirSync, readlinkSync, renameSync, symlinkSync, watch } from "node:fs";
import { cp, mkdir, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { messageOf } from "@turnwise/transcript";
import type { Job } from "./backend.ts";
import { entryAt, realPath, stepsTo } from "./paths.ts";

/** A program that goes on making such files is ended. */
const MAX_REFUSALS = 50;

/** A path that must stay missing, or stay the link that it is. */
interface Watched {
  path: string;
  /** The first step to it that is missing or a link. The folder above is a mount, so it cannot be swapped. */
  top: string;
  link: string | undefined;
}

export class Guard {
  readonly #job: Job;
  readonly #stop: (reason: string) => void;
  readonly #watched: Watched[];
  /** Each file or folder that a mount protects. The mount is lost when it is replaced from outside. */
  readonly #mounted = new Map<string, string>();
  readonly #watchers = new Map<string, FSWatcher>();
  readonly #refused: string[] = [];
  #due: NodeJS.Immediate | undefined;

  /** `stop` ends the program. */
  constructor(job: Job, stop: (reason: string) => void) {
    const { layout } = job;
    const isInWritable = (path: string): boolean => layout.accessAt(dirname(path)) === "write";
    this.#job = job;
    this.#stop = stop;
    this.#watched = [...new Set([...layout.spellings.readOnly, ...layout.readOnly.map(({ path }) => path)])]
      .flatMap(watchedFor)
      .filter(({ top }) => isInWritable(top));
    const hidden = layout.spellings.hidden.map(realPath);
    for (const path of [...hidden, ...layout.readOnly.map((region) => region.path).filter(entryAt)]) {
      if (isInWritable(path)) this.#mounted.set(path, identityOf(path));
    }
    this.#watch();
  }

  /** Call it when nothing runs inside any more. */
  async close(): Promise<void> {
    for (const watcher of this.#watchers.values()) watcher.close();
    clearImmediate(this.#due);
    this.#sweep();
    for (const path of this.#refused) {
      await mkdir(this.#job.refusedDir, { recursive: true, mode: 0o700 });
      const kept = join(this.#job.refusedDir, basename(path));
      if (entryAt(path)) await cp(path, kept, { recursive: true, verbatimSymlinks: true });
      await rm(path, { recursive: true, force: true });
    }
  }

  #watch(): void {
    const below = this.#watched.flatMap(({ path, top }) => stepsTo(dirname(path)).slice(stepsTo(top).length - 2));
    for (const folder of new Set([...below, ...[...this.#mounted.keys()].map(dirname)])) {
      const key = `${folder} ${identityOf(folder)}`;
      if (!entryAt(folder)?.isDirectory() || this.#watchers.has(key)) continue;
      const watcher = watch(folder, { persistent: false }, (event) => event === "rename" && this.#checkSoon());
      this.#watchers.set(key, watcher);
      watcher.on("error", (error) => this.#stop(`The sandbox could not watch ${folder}: ${messageOf(error)}`));
    }
  }

  /** Once for a burst of changes. */
  #checkSoon(): void {
    this.#due ??= setImmediate(() => {
      this.#due = undefined;
      this.#check();
    });
  }

  #check(): void {
    try {
      this.#watch();
      this.#sweep();
    } catch (error) {
      this.#stop(`The sandbox could not guard the project's files: ${messageOf(error)}`);
    }
    const [replaced] = [...this.#mounted].find(([path, identity]) => identityOf(path) !== identity) ?? [];
    if (replaced) this.#stop(`${replaced} was replaced, so the sandbox has to start again to protect it.`);
    if (this.#refused.length > MAX_REFUSALS) this.#stop("The program kept making files that it may not write.");
  }

  #sweep(): void {
    for (const { path, top, link } of this.#watched) {
      if (link === undefined ? !hasAppeared(top, path) : linkAt(top) === link) continue;
      if (entryAt(top)) this.#refuse(top);
      if (link !== undefined) symlinkSync(link, top);
    }
  }

  /** Nothing is deleted, since the user may have made the file. */
  #refuse(path: string): void {
    const { refusedDir, rules } = this.#job;
    const name = `${basename(path)}.refused-${randomBytes(4).toString("hex")}`;
    try {
      mkdirSync(refusedDir, { recursive: true, mode: 0o700 });
      renameSync(path, join(refusedDir, name));
    } catch {
      // From another file system it has to be copied, which is not safe while the program can still change it.
      renameSync(path, join(dirname(path), name));
    }
    this.#refused.push(join(dirname(path), name));
    const message = `${path} may not be made while a sandboxed program runs. It was moved to ${join(refusedDir, name)}.`;
    rules.notice({ code: "write-refused", level: "warning", message });
  }
}

function watchedFor(path: string): Watched[] {
  const top = stepsTo(path).find((step) => entryAt(step)?.isSymbolicLink() ?? true);
  if (!top || (!entryAt(top) && !entryAt(dirname(top))?.isDirectory())) return [];
  return [{ path, top, link: linkAt(top) }];
}

/** A link on the way counts, since it could lead to such a file at any time. */
function hasAppeared(top: string, path: string): boolean {
  const steps = stepsTo(path).slice(stepsTo(top).length - 1);
  return entryAt(path) !== undefined || steps.some((step) => entryAt(step)?.isSymbolicLink());
}

/** The number of an inode alone may be used again at once. */
function identityOf(path: string): string {
  const entry = entryAt(path);
  return `${entry?.ino} ${entry?.birthtimeMs}`;
}

function linkAt(path: string): string | undefined {
  return entryAt(path)?.isSymbolicLink() ? readlinkSync(path) : undefined;
}
