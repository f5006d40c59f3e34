/** Makes the folder that a conversation has to itself. */
import { basename, join } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import type { Folder } from "@turnwise/transcript/files";
import { makePrivateFolder, readJson, statsOf, writeJson } from "../disk.ts";
import { copySnapshot, type Entry, entriesOf, isFolder, isUncovered, PLAIN_FOLDER } from "../listings.ts";
import { byPath, childOf, parentsOf, pathInside } from "../names.ts";
import type { Objects } from "../objects.ts";
import { findRepository } from "../repository.ts";
import { holdsHome } from "../storage.ts";
import { write } from "../write.ts";
import { copyExtras, stampsOfExtras } from "./extras.ts";
import type { Isolation, Parts, State } from "./records.ts";
import { removeIsolated } from "./remove.ts";

interface Source {
  conversationId: string;
  snapshot: string;
}

export async function isolate(
  parts: Parts,
  { conversationId, path }: Folder,
  from: Source | undefined,
): Promise<string> {
  const existing = await parts.records.load(conversationId);
  if (existing?.state && statsOf(parts.records.rootOf(existing))) {
    if (!existing.isOrphan) return parts.records.pathOf(existing);
    throw new TurnwiseError({
      code: "conflict",
      problem: `${parts.records.pathOf(existing)} has the unmerged work of an erased conversation with this id.`,
      remedy: "Use another id, or remove that folder with `prune({ conversationId, force: true })`.",
    });
  }
  if (existing) await removeIsolated(parts, conversationId);

  const project = await parts.storage.rootOf(path);
  const found = await findRepository(parts.storage.git, project);
  const repository = found && !holdsHome(found.top) ? found : undefined;
  const top = repository?.top ?? project;
  const isolation: Isolation = {
    conversationId,
    project,
    name: basename(top),
    prefix: pathInside(top, project) ?? "",
    worktree: repository?.head ? { common: repository.common, head: repository.head } : undefined,
  };
  await parts.journal.recover(top);
  await parts.records.save(isolation);
  try {
    await parts.records.save({ ...isolation, state: await fill(parts, isolation, top, from) });
  } catch (error) {
    await removeIsolated(parts, conversationId);
    throw error;
  }
  return parts.records.pathOf(isolation);
}

async function fill(parts: Parts, isolation: Isolation, top: string, from: Source | undefined): Promise<State> {
  const { git, settings, dir } = parts.storage;
  const { conversationId, prefix, worktree } = isolation;
  const objects = parts.storage.objectsOf(conversationId);
  const root = parts.records.rootOf(isolation);
  const now = await parts.snapshots.take(objects, top);
  const inherited = from && (await copySource(parts, from, objects));
  const entries = await entriesOf(objects, inherited ?? now.id);
  if (from) graft(entries, prefix, await entriesOf(objects, from.snapshot));

  await makePrivateFolder(root);
  if (worktree) {
    // Detached, so that it needs no branch and no line in the repository's config.
    const args = ["worktree", "add", "--quiet", "--detach", "--no-checkout", root, worktree.head];
    await parts.storage.withLock(`repository ${worktree.common}`, () => git(args, { cwd: top }));
    await git(["read-tree", "HEAD"], { cwd: root });
  }
  const edits = [...entries].flatMap(([path, after]) => (isUncovered(after) ? [] : { path, before: undefined, after }));
  await write({ root, objects, maxFileBytes: settings.maxFileBytes }, edits.sort(byPath));
  await copyExtras(objects, { from: top, to: root, dir }, now.uncovered);
  await makePrivateFolder(parts.records.pathOf(isolation));

  const made = await parts.snapshots.take(objects, root);
  const extras: State["extras"] = [];
  for await (const extra of stampsOfExtras(root, made.uncovered)) extras.push(extra);
  const start = inherited ?? made.id;
  return { start, base: start, branches: [], extras };
}

/** Copies the source's snapshot. If the source is isolated, gives its base then, so that its unmerged work counts too. */
async function copySource(
  parts: Parts,
  { conversationId, snapshot }: Source,
  objects: Objects,
): Promise<string | undefined> {
  const source = parts.storage.objectsOf(conversationId);
  await copySnapshot(snapshot, source, objects);
  const base = await readJson<Source>(baseFile(source, snapshot));
  if (base) await copySnapshot(base.snapshot, parts.storage.objectsOf(base.conversationId), objects);
  return base?.snapshot;
}

/** Records what had been merged when a snapshot was taken, for a fork that starts from it. */
export async function noteSnapshot(parts: Parts, objects: Objects, root: string, snapshot: string): Promise<void> {
  // The folder may be another conversation's, which this one shares.
  const owner = await parts.records.around(root);
  if (!owner?.state || owner.isOrphan) return;
  const base: Source = { conversationId: owner.conversationId, snapshot: owner.state.base };
  const file = baseFile(objects, snapshot);
  if (base.snapshot !== (await readJson<Source>(file))?.snapshot) await writeJson(file, base);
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
