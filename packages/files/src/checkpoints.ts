import { isTurnwiseError, messageOf, TurnwiseError } from "@turnwise/transcript";
import type { Files, Folder } from "@turnwise/transcript/files";
import { checkOptionNames } from "@turnwise/transcript/options";
import { changesOf } from "./changes.ts";
import { unavailable } from "./errors.ts";
import { isolate, noteSnapshot } from "./isolated/make.ts";
import { merge } from "./isolated/merge.ts";
import { Records } from "./isolated/records.ts";
import { describe, type IsolatedFolder, release, removeIsolated } from "./isolated/remove.ts";
import { Journal } from "./journal.ts";
import { editsIn, filePaths } from "./listings.ts";
import { type CheckpointsOptions, settingsOf } from "./options.ts";
import { Snapshots } from "./snapshots.ts";
import { Storage } from "./storage.ts";

/** Which isolated folders to remove. */
export interface PruneOptions {
  /** Only this conversation's. */
  conversationId?: string;
  /** Also if it has unmerged work, which is then lost. It needs `conversationId`. */
  force?: boolean;
}

/** What to give an orchestrator as `files`. */
export interface Checkpoints extends Files {
  /** Every isolated folder, also those that were kept when their conversation was erased. */
  isolated(): Promise<IsolatedFolder[]>;
  /** Removes the isolated folders that have no unmerged work. Call it while no turn runs in them. */
  prune(options?: PruneOptions): Promise<{ removed: IsolatedFolder[]; kept: IsolatedFolder[] }>;
  /** Waits for the calls that are under way. */
  close(): Promise<void>;
}

/** Keeps snapshots of conversations' folders under `dir`. It needs git, and no repository. */
export function checkpoints(options: CheckpointsOptions): Checkpoints {
  const storage = new Storage(settingsOf(options));
  const snapshots = new Snapshots(storage);
  const journal = new Journal(storage);
  const records = new Records(storage);
  const parts = { storage, snapshots, journal, records };
  const running = new Set<Promise<unknown>>();
  const queues = new Map<string, Promise<unknown>>();
  let isPrepared = false;

  /** Every call goes through this: it prepares `dir`, gives failures a code, and is waited for by `close()`. */
  function call<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = (async (): Promise<Result> => {
      try {
        if (!isPrepared) await storage.prepare().then(() => journal.recover());
        isPrepared = true;
        return await work();
      } catch (cause) {
        if (isTurnwiseError(cause)) throw cause;
        const remedy = "Check that the disk has room, and that you may read and write there.";
        throw unavailable(`Checkpoints failed (${messageOf(cause)}).`, remedy, cause);
      }
    })();
    const done: Promise<unknown> = Promise.allSettled([result]).then(() => running.delete(done));
    running.add(done);
    return result;
  }

  /** One call at a time for a conversation: in the order of calling in this process, and by a lock among processes. */
  function inTurn<Result>(conversationId: string, work: () => Promise<Result>): Promise<Result> {
    const previous = queues.get(conversationId);
    const result = call(async () => {
      await previous;
      return storage.withLock(`conversation ${conversationId}`, work);
    });
    const done: Promise<unknown> = Promise.allSettled([result]).then(
      () => queues.get(conversationId) === done && queues.delete(conversationId),
    );
    queues.set(conversationId, done);
    return result;
  }

  return {
    dataPaths: [storage.snapshots],

    snapshot: ({ conversationId, path }) =>
      inTurn(conversationId, async () => {
        const root = await storage.rootOf(path);
        await journal.recover(root);
        const objects = storage.objectsOf(conversationId);
        const snapshot = await snapshots.take(objects, root);
        await noteSnapshot(parts, objects, root, snapshot.id);
        return snapshot;
      }),

    paths: ({ conversationId }, span) =>
      call(async () => filePaths(await editsIn(storage.objectsOf(conversationId), [span]))),

    changes: ({ conversationId }, spans) =>
      inTurn(conversationId, async () => {
        const objects = storage.objectsOf(conversationId);
        return changesOf(objects, await editsIn(objects, spans));
      }),

    read: ({ conversationId }, span, path) =>
      inTurn(conversationId, async () => {
        const objects = storage.objectsOf(conversationId);
        const entry = (await editsIn(objects, [span])).find((edit) => edit.path === path)?.after;
        return entry?.type === "file" ? (await objects.read([entry.id]))(entry.id) : undefined;
      }),

    revert: ({ conversationId, path }, spans, { preview }) =>
      inTurn(conversationId, async () => {
        const objects = storage.objectsOf(conversationId);
        const backwards = spans.map((span) => ({ ...span, before: span.after, after: span.before })).reverse();
        return journal.apply(objects, await storage.rootOf(path), await editsIn(objects, backwards), preview);
      }),

    isolate: (project, from) => inTurn(project.conversationId, () => isolate(parts, project, from)),

    merge: ({ workdir, ...project }: Folder & { workdir?: string }, given) =>
      call(async () => {
        checkOptionNames("merge()", given, { branch: true, message: true }, "invalid-input");
        // A fork may share the folder of the conversation that it was made for, and so what has been merged from it.
        const { conversationId } = (workdir && (await records.around(workdir))) || project;
        return inTurn(conversationId, () => merge(parts, { ...project, conversationId }, given ?? {}));
      }),

    erase: (conversationId) =>
      inTurn(conversationId, async () => {
        const objects = storage.objectsOf(conversationId);
        await journal.recover();
        const kept = await release(parts, conversationId);
        await journal.forget(objects);
        await storage.discard(objects.path);
        snapshots.forget(objects);
        return kept;
      }),

    isolated: () =>
      call(async () => {
        const folders: (IsolatedFolder | undefined)[] = [];
        for (const id of await records.conversationIds()) folders.push(await inTurn(id, () => describe(parts, id)));
        return folders.filter((folder) => folder !== undefined);
      }),

    prune: (given) =>
      call(async () => {
        const { conversationId, force } = pruneOptionsOf(given);
        const [removed, kept]: [IsolatedFolder[], IsolatedFolder[]] = [[], []];
        for (const id of conversationId === undefined ? await records.conversationIds() : [conversationId]) {
          await inTurn(id, async () => {
            const folder = await describe(parts, id);
            if (!folder) return;
            const isKept = folder.unmerged && force !== true;
            if (!isKept) await removeIsolated(parts, id);
            (isKept ? kept : removed).push(folder);
          });
        }
        return { removed, kept };
      }),

    async close(): Promise<void> {
      while (running.size > 0) await Promise.all(running);
      snapshots.forget();
    },
  };
}

function pruneOptionsOf(options: PruneOptions = {}): PruneOptions {
  checkOptionNames("prune()", options, { conversationId: true, force: true }, "invalid-input");
  if (!options.force || options.conversationId !== undefined) return options;
  const problem = "prune() would lose the unmerged work of every conversation.";
  throw new TurnwiseError({ code: "invalid-input", problem, remedy: "Give `conversationId` with `force`." });
}
