/** Finds what is in a folder. What has not changed since the last walk costs one `lstat`, and is not read. */
import type { Stats } from "node:fs";
import { isSettled, Pace, stampOf, statsOf } from "./disk.ts";
import { isMissing, unavailable } from "./errors.ts";
import type { Entry, NamedEntry, Reason } from "./listings.ts";
import { childOf, namesIn, onDisk } from "./names.ts";
import type { Objects } from "./objects.ts";
import type { Settings } from "./options.ts";
import type { FolderView } from "./repository.ts";

/** An entry, with what shows that it is still the same. Its `id` is empty until it has been read. */
export interface Found extends NamedEntry {
  inode: number;
  mtimeMs: number;
  /** 0 if it had only just changed, so that the next walk reads it again. */
  ctimeMs: number;
  /** Whether the ignore rules match it. A tracked file is covered all the same. */
  isIgnored?: boolean;
  children?: Found[];
  /** For a folder: the stamp of its ignore rules. */
  rules?: string;
}

/** A file or link that has to be read. */
export interface Unread {
  path: string;
  found: Found;
  parent: Found;
  last: Found | undefined;
}

export interface WalkOptions {
  root: string;
  /** The tree that the last walk gave. It is not changed, and its files are shared with the new one. */
  last: Found | undefined;
  view: FolderView;
  objects: Objects;
  settings: Settings;
  /** The path of Turnwise's own `dir`, if that is in the folder. */
  ownPath: string | undefined;
}

interface Visit {
  path: string;
  found: Found;
  last: Found | undefined;
  haveRulesChanged: boolean;
}

/** Something in a folder that is new, changed, ignored or itself a folder. It has its place among the children. */
interface Candidate extends Visit {
  parent: Found;
}

const LINK_MODE = 0o777;

export function entryOf(stats: Stats, maxFileBytes: number): Entry {
  if (stats.isDirectory()) return { type: "folder", mode: stats.mode & 0o7777, id: "", size: 0 };
  if (stats.isSymbolicLink()) return { type: "link", mode: LINK_MODE, id: "", size: stats.size };
  if (!stats.isFile()) return uncovered("unreadable");
  if (stats.size > maxFileBytes) return uncovered("too-large");
  return { type: "file", mode: stats.mode & 0o7777, id: "", size: stats.size };
}

export function uncovered(reason: Reason): Entry {
  return { type: reason, mode: 0, id: "", size: 0 };
}

export class Walk {
  readonly unread: Unread[] = [];
  readonly #options: WalkOptions;
  readonly #startedAt = Date.now();
  readonly #pace = new Pace();
  #tracked: Set<string> | undefined;
  #count = 0;

  constructor(options: WalkOptions) {
    this.#options = options;
  }

  /** Goes one level at a time, so that git is asked about all of a level's new names at once. */
  async run(): Promise<Found> {
    const { root, last } = this.#options;
    const tree = this.#found("", statsOf(root));
    let level: Visit[] = [{ path: "", found: tree, last, haveRulesChanged: false }];
    while (level.length > 0) {
      const candidates: Candidate[] = [];
      for (const visit of level) await this.#list(visit, candidates);
      level = await this.#judge(candidates);
    }
    if (tree.type !== "folder") throw unavailable(`${root} cannot be read.`, "Check its permissions.");
    return tree;
  }

  async #list(visit: Visit, candidates: Candidate[]): Promise<void> {
    const { root, view, settings } = this.#options;
    const { path: folder, found: parent, last } = visit;
    const names = this.#namesIn(visit);
    if (!names) return;
    const ownRules = names.includes(".gitignore") ? stampOf(onDisk(root, childOf(folder, ".gitignore"))) : "";
    parent.rules = folder === "" ? `${view.outerRules};${ownRules}` : ownRules;
    const haveRulesChanged = visit.haveRulesChanged || parent.rules !== last?.rules;

