import { readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import type { Reading } from "./subject.ts";

const MAX_LINKS = 40;
const MAX_PATH_LENGTH = 4096;
const ignoresCase = process.platform === "darwin" || process.platform === "win32";

type Picomatch = typeof import("picomatch");

/** `withGlobs` is false when no rule has a pattern, so that the glob library stays unloaded. */
export async function readPath(
  effect: "read" | "write",
  target: string,
  cwd: string,
  withGlobs: boolean,
): Promise<Reading> {
  if (target.length > MAX_PATH_LENGTH) return { subjects: [], runsByDefault: false };
  const picomatch = withGlobs ? (await import("picomatch")).default : undefined;
  const realCwd = follow(resolve(cwd));
  // Tools differ on `~`, and on whether `link/..` is folded before the link is followed. Every reading counts.
  const spellings = [...new Set([target, expandHome(target)])];
  const written = spellings.map((path) => resolve(cwd, path));
  const unfolded = spellings.map((path) => (isAbsolute(path) ? path : `${resolve(cwd)}${sep}${path}`));
  const places = [...new Set([...written, ...unfolded])].map((path) => follow(path));

  function is(pattern: string): boolean {
    if (!picomatch) return false;
    const { base, matches } = compile(picomatch, pattern, false);
    // A link inside `cwd` may be the model's own work, so it must not move what a relative allow covers.
    const root = isAbsolute(base) ? follow(base) : resolve(realCwd, base);
    return places.every((path) => matches(root, path));
  }

  function mayBe(pattern: string): boolean {
    if (!picomatch) return true;
    const { base, matches } = compile(picomatch, pattern, ignoresCase);
    const roots = [resolve(cwd, base), follow(resolve(cwd, base))];
    return roots.some((root) => [...written, ...places].some((path) => matches(root, path)));
  }

  return {
    subjects: [{ is, mayBe }],
    grant: `${effect}:${[...new Set(places)].join("\0")}`,
    runsByDefault: effect === "read" && places.every((path) => within(realCwd, path) !== undefined),
  };
}

/** Splits off the pattern's fixed folder, so that brackets or stars in the name of `cwd` stay plain text. */
function compile(
  picomatch: Picomatch,
  pattern: string,
  nocase: boolean,
): { base: string; matches(root: string, path: string): boolean } {
  const { base, glob } = picomatch.scan(pattern.replace(/\/$/, "/**"), { unescape: true });
  const fold = (path: string): string => (nocase ? path.toLowerCase() : path);
  return {
    base: expandHome(base),
    matches(root, path) {
      const rest = within(fold(root), fold(path));
      if (rest === undefined) return false;
      if (glob === "**") return true;
      if (glob === "" || rest === "") return glob === rest;
      // Without the `s` flag, a line break in a name would slip past `**`.
      return picomatch.isMatch(rest, glob, { dot: true, flags: nocase ? "si" : "s" });
    },
  };
}

/** The path from `root` with forward slashes, or `undefined` if it lies outside. */
function within(root: string, path: string): string | undefined {
  const rest = relative(root, path);
  const segments = rest.split(sep);
  return segments[0] === ".." || isAbsolute(rest) ? undefined : segments.join("/");
}

function expandHome(path: string): string {
  return path.replace(/^~(?=$|\/)/, () => homedir());
}

/** Where a path leads, whether or not it exists yet. Writing to a dangling link creates the link's target. */
function follow(path: string, budget = { links: MAX_LINKS }): string {
  try {
    return realpathSync.native(path);
  } catch {
    if (dirname(path) === path) return path;
  }
  const parent = follow(dirname(path), budget);
  const place = join(parent, basename(path));
  try {
    const link = readlinkSync(place);
    return budget.links-- > 0 ? follow(isAbsolute(link) ? link : `${parent}${sep}${link}`, budget) : place;
  } catch {
    return place;
  }
}
