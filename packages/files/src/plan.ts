/** Works out what edits would do to a folder as it is now, and touches nothing. */
import { contentOf, Pace, statsOf } from "./disk.ts";
import { type Edit, type Entry, hasContent, isFolder, isSame, PLAIN_FOLDER } from "./listings.ts";
import { byPath, childOf, namesIn, onDisk, parentsOf, splitName } from "./names.ts";
import { idOf, type Objects } from "./objects.ts";
import { CONFLICT, chainsOf, replay } from "./three-way.ts";
import { entryOf } from "./walk.ts";

/** A folder to change, and the conversation whose snapshots say how. */
export interface Target {
  root: string;
  objects: Objects;
  maxFileBytes: number;
}

export interface Plan {
  /** From what is there now. In the order of their paths. */
  edits: Edit[];
  conflicts: string[];
}

/** What is at a path, and its bytes. */
export function readEntry({ root, maxFileBytes }: Target, path: string): { entry?: Entry; content?: Buffer } {
  const stats = statsOf(onDisk(root, path));
  const entry = stats && entryOf(stats, maxFileBytes);
  if (!hasContent(entry)) return { entry };
  const content = contentOf(onDisk(root, path), entry.type);
  return { entry: { ...entry, id: idOf(content), size: content.length }, content };
}

/** Reads each path once. Nothing is behind a link, or under another spelling of its name where case is ignored. */
export class Present {
  readonly #target: Target;
  readonly #entries = new Map<string, Entry | undefined>([["", PLAIN_FOLDER]]);
  readonly #names = new Map<string, Set<string>>();
  readonly #pace = new Pace();

  constructor(target: Target) {
    this.#target = target;
  }

  /** It adds a file's bytes to the objects, so that whatever is replaced can be put back. */
  async at(path: string): Promise<Entry | undefined> {
    if (this.#entries.has(path)) return this.#entries.get(path);
    if (this.#pace.isDue) await this.#pace.rest();
    const [folder, name] = splitName(path);
    const exists = isFolder(await this.at(folder)) && this.namesIn(folder).has(name);
    const { entry, content } = exists ? readEntry(this.#target, path) : {};
    if (content) await this.#target.objects.add(content, entry?.id);
    this.#entries.set(path, entry);
    return entry;
  }

  namesIn(folder: string): Set<string> {
    const names = this.#names.get(folder) ?? new Set(namesIn(this.#target.root, folder));
    this.#names.set(folder, names);
    return names;
  }
}

/** With `overwrite`, a file that cannot be merged becomes what the last edit made it. */
export async function plan(target: Target, edits: readonly Edit[], overwrite = false): Promise<Plan> {
  const present = new Present(target);
  const wanted = new Map<string, Entry | undefined>();
  const conflicts: string[] = [];
  for (const [path, chain] of chainsOf(edits)) {
    const result = await replay(target.objects, await present.at(path), chain);
    if (result !== CONFLICT) wanted.set(path, result);
    else if (overwrite) wanted.set(path, chain.at(-1)?.after);
    else conflicts.push(path);
  }
  const fitted = await fit(present, wanted);
  return { edits: fitted.edits, conflicts: [...conflicts, ...fitted.conflicts].sort() };
}

/** Makes what is wanted at each path agree with the folders around it. */
export async function fit(present: Present, wanted: Map<string, Entry | undefined>): Promise<Plan> {
  const conflicts: string[] = [];
  const refuse = (path: string): void => {
    conflicts.push(path);
    wanted.delete(path);
  };
  const eventual = async (path: string): Promise<Entry | undefined> =>
    wanted.has(path) ? wanted.get(path) : present.at(path);

  // From the inside out: a folder goes only if all that is in it goes.
  for (const path of [...wanted.keys()].sort().reverse()) {
    if (!isFolder(await present.at(path)) || isFolder(wanted.get(path))) continue;
    const inside = [...present.namesIn(path)].map((name) => childOf(path, name));
    if (inside.every((child) => wanted.has(child) && !wanted.get(child))) continue;
    if (wanted.get(path)) refuse(path);
    else wanted.delete(path);
  }

  // From the outside in: only folders may lead to a path, and missing ones are made.
  for (const path of [...wanted.keys()].sort()) {
    for (const parent of parentsOf(path)) {
      const entry = await eventual(parent);
      if (!entry && wanted.get(path)) wanted.set(parent, (await present.at(parent).then(asFolder)) ?? PLAIN_FOLDER);
      if (!entry || isFolder(entry)) continue;
      if (wanted.get(path) || !wanted.has(parent)) refuse(path);
      break;
    }
  }

  const edits: Edit[] = [];
  for (const [path, after] of wanted) {
    const before = await present.at(path);
    if (!isSame(before, after)) edits.push({ path, before, after });
  }
  return { edits: edits.sort(byPath), conflicts };
}

function asFolder(entry: Entry | undefined): Entry | undefined {
  return isFolder(entry) ? entry : undefined;
}
