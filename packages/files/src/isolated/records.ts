/** What is stored about isolated folders, and where they are. */
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { namesOrNone, readJson, writeJson } from "../disk.ts";
import type { Journal } from "../journal.ts";
import { keyOf, pathInside } from "../names.ts";
import type { Snapshots } from "../snapshots.ts";
import type { Storage } from "../storage.ts";

/** What the functions in this folder work with. Their callers hold the conversation's lock. */
export interface Parts {
  storage: Storage;
  snapshots: Snapshots;
  journal: Journal;
  records: Records;
}

/** In a repository, the folder is a copy of the whole work tree, and the snapshots in `state` are of all of it. */
export interface Isolation {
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

export interface State {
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

export class Records {
  readonly #folder: string;
  readonly #isolated: string;

  constructor(storage: Storage) {
    this.#folder = storage.folder("isolations");
    this.#isolated = storage.isolated;
  }

  rootOf({ conversationId, name }: Isolation): string {
    return join(this.#isolated, keyOf(conversationId), name);
  }

  pathOf(isolation: Isolation): string {
    return join(this.rootOf(isolation), isolation.prefix);
  }

  load(conversationId: string): Promise<Isolation | undefined> {
    return readJson(this.#fileOf(keyOf(conversationId)));
  }

  /** The isolated folder that a path is in. */
  async around(path: string): Promise<Isolation | undefined> {
    const key = pathInside(this.#isolated, path)?.split("/")[0];
    return key ? readJson(this.#fileOf(key)) : undefined;
  }

  save(isolation: Isolation): Promise<void> {
    return writeJson(this.#fileOf(keyOf(isolation.conversationId)), isolation);
  }

  delete(conversationId: string): Promise<void> {
    return rm(this.#fileOf(keyOf(conversationId)), { force: true });
  }

  async conversationIds(): Promise<string[]> {
    const names = (await namesOrNone(this.#folder)).filter((name) => name.endsWith(".json"));
    const isolations = await Promise.all(names.map((name) => readJson<Isolation>(join(this.#folder, name))));
    return isolations.flatMap((isolation) => isolation?.conversationId ?? []).sort();
  }

  #fileOf(key: string): string {
    return join(this.#folder, `${key}.json`);
  }
}
