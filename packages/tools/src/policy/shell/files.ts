/** The files that a command line visibly reads and writes. */
import { homedir } from "node:os";
import { resolve } from "node:path";
import { entriesOf, expandHome, from, statOf } from "../places.ts";
import { matchesWildcard } from "../wildcard.ts";
import type { Line, Word } from "./line.ts";
import { SHOWS_CONTENT, useOf } from "./programs.ts";
import type { Found } from "./use.ts";

const MAX_FOLDERS = 64;
const MAX_PATHS = 20_000;

export interface FileUse {
  effect: "read" | "write";
  /** Absolute. */
  path: string;
  /** As the line has it. Absent for a file that a search would come upon. */
  written?: string;
  /** Set if the line only names the file, to a program that may do anything with it. */
  isGuess?: boolean;
  /** Set if a redirect replaces all that the file holds. */
  replaces?: boolean;
}

export interface CommandFiles {
  /** Whether the command does nothing but read `files` and what its `searches` find. */
  onlyLooks: boolean;
  files: FileUse[];
  searches: { startsProgram: boolean; find(): Promise<Found> }[];
}

export interface LineFiles {
  /** In the order of the line's commands. */
  commands: CommandFiles[];
  /** With the files that the line puts in variables. */
  redirects: FileUse[];
}

