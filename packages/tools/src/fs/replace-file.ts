import { createHash } from "node:crypto";
import { type FileHandle, lstat, mkdir, open, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ifMissing, refusal } from "./refusal.ts";

const RETRY_MS = 10;
const ABANDONED_AFTER_MS = 30_000;

export interface Replacement {
  bytes: Buffer;
  /** Those of the file that is replaced. */
  attributes?: { mode: number; uid: number; gid: number } | undefined;
}

/**
 * Replaces a file in one step, with what `prepare` makes while no other edit of that file runs.
 *
 * The new content is written to a file beside it that only one writer can create, and then renamed into place. That
 * file is the lock as well, so edits queue across tool sets, threads and processes.
 */
export async function replaceFile<Prepared extends Replacement>(
  path: string,
  signal: AbortSignal,
  prepare: () => Promise<Prepared>,
): Promise<Prepared> {
  await mkdir(dirname(path), { recursive: true });
  const key = createHash("sha256").update(basename(path).normalize().toLowerCase()).digest("hex").slice(0, 16);
  const draftPath = join(dirname(path), `.turnwise-${key}.lock`);
  const draft = await acquire(draftPath, signal);
  const { ino } = await draft.stat();
  const isStillOurs = async (): Promise<boolean> => (await lstat(draftPath).catch(ifMissing))?.ino === ino;
  try {
    const prepared = await prepare();
    if (prepared.attributes) {
      // Only a privileged process may give a file away, and only then is there anything to keep.
      await draft.chown(prepared.attributes.uid, prepared.attributes.gid).catch(() => {});
      await draft.chmod(prepared.attributes.mode);
    }
    await draft.writeFile(prepared.bytes);
    await draft.sync();
    signal.throwIfAborted();
    if (!(await isStillOurs())) throw refusal("Another edit took over this file.", "Read it, then edit it again.");
    await rename(draftPath, path);
    return prepared;
  } catch (error) {
    if (await isStillOurs()) await rm(draftPath, { force: true });
    throw error;
  } finally {
    await draft.close();
  }
}

async function acquire(path: string, signal: AbortSignal): Promise<FileHandle> {
  for (;;) {
    try {
      return await open(path, "wx");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
    const held = await lstat(path).catch(ifMissing);
    if (held && Math.abs(Date.now() - held.mtimeMs) > ABANDONED_AFTER_MS) await rm(path, { force: true });
    else await sleep(RETRY_MS, undefined, { signal });
  }
}
