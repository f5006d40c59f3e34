/** What is read from the repository that a folder is in. Nothing here writes to it. */
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { stampOf, statsOf } from "./disk.ts";
import { anyCode, type Git, type GitCall } from "./git.ts";
import { joinPaths, parentsOf, pathInside, splitPaths } from "./names.ts";
import type { Objects } from "./objects.ts";

export interface Repository {
  /** The root of its work tree. */
  top: string;
  /** The git directory that all its work trees share. */
  common: string;
  /** The git directory of this work tree. */
  own: string;
  /** Absent before the first commit. */
  head: string | undefined;
  /** The files outside the folder that say what is ignored in it. */
  ignoreFiles: string[];
  /** The files that change when any of the above does. */
  sources: string[];
}

/** A repository that ignores the folder, or that git refuses to read, counts as none. */
export async function findRepository(git: Git, root: string): Promise<Repository | undefined> {
  if (!foldersUp(root).some((folder) => statsOf(join(folder, ".git")))) return undefined;
  const ask = async (...args: string[]): Promise<string | undefined> => {
    const { code, line } = await git(args, { cwd: root, accepts: anyCode });
    return code === 0 ? line : undefined;
  };
  const [paths, commit, excludes] = await Promise.all([
    ask("rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir"),
    ask("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"),
    ask("config", "--type=path", "core.excludesFile"),
  ]);
  const [top, own, common] = paths?.split("\n").map((path) => resolve(root, path)) ?? [];
  if (!top || !own || !common || pathInside(top, root) === undefined) return undefined;
  if (top !== root && (await ask("check-ignore", root))) return undefined;

  const [head, branch] = commit?.split("\n") ?? [undefined, await ask("symbolic-ref", "HEAD")];
  const settings = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git");
  const above = foldersUp(root).filter((folder) => folder !== root && pathInside(top, folder) !== undefined);
  const ignoreFiles = [
    excludes ? resolve(top, excludes) : join(settings, "ignore"),
    join(common, "info", "exclude"),
    ...above.map((folder) => join(folder, ".gitignore")),
  ];
  const sources = [
    ...["HEAD", "reftable/tables.list"].map((name) => join(own, name)),
    ...["config", "packed-refs", "reftable/tables.list", branch ?? "HEAD"].map((name) => join(common, name)),
    join(settings, "config"),
    join(homedir(), ".gitconfig"),
    ...ignoreFiles,
  ];
  return { top, common, own, head, ignoreFiles, sources };
}

/** The folder, and each one above it. */
function foldersUp(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersUp(dirname(folder))];
}

/** How to run git on a folder as if it were in no repository. */
export function outsideRepository(root: string): Partial<GitCall> {
  return { cwd: root, env: { GIT_WORK_TREE: root }, settings: ["core.excludesFile=/dev/null"] };
}

/** Git's view of one folder. It asks git again only when the files behind an answer have changed. */
export class FolderView {
  repository: Repository | undefined;
  readonly #git: Git;
  readonly #root: string;
  #stamp: string | undefined;
  #tracked: { stamp: string; paths: Set<string> } | undefined;

  constructor(git: Git, root: string) {
    this.#git = git;
    this.#root = root;
  }

  async refresh(): Promise<void> {
    const stamp = (): string => {
      const markers = foldersUp(this.#root).map((folder) => join(folder, ".git"));
      return [...markers, ...(this.repository?.sources ?? [])].map(stampOf).join();
    };
    if (stamp() === this.#stamp) return;
    const askedAt = Date.now();
    this.repository = await findRepository(this.#git, this.#root);
    // Which files to watch is known only now, and one may have changed since git read it.
    const isStale = this.repository?.sources.some((path) => (statsOf(path)?.ctimeMs ?? 0) > askedAt - 50);
    this.#stamp = isStale ? undefined : stamp();
  }

  /** Differs once the ignore rules from outside the folder have changed. */
  get outerRules(): string {
    return this.repository?.ignoreFiles.map(stampOf).join() ?? "";
  }

  /** Those of the paths that the ignore rules match, tracked or not. */
  async ignored(paths: readonly string[], objects: Objects): Promise<Set<string>> {
    if (paths.length === 0) return new Set();
    const args = ["check-ignore", "--no-index", "--stdin", "-z"];
    // With "./" in front, a name that starts with a colon is only a name.
    const call = { input: joinPaths(paths.map((path) => `./${path}`)), accepts: (code: number) => code <= 1 };
    const { output } = await (this.repository
      ? this.#git(args, { ...call, cwd: this.#root })
      : objects.git(args, { ...call, ...outsideRepository(this.#root) }));
    return new Set(splitPaths(output).map((path) => path.slice(2)));
  }

  /** The tracked files, and the folders that lead to them. */
  async tracked(): Promise<Set<string>> {
    if (!this.repository) return new Set();
    const stamp = stampOf(join(this.repository.own, "index"));
    if (this.#tracked?.stamp !== stamp) {
      const files = splitPaths((await this.#git(["ls-files", "-z"], { cwd: this.#root })).output);
      this.#tracked = { stamp, paths: new Set(files.concat(files.flatMap(parentsOf))) };
    }
    return this.#tracked.paths;
  }
}