    const known = last?.children ?? [];
    parent.children = [];
    let [next, looked] = [0, 0];
    for (const name of names) {
      if (looked++ % 256 === 0 && this.#pace.isDue) await this.#pace.rest();
      while (next < known.length && (known[next] as Found).name < name) next++;
      const was = known[next]?.name === name ? known[next] : undefined;
      const path = childOf(folder, name);
      let stats: Stats | undefined;
      try {
        stats = statsOf(onDisk(root, path));
        if (!stats) continue;
      } catch {
        // It is recorded as unreadable.
      }
      const isPlain = was?.type === "file" && !was.isIgnored && !haveRulesChanged && was.size <= settings.maxFileBytes;
      if (isPlain && stats && isUnchanged(was, stats) && was.size === stats.size) {
        parent.children.push(was);
        this.#countOne();
      } else {
        const found = this.#found(name, stats);
        parent.children.push(found);
        candidates.push({ path, found, last: was, haveRulesChanged, parent });
      }
    }
  }

  /** In order. For a folder that cannot be covered it records why, and gives nothing. */
  #namesIn({ path, found, last }: Visit): string[] | undefined {
    if (last?.children && isUnchanged(last, found)) return last.children.map(({ name }) => name);
    try {
      const names = namesIn(this.#options.root, path);
      if (path === "" || !names.includes(".git")) return names.filter((name) => name !== ".git").sort();
      Object.assign(found, uncovered("nested-repository"));
    } catch (error) {
      if (isMissing(error)) return [];
      Object.assign(found, uncovered("unreadable"));
    }
    return undefined;
  }

  /** Leaves out what is ignored, notes what has to be read, and gives the folders to visit next. */
  async #judge(candidates: Candidate[]): Promise<Visit[]> {
    const { view, objects, ownPath } = this.#options;
    // A rule can be for folders only, so a verdict does not pass to something else of the same name.
    const isJudged = ({ found, last, haveRulesChanged }: Candidate): boolean =>
      !haveRulesChanged && last !== undefined && (last.type === found.type || isUnchanged(last, found));
    const unjudged = candidates.filter((candidate) => !isJudged(candidate)).map(({ path }) => path);
    const ignored = await view.ignored(unjudged, objects);

    const folders: Visit[] = [];
    for (const candidate of candidates) {
      const { path, found, last } = candidate;
      if (isJudged(candidate) ? last?.isIgnored : ignored.has(path)) found.isIgnored = true;
      if (found.isIgnored) this.#tracked ??= await view.tracked();
      if (path === ownPath || (found.isIgnored && !this.#tracked?.has(path))) {
        Object.assign(found, uncovered("ignored"));
        continue;
      }
      this.#countOne();
      if (found.type === "folder") folders.push(candidate);
      else if (found.type !== "file" && found.type !== "link") continue;
      else if (last?.type === found.type && isUnchanged(last, found) && last.size === found.size) found.id = last.id;
      else this.unread.push(candidate);
    }
    return folders;
  }

  #found(name: string, stats: Stats | undefined): Found {
    if (!stats) return { name, ...uncovered("unreadable"), inode: 0, mtimeMs: 0, ctimeMs: 0 };
    const { type, mode, id, size } = entryOf(stats, this.#options.settings.maxFileBytes);
    const ctimeMs = isSettled(stats, this.#startedAt) ? stats.ctimeMs : 0;
    return { name, type, mode, id, size, inode: stats.ino, mtimeMs: stats.mtimeMs, ctimeMs };
  }

  #countOne(): void {
    const { root, settings } = this.#options;
    if (++this.#count <= settings.maxFiles) return;
    const remedy = "List generated folders in a .gitignore, work in a smaller folder, or raise `maxFiles`.";
    throw unavailable(`${root} has more than ${settings.maxFiles} files.`, remedy);
  }
}

function isUnchanged(last: Found, now: Found | Stats): boolean {
  const inode = "ino" in now ? now.ino : now.inode;
  return last.ctimeMs !== 0 && last.ctimeMs === now.ctimeMs && last.mtimeMs === now.mtimeMs && last.inode === inode;
}
