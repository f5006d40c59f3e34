/** Where paths lead. */
import type { Dirent, Stats } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";
import { fs } from "../builtins.ts";

const MAX_LINKS = 40;

/** The path from `root` with forward slashes, or `undefined` if it lies outside. */
export function within(root: string, path: string): string | undefined {
  const rest = relative(root, path);
  const segments = rest.split(sep);
  return segments[0] === ".." || isAbsolute(rest) ? undefined : segments.join("/");
}

export function expandHome(path: string): string {
  return path === "~" || path.startsWith("~/") || path.startsWith(`~${sep}`) ? homedir() + path.slice(1) : path;
}

/**
 * What else a resolved path can mean on Windows. Git's bash and some agents take `/c/x`, which resolves to `C:\c\x`,
 * for `C:\x`. Most programs drop the dots and spaces that end a name.
 */
export function windowsSpellings(path: string): string[] {
  const onDrive = path.replace(/^[a-z]:\\(?:mnt\\|cygdrive\\)?([a-z])(?:\\|$)/i, "$1:\\");
  return [path, onDrive].flatMap((each) => [each, each.replace(/(?<=[^. /\\])[. ]+(?=$|[/\\])/g, "")]);
}

/** Makes a path absolute and leaves `link/..` as it is, for the system to resolve. */
export function from(folder: string, path: string): string {
  return isAbsolute(path) ? path : `${folder}${sep}${path}`;
}

/** What is at a path, or `undefined` if nothing that can be reached is. */
export function statOf(path: string): Stats | undefined {
  try {
    return fs.statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** Empty for anything but a folder that can be listed. */
export function entriesOf(folder: string): Dirent[] {
  try {
    return fs.readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** The folder and each one above it, nearest first. */
export function foldersFrom(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersFrom(dirname(folder))];
}

/** The top folder of the git work tree that holds a folder. */
export function repositoryOf(folder: string): string | undefined {
  return foldersFrom(folder).find((each) => statOf(join(each, ".git")));
}

/** Where a path leads, whether or not it exists yet. Writing to a dangling link creates the link's target. */
export function follow(path: string, budget = { links: MAX_LINKS }): string {
  try {
    return fs.realpathSync.native(path);
  } catch {
    if (dirname(path) === path) return path;
  }
  const parent = follow(dirname(path), budget);
  const place = join(parent, basename(path));
  try {
    const link = fs.readlinkSync(place);
    return budget.links-- > 0 ? follow(from(parent, link), budget) : place;
  } catch {
    return place;
  }
}

/** A link inside `cwd` may be a command's own work, so it must not move what an exception covers. */
export function placeOpenedBy(path: string, cwd: string): string {
  return within(cwd, path) === undefined ? follow(path) : path;
}
