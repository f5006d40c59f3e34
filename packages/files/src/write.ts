/** Carries out a plan's edits. */
import * as fs from "node:fs";
import { Pace, statsOf } from "./disk.ts";
import { type Edit, type Entry, hasContent, isFolder, isSame } from "./listings.ts";
import { childOf, onDisk, splitName } from "./names.ts";
import { inBatches } from "./objects.ts";
import { readEntry, type Target } from "./plan.ts";

/** A file is written under this name beside its place and then renamed, so that it is never seen half written. */
export function draftOf(path: string, { id }: Entry): string {
  return childOf(splitName(path)[0], `.turnwise-${id}`);
}

/** `edits` are in the order of their paths. It stops at the first failure, or at a file that has changed meanwhile. */
export async function write(target: Target, edits: readonly Edit[]): Promise<void> {
  const pace = new Pace();
  const at = (path: string): string | Buffer => onDisk(target.root, path);
  const expect = (path: string, entry: Entry | undefined): void => {
    if (!isSame(readEntry(target, path).entry, entry)) throw new Error(`${path} was changed by something else`);
  };

  // A read-only folder gets its mode last.
  for (const { path, before } of edits) if (before?.type === "folder") fs.chmodSync(at(path), before.mode | 0o700);

  for (const { path, before, after } of edits.toReversed()) {
    if (pace.isDue) await pace.rest();
    if (isFolder(before) && !isFolder(after)) fs.rmdirSync(at(path));
    if (!hasContent(before) || hasContent(after)) continue;
    expect(path, before);
    fs.unlinkSync(at(path));
  }

  for (const batch of inBatches(edits, ({ after }) => after?.size ?? 0)) {
    const content = await target.objects.read(batch.flatMap(({ after }) => (hasContent(after) ? after.id : [])));
    for (const { path, before, after } of batch) {
      if (pace.isDue) await pace.rest();
      if (isFolder(after) && !isFolder(before)) fs.mkdirSync(at(path), 0o700);
      if (!hasContent(after)) continue;
      expect(path, hasContent(before) ? before : undefined);
      replace(at(path), at(draftOf(path, after)), after, content(after.id));
    }
  }

  for (const { path, after } of edits.toReversed()) if (after?.type === "folder") fs.chmodSync(at(path), after.mode);
}

function replace(path: string | Buffer, draft: string | Buffer, { type, mode }: Entry, content: Buffer): void {
  if (type === "link") fs.symlinkSync(content, draft);
  else fs.writeFileSync(draft, content, { flag: "wx", mode: 0o600 });
  keepOwner(path, draft);
  if (type === "file") fs.chmodSync(draft, mode);
  fs.renameSync(draft, path);
}

function keepOwner(path: string | Buffer, draft: string | Buffer): void {
  const old = statsOf(path);
  try {
    if (old) fs.lchownSync(draft, old.uid, old.gid);
  } catch {
    // Only root may give a file away.
  }
}
