/**
 * The stored form of a snapshot. Each folder is a blob that lists what is in it, and a snapshot's id is that of its
 * root's listing. Git's own trees would lose modes, empty folders, and what was there but left out.
 */
import type { Snapshot, Span } from "@turnwise/transcript/files";
import { snapshotGone } from "./errors.ts";
import { byPath, childOf, parentsOf, splitName } from "./names.ts";
import type { Objects } from "./objects.ts";

export type Reason = Snapshot["uncovered"][number]["reason"];

/** What is at a path. `id` names a file's bytes, a link's target or a folder's listing. */
export interface Entry {
  type: "file" | "link" | "folder" | Reason;
  mode: number;
  id: string;
  size: number;
}

export interface NamedEntry extends Entry {
  name: string;
}

/** What happened at one path. `undefined` means that nothing is there. */
export interface Edit {
  path: string;
  before: Entry | undefined;
  after: Entry | undefined;
}

type Row = [name: string, type: Entry["type"], mode: number, id: string, size: number];

export const PLAIN_FOLDER: Entry = { type: "folder", mode: 0o755, id: "", size: 0 };

export function hasContent(entry: Entry | undefined): entry is Entry & { type: "file" | "link" } {
  return entry?.type === "file" || entry?.type === "link";
}

export function isFolder(entry: Entry | undefined): boolean {
  return entry?.type === "folder";
}

export function isUncovered(entry: Entry | undefined): entry is Entry & { type: Reason } {
  return entry !== undefined && !hasContent(entry) && !isFolder(entry);
}

/** What is in two folders is not compared. */
export function isSame(a: Entry | undefined, b: Entry | undefined): boolean {
  return a?.type === b?.type && a?.mode === b?.mode && (isFolder(a) || a?.id === b?.id);
}

/** The paths of the files and links among these edits. */
export function filePaths(edits: readonly Edit[]): string[] {
  return edits.filter(({ before, after }) => hasContent(before) || hasContent(after)).map(({ path }) => path);
}

/** `entries` are in the order of their names. */
export function listingOf(entries: readonly NamedEntry[]): Buffer {
  return Buffer.from(
    JSON.stringify(entries.map(({ name, type, mode, id, size }): Row => [name, type, mode, id, size])),
  );
}

function entriesIn(listing: Buffer): Map<string, Entry> {
  try {
    const rows: Row[] = JSON.parse(listing.toString());
    return new Map(rows.map(([name, type, mode, id, size]) => [name, { type, mode, id, size }]));
  } catch {
    throw snapshotGone();
  }
}

/** For each pair of snapshots, every path at which they differ. It reads only the listings that differ. */
async function compare(
  objects: Objects,
  pairs: readonly Partial<Span>[],
  entersNewlyCovered = false,
): Promise<Edit[][]> {
  const results = pairs.map((): Edit[] => []);
  let level = pairs.map(({ before, after }, at) => ({ edits: results[at] as Edit[], folder: "", before, after }));
  while (level.length > 0) {
    const differing = level.filter(({ before, after }) => before !== after);
    const ids = differing.flatMap(({ before, after }) => [before, after]).filter((id) => id !== undefined);
    const listing = await objects.read(ids);
    const open = (id?: string): Map<string, Entry> => (id === undefined ? new Map() : entriesIn(listing(id)));
    const inside = (entry?: Entry): string | undefined => (isFolder(entry) ? entry?.id : undefined);
    level = [];
    for (const { edits, folder, ...sides } of differing) {
      const [older, newer] = [open(sides.before), open(sides.after)];
      for (const name of new Set([...older.keys(), ...newer.keys()])) {
        const [path, before, after] = [childOf(folder, name), older.get(name), newer.get(name)];
        if (!isSame(before, after)) edits.push({ path, before, after });
        if ((isUncovered(before) && !entersNewlyCovered) || isUncovered(after) || inside(before) === inside(after))
          continue;
        level.push({ edits, folder: path, before: inside(before), after: inside(after) });
      }
    }
  }
  return results.map((edits) => edits.sort(byPath));
}

/** The edits of the spans, oldest first. A path that either snapshot left out has none: it is not known to be absent. */
export async function editsIn(objects: Objects, spans: readonly Span[]): Promise<Edit[]> {
  return (await compare(objects, spans)).flatMap((edits, at) => {
    const covered = edits.filter(({ before, after }) => !isUncovered(before) && !isUncovered(after));
    const paths = spans[at]?.paths;
    if (!paths) return covered;
    const [named, parents] = [new Set(paths), new Set(paths.flatMap(parentsOf))];
    const isParent = ({ path, before, after }: Edit): boolean => parents.has(path) && [before, after].some(isFolder);
    return covered.filter((edit) => named.has(edit.path) || isParent(edit));
  });
}

/** As `editsIn`, but what only the later snapshot covers counts as added. Else a merge would drop it without a word. */
export async function editsToMerge(objects: Objects, before: string, after: string): Promise<Edit[]> {
  const edits = (await compare(objects, [{ before, after }], true)).flat();
  return edits
    .map((edit) => (isUncovered(edit.before) ? { ...edit, before: undefined } : edit))
    .filter((edit) => !isUncovered(edit.after) && !isSame(edit.before, edit.after));
}

/** All that a snapshot has, by path. */
export async function entriesOf(objects: Objects, snapshot: string): Promise<Map<string, Entry>> {
  const edits = (await compare(objects, [{ after: snapshot }])).flat();
  return new Map(edits.map(({ path, after }) => [path, after as Entry]));
}

/** Copies a snapshot to another conversation. */
export async function copySnapshot(snapshot: string, from: Objects, to: Objects): Promise<void> {
  const entries = [...(await entriesOf(from, snapshot)).values()].filter((entry) => !isUncovered(entry));
  await to.copyFrom(from, new Set([snapshot, ...entries.map(({ id }) => id)]));
}

/** Stores edits as two snapshots that hold only their paths. */
export async function spanOf(objects: Objects, edits: readonly Edit[]): Promise<Span> {
  const store = async (side: "before" | "after"): Promise<string> => {
    const entries = new Map<string, Entry | undefined>();
    for (const { path } of edits) for (const parent of parentsOf(path)) entries.set(parent, PLAIN_FOLDER);
    for (const edit of edits) entries.set(edit.path, edit[side]);
    const children = Map.groupBy([...entries.keys()].sort(), (path) => splitName(path)[0]);
    const list = async (folder: string): Promise<string> => {
      const named: NamedEntry[] = [];
      for (const path of children.get(folder) ?? []) {
        const entry = entries.get(path);
        if (entry)
          named.push({ ...entry, name: splitName(path)[1], id: isFolder(entry) ? await list(path) : entry.id });
      }
      return objects.add(listingOf(named));
    };
    return list("");
  };
  const span = { before: await store("before"), after: await store("after") };
  await objects.save();
  return span;
}
