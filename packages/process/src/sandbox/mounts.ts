/** Turns a layout into bubblewrap's arguments. A later mount covers an earlier one, so they go from the top down. */
import { readdirSync, readlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Access, Layout } from "./layout.ts";
import { entryAt, holds, stepsTo } from "./paths.ts";

/** A folder with more entries than this is too slow to rebuild. */
const MAX_REBUILT_ENTRIES = 500;

export interface Mounts {
  args: string[];
  /** The files that look empty inside. */
  emptied: string[];
}

/** `folder` is the sandbox's own, and holds an empty file named `empty`. */
export function mountsFor(layout: Layout, folder: string): Mounts {
  const existing = [...new Set(["/", ...layout.boundaries])].filter((path) => entryAt(path));
  const changes = existing.filter((path) => path === "/" || layout.accessAt(path) !== layout.accessAt(dirname(path)));
  const rebuilt = foldersToRebuild(layout, changes);
  // A folder that is a mount cannot be renamed, which would take a protected file out from under its rule.
  const pinned = [...changes, ...layout.spellings.readOnly]
    .flatMap((path) => stepsTo(dirname(path)))
    .filter((path) => layout.accessAt(path) === "write" && entryAt(path)?.isDirectory());
  const children = [...rebuilt].flatMap((parent) => readdirSync(parent).map((name) => join(parent, name)));

  const args: string[] = [];
  const emptied: string[] = [];
  const sealed: string[] = [];
  for (const path of [...new Set([...changes, ...pinned, ...rebuilt, ...children])].sort()) {
    const [access, entry] = [layout.accessAt(path), entryAt(path)];
    if (!entry) continue;
    if (entry.isSymbolicLink()) {
      if (isEmpty(layout.accessAt(dirname(path))) || rebuilt.has(dirname(path)))
        args.push("--symlink", readlinkSync(path), path);
    } else if (entry.isDirectory() && (isEmpty(access) || rebuilt.has(path))) {
      if (path !== "/") args.push("--tmpfs", path);
      if (access !== "private") sealed.push(path);
    } else if (!isEmpty(access)) {
      args.push(access === "write" ? "--bind-try" : "--ro-bind-try", path, path);
    } else if (!rebuilt.has(dirname(path)) && !isEmpty(layout.accessAt(dirname(path)))) {
      args.push("--ro-bind", join(folder, "empty"), path);
      emptied.push(path);
    }
    if (path === "/") args.push("--dev", "/dev", "--proc", "/proc");
  }
  args.push("--ro-bind", folder, folder, ...sealed.flatMap((path) => ["--remount-ro", path]));
  return { args, emptied };
}

function isEmpty(access: Access): boolean {
  return access === "hidden" || access === "private";
}

/**
 * A mount over a file is lost when a program outside saves that file by renaming another onto it. So a read-only
 * folder with a hidden file is put together anew from its other entries.
 */
function foldersToRebuild(layout: Layout, changes: readonly string[]): Set<string> {
  const files = changes.filter((path) => layout.accessAt(path) === "hidden" && entryAt(path)?.isFile());
  const parents = [...new Set(files.map(dirname))].filter((path) => path !== "/" && !holds("/proc", path));
  return new Set(parents.filter((path) => layout.accessAt(path) === "read" && isSmall(path)));
}

function isSmall(folder: string): boolean {
  try {
    return readdirSync(folder).length <= MAX_REBUILT_ENTRIES;
  } catch {
    return false;
  }
}
