import { lstat, readlink, realpath } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, posix, relative, resolve, sep } from "node:path";
import { spellingOnDisk } from "./look-alike.ts";
import { ifMissing, refusal } from "./refusal.ts";
import { secretTest } from "./secrets.ts";

/** `root` is the grant: any conversation that has these tools may read all of it unasked, whatever its `cwd`. */
export interface FileToolsOptions {
  /** Nothing outside this folder is read or written. By default, the conversation's `cwd`. */
  root?: string | undefined;
  /**
   * Sends every write to the same path under this folder, and leaves `root` as it is. The model sees its own copies
   * in place of the originals. A relative path starts at `root`.
   */
  writeRoot?: string | undefined;
  /** More files to treat as secrets, in the syntax of `.gitignore`. `!name` opens one that is hidden by default. */
  hidden?: readonly string[] | undefined;
  /** The path of `rg`, or `false` to search without it. By default it is looked for on PATH. */
  ripgrep?: string | false | undefined;
}

/** A path that has passed every check. */
export interface Place {
  /** From the root, with forward slashes and with links followed. Empty for the root itself. */
  name: string;
  /** The path as it was asked for, made absolute in `root`: what the policy judges for a read. */
  target: string;
  /** Where its content is: the copy under `writeRoot` if there is one. */
  source: string;
  /** Where a write goes. */
  destination: string;
  /** Whether the file's own name only looks like the one that was asked for. */
  isLookAlike: boolean;
}

const MAX_LINKS = 40;

/** The folder that a call may touch. It is opened anew for each step of a call, since links may change between them. */
export class Workspace {
  /** Real paths. The first is written to, and its files hide those of the same name in the second. */
  readonly layers: readonly [string] | readonly [string, string];
  readonly root: string;
  readonly isSecret: (name: string) => boolean;

  private constructor(root: string, copies: string, hidden: readonly string[]) {
    this.root = root;
    this.layers = copies === root ? [root] : [copies, root];
    this.isSecret = secretTest(hidden);
  }

  static async open({ root, writeRoot, hidden = [] }: FileToolsOptions, cwd: string): Promise<Workspace> {
    const real = await realpath(root ?? cwd).catch(ifMissing);
    if (!real) throw refusal(`The root folder ${root ?? cwd} does not exist.`, "Ask the user to create it.");
    return new Workspace(real, writeRoot ? await follow(resolve(real, writeRoot)) : real, hidden);
  }

  async locate(path: string): Promise<Place> {
    const outside = (): Error => refusal(`${path} is outside ${this.root}.`, "Use a path inside that folder.");
    if (path.includes("\0") || /^~[/\\]/.test(path)) throw outside();
    const given = resolve(this.root, path);
    const asked = await this.#respell(given);
    const name = this.#nameOf(await follow(asked));
    if (name === undefined) throw outside();

    const [top] = this.layers;
    const destination = await follow(join(top, name));
    const written = nameWithin(top, destination);
    if (written === undefined) throw outside();
    const askedName = this.#nameOf(asked) ?? name;
    if ([askedName, name, written].some(this.isSecret)) throw secretRefusal(path);

    // A path spelled from `writeRoot` has not yet been followed through `root`.
    const source = (await lstat(destination).catch(ifMissing)) ? destination : await follow(join(this.root, name));
    const read = this.#nameOf(source);
    if (read === undefined) throw outside();
    if (this.isSecret(read)) throw secretRefusal(path);
    return {
      name: read === written ? name : read,
      target: join(this.root, askedName),
      source,
      destination,
      isLookAlike: basename(asked) !== basename(given),
    };
  }

  /** The rest of an absolute glob after the root. It is compared as text, since the root's name may have brackets. */
  async globWithin(glob: string): Promise<string> {
    const segments = glob.split(sep === "/" ? "/" : /[/\\]/);
    for (let count = 1; count <= segments.length; count++) {
      const name = this.#nameOf(await follow(segments.slice(0, count).join(sep) + sep));
      if (name !== undefined) return posix.join(name, ...segments.slice(count));
    }
    throw refusal(`${glob} is outside ${this.root}.`, "Write the glob relative to that folder, as in src/**/*.ts.");
  }

  async #respell(path: string): Promise<string> {
    const name = this.#nameOf(path);
    if (!name) return path;
    const onDisk = await spellingOnDisk(this.layers, name);
    return onDisk === name ? path : join(this.root, onDisk);
  }

  /** One layer may lie inside the other, so the deeper one is tried first. */
  #nameOf(path: string): string | undefined {
    const deepestFirst = this.layers.toSorted((first, second) => second.length - first.length);
    return deepestFirst.map((layer) => nameWithin(layer, path)).find((name) => name !== undefined);
  }
}

export function secretRefusal(path: string): Error {
  return refusal(`${path} may hold secrets, so these tools do not open it.`, "Ask the user for what you need from it.");
}

export function nameWithin(folder: string, path: string): string | undefined {
  const rest = relative(folder, path);
  const segments = rest.split(sep);
  return segments[0] === ".." || isAbsolute(rest) ? undefined : segments.join("/");
}

/** Where a path leads, even if it or the target of its link does not exist yet. */
async function follow(path: string, links = 0): Promise<string> {
  const real = await realpath(path).catch(ifMissing);
  if (real !== undefined || dirname(path) === path) return real ?? path;
  const parent = await follow(dirname(path), links);
  const place = join(parent, basename(path));
  const link = await readlink(place).catch(() => undefined);
  if (link === undefined) return place;
  if (links === MAX_LINKS) throw refusal(`${path} is a loop of links.`, "Use another path.");
  return follow(resolve(parent, link), links + 1);
}
