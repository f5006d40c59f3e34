/** Changes a user's folder wholly or not at all. What is about to be done is stored first, so that it can be rolled back. */
import { accessSync, constants, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { messageOf } from "@turnwise/transcript";
import type { Outcome, Span } from "@turnwise/transcript/files";
import { namesOrNone, readJson, statsOf, writeJson } from "./disk.ts";
import { unavailable } from "./errors.ts";
import { type Edit, type Entry, editsIn, filePaths, hasContent, isFolder, isSame, spanOf } from "./listings.ts";
import { onDisk, pathInside, splitName } from "./names.ts";
import type { Objects } from "./objects.ts";
import { fit, Present, plan, type Target } from "./plan.ts";
import type { Storage } from "./storage.ts";
import { draftOf, write } from "./write.ts";

/** One for all folders, since one project can be inside another. */
const LOCK = "writing";

interface Unfinished {
  root: string;
  span: Span;
}

export class Journal {
  readonly #storage: Storage;

  constructor(storage: Storage) {
    this.#storage = storage;
  }

  /** Makes the edits on the folder as it is now, three-way. `span` is absent if nothing was tried. */
  apply(objects: Objects, root: string, edits: readonly Edit[], preview = false): Promise<Outcome & { span?: Span }> {
    const target = { root, objects, maxFileBytes: this.#storage.settings.maxFileBytes };
    return this.#storage.withLock(LOCK, async () => {
      await this.#recover(root);
      const planned = await plan(target, edits);
      const paths = [...new Set([...filePaths(planned.edits), ...planned.conflicts])].sort();
      if (preview || planned.conflicts.length > 0) return { paths, conflicts: planned.conflicts };

      const remedy = "Close what holds the file, or mend its permissions, and try again.";
      const failed = (cause: unknown): Error =>
        unavailable(`No file in ${root} was changed, because one could not be (${messageOf(cause)}).`, remedy, cause);
      try {
        checkWritable(root, planned.edits);
      } catch (cause) {
        throw failed(cause);
      }
      await objects.create();
      const span = await spanOf(objects, planned.edits);
      await writeJson(this.#fileOf(objects), { root, span } satisfies Unfinished);
      try {
        await write(target, planned.edits);
      } catch (cause) {
        await this.#recover(root);
        throw failed(cause);
      }
      await this.forget(objects);
      return { paths, conflicts: [], span };
    });
  }

  /** Rolls back what a crash left half done, in any folder. It throws only if that fails in or around `root`. */
  async recover(root?: string): Promise<void> {
    if ((await this.#unfinished()).length > 0) await this.#storage.withLock(LOCK, () => this.#recover(root));
  }

  forget(objects: Objects): Promise<void> {
    return rm(this.#fileOf(objects), { force: true });
  }

  async #recover(needed: string | undefined): Promise<void> {
    for (const objects of await this.#unfinished()) {
      const unfinished = await readJson<Unfinished>(this.#fileOf(objects));
      // A folder that is not there may be on a drive that comes back.
      if (!unfinished || !statsOf(unfinished.root)) continue;
      const { root, span } = unfinished;
      try {
        await rollBack({ root, objects, maxFileBytes: this.#storage.settings.maxFileBytes }, span);
        await this.forget(objects);
      } catch (cause) {
        if (!needed || (pathInside(root, needed) ?? pathInside(needed, root)) === undefined) continue;
        const problem = `An undo or merge in ${root} is half done, and could not be rolled back (${messageOf(cause)}).`;
        throw unavailable(problem, "Free the file or the disk. The next call rolls it back.", cause);
      }
    }
  }

  async #unfinished(): Promise<Objects[]> {
    const names = (await namesOrNone(this.#storage.folder("unfinished"))).filter((name) => name.endsWith(".json"));
    return names.map((name) => this.#storage.objectsAt(basename(name, ".json")));
  }

  #fileOf(objects: Objects): string {
    return join(this.#storage.folder("unfinished"), `${basename(objects.path)}.json`);
  }
}

function checkWritable(root: string, edits: readonly Edit[]): void {
  const edited = new Set(edits.map(({ path }) => path));
  for (const folder of new Set(edits.map(({ path }) => splitName(path)[0]))) {
    if (!edited.has(folder)) accessSync(onDisk(root, folder), constants.W_OK);
  }
}

/** Puts back each path that is as the edits left it. One that the user has changed since the crash is theirs. */
async function rollBack(target: Target, span: Span): Promise<void> {
  const edits = await editsIn(target.objects, [span]);
  const withDrafts = new Present(target);
  const drafts = edits.flatMap(({ path, before, after }) =>
    [before, after].filter(hasContent).map((entry) => draftOf(path, entry)),
  );
  for (const draft of drafts) {
    if (isFolder(await withDrafts.at(splitName(draft)[0]))) rmSync(onDisk(target.root, draft), { force: true });
  }

  const present = new Present(target);
  const wanted = new Map<string, Entry | undefined>();
  for (const { path, before, after } of edits) {
    const current = await present.at(path);
    // A folder is made, or makes way, in more than one step.
    const isBetween = (isFolder(before) || isFolder(after)) && (!current || isFolder(current));
    if (isSame(current, after) || isBetween) wanted.set(path, before);
  }
  await write(target, (await fit(present, wanted)).edits);
}
