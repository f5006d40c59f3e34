/**
 * Reading and writing single files. A project's files go through synchronous calls, which cost a third of the CPU, so
 * loops over them give way to the host's other work with `Pace`.
 */
import { randomUUID } from "node:crypto";
import { closeSync, constants, lstatSync, openSync, readFileSync, readlinkSync, type Stats, statSync } from "node:fs";
import { chmod, mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { ifMissing } from "./errors.ts";

const SLICE_MS = 8;
const MISSING_IS_FINE = { throwIfNoEntry: false } as const;

/** Use it as `if (pace.isDue) await pace.rest()`. */
export class Pace {
  #until = performance.now() + SLICE_MS;

  get isDue(): boolean {
    return performance.now() > this.#until;
  }

  async rest(): Promise<void> {
    await setImmediate();
    this.#until = performance.now() + SLICE_MS;
  }
}

export function statsOf(path: string | Buffer): Stats | undefined {
  try {
    return lstatSync(path, MISSING_IS_FINE);
  } catch (error) {
    return ifMissing(error);
  }
}

/** A file's bytes, or where a link points. It follows no link, and waits on no pipe that has taken a file's place. */
export function contentOf(path: string | Buffer, type: "file" | "link"): Buffer {
  if (type === "link") return readlinkSync(path, "buffer");
  const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    return readFileSync(file);
  } finally {
    closeSync(file);
  }
}

/**
 * Whether any change after `now` is sure to give the file another ctime, which no program can put back. The clock that
 * stamps files moves in ticks: of milliseconds, or on some file systems of up to two seconds.
 */
export function isSettled({ ctimeMs }: Stats, now: number): boolean {
  return now - ctimeMs > (ctimeMs % 1000 === 0 ? 2100 : 50);
}

/** A text that differs once the file has changed. For one that has only just changed, it differs each time. */
export function stampOf(path: string | Buffer): string {
  try {
    const stats = statSync(path, MISSING_IS_FINE);
    if (!stats) return "";
    if (stats.isDirectory()) return `${stats.ino}`;
    return isSettled(stats, Date.now()) ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : randomUUID();
  } catch {
    return "";
  }
}

export async function makePrivateFolder(path: string): Promise<void> {
  await mkdir(path, { recursive: true, mode: 0o700 });
}

export async function namesOrNone(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(ifMissing)) ?? [];
}

export async function readJson<Value>(path: string): Promise<Value | undefined> {
  const text = await readFile(path, "utf8").catch(ifMissing);
  return text === undefined ? undefined : JSON.parse(text);
}

/** A reader finds the old value or the new one, also after a power cut. */
export async function writeJson(path: string, value: unknown): Promise<void> {
  await makePrivateFolder(dirname(path));
  const draft = join(dirname(path), `tmp_${randomUUID()}`);
  await writeFile(draft, JSON.stringify(value), { mode: 0o600, flush: true });
  await rename(draft, path);
}

/** Follows no link. Some tools leave read-only folders, which have to be opened first. */
export async function removeFolder(path: string): Promise<void> {
  const remove = (): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 2 });
  await remove().catch(() => makeWritable(path).then(remove));
}

async function makeWritable(folder: string): Promise<void> {
  if (!statsOf(folder)?.isDirectory()) return;
  await chmod(folder, 0o700);
  for (const name of await namesOrNone(folder)) await makeWritable(join(folder, name));
}
