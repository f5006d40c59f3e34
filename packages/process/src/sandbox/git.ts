/** What git needs in order to work inside, and what in a repository would run outside later. */
import { existsSync, readFileSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import type { Environment } from "../options.ts";
import { entryAt, holds, realPath, stepsTo } from "./paths.ts";

interface GitFolders {
  top?: string;
  writable: string[];
  readable: string[];
  readOnly: string[];
}

/** Each of these holds hooks or settings, or says where git finds them. */
const RUN_LATER = ["config", "config.worktree", "hooks", "commondir", "gitdir"];

export function gitFolders(cwd: string): GitFolders {
  const top = stepsTo(cwd).findLast((folder) =>
    folder === cwd ? existsSync(join(cwd, ".git")) : isRepository(folder),
  );
  if (!top) return { writable: [], readable: [], readOnly: [join(cwd, ".git")] };
  const dotGit = join(top, ".git");
  const nearer = top === cwd ? [] : [join(cwd, ".git")];
  if (entryAt(dotGit)?.isDirectory()) {
    const others = ["modules", "worktrees"].map((name) => join(dotGit, name)).filter((path) => existsSync(path));
    const readOnly = [...RUN_LATER.map((name) => join(dotGit, name)), ...others, ...nearer];
    return { top, writable: [dotGit], readable: [], readOnly };
  }

  const own = pointedAt(dotGit);
  const common = own && pointedAt(join(own, "commondir"));
  // A project could point anywhere. A real worktree is pointed back at, from inside its repository.
  if (!own || !common || pointedAt(join(own, "gitdir")) !== dotGit || dirname(own) !== join(common, "worktrees")) {
    return { top, writable: [], readable: [], readOnly: [dotGit, ...nearer] };
  }
  const readOnly = [dotGit, ...RUN_LATER.map((name) => join(own, name)), ...nearer];
  return { top, writable: [own, join(common, "objects")], readable: [common], readOnly };
}

/** Git passes over a `.git` folder with no HEAD, so one above the project must not be opened. */
function isRepository(folder: string): boolean {
  return entryAt(join(folder, ".git"))?.isFile() || existsSync(join(folder, ".git", "HEAD"));
}

function pointedAt(file: string): string | undefined {
  if (!entryAt(file)?.isFile()) return undefined;
  const target = readFileSync(file, "utf8").replace(/^gitdir:/, "");
  return realPath(resolve(dirname(file), target.trim()));
}

/**
 * A hidden file looks empty inside, and `git add -A` would stage it so. These variables make git ignore one that is
 * not tracked, and keep the staged content of one that is. `folder` gets the two files that say so.
 */
export async function keepHiddenFilesUnstaged(
  top: string,
  hidden: readonly string[],
  folder: string,
  env: Environment,
): Promise<Environment> {
  const patterns = hidden
    .filter((path) => holds(top, path))
    .map((path) => `/${relative(top, path).replace(/[[\]*?\\\s"]/g, "?")}`);
  if (patterns.length === 0) return {};
  const usersFolder = join(env.XDG_CONFIG_HOME || join(env.HOME ?? "/", ".config"), "git");
  async function extend(name: string, lines: string[]): Promise<string> {
    const users = await readFile(join(usersFolder, name), "utf8").catch(() => "");
    await writeFile(join(folder, name), [users, ...lines, ""].join("\n"));
    return join(folder, name);
  }
  const settings = Object.entries({
    "core.excludesFile": await extend("ignore", patterns),
    "core.attributesFile": await extend(
      "attributes",
      patterns.map((pattern) => `${pattern} filter=hidden`),
    ),
    "filter.hidden.clean": "git cat-file blob :%f",
    "filter.hidden.smudge": "cat",
    "filter.hidden.required": "true",
  });
  const first = Number(env.GIT_CONFIG_COUNT ?? 0);
  const variables = settings.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...Object.fromEntries(variables), GIT_CONFIG_COUNT: String(first + settings.length) };
}
