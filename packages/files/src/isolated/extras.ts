/** What an isolated folder holds besides the files of a snapshot. */
import * as fs from "node:fs";
import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import type { Snapshot } from "@turnwise/transcript/files";
import { Pace, statsOf } from "../disk.ts";
import { childOf, namesIn, onDisk, parentsOf, pathInside, splitName, splitPaths } from "../names.ts";
import type { Objects } from "../objects.ts";
import { outsideRepository } from "../repository.ts";

type Uncovered = Snapshot["uncovered"];

/** Ignored names that only tools write, and can write again. Any other ignored file may be somebody's work. */
const REGENERATED = new Set([
  ...["node_modules", ".venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox"],
  ...[".gradle", ".next", ".turbo", ".DS_Store"],
]);

/** Copies the files that are too large for a snapshot, and the ignored ones that `.worktreeinclude` names. */
export async function copyExtras(
  objects: Objects,
  { from, to, dir }: { from: string; to: string; dir: string },
  uncovered: Uncovered,
): Promise<void> {
  const pathsFor = (wanted: string): string[] =>
    uncovered.flatMap(({ path, reason }) => (reason === wanted ? path : []));
  const ignored = new Set(pathsFor("ignored").filter((path) => path !== pathInside(from, dir)));
  const included = (await namedForWorktrees(objects, from)).filter(
    (path) => [path, ...parentsOf(path)].some((part) => ignored.has(part)) && !pathInside(dir, join(from, path)),
  );
  // Git takes a submodule whose folder is missing as deleted.
  for (const path of pathsFor("nested-repository")) makeFolders(from, to, [...parentsOf(path), path]);
  for (const path of [...pathsFor("too-large"), ...included]) {
    const [source, copy] = [onDisk(from, path), onDisk(to, path)];
    const stats = statsOf(source);
    if (!stats || !makeFolders(from, to, parentsOf(path)) || statsOf(copy)) continue;
    if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(source, "buffer"), copy);
    if (stats.isFile()) await copyFile(source, copy, fs.constants.COPYFILE_EXCL | fs.constants.COPYFILE_FICLONE);
  }
}

async function namedForWorktrees(objects: Objects, root: string): Promise<string[]> {
  if (!statsOf(join(root, ".worktreeinclude"))?.isFile()) return [];
  const args = ["ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude"];
  return splitPaths((await objects.git(args, outsideRepository(root))).output).filter((path) => !path.endsWith("/"));
}

/** Gives false if a file or link is in the way. */
function makeFolders(from: string, to: string, folders: readonly string[]): boolean {
  return folders.every((folder) => {
    const stats = statsOf(onDisk(to, folder));
    if (!stats) fs.mkdirSync(onDisk(to, folder), (statsOf(onDisk(from, folder))?.mode ?? 0) | 0o700);
    return stats?.isDirectory() ?? true;
  });
}

/** Each file that the snapshot left out, with a text that differs once it has been written. */
export async function* stampsOfExtras(root: string, uncovered: Uncovered): AsyncGenerator<[string, string]> {
  const pace = new Pace();
  const paths = uncovered.map(({ path }) => path);
  for (const path of paths) {
    if (pace.isDue) await pace.rest();
    const stats = REGENERATED.has(splitName(path)[1]) ? undefined : statsOf(onDisk(root, path));
    if (stats?.isDirectory()) for (const name of namesIn(root, path)) paths.push(childOf(path, name));
    else if (stats) yield [path, `${stats.ino} ${stats.size} ${stats.ctimeMs}`];
  }
}
