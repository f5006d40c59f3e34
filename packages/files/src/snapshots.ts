/** Takes snapshots, and remembers each folder's last walk so that the next reads only what changed. */

import { join } from "node:path";
import { BoundedCache, bytesOf } from "@turnwise/transcript/cache";
import type { Snapshot } from "@turnwise/transcript/files";
import { contentOf, namesOrNone, Pace, readJson, statsOf, writeJson } from "./disk.ts";
import { isMissing } from "./errors.ts";
import { hasContent, isSame, isUncovered, listingOf } from "./listings.ts";
import { childOf, keyOf, onDisk, pathInside } from "./names.ts";
import { idOf, type Objects } from "./objects.ts";
import { FolderView } from "./repository.ts";
import type { Storage } from "./storage.ts";
import { type Found, type Unread, uncovered, Walk } from "./walk.ts";

/** Folders' walks stay in memory up to this size. Others are read back from the disk. */
const REMEMBERED_BYTES = 256 * 2 ** 20;
/** A small folder's walk counts for this much, since it is cheap to read back. */
const LEAST_WALK_BYTES = REMEMBERED_BYTES / 16;
/** A walk is written to the disk once this much reading would be repeated without it. A file counts for 16 KiB or more. */
const SAVE_AFTER_BYTES = 8 * 2 ** 20;

interface Memory {
  generation: number | undefined;
  view: FolderView;
  tree: Found | undefined;
  bytesSinceSaved: number;
  /** The size of `tree` in memory, as it was when last read or saved. */
  treeBytes?: number;
}

export class Snapshots {
  readonly #storage: Storage;
  /** By the path of the saved walk. */
  readonly #memories = new BoundedCache<Memory>(REMEMBERED_BYTES);

  constructor(storage: Storage) {
    this.#storage = storage;
  }

  async take(objects: Objects, root: string): Promise<Snapshot> {
    await objects.create();
    const memory = await this.#recall(objects, root);
    await memory.view.refresh();
    const last = memory.tree;
    const { tree, unread } = await this.#walk(objects, root, memory);

    const bytes = unread.reduce((sum, { found }) => sum + found.size, 0);
    if (unread.length > 0) await this.#storage.reserve(bytes);
    await readFiles(objects, root, unread);
    // Listings go in another pack than a large number of files, which the next conversation can then share.
    if (unread.length > 256) await objects.save();
    const left: Snapshot["uncovered"] = [];
    await addListings(objects, { path: "", folder: tree, last }, left);
    await objects.save();

    memory.tree = tree;
    memory.bytesSinceSaved += bytes + unread.length * 2 ** 14;
    if (!last || memory.bytesSinceSaved >= SAVE_AFTER_BYTES) {
      await writeJson(walkFile(objects, root), tree);
      memory.bytesSinceSaved = 0;
      memory.treeBytes = undefined;
    }
    memory.treeBytes ??= bytesOf(tree);
    this.#memories.set(walkFile(objects, root), memory, Math.max(LEAST_WALK_BYTES, memory.treeBytes));
    const head = memory.view.repository?.head;
    return { id: tree.id, ...(head && { head }), uncovered: left };
  }

  forget(objects?: Objects): void {
    for (const file of this.#memories.keys()) if (file.startsWith(objects?.path ?? "")) this.#memories.delete(file);
  }

  async #recall(objects: Objects, root: string): Promise<Memory> {
    const file = walkFile(objects, root);
    const { generation } = objects;
    const memory = this.#memories.get(file);
    if (memory && memory.generation === generation) return memory;
    return { generation, view: new FolderView(this.#storage.git, root), tree: await load(file), bytesSinceSaved: 0 };
  }

  /** A conversation's first walk starts from another's walk of that folder, and takes the unchanged files from it. */
  async #walk(objects: Objects, root: string, { view, tree }: Memory): Promise<{ tree: Found; unread: Unread[] }> {
    const { settings, dir } = this.#storage;
    const walkFrom = async (last: Found | undefined): Promise<{ tree: Found; unread: Unread[] }> => {
      const walk = new Walk({ root, last, view, objects, settings, ownPath: pathInside(root, dir) });
      return { tree: await walk.run(), unread: walk.unread };
    };
    const donor = tree ? undefined : await this.#latestWalker(root);
    if (!donor) return walkFrom(tree);
    const walked = await walkFrom(await load(walkFile(donor, root)));
    await this.#storage.reserve(0);
    try {
      await objects.copyFrom(donor, knownIds(walked.tree));
    } catch {
      // The other conversation was erased meanwhile.
      return walkFrom(undefined);
    }
    return { tree: walked.tree, unread: walked.unread.map((file) => ({ ...file, last: undefined })) };
  }

  async #latestWalker(root: string): Promise<Objects | undefined> {
    const walkers = (await namesOrNone(this.#storage.folder("conversations"))).flatMap((key) => {
      const objects = this.#storage.objectsAt(key);
      const savedAt = statsOf(walkFile(objects, root))?.mtimeMs;
      return savedAt ? { objects, savedAt } : [];
    });
    return walkers.sort((a, b) => b.savedAt - a.savedAt)[0]?.objects;
  }
}

function walkFile(objects: Objects, root: string): string {
  return join(objects.path, "walks", `${keyOf(root)}.json`);
}

/** A saved walk only saves time, so a damaged one counts as none. */
function load(file: string): Promise<Found | undefined> {
  return readJson<Found>(file).catch(() => undefined);
}

function knownIds(folder: Found, ids = new Set<string>()): Set<string> {
  for (const child of folder.children ?? []) {
    if (hasContent(child) && child.id) ids.add(child.id);
    else knownIds(child, ids);
  }
  return ids;
}

async function readFiles(objects: Objects, root: string, unread: readonly Unread[]): Promise<void> {
  const pace = new Pace();
  for (const { path, found, parent, last } of unread) {
    if (pace.isDue) await pace.rest();
    let content: Buffer;
    try {
      content = contentOf(onDisk(root, path), found.type as "file" | "link");
    } catch (error) {
      if (isMissing(error)) parent.children = parent.children?.filter((child) => child !== found);
      else Object.assign(found, uncovered("unreadable"));
      continue;
    }
    found.id = idOf(content);
    found.size = content.length;
    if (found.id !== last?.id) await objects.add(content, found.id);
  }
}

/** Gives each folder its id, from the inside out, and collects what was left out. */
async function addListings(
  objects: Objects,
  { path, folder, last }: { path: string; folder: Found; last: Found | undefined },
  left: Snapshot["uncovered"],
): Promise<void> {
  const [children, known] = [folder.children ?? [], last?.children ?? []];
  let knownByName: Map<string, Found> | undefined;
  let isAsBefore = last?.children?.length === children.length;
  for (let at = 0; at < children.length; at++) {
    const [child, was] = [children[at] as Found, known[at]];
    if (child === was) continue;
    if (isUncovered(child)) left.push({ path: childOf(path, child.name), reason: child.type });
    if (child.type === "folder") {
      knownByName ??= new Map(known.map((found) => [found.name, found]));
      const inner = { path: childOf(path, child.name), folder: child, last: knownByName.get(child.name) };
      await addListings(objects, inner, left);
    }
    isAsBefore &&= child.name === was?.name && child.id === was.id && isSame(child, was);
  }
  folder.id = last && isAsBefore ? last.id : await objects.add(listingOf(children));
}
