import { lstat, readdir, readFile } from "node:fs/promises";
import { isAbsolute, join, posix } from "node:path";
import ignore, { type Ignore } from "ignore";
import picomatch from "picomatch";
import { decode } from "./encoding.ts";
import { readingsOf } from "./glob.ts";
import { plainForm } from "./look-alike.ts";
import { nameWithin, Workspace } from "./workspace.ts";

export interface Entry {
  /** From the root, with forward slashes. */
  name: string;
  kind: "file" | "folder" | "other";
}

/** What listing and searching show of one layer, from one starting point down. Links are never followed. */
export class Tree {
  readonly layer: string;
  readonly start: string;
  readonly #isSecret: (name: string) => boolean;
  /** Where another layer lies inside this one. Its files are shown under their own names. */
  readonly #nested: (string | undefined)[];
  readonly #rules = new Map<string, Promise<Ignore | undefined>>();
  /** The highest folder whose `.gitignore` counts. */
  base = "";

  private constructor(workspace: Workspace, layer: string, start: string) {
    this.layer = layer;
    this.start = start;
    this.#isSecret = workspace.isSecret;
    this.#nested = workspace.layers.map((other) => nameWithin(layer, other));
  }

  static async open(workspace: Workspace, layer: string, start: string): Promise<Tree> {
    const tree = new Tree(workspace, layer, start);
    // Whoever names an ignored folder, such as one under node_modules, wants to see into it.
    if (start !== "" && !(await tree.shows(start, "folder"))) tree.base = start;
    return tree;
  }

  /** Checks the entry and each folder above it. */
  async shows(name: string, kind: Entry["kind"] = "file"): Promise<boolean> {
    if (name === this.base) return true;
    return (await this.shows(parentOf(name), "folder")) && this.#admits({ name, kind });
  }

  /** In order of name, each folder before its content. */
  async *walk(depth: number, signal: AbortSignal, folder = this.start): AsyncGenerator<Entry> {
    signal.throwIfAborted();
    const children = await readdir(join(this.layer, folder), { withFileTypes: true }).catch(() => []);
    for (const child of children.sort((first, second) => (first.name < second.name ? -1 : 1))) {
      const kind = child.isDirectory() ? "folder" : child.isFile() ? "file" : "other";
      const entry: Entry = { name: posix.join(folder, child.name), kind };
      if (!(await this.#admits(entry))) continue;
      yield entry;
      if (kind === "folder" && depth > 1) yield* this.walk(depth - 1, signal, entry.name);
    }
  }

  /** As in Git, the nearest `.gitignore` with a matching line decides. */
  async #admits({ name, kind }: Entry): Promise<boolean> {
    const slash = kind === "folder" ? "/" : "";
    if (posix.basename(name) === ".git" || this.#nested.includes(name) || this.#isSecret(name + slash)) return false;
    for (let folder = parentOf(name); ; folder = parentOf(folder)) {
      const verdict = (await this.#rulesOf(folder))?.test(name.slice(folder ? folder.length + 1 : 0) + slash);
      if (verdict?.ignored || verdict?.unignored) return verdict.unignored;
      if (folder === this.base) return true;
    }
  }

  #rulesOf(folder: string): Promise<Ignore | undefined> {
    const rules = this.#rules.get(folder) ?? readRules(join(this.layer, folder, ".gitignore")).catch(() => undefined);
    this.#rules.set(folder, rules);
    return rules;
  }
}

/** As in Git, only an ordinary file counts: a link could lead out of the root, or to a device that never ends. */
async function readRules(path: string): Promise<Ignore | undefined> {
  if (!(await lstat(path)).isFile()) return undefined;
  return ignore({ ignoreCase: false, allowRelativePaths: true }).add(decode(await readFile(path)));
}

function parentOf(name: string): string {
  return name.slice(0, Math.max(0, name.lastIndexOf("/")));
}

/** A glob without a slash matches a file's own name. One with a slash is absolute, or starts at the root or at `start`. */
export async function globTest(
  workspace: Workspace,
  glob: string | undefined,
  start: string,
): Promise<(name: string) => boolean> {
  if (!glob) return () => true;
  const relative = isAbsolute(glob) ? await workspace.globWithin(glob) : glob;
  const isMatch = picomatch(readingsOf(plainForm(relative)), { dot: true });
  const matches = (name: string): boolean => isMatch(plainForm(name));
  if (isAbsolute(glob)) return matches;
  if (!glob.includes("/")) return (name) => matches(posix.basename(name));
  return (name) => matches(name) || matches(posix.relative(start, name));
}

/** Everything under `root` that the file tools would list: no secrets, and nothing that a `.gitignore` leaves out. */
export async function* walkFolder(
  root: string,
  { hidden, signal }: { hidden?: readonly string[]; signal: AbortSignal },
): AsyncGenerator<Entry> {
  const workspace = await Workspace.open({ hidden }, root);
  yield* (await Tree.open(workspace, workspace.root, "")).walk(Infinity, signal);
}
