/** Lists the files that a recursive search would open. */
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import ignore, { type Ignore } from "ignore";
import { expandHome, foldersFrom, follow, from, repositoryOf, statOf, within } from "../places.ts";
import type { Found } from "./use.ts";

const MAX_ENTRIES = 20_000;

export interface Filter {
  includes: boolean;
  only?: "file" | "folder";
  matches(name: string): boolean;
}

export interface Choice {
  /** The last that matches a name decides. */
  filters?: Filter[];
  /** Whether a file that no filter matches is left out. */
  onlyIncluded?: boolean;
  skipsHidden?: boolean;
  skipsIgnored?: boolean;
  followsLinks?: boolean;
}

interface IgnoreFile {
  folder: string;
  rules: Ignore;
  isGits: boolean;
}

/** Nearest first, so that a project's own files are found even if its dependencies are too many. */
export async function filesUnder(cwd: string, paths: readonly string[], choice: Choice): Promise<Found> {
  const files: string[] = [];
  const pending = new Map<string, IgnoreFile[]>();
  const readsIgnoreFiles = choice.skipsIgnored === true;
  for (const path of paths) {
    const folder = follow(from(cwd, expandHome(path)));
    if (!statOf(folder)?.isDirectory()) continue;
    const above = readsIgnoreFiles
      ? await Promise.all(
          foldersFrom(folder)
            .slice(1)
            .map((each) => ignoreFilesIn(each, folder)),
        )
      : [];
    pending.set(folder, above.flat());
  }

  let count = 0;
  for (const [folder, inherited] of pending) {
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    count += entries.length;
    if (count > MAX_ENTRIES) return { files, isPartial: true };
    const hasIgnoreFile = readsIgnoreFiles && entries.some(({ name }) => name.endsWith("ignore"));
    const ignoreFiles = hasIgnoreFile ? [...inherited, ...(await ignoreFilesIn(folder, folder))] : inherited;
    for (const entry of entries) {
      const path = join(folder, entry.name);
      if (entry.isSymbolicLink() && !choice.followsLinks) continue;
      const isFolder = entry.isSymbolicLink() ? statOf(path)?.isDirectory() === true : entry.isDirectory();
      if (!isSearched(entry.name, path, isFolder, choice, ignoreFiles)) continue;
      if (!isFolder) files.push(path);
      else if (entry.name === ".git") {
        if (isSearched("config", path, false, choice, [])) files.push(...(await configWithCredentials(path)));
      } else if (!pending.has(follow(path))) {
        // What a `.gitignore` says stops at the top of another repository.
        const isRepository = statOf(join(path, ".git")) !== undefined;
        pending.set(follow(path), isRepository ? ignoreFiles.filter(({ isGits }) => !isGits) : ignoreFiles);
      }
    }
  }
  return { files };
}

/** Every repository has a config, and few hold a secret. The rest of `.git` is compressed, or says little. */
export async function configWithCredentials(gitFolder: string): Promise<string[]> {
  const path = join(gitFolder, "config");
  return /https?:\/\/[^\s/@]+@|extraheader|token|password/i.test(await textOf(path)) ? [path] : [];
}

/** A `.gitignore` counts only inside the repository that is searched. */
async function ignoreFilesIn(folder: string, searched: string): Promise<IgnoreFile[]> {
  const top = repositoryOf(searched);
  const names = [".ignore", ".rgignore", ...(top && within(top, folder) !== undefined ? [".gitignore"] : [])];
  const files: IgnoreFile[] = [];
  for (const name of names) {
    const text = await textOf(join(folder, name));
    if (!text) continue;
    const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(text);
    files.push({ folder, rules, isGits: name === ".gitignore" });
  }
  return files;
}

async function textOf(path: string): Promise<string> {
  return statOf(path)?.isFile() ? readFile(path, "utf8").catch(() => "") : "";
}

function isSearched(name: string, path: string, isFolder: boolean, choice: Choice, ignoreFiles: IgnoreFile[]): boolean {
  const kind = isFolder ? "folder" : "file";
  const filter = choice.filters?.findLast(({ only = kind, matches }) => only === kind && matches(name));
  if (filter) return filter.includes;
  if (choice.onlyIncluded && !isFolder) return false;
  const verdicts = ignoreFiles.map(({ folder, rules }) => {
    const name = within(folder, path) ?? "";
    const parent = name.slice(0, name.lastIndexOf("/") + 1);
    // A folder that was named on the command line is searched even if it is ignored.
    return parent && rules.ignores(parent)
      ? { ignored: false, unignored: true }
      : rules.test(isFolder ? `${name}/` : name);
  });
  if (verdicts.some(({ unignored }) => unignored)) return true;
  return !verdicts.some(({ ignored }) => ignored) && !(choice.skipsHidden && name.startsWith("."));
}
