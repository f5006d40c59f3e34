/** Works out what a confined program may do with each path. */
import { readFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import type { Command, Confinement, Needs, Region } from "@turnwise/transcript/sandbox";
import { CREDENTIAL_STORES } from "@turnwise/transcript/secrets";
import { isAbsoluteFolder, pathEntries } from "../find.ts";
import { gitFolders } from "./git.ts";
import { expandHome, holds, realPath, stepsTo } from "./paths.ts";

/** `private` is an empty folder of the program's own. */
export type Access = "write" | "read" | "hidden" | "private";

interface Settings {
  allowWrite: readonly string[];
  denyRead: readonly string[];
  dir: string;
}

/** No program starts without these, so they stay when a rule denies every read outside the project. */
const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/nix/store"];
const MAC_SYSTEM = ["/System", "/Library", "/dev", "/private/etc", "/private/var/db", "/private/var/select"];
/** Other programs keep their sockets and temporary files here. */
const SHARED = ["/tmp", "/var/tmp", "/run"];

export class Layout {
  readonly cwd: string;
  /** The top of the git work tree that holds `cwd`. */
  repository: string | undefined;
  writable: string[] = [];
  /** Writable whatever the policy says. */
  own: string[] = [];
  hidden: Region[] = [];
  readOnly: Region[] = [];
  private: Region[] = [];
  /** The hidden and read-only paths as the rules spell them, with their links. */
  spellings: { hidden: string[]; readOnly: string[] } = { hidden: [], readOnly: [] };

  private constructor(cwd: string) {
    this.cwd = cwd;
  }

  static async of(rules: Confinement, command: Command, needs: Needs, settings: Settings): Promise<Layout> {
    const layout = new Layout(realPath(rules.cwd));
    const { cwd } = layout;
    const absolute = (path: string): string => resolve(cwd, expandHome(path));
    const homes = [...new Set([homedir(), command.env.HOME].filter(isAbsoluteFolder).map(realPath))];
    const allowed = settings.allowWrite.map(absolute);
    // A command could put a link at such a path, so where it leads must not open anything.
    const roots = new Set([cwd, ...allowed.map(realPath)]);
    const couldBeSwapped = (path: string): boolean => stepsTo(dirname(path)).some((step) => roots.has(realPath(step)));
    const followed = (paths: readonly string[]): string[] =>
      paths.filter((path) => !couldBeSwapped(path)).map(realPath);
    layout.writable = [cwd, ...followed(allowed)];
    const files = await rules.files({ writable: layout.writable, homes });
    const git = gitFolders(cwd);

    layout.repository = git.top;
    layout.readOnly = files.readOnly.map(realRegion);
    layout.own = (needs.write ?? []).map(realPath);
    if (layout.accessAt(cwd) === "write") layout.own.push(...git.writable);

    const programs = followed([command.command, process.execPath]).map((program) => installationOf(program, homes));
    const needed = [cwd, ...layout.own, ...git.readable, ...programs, ...followed(needs.read ?? [])];
    const onPath = pathEntries(command.env, process.platform).filter(isAbsoluteFolder);
    const tools = followed([...onPath, dirname(command.command)]).map((bin) => installationOf(join(bin, "x"), homes));
    const system = process.platform === "darwin" ? [...SYSTEM, ...MAC_SYSTEM] : SYSTEM;
    const stores = homes.flatMap((home) => CREDENTIAL_STORES.map((store) => join(home, store)));
    const denied = [...files.hidden, ...settings.denyRead.map((path) => ({ path: absolute(path) }))];
    layout.hidden = [
      ...denied
        .map(realRegion)
        .map((region) => (region.path === "/" ? leaving(region, [...system, ...needed, ...tools]) : region))
        .map((region) => leaving(region, [...layout.own, ...programs])),
      ...[...stores, settings.dir, ...(needs.hide ?? [])].map((path) => leaving({ path: realPath(path) }, needed)),
      ...listeningSockets().map((path) => ({ path })),
    ];
    const shown = [
      ...needed,
      ...layout.writable,
      ...homes,
      ...tools,
      git.top ?? cwd,
      ...followed([resolve(command.cwd ?? cwd)]),
    ];
    layout.private = [...SHARED, tmpdir()]
      .map(realPath)
      .filter((path) => !layout.writable.some((folder) => holds(folder, path)))
      .map((path) => leaving({ path }, shown));
    layout.spellings = {
      hidden: denied.map(({ path }) => path),
      readOnly: [...files.readOnly.map(({ path }) => path), ...git.readOnly],
    };
    // An own folder is exempt from a rule about the folders above it, but not from one about what is in it.
    layout.readOnly = [...layout.readOnly, ...git.readOnly.map((path) => ({ path: realPath(path) }))].map((region) =>
      leaving(region, layout.own),
    );
    return layout;
  }

  accessAt(path: string): Access {
    const isIn = (regions: Region[]): boolean => regions.some((region) => covers(region, path));
    if (isIn(this.private)) return "private";
    if (isIn(this.hidden)) return "hidden";
    const isWritable = [...this.writable, ...this.own].some((folder) => holds(folder, path));
    return isWritable && !isIn(this.readOnly) ? "write" : "read";
  }

  /** Every path at which the access may change. */
  get boundaries(): string[] {
    const regions = [...this.hidden, ...this.readOnly, ...this.private];
    return [...this.writable, ...this.own, ...regions.flatMap(({ path, except = [] }) => [path, ...except])];
  }
}

function covers({ path: top, except = [] }: Region, path: string): boolean {
  return holds(top, path) && !except.some((exception) => holds(exception, path));
}

function realRegion(region: Region): Region {
  return { ...region, path: realPath(region.path) };
}

/** The region without those of the paths that lie inside it. */
function leaving({ path, except = [] }: Region, paths: readonly string[]): Region {
  return { path, except: [...except, ...paths.filter((each) => each !== path && holds(path, each))] };
}

/** The folder that has a program's other files, or the program alone if that would be a home or a shared folder. */
function installationOf(program: string, homes: readonly string[]): string {
  const folder = dirname(program);
  const packages = /^.*?\/node_modules(?=\/)/.exec(program)?.[0];
  const candidates = [packages ?? (basename(folder) === "bin" ? dirname(folder) : folder), folder];
  const isTooWide = (each: string): boolean =>
    [...homes, ...SHARED].some((wide) => holds(each, wide)) ||
    homes.some((home) => dirname(each) === home && basename(each) === ".local");
  return candidates.find((each) => !isTooWide(each)) ?? program;
}

/** A read-only socket can still be connected to, and one such as Docker's is a way out. */
function listeningSockets(): string[] {
  if (process.platform !== "linux") return [];
  const paths = readFileSync("/proc/net/unix", "utf8").match(/(?<= \d+ )\/.*$/gm) ?? [];
  return [...new Set(paths)].map(realPath).filter((path) => !holds("/dev", path));
}
