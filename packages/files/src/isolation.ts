/** Makes, merges and removes the folders that conversations have to themselves. */
import { rm } from "node:fs/promises";
import { basename, dirname, join, posix, resolve } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import type { Folder, Outcome, Snapshot } from "@turnwise/transcript/files";
import { Branch } from "./branch.ts";
import { makePrivateFolder, namesOrNone, readJson, removeFolder, statsOf, writeJson } from "./disk.ts";
import { unavailable } from "./errors.ts";
import { copyExtras, stampsOfExtras } from "./extras.ts";
import { anyCode } from "./git.ts";
import type { Journal } from "./journal.ts";
import {
  copySnapshot,
  type Entry,
  editsIn,
  entriesOf,
  filePaths,
  isFolder,
  isUncovered,
  PLAIN_FOLDER,
} from "./listings.ts";
import { byPath, childOf, keyOf, parentsOf, pathInside } from "./names.ts";
import type { Objects } from "./objects.ts";
import { findRepository } from "./repository.ts";
import type { Snapshots } from "./snapshots.ts";
import { holdsHome, type Storage } from "./storage.ts";
import { write } from "./write.ts";

/** A folder that a conversation has to itself. */
export interface IsolatedFolder {
  conversationId: string;
  path: string;
  /** The folder that it was made from. */
  project: string;
  /** Whether removing it could lose work. True on any doubt. */
  unmerged: boolean;
}

/** What is stored about one. In a repository it is a copy of the whole work tree, and so are its snapshots here. */
interface Isolation {
  conversationId: string;
  project: string;
  /** The name of the copy's root, and the path of the conversation's folder in it. */
  name: string;
  prefix: string;
  /** For a worktree: the repository's git directory, and the commit that it was made at. */
  worktree?: { common: string; head: string };
  /** Absent while it is being made. */
  state?: State;
  /** Its conversation was erased, and it was kept for its unmerged work. */
  isOrphan?: boolean;
}

interface State {
  /** The snapshot that its work started from. */
  start: string;
  /** The snapshot that was last merged into the project's files, and into each branch. */
  base: string;
  branches: [name: string, snapshot: string][];
  /** The commit that it was at when it was last merged. */
  mergedHead?: string;
  /** The stamps of the files that no snapshot covers, when it was made. */
  extras: [path: string, stamp: string][];
}

interface Source {
  conversationId: string;
  snapshot: string;
}

/** Callers hold the conversation's lock. */
export class Isolations {
  readonly #storage: Storage;
  readonly #snapshots: Snapshots;
  readonly #journal: Journal;

  constructor(storage: Storage, snapshots: Snapshots, journal: Journal) {
    this.#storage = storage;
    this.#snapshots = snapshots;
    this.#journal = journal;
  }

