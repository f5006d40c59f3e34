/** Turns the policy into the files that a sandbox keeps from a program. */
import { readdir, readFile } from "node:fs/promises";
import { join, posix, resolve } from "node:path";
import type { FileRules, Region } from "@turnwise/transcript/sandbox";
import { secretsIn } from "@turnwise/transcript/secrets";
import picomatch from "picomatch";
import { readingsOf } from "../fs/glob.ts";
import { secretTest } from "../fs/secrets.ts";
import { expandHome, follow, placeOpenedBy, within } from "./places.ts";
import { exceptionsOf, type PolicyRule } from "./rules.ts";
import { FILES_THAT_RUN_LATER, isNamedAsRunningLater, placesThatRunLater } from "./runs-later.ts";

/** Git cannot run without its config, and installed packages bring public certificates that they need. */
const NOT_SEARCHED = new Set([".git", "node_modules", "site-packages"]);

const SHELL_FILES = [".profile", ".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile"];

export interface FileSources {
  cwd: string;
  writable: readonly string[];
  /** The deny rules that a sandbox can hold. */
  rules: readonly PolicyRule[];
  dataPaths: readonly string[];
  homes: readonly string[];
  /** Whether a secret file may be read after all. */
  mayRead(path: string): Promise<boolean>;
}

export async function confinedFiles(sources: FileSources): Promise<FileRules> {
  const { writable, rules, dataPaths, homes, mayRead } = sources;
  const cwd = follow(sources.cwd);
  const isSecret = secretTest([]);
  const [inProject = [], ...inHomes] = await Promise.all([
    search(cwd, (name) => isSecret(name) || runsLater(name), true),
    ...homes.flatMap((home) => [search(home, isSecret, false), shellFilesWithKeys(home)]),
  ]);
  const settings = inProject.filter(({ name }) => name.endsWith("/") && runsLater(name) && !name.endsWith(".git/"));
  const inSettings = await Promise.all(
    settings.map(({ path, name }) => search(path, (rest) => isSecret(name + rest), true)),
  );
  const secrets = [
    ...inProject.filter(({ name, isClosed }) => isClosed || isSecret(name)),
    ...inSettings.flat(),
    ...inHomes.flat(),
  ];
  const unread = await Promise.all(secrets.map(async ({ path }) => ((await mayRead(path)) ? [] : path)));

  // The sandbox itself knows which parts of the project's own `.git` git has to write.
  const names = FILES_THAT_RUN_LATER.filter((name) => name !== ".git");
  const later = [
    ...writable.flatMap((folder) => (folder === cwd ? names : FILES_THAT_RUN_LATER).map((name) => join(folder, name))),
    ...placesThatRunLater(cwd).filter((path) => !path.endsWith("/.git") && within(path, cwd) === undefined),
    ...inProject.filter(({ name }) => runsLater(name)).map(({ path }) => path),
  ];
  // An isolated folder lies among Turnwise's own data.
  const data = dataPaths.map((path) => follow(resolve(path)));
  return {
    hidden: [
      ...unread.flat().map((path) => ({ path })),
      ...data.map((path) => ({ path, except: within(path, cwd) ? [cwd] : [] })),
      ...(await deniedBy(rules, "read", cwd)),
    ],
    readOnly: [...later.map((path) => ({ path })), ...(await deniedBy(rules, "write", cwd))],
  };
}

/** An agent's shell loads these, which would put the real keys back in its environment. */
async function shellFilesWithKeys(home: string): Promise<Found[]> {
  const found = SHELL_FILES.map(async (name) => {
    const text = await readFile(join(home, name), "utf8").catch(() => "");
    const settings = [...text.matchAll(/\b([A-Z][A-Z\d_]*)=["']?([^\s"'$`]+)/g)];
    const hasKey = settings.some(([, variable = "", value]) => secretsIn({ [variable]: value }).length > 0);
    return hasKey ? [{ path: join(home, name), name }] : [];
  });
  return (await Promise.all(found)).flat();
}

function runsLater(name: string): boolean {
  return !/^\.git\/?$/.test(name) && isNamedAsRunningLater(name);
}

async function deniedBy(rules: readonly PolicyRule[], effect: "read" | "write", cwd: string): Promise<Region[]> {
  const regions = rules
    .filter((rule) => (rule.effect ?? effect) === effect)
    .map(async (rule) => {
      const leftOut = (await Promise.all(exceptionsOf(rule).map((pattern) => pathsOf(pattern, cwd)))).flat();
      const except = leftOut.filter(({ isClosed }) => !isClosed).map(({ path }) => placeOpenedBy(path, cwd));
      return (rule.match ? await pathsOf(rule.match, cwd) : [{ path: "/" }]).map(({ path }) => ({ path, except }));
    });
  return (await Promise.all(regions)).flat();
}

/** The file or folder that a pattern names, or else those that match it now. */
async function pathsOf(pattern: string, cwd: string): Promise<Omit<Found, "name">[]> {
  const found = readingsOf(pattern).map(async (reading) => {
    const { base, glob } = picomatch.scan(reading.replace(/\/$/, "/**"));
    const folder = resolve(cwd, expandHome(base.replace(/\\(.)/gs, "$1")));
    if (glob === "" || glob === "**") return [{ path: folder }];
    const matches = picomatch(glob, { dot: true, flags: "s" });
    const isDeep = glob.includes("/") || glob.includes("**");
    const isWhole = (name: string): boolean => !name.endsWith("/") || glob.endsWith("/**");
    const isMatch = (name: string): boolean => isWhole(name) && matches(name.replace(/\/$/, ""));
    return search(folder, isMatch, isDeep, new Set([".git"]));
  });
  return (await Promise.all(found)).flat();
}

interface Found {
  path: string;
  /** From where the search began. A folder's ends with a slash. */
  name: string;
  /** A folder that cannot be listed may hold anything. */
  isClosed?: boolean;
}

/** Does not look inside what it has found. */
async function search(
  top: string,
  isWanted: (name: string) => boolean,
  isDeep: boolean,
  skipped = NOT_SEARCHED,
): Promise<Found[]> {
  async function inFolder(folder: string): Promise<Found[]> {
    const entries = await readdir(join(top, folder), { withFileTypes: true }).catch(() => undefined);
    if (!entries) return folder ? [{ path: join(top, folder), name: `${folder}/`, isClosed: true }] : [];
    const found = entries.map((entry) => {
      const path = posix.join(folder, entry.name);
      const name = entry.isDirectory() ? `${path}/` : path;
      if (isWanted(name)) return [{ path: join(top, path), name }];
      return isDeep && entry.isDirectory() && !skipped.has(entry.name) ? inFolder(path) : [];
    });
    return (await Promise.all(found)).flat();
  }
  return inFolder("");
}
