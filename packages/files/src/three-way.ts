/** Makes an edit again on something that may have changed since. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { anyCode } from "./git.ts";
import { type Edit, type Entry, hasContent, isFolder, isSame } from "./listings.ts";
import type { Objects } from "./objects.ts";

export const CONFLICT = Symbol("conflict");

/** Each path's edits, in order. Where one starts from what the last one left, the two become one. */
export function chainsOf(edits: readonly Edit[]): Map<string, Edit[]> {
  const chains = new Map<string, Edit[]>();
  for (const edit of edits) {
    const chain = chains.get(edit.path) ?? [];
    const last = chain.at(-1);
    const before = last && isSame(last.after, edit.before) ? chain.pop()?.before : edit.before;
    if (!isSame(before, edit.after)) chain.push({ ...edit, before });
    if (chain.length > 0) chains.set(edit.path, chain);
    else chains.delete(edit.path);
  }
  return chains;
}

/** What `start` becomes once one path's edits are made on it. */
export async function replay(
  objects: Objects,
  start: Entry | undefined,
  chain: readonly Edit[],
): Promise<Entry | undefined | typeof CONFLICT> {
  let current = start;
  for (const edit of chain) {
    const merged = await mergeEntry(objects, current, edit);
    if (merged === CONFLICT) return CONFLICT;
    current = merged;
  }
  return current;
}

async function mergeEntry(
  objects: Objects,
  current: Entry | undefined,
  { before, after }: Edit,
): Promise<Entry | undefined | typeof CONFLICT> {
  if (isSame(current, before) || isSame(current, after)) return after;
  // Only its mode has changed since, which is no reason to keep it.
  const isOnlyMode = current?.type === before?.type && (isFolder(current) || current?.id === before?.id);
  if (isOnlyMode && after?.type !== current?.type) return after;
  if (!hasContent(before) && !hasContent(after) && (!current || isFolder(current))) return current;
  if (isFolder(current) && isFolder(after)) return current;
  if (current?.type !== "file" || after?.type !== "file") return CONFLICT;
  if (before?.type !== "file") return current.id === after.id ? current : CONFLICT;

  const editedBits = before.mode ^ after.mode;
  const mode = (current.mode & ~editedBits) | (after.mode & editedBits);
  if (current.id === before.id) return { ...after, mode };
  if (after.id === before.id || after.id === current.id) return { ...current, mode };
  const text = await mergeText(objects, [current.id, before.id, after.id]);
  return text ? { type: "file", mode, id: await objects.add(text), size: text.length } : CONFLICT;
}

/** Gives nothing if the changes overlap, or a file is binary. */
async function mergeText(objects: Objects, ids: [string, string, string]): Promise<Buffer | undefined> {
  const content = await objects.read(ids);
  return objects.withScratch(async (folder) => {
    await Promise.all(ids.map((id) => writeFile(join(folder, id), content(id), { mode: 0o600 })));
    const { code, output } = await objects.git(["merge-file", "--stdout", ...ids], { cwd: folder, accepts: anyCode });
    return code === 0 ? output : undefined;
  });
}
