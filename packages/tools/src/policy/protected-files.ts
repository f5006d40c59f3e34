/** The files that a broad allow does not cover. */
import { resolve, sep } from "node:path";
import { SECRET_FILES } from "@turnwise/transcript/secrets";
import ignore from "ignore";
import { expandHome, follow, statOf, within } from "./places.ts";
import { isNamedAsRunningLater, placesThatRunLater } from "./runs-later.ts";
import type { Protection } from "./subject.ts";

type Kind = Pick<Protection, "name" | "reason">;

const UNLESS = "so it needs an approval, or an allow rule that names it.";
const SECRET: Kind = { name: "secret files", reason: `The file may hold secrets, ${UNLESS}` };
const OWN_DATA: Kind = { name: "Turnwise's own data", reason: `The file is Turnwise's own data, ${UNLESS}` };
const RUNS_LATER: Kind = { name: "files that run later", reason: `A program would run that file later, ${UNLESS}` };

/** Compiled once. It is never asked itself, since `ignore` keeps every path that it is asked about. */
const secretRules = ignore().add([...SECRET_FILES]);

/** Made for one decision, since links may change between two. */
export class ProtectedFiles {
  readonly #cwds: string[];
  readonly #dataPaths: string[];
  readonly #secrets = ignore({ allowRelativePaths: true }).add(secretRules);
  #runLater: string[] | undefined;

  constructor(cwd: string, realCwd: string, dataPaths: readonly string[]) {
    this.#cwds = [realCwd, cwd];
    this.#dataPaths = dataPaths.map((path) => follow(resolve(path)));
  }

  /** `paths` are the absolute spellings of one file. */
  protectionOf(effect: "read" | "write", paths: readonly string[]): Protection | undefined {
    const kind = paths.map((path) => this.#kindOf(effect, path)).find(Boolean);
    return kind && { ...kind, isNamedBy: (pattern) => this.#namesProtectedFiles(effect, pattern) };
  }

  /** A pattern names protected files if it still gives one with any text in place of its wildcards. */
  #namesProtectedFiles(effect: "read" | "write", pattern: string): boolean {
    const example = pattern.replace(/\/$/, "/**").replace(/\*+|\?|\{[^}]*\}/g, "x");
    const path = resolve(this.#cwds[0] as string, expandHome(example));
    return [path, follow(path)].some((each) => this.#kindOf(effect, each));
  }

  #kindOf(effect: "read" | "write", path: string): Kind | undefined {
    if (this.#isAmong(this.#dataPaths, path)) return OWN_DATA;
    const names = this.#namesOf(path);
    if (effect === "read") {
      const isSecret = (name: string): boolean =>
        this.#secrets.ignores(name) && (this.#secrets.ignores(`${name}/`) || !statOf(path)?.isDirectory());
      return names.some(isSecret) ? SECRET : undefined;
    }
    this.#runLater ??= placesThatRunLater(this.#cwds[0] as string);
    return names.some(isNamedAsRunningLater) || this.#isAmong(this.#runLater, path) ? RUNS_LATER : undefined;
  }

  /** A project may itself lie in a protected folder, as in `.claude/worktrees`. Its files are not protected for that. */
  #isAmong(places: readonly string[], path: string): boolean {
    const holds = (place: string, inner: string): boolean =>
      `${inner}${sep}`.toLowerCase().startsWith(`${place}${sep}`.toLowerCase());
    return places.some(
      (place) =>
        holds(place, path) && !this.#cwds.some((cwd) => cwd !== place && holds(place, cwd) && holds(cwd, path)),
    );
  }

  /** From `cwd` if it lies there. Windows opens the same file with a dot, a space or `:stream` after its name. */
  #namesOf(path: string): string[] {
    const inside = within(this.#cwds[0] as string, path) ?? within(this.#cwds[1] as string, path);
    const name = inside ?? path.split(sep).slice(1).join("/");
    return [...new Set([name, name.replace(/(?<=[^/. ])(:[^/]*|[. ]+)(?=\/|$)/g, "")])].filter(Boolean);
  }
}
