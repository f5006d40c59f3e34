import { dirname, isAbsolute, resolve, sep } from "node:path";
import picomatch from "picomatch";
import { readingsOf } from "../fs/glob.ts";
import { expandHome, follow, from, statOf, windowsSpellings, within } from "./places.ts";
import { ProtectedFiles } from "./protected-files.ts";
import type { Reading } from "./subject.ts";

const MAX_PATH_LENGTH = 4096;
const ignoresCase = process.platform === "darwin" || process.platform === "win32";

type Matcher = (path: string) => boolean;

interface Matchers {
  surely: Matcher;
  possibly: Matcher;
}

/** Reads the paths of one call. It is not kept, since links may change. */
export class PathReader {
  readonly #cwd: string;
  readonly #realCwd: string;
  readonly #protected: ProtectedFiles;
  readonly #matchers = new Map<string, Matchers[]>();

  constructor(cwd: string, dataPaths: readonly string[]) {
    this.#cwd = resolve(cwd);
    this.#realCwd = follow(this.#cwd);
    this.#protected = new ProtectedFiles(this.#cwd, this.#realCwd, dataPaths);
  }

  read(effect: "read" | "write", target: string): Reading {
    if (target.length > MAX_PATH_LENGTH) return { subjects: [], runsByDefault: false };
    // Tools differ on `~`, and on whether `link/..` is folded before the link is followed. Every reading counts.
    const spellings = [...new Set([target, expandHome(target)])];
    const written = spellings.map((path) => resolve(this.#cwd, path));
    const unfolded = spellings.map((path) => from(this.#cwd, path));
    const places = [...new Set([...new Set([...written, ...unfolded])].map((path) => follow(path)))];
    const aliases = process.platform === "win32" ? written.flatMap(windowsSpellings) : [];
    const all = [...new Set([...written, ...places, ...aliases, ...aliases.map((path) => follow(path))])];
    const subject = {
      is: (pattern: string): boolean => this.#matchersOf(pattern).some(({ surely }) => places.every(surely)),
      mayBe: (pattern: string): boolean => this.#matchersOf(pattern).some(({ possibly }) => all.some(possibly)),
      suggestions: (): string[] => this.#suggestionsFor(places[0] as string),
    };
    return {
      subjects: [subject],
      grant: `${effect}:${places.join("\0")}`,
      runsByDefault: effect === "read" && places.every((path) => within(this.#realCwd, path) !== undefined),
      protection: this.#protected.protectionOf(effect, all),
    };
  }

  #matchersOf(pattern: string): Matchers[] {
    // On Windows a backslash parts folders, and is no escape.
    const matchers =
      this.#matchers.get(pattern) ?? readingsOf(pattern.replaceAll(sep, "/")).map((reading) => this.#compile(reading));
    this.#matchers.set(pattern, matchers);
    return matchers;
  }

  #compile(pattern: string): Matchers {
    // The fixed folder is split off, so that brackets or stars in the name of `cwd` stay plain text.
    const { base, glob } = picomatch.scan(pattern.replace(/\/$/, "/**"));
    // `C:` alone would mean the current folder on that drive.
    const folder = expandHome(base.replace(/\\(.)/gs, "$1").replace(/^[a-z]:$/i, "$&/"));
    const written = resolve(this.#cwd, folder);
    const either = [written, follow(written)].map((root) => matcher(root, glob, ignoresCase));
    return {
      // A link inside `cwd` may be the model's own work, so it must not move what a relative allow covers.
      surely: matcher(isAbsolute(folder) ? follow(folder) : resolve(this.#realCwd, folder), glob, false),
      possibly: (path) => either.some((matches) => matches(path)),
    };
  }

  /** Its folder, and inside `cwd` also the top folder that holds it and the whole project. */
  #suggestionsFor(place: string): string[] {
    const folder = statOf(place)?.isDirectory() ? place : dirname(place);
    const inside = within(this.#realCwd, folder);
    if (inside === undefined) return within(folder, this.#realCwd) ? [] : [`${folder.replaceAll(sep, "/")}/**`];
    return inside === "" ? ["**"] : [`${inside}/**`, `${inside.split("/")[0]}/**`, "**"];
  }
}

function matcher(root: string, glob: string, nocase: boolean): Matcher {
  const fold = (path: string): string => (nocase ? path.toLowerCase() : path);
  // Without the `s` flag, a line break in a name would slip past `**`.
  const matchesGlob = glob === "" ? undefined : picomatch(glob, { dot: true, flags: nocase ? "si" : "s" });
  return (path) => {
    const rest = within(fold(root), fold(path));
    if (rest === undefined) return false;
    if (glob === "**") return true;
    return matchesGlob && rest !== "" ? matchesGlob(rest) : glob === rest;
  };
}
