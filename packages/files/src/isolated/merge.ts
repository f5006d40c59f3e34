/** Brings an isolated folder's work to the project's files, or to a branch. */
import { posix, resolve } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import type { Folder, Outcome, Snapshot } from "@turnwise/transcript/files";
import { statsOf } from "../disk.ts";
import { unavailable } from "../errors.ts";
import { editsToMerge } from "../listings.ts";
import { pathInside } from "../names.ts";
import { findRepository } from "../repository.ts";
import { Branch } from "./branch.ts";
import type { Isolation, Parts, State } from "./records.ts";

export async function merge(
  parts: Parts,
  { conversationId, path }: Folder,
  options: { branch?: string; message?: string },
): Promise<Outcome> {
  const isolation = await parts.records.load(conversationId);
  if (!isolation?.state || !statsOf(parts.records.rootOf(isolation))) {
    const problem = `The conversation ${conversationId} has no isolated folder.`;
    throw new TurnwiseError({ code: "not-found", problem, remedy: "Start it with `isolate: true`." });
  }
  if (isolation.isOrphan) {
    const problem = `${parts.records.pathOf(isolation)} cannot be merged: its conversation's snapshots were erased.`;
    throw new TurnwiseError({ code: "not-found", problem, remedy: "Copy what you need from it, and then prune it." });
  }
  const { prefix, state } = isolation;
  const top = await topOf(parts, await parts.storage.rootOf(path), prefix);
  const objects = parts.storage.objectsOf(conversationId);
  await parts.journal.recover(parts.records.rootOf(isolation));
  const now = await parts.snapshots.take(objects, parts.records.rootOf(isolation));

  const { branch, message = "Apply the changes of a Turnwise conversation" } = options;
  const { paths, conflicts } =
    branch === undefined
      ? await parts.journal.apply(objects, top, await editsToMerge(objects, state.base, now.id))
      : await commitToBranch(parts, { ...isolation, state }, { top, now, branch, message });
  if (conflicts.length === 0) {
    if (branch === undefined) state.base = now.id;
    else state.branches = [...new Map(state.branches).set(branch, now.id)];
    await parts.records.save({ ...isolation, state: { ...state, mergedHead: now.head } });
  }
  const fromProject = (inTop: string): string => posix.relative(`/${prefix}`, `/${inTop}`);
  return { paths: paths.map(fromProject), conflicts: conflicts.map(fromProject) };
}

/** The project may have moved, so the root of its repository is found from where it is now. */
async function topOf(parts: Parts, project: string, prefix: string): Promise<string> {
  if (prefix === "") return project;
  const top = resolve(project, posix.relative(`/${prefix}`, "/"));
  if (pathInside(top, project) === prefix) return parts.storage.rootOf(top);
  throw unavailable(`${project} is no longer ${prefix} in its repository.`, "Move it back, and merge again.");
}

async function commitToBranch(
  parts: Parts,
  { conversationId, worktree, state }: Isolation & { state: State },
  { top, now, branch: name, message }: { top: string; now: Snapshot; branch: string; message: string },
): Promise<Outcome> {
  const { git, settings } = parts.storage;
  const repository = await findRepository(git, top);
  if (repository?.top !== top) {
    const problem = `${top} is not a git repository, so it has no branches.`;
    throw new TurnwiseError({ code: "invalid-input", problem, remedy: "Merge without `branch`." });
  }
  const objects = parts.storage.objectsOf(conversationId);
  const branch = new Branch(git, repository, name);
  return parts.storage.withLock(`repository ${repository.common}`, async () => {
    const tip = await branch.tip();
    const before = (tip && new Map(state.branches).get(name)) ?? state.start;
    const edits = await editsToMerge(objects, before, now.id);
    const commit = { edits, message, parent: tip ?? worktree?.head, isNew: tip === undefined };
    return branch.commit({ objects, maxFileBytes: settings.maxFileBytes }, commit);
  });
}
