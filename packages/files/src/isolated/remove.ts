/** Tells whether an isolated folder has unmerged work, and removes it. */
import { dirname, join } from "node:path";
import { removeFolder, statsOf } from "../disk.ts";
import { anyCode } from "../git.ts";
import { editsToMerge, filePaths } from "../listings.ts";
import { stampsOfExtras } from "./extras.ts";
import type { Isolation, Parts } from "./records.ts";

/** A folder that a conversation has to itself. */
export interface IsolatedFolder {
  conversationId: string;
  path: string;
  /** The folder that it was made from. */
  project: string;
  /** Whether removing it could lose work. True on any doubt. */
  unmerged: boolean;
}

/** Looks at the folder as it is at this moment. */
export async function describe(parts: Parts, conversationId: string): Promise<IsolatedFolder | undefined> {
  const isolation = await parts.records.load(conversationId);
  if (!isolation) return undefined;
  const unmerged = await hasUnmergedWork(parts, isolation).catch(() => true);
  return { conversationId, path: parts.records.pathOf(isolation), project: isolation.project, unmerged };
}

async function hasUnmergedWork(parts: Parts, isolation: Isolation): Promise<boolean> {
  const { conversationId, state, worktree } = isolation;
  const root = parts.records.rootOf(isolation);
  if (!state || !statsOf(root)) return false;
  // There is nothing left to compare it with.
  if (isolation.isOrphan) return true;
  // A repository that was started in it is in no snapshot.
  if (statsOf(join(root, ".git"))?.isDirectory()) return true;

  const objects = parts.storage.objectsOf(conversationId);
  const now = await parts.snapshots.take(objects, root);
  if (now.head !== worktree?.head && now.head !== state.mergedHead) return true;
  const extras = new Map(state.extras);
  for await (const [path, stamp] of stampsOfExtras(root, now.uncovered)) if (extras.get(path) !== stamp) return true;
  for (const before of [state.base, ...new Map(state.branches).values()]) {
    if (filePaths(await editsToMerge(objects, before, now.id)).length === 0) return false;
  }
  return true;
}

/** For a conversation that is being erased. Gives the folder if it has to be kept. */
export async function release(parts: Parts, conversationId: string): Promise<string[]> {
  const isolation = await parts.records.load(conversationId);
  if (!isolation?.state || !(await describe(parts, conversationId))?.unmerged) {
    await removeIsolated(parts, conversationId);
    return [];
  }
  await parts.records.save({ ...isolation, isOrphan: true });
  return [parts.records.pathOf(isolation)];
}

export async function removeIsolated(parts: Parts, conversationId: string): Promise<void> {
  const isolation = await parts.records.load(conversationId);
  if (!isolation) return;
  const root = parts.records.rootOf(isolation);
  await removeFolder(dirname(root));
  const common = isolation.worktree?.common;
  if (common && statsOf(common)) {
    // It fails for a worktree that was never added. `worktree prune` would also drop the user's own missing ones.
    const forget = (): Promise<unknown> =>
      parts.storage.git(["worktree", "remove", "--force", "--force", root], {
        cwd: common,
        env: { GIT_DIR: common },
        accepts: anyCode,
      });
    await parts.storage.withLock(`repository ${common}`, forget);
  }
  await parts.records.delete(conversationId);
}