/** Gives `undefined` if there are too many files, or too many folders that the line may move to. */
export function filesOf(line: Line, cwd: string): LineFiles | undefined {
  try {
    return new Finder(cwd).filesOf(line);
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

class Finder {
  /** Where the next command may run. A `cd` may fail, or be in a subshell, so most add a folder and remove none. */
  #folders: string[];
  #budget = MAX_PATHS;
  /** What the `find` commands of this pipeline list. */
  #listed: CommandFiles["searches"] = [];

  constructor(cwd: string) {
    this.#folders = [cwd];
  }

  filesOf(line: Line): LineFiles {
    const start = this.#folders;
    const commands = line.commands.map(({ words, runs, isPiped }, index) => {
      if (!isPiped) this.#listed = [];
      const takesNames = runs.some(([program]) => program?.value === "find" || program?.value === "xargs");
      const uses = runs.map((run, position) => {
        const files = this.#filesOfRun(run, position === 0 && isPiped);
        if (takesNames && SHOWS_CONTENT.test(run[0]?.value ?? "")) files.searches.push(...this.#listed.splice(0));
        this.#move(run, index === 0 && line.startsAlone && run[0] === words[0]);
        return files;
      });
      return {
        onlyLooks: line.isPlain && runs[0]?.[0] === words[0] && uses[0]?.onlyLooks === true,
        files: uses.flatMap(({ files }) => files),
        searches: uses.flatMap(({ searches }) => searches),
      };
    });
    // A redirect on the `cd` itself is opened before the move.
    if (line.redirects.length > 0) this.#folders = [...new Set([...start, ...this.#folders])];
    const redirects = line.redirects.flatMap(({ effect, word, appends }) =>
      this.#expand(word).flatMap(({ value }) => this.#locate(effect, value, { replaces: !appends })),
    );
    const stored = this.#guesses(line.stored.flatMap((word) => this.#expand(word)).map(({ value }) => value));
    return { commands, redirects: [...redirects, ...stored] };
  }

  #filesOfRun(words: readonly Word[], isPiped?: boolean): CommandFiles {
    const expanded = words.flatMap((word) => this.#expand(word));
    const {
      onlyLooks,
      reads = [],
      writes = [],
      mentions = [],
      reaches,
      lists,
      startsProgram = false,
    } = useOf(expanded, isPiped);
    if (lists) this.#listed.push(...this.#folders.map((folder) => ({ startsProgram, find: () => lists(folder) })));
    return {
      onlyLooks: onlyLooks && !words.some((word) => this.#isUnpredictable(word)),
      files: [
        ...reads.flatMap((path) => this.#locate("read", path)),
        ...writes.flatMap((path) => this.#locate("write", path)),
        ...this.#guesses(mentions),
      ],
      searches: reaches ? this.#folders.map((folder) => ({ startsProgram, find: () => reaches(folder) })) : [],
    };
  }

  #guesses(words: readonly string[]): FileUse[] {
    return [...new Set(words.flatMap((word) => [word, word.replace(/^[^=@]*[=@]+/, "")]))]
      .flatMap((word) => this.#locate("read", word, { isGuess: true }))
      .filter(({ path }) => statOf(path));
  }

  /** `~name` is someone's home, `**` has a meaning for each shell, and a file named `-o` becomes an option. */
  #isUnpredictable(word: Word): boolean {
    if (/^(~[^/]|=\w|\$\{?(HOME|PWD))/.test(word.value) || word.glob?.includes("**")) return true;
    return this.#expand(word).some(({ value }, index) => index > 0 && value.startsWith("-"));
  }

  #move([program, ...args]: readonly Word[], isCertain: boolean): void {
    if (program?.value !== "cd" && program?.value !== "pushd") return;
    const target = args.findLast(({ value }) => !value.startsWith("-")) ?? { value: "~" };
    const paths = this.#expand(target).map(({ value }) => spelledOut(value));
    const moved = this.#folders.flatMap((folder) => paths.map((path) => resolve(folder, path)));
    const present = moved.filter((path) => statOf(path)?.isDirectory());
    const hasMoved = isCertain && args.length === 1 && moved.length === 1 && present.length === 1;
    // A folder that is not there yet may be made earlier in the line.
    this.#folders = hasMoved ? moved : [...new Set([...this.#folders, ...(present.length > 0 ? present : moved)])];
    if (this.#folders.length > MAX_FOLDERS) throw new RangeError("Too many folders");
  }

  #locate(effect: FileUse["effect"], written: string, more?: Partial<FileUse>): FileUse[] {
    if (/^(-|\/dev\/(null|stdin|stdout|stderr)|)$/.test(written)) return [];
    this.#spend(this.#folders.length);
    // In quotes, `~` and `$HOME` are plain names.
    const literal = this.#folders.map((folder) => from(folder, written)).filter((path) => statOf(path));
    const paths = [...new Set([...this.#folders.map((folder) => from(folder, spelledOut(written))), ...literal])];
    const present = effect === "read" ? paths.filter((path) => statOf(path)) : [];
    return (present.length > 0 ? present : paths).map((path) => ({ effect, path, written, ...more }));
  }

  /** The word, and then each file that it may stand for. One that finds nothing is no glob. */
  #expand(word: Word): Word[] {
    const { value, glob } = word;
    if (glob === undefined) return [word];
    const found = new Set(this.#folders.flatMap((folder) => this.#find(folder, spelledOut(glob))));
    return found.size === 0 ? [{ value }] : [word, ...[...found].map((path) => ({ value: path, glob }))];
  }

  #find(folder: string, glob: string): string[] {
    let paths = [""];
    for (const [index, segment] of glob.split("/").entries()) {
      paths = paths.flatMap((path) => {
        const parent = index === 0 ? "" : `${path}/`;
        const names = segment.includes("*") ? this.#namesIn(from(folder, parent), segment) : [segment];
        return names.map((name) => parent + name);
      });
    }
    return paths.filter((path) => statOf(from(folder, path)));
  }

  #namesIn(folder: string, segment: string): string[] {
    const names = entriesOf(folder).map(({ name }) => name);
    this.#spend(names.length / 10);
    const visible = segment.startsWith(".") ? [".", "..", ...names] : names.filter((name) => !name.startsWith("."));
    return visible.filter((name) => matchesWildcard(segment, name));
  }

  #spend(count: number): void {
    this.#budget -= count;
    if (this.#budget < 0) throw new RangeError("Too many files");
  }
}

/** With the home folder and the working folder filled in. */
function spelledOut(path: string): string {
  return expandHome(
    path.replace(/^\$(HOME|\{HOME\})(?=$|\/)/, () => homedir()).replace(/^\$(PWD|\{PWD\})(?=$|\/)/, "."),
  );
}