  async make({ conversationId, path }: Folder, from: Source | undefined): Promise<string> {
    const existing = await this.#load(conversationId);
    if (existing?.state && statsOf(this.#rootOf(existing))) {
      if (!existing.isOrphan) return this.#pathOf(existing);
      throw new TurnwiseError({
        code: "conflict",
        problem: `${this.#pathOf(existing)} has the unmerged work of an erased conversation with this id.`,
        remedy: "Use another id, or remove that folder with `prune({ conversationId, force: true })`.",
      });
    }
    if (existing) await this.remove(conversationId);

    const project = await this.#storage.rootOf(path);
    const found = await findRepository(this.#storage.git, project);
    const repository = found && !holdsHome(found.top) ? found : undefined;
    const top = repository?.top ?? project;
    const isolation: Isolation = {
      conversationId,
      project,
      name: basename(top),
      prefix: pathInside(top, project) ?? "",
      worktree: repository?.head ? { common: repository.common, head: repository.head } : undefined,
    };
    await this.#journal.recover(top);
    await this.#save(isolation);
    try {
      await this.#save({ ...isolation, state: await this.#fill(isolation, top, from) });
    } catch (error) {
      await this.remove(conversationId);
      throw error;
    }
    return this.#pathOf(isolation);
  }

  async #fill(isolation: Isolation, top: string, from: Source | undefined): Promise<State> {
    const { git, settings, dir } = this.#storage;
    const { conversationId, prefix, worktree } = isolation;
    const objects = this.#storage.objectsOf(conversationId);
    const root = this.#rootOf(isolation);
    const now = await this.#snapshots.take(objects, top);
    const inherited = from && (await this.#copySource(from, objects));
    const entries = await entriesOf(objects, inherited ?? now.id);
    if (from) graft(entries, prefix, await entriesOf(objects, from.snapshot));

    await makePrivateFolder(root);
    if (worktree) {
      // Detached, so that it needs no branch and no line in the repository's config.
      const args = ["worktree", "add", "--quiet", "--detach", "--no-checkout", root, worktree.head];
      await this.#storage.withLock(`repository ${worktree.common}`, () => git(args, { cwd: top }));
      await git(["read-tree", "HEAD"], { cwd: root });
    }
    const edits = [...entries].flatMap(([path, after]) =>
      isUncovered(after) ? [] : { path, before: undefined, after },
    );
    await write({ root, objects, maxFileBytes: settings.maxFileBytes }, edits.sort(byPath));
    await copyExtras(objects, { from: top, to: root, dir }, now.uncovered);
    await makePrivateFolder(this.#pathOf(isolation));

    const made = await this.#snapshots.take(objects, root);
    const extras: State["extras"] = [];
    for await (const extra of stampsOfExtras(root, made.uncovered)) extras.push(extra);
    const start = inherited ?? made.id;
    return { start, base: start, branches: [], extras };
  }

  /** Copies the source's snapshot. If the source is isolated, gives its base then, so that its unmerged work counts too. */
  async #copySource({ conversationId, snapshot }: Source, objects: Objects): Promise<string | undefined> {
    const source = this.#storage.objectsOf(conversationId);
    await copySnapshot(snapshot, source, objects);
    const base = await readJson<Source>(baseFile(source, snapshot));
    if (base) await copySnapshot(base.snapshot, this.#storage.objectsOf(base.conversationId), objects);
    return base?.snapshot;
  }

  /** Records what had been merged when a snapshot was taken, for a fork that starts from it. */
  async noteSnapshot(objects: Objects, root: string, snapshot: string): Promise<void> {
    // The folder may be another conversation's, which this one shares.
    const key = pathInside(this.#storage.isolated, root)?.split("/")[0];
    const owner = key ? await readJson<Isolation>(join(this.#storage.folder("isolations"), `${key}.json`)) : undefined;
    if (!owner?.state || owner.isOrphan) return;
    const base: Source = { conversationId: owner.conversationId, snapshot: owner.state.base };
    const file = baseFile(objects, snapshot);
    if (base.snapshot !== (await readJson<Source>(file))?.snapshot) await writeJson(file, base);
  }

  async merge({ conversationId, path }: Folder, options: { branch?: string; message?: string }): Promise<Outcome> {
    const isolation = await this.#load(conversationId);
    if (!isolation?.state || !statsOf(this.#rootOf(isolation))) {
      const problem = `The conversation ${conversationId} has no isolated folder.`;
      throw new TurnwiseError({ code: "not-found", problem, remedy: "Start it with `isolate: true`." });
    }
    const { prefix, state } = isolation;
    const top = await this.#topOf(await this.#storage.rootOf(path), prefix);
    const objects = this.#storage.objectsOf(conversationId);
    await this.#journal.recover(this.#rootOf(isolation));
    const now = await this.#snapshots.take(objects, this.#rootOf(isolation));

    const { branch, message = "Apply the changes of a Turnwise conversation" } = options;
    const { paths, conflicts } =
      branch === undefined
        ? await this.#journal.apply(objects, top, await editsIn(objects, [{ before: state.base, after: now.id }]))
        : await this.#commit({ ...isolation, state }, { top, now, branch, message });
    if (conflicts.length === 0) {
      if (branch === undefined) state.base = now.id;
      else state.branches = [...new Map(state.branches).set(branch, now.id)];
      await this.#save({ ...isolation, state: { ...state, mergedHead: now.head } });
    }
    const fromProject = (inTop: string): string => posix.relative(`/${prefix}`, `/${inTop}`);
    return { paths: paths.map(fromProject), conflicts: conflicts.map(fromProject) };
  }

  /** The project may have moved, so the root of its repository is found from where it is now. */
  async #topOf(project: string, prefix: string): Promise<string> {
    if (prefix === "") return project;
    const top = resolve(project, posix.relative(`/${prefix}`, "/"));
    if (pathInside(top, project) === prefix) return this.#storage.rootOf(top);
    throw unavailable(`${project} is no longer ${prefix} in its repository.`, "Move it back, and merge again.");
  }

  async #commit(
    { conversationId, worktree, state }: Isolation & { state: State },
    { top, now, branch: name, message }: { top: string; now: Snapshot; branch: string; message: string },
  ): Promise<Outcome> {
    const { git, settings } = this.#storage;
    const repository = await findRepository(git, top);
    if (repository?.top !== top) {
      const problem = `${top} is not a git repository, so it has no branches.`;
      throw new TurnwiseError({ code: "invalid-input", problem, remedy: "Merge without `branch`." });
    }
    const objects = this.#storage.objectsOf(conversationId);
    const branch = new Branch(git, repository, name);
    return this.#storage.withLock(`repository ${repository.common}`, async () => {
      const tip = await branch.tip();
      const before = (tip && new Map(state.branches).get(name)) ?? state.start;
      const edits = await editsIn(objects, [{ before, after: now.id }]);
      const commit = { edits, message, parent: tip ?? worktree?.head, isNew: tip === undefined };
      return branch.commit({ objects, maxFileBytes: settings.maxFileBytes }, commit);
    });
  }

  async conversationIds(): Promise<string[]> {
    const folder = this.#storage.folder("isolations");
    const names = (await namesOrNone(folder)).filter((name) => name.endsWith(".json"));
    const isolations = await Promise.all(names.map((name) => readJson<Isolation>(join(folder, name))));
    return isolations.flatMap((isolation) => isolation?.conversationId ?? []).sort();
  }

  /** Looks at the folder as it is at this moment. */
  async describe(conversationId: string): Promise<IsolatedFolder | undefined> {
    const isolation = await this.#load(conversationId);
    if (!isolation) return undefined;
    const unmerged = await this.#hasUnmergedWork(isolation).catch(() => true);
    return { conversationId, path: this.#pathOf(isolation), project: isolation.project, unmerged };
  }

  async #hasUnmergedWork(isolation: Isolation): Promise<boolean> {
    const { conversationId, state, worktree } = isolation;
    const root = this.#rootOf(isolation);
    if (!state || !statsOf(root)) return false;
    // There is nothing left to compare it with.
    if (isolation.isOrphan) return true;
    // A repository that was started in it is in no snapshot.
    if (statsOf(join(root, ".git"))?.isDirectory()) return true;

    const objects = this.#storage.objectsOf(conversationId);
    const now = await this.#snapshots.take(objects, root);
    if (now.head !== worktree?.head && now.head !== state.mergedHead) return true;
    const extras = new Map(state.extras);
    for await (const [path, stamp] of stampsOfExtras(root, now.uncovered)) if (extras.get(path) !== stamp) return true;
    for (const before of [state.base, ...new Map(state.branches).values()]) {
      if (await this.#hasSameFiles(objects, before, now.id)) return false;
    }
    return true;
  }

  async #hasSameFiles(objects: Objects, before: string, after: string): Promise<boolean> {
    if (before === after) return true;
    if (filePaths(await editsIn(objects, [{ before, after }])).length > 0) return false;
    // A file that was left out then, and is covered now, is in no edit.
    const [older, newer] = [await entriesOf(objects, before), await entriesOf(objects, after)];
    return ![...newer].some(([path, entry]) => !isUncovered(entry) && isUncovered(older.get(path)));
  }

  /** For a conversation that is being erased. Gives the folder if it has to be kept. */
  async release(conversationId: string): Promise<string[]> {
    const isolation = await this.#load(conversationId);
    if (!isolation?.state || !(await this.describe(conversationId))?.unmerged) {
      await this.remove(conversationId);
      return [];
    }
    await this.#save({ ...isolation, isOrphan: true });
    return [this.#pathOf(isolation)];
  }

  async remove(conversationId: string): Promise<void> {
    const isolation = await this.#load(conversationId);
    if (!isolation) return;
    const root = this.#rootOf(isolation);
    await removeFolder(dirname(root));
    const common = isolation.worktree?.common;
    if (common && statsOf(common)) {
      // It fails for a worktree that was never added. `worktree prune` would also drop the user's own missing ones.
      const forget = (): Promise<unknown> =>
        this.#storage.git(["worktree", "remove", "--force", "--force", root], {
          cwd: common,
          env: { GIT_DIR: common },
          accepts: anyCode,
        });
      await this.#storage.withLock(`repository ${common}`, forget);
    }
    await rm(this.#fileOf(conversationId), { force: true });
  }

  #rootOf({ conversationId, name }: Isolation): string {
    return join(this.#storage.isolated, keyOf(conversationId), name);
  }

  #pathOf(isolation: Isolation): string {
    return join(this.#rootOf(isolation), isolation.prefix);
  }

  #fileOf(conversationId: string): string {
    return join(this.#storage.folder("isolations"), `${keyOf(conversationId)}.json`);
  }

  #load(conversationId: string): Promise<Isolation | undefined> {
    return readJson(this.#fileOf(conversationId));
  }

  #save(isolation: Isolation): Promise<void> {
    return writeJson(this.#fileOf(isolation.conversationId), isolation);
  }
}

function baseFile(objects: Objects, snapshot: string): string {
  return join(objects.path, "bases", `${snapshot}.json`);
}

/** Puts `inner` in the place of all that is under `prefix`. */
function graft(entries: Map<string, Entry>, prefix: string, inner: Map<string, Entry>): void {
  for (const path of entries.keys()) if (prefix === "" || path.startsWith(`${prefix}/`)) entries.delete(path);
  for (const folder of parentsOf(childOf(prefix, "")))
    if (!isFolder(entries.get(folder))) entries.set(folder, PLAIN_FOLDER);
  for (const [path, entry] of inner) entries.set(childOf(prefix, path), entry);
}
