/** What a host may do with a conversation's files, between its turns. */

import { readableDiffs } from "@turnwise/tools/gate";
import { type EventBody, type EventType, TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import type { FileChange, Files, Folder, Outcome, Span } from "@turnwise/transcript/files";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Lease, NewConversation, Store } from "@turnwise/transcript/store";
import { invalidInput, notFound } from "../errors.ts";
import { frozen } from "../frozen.ts";
import type { ConversationHead } from "../log/lookup.ts";
import type { Isolate } from "../options.ts";
import { allPages, pagesOf } from "../pages.ts";
import { folderOf } from "../turn/info.ts";
import { type Services, secretMask } from "../turn/services.ts";
import { assertNobodyWorksIn } from "../turn/shared-folder.ts";
import { whileIdle } from "./archive/idle.ts";
import type { Runtime } from "./runtime.ts";

/** One turn, or one action. */
export interface ChangesQuery {
  turnId?: string | undefined;
  activityId?: string | undefined;
}

/** `headMoved` is set if the repository is at another commit than before the changes. No branch is ever moved. */
export type Undone = Outcome & { undone: boolean; headMoved?: true };

export async function changesOf(
  runtime: Runtime,
  stored: NewConversation & { workdir?: string },
  query: ChangesQuery,
): Promise<FileChange[]> {
  const folder = folderOf(stored);
  const spans = await select(runtime.store, stored.id, query);
  const context = { conversationId: stored.id, turnId: query.turnId ?? "", cwd: folder.path, owner: stored.owner };
  const viewer = { context, policy: runtime.policy.movedFrom(stored.workdir && stored.cwd), grants: new Set<string>() };
  const changes: FileChange[] = [];
  for (const { patch, ...change } of await filesOf(runtime).changes(folder, spans.map(spanOf))) {
    // A patch quotes its file, which may be one that nobody may read.
    const source = { name: "changes", isHostTool: true };
    const isShown = patch !== undefined && (await readableDiffs([{ path: change.path, patch }], source, viewer));
    changes.push(isShown ? { ...change, patch } : change);
  }
  return secretMask(runtime).value(changes);
}

export async function fileAfter(
  runtime: Runtime,
  stored: ConversationHead,
  path: string,
  turnId: string,
): Promise<Uint8Array | undefined> {
  const last = (
    await ownEvents(runtime.store, { conversationId: stored.id, turnId, types: ["files.changed"] })
  ).findLast((event) => event.paths.includes(path));
  return last && runtime.options.files?.read(folderOf(stored), spanOf(last), path);
}

/** With no `query`, it takes back the last undo. */
export function undo(
  runtime: Runtime,
  stored: ConversationHead,
  query: ChangesQuery | undefined,
  options: { preview?: boolean | undefined },
): Promise<Undone> {
  const { store } = runtime;
  checkOptionNames("undo()", options, { preview: true }, "invalid-input");
  const preview = Boolean(options.preview);
  const files = filesOf(runtime);
  const folder = folderOf(stored);
  if (query && query.turnId === undefined && query.activityId === undefined)
    throw invalidInput("There is nothing to undo.", "Give a `turnId` or an `activityId`.");
  return whileIdle(runtime, stored.id, async (lease) => {
    const chosen = query ? await select(store, stored.id, query) : [await lastUndo(store, stored.id)];
    if (!preview) await assertNobodyWorksIn(store, folder.path);
    const { span, ...outcome } = await files.revert(folder, chosen.map(spanOf), { preview });
    if (span && outcome.paths.length > 0) {
      const target = query ? { undid: query } : { redo: true as const };
      await record(runtime, lease, {
        type: "files.undone",
        beforeId: span.before,
        afterId: span.after,
        paths: [...outcome.paths],
        ...target,
      });
    }
    const then = chosen[0] && (await seenBefore(store, chosen[0]));
    const headMoved = then?.head !== undefined && then.head !== (await files.snapshot(folder)).head;
    return { undone: !preview && outcome.conflicts.length === 0, ...outcome, ...(headMoved && { headMoved }) };
  });
}

export function merge(
  runtime: Runtime,
  stored: ConversationHead,
  options: Parameters<Files["merge"]>[1],
): Promise<Outcome & { merged: boolean }> {
  checkOptionNames("merge()", options, { branch: true, message: true }, "invalid-input");
  const { id: conversationId, cwd = process.cwd(), workdir } = stored;
  const files = filesOf(runtime);
  if (workdir === undefined)
    throw invalidInput(
      "The conversation is not isolated, so its changes are already in the project.",
      "Start it with `isolate: true`.",
    );
  return whileIdle(runtime, conversationId, async (lease) => {
    await assertNobodyWorksIn(runtime.store, workdir);
    if (options.branch === undefined) await assertNobodyWorksIn(runtime.store, cwd);
    const outcome = await files.merge({ conversationId, path: cwd, workdir }, options);
    const merged = outcome.conflicts.length === 0;
    if (merged)
      await record(runtime, lease, { type: "files.merged", paths: [...outcome.paths], branch: options.branch });
    return { merged, ...outcome };
  });
}

/** Logs what was done to the files between turns. */
async function record(runtime: Runtime, lease: Lease, body: EventBody): Promise<void> {
  const { id: conversationId, lastSeq } = lease.conversation;
  const events = [frozen(JSON.parse(JSON.stringify({ ...body, conversationId, seq: lastSeq + 1, at: Date.now() })))];
  await runtime.store.append(lease, { after: lastSeq, events });
  runtime.engine.announcer.stored(conversationId, events);
}

/** Makes a new conversation's own folder, and gives the event that says so. */
export async function isolate(
  runtime: Services,
  project: Folder,
  how: Isolate,
  from?: Parameters<Files["isolate"]>[1],
): Promise<EventBody<"folder.isolated">> {
  if (how !== true) checkOptionNames("`isolate`", how as object, { setup: true }, "invalid-input");
  const setup = typeof how === "object" ? how.setup : undefined;
  if (setup !== undefined && (typeof setup !== "string" || !setup.trim()))
    throw invalidInput("`isolate.setup` is not a command line.", "Pass one, or leave it out.");
  return { type: "folder.isolated", workdir: await filesOf(runtime).isolate(project, from), ...(setup && { setup }) };
}

/** The snapshot that a fork starts from: at the start of the turn `before`, at the end of `through`, or a new one. */
export async function snapshotFor(
  runtime: Services,
  source: ConversationHead,
  log: readonly TurnwiseEvent[],
  { before, through }: { before?: string | undefined; through?: string | undefined },
): Promise<string> {
  const turnId = before ?? through;
  if (turnId === undefined) return (await filesOf(runtime).snapshot(folderOf(source))).id;
  const seen = log.flatMap((event) =>
    event.type === "files.seen" && event.turnId === turnId && !event.copied ? event : [],
  );
  const { snapshotId } = seen.at(before ? 0 : -1) ?? {};
  if (snapshotId !== undefined) return snapshotId;
  throw noSnapshot("Fork the conversation that ran the turn with `files` set, or leave `isolate` out.");
}

function noSnapshot(remedy: string): TurnwiseError {
  const problem = "This conversation has no snapshot of the files at that turn.";
  return new TurnwiseError({ code: "not-found", problem, remedy });
}

/** Erases the folder of a conversation that could not be stored, and throws why. */
export async function abandon({ store, options }: Services, id: string, error: unknown): Promise<never> {
  // If the conversation might be stored after all, keep the folder. `prune()` can remove it later.
  if (!(await store.get(id).catch(() => true))) await options.files?.erase(id).catch(() => {});
  throw error;
}

function filesOf({ options }: Services): Files {
  if (options.files) return options.files;
  throw new TurnwiseError({
    code: "invalid-config",
    problem: "This orchestrator keeps no snapshots of files.",
    remedy: "Give it `files: checkpoints({ dir })`, from @turnwise/files.",
  });
}

/** The conversation's own file events. Those that a fork copied are left out: they name its original's snapshots. */
async function ownEvents<Type extends EventType>(
  store: Store,
  query: { conversationId: string; turnId?: string | undefined; types: Type[] },
): Promise<TurnwiseEvent<Type>[]> {
  const events = await allPages((cursor) => store.scan({ ...query, cursor, limit: 1000 }));
  return events.filter(({ copied }) => !copied).sort((a, b) => a.seq - b.seq) as TurnwiseEvent<Type>[];
}

/** The last look at the folder before an event. */
async function seenBefore(
  store: Store,
  { conversationId, seq, at }: TurnwiseEvent,
): Promise<TurnwiseEvent<"files.seen"> | undefined> {
  for await (const page of pagesOf((cursor) =>
    store.scan({ types: ["files.seen"], conversationId, until: at, cursor, limit: 10 }),
  ))
    for (const event of page) if (event.type === "files.seen" && event.seq < seq && !event.copied) return event;
  return undefined;
}

async function select(
  store: Store,
  conversationId: string,
  query: ChangesQuery,
): Promise<TurnwiseEvent<"files.changed" | "files.undone">[]> {
  checkOptionNames("A query of changes", query, { turnId: true, activityId: true }, "invalid-input");
  const { turnId, activityId } = query;
  if (turnId === undefined && activityId === undefined)
    return ownEvents(store, { conversationId, types: ["files.changed", "files.undone"] });
  const changed = await ownEvents(store, { conversationId, turnId, types: ["files.changed"] });
  const chosen = changed.filter(({ activityIds }) => activityId === undefined || activityIds.includes(activityId));
  if (chosen.length > 0) return chosen;

  // Throw for an unknown id, so that a typo is not taken for a turn or action that changed nothing.
  const types: EventType[] = ["turn.queued", "activity.upsert", "activity.event"];
  const events = await allPages((cursor) => store.scan({ types, conversationId, turnId, cursor, limit: 1000 }));
  const isIt = (event: EventBody): boolean =>
    event.type === "activity.event"
      ? isIt(event.event)
      : event.type === "activity.upsert" && event.activity.id === activityId;
  const found = activityId === undefined ? events[0] : events.findLast(isIt);
  if (!found) throw activityId === undefined ? notFound("turn", turnId as string) : notFound("activity", activityId);
  // Also throw if actions ran with no snapshots, since they may have changed files.
  const hasRun = events.some((event) => event.type === "activity.upsert" && event.activity.status === "completed");
  if (!hasRun) return [];
  const looks = await ownEvents(store, {
    conversationId,
    turnId: found.turnId,
    types: ["files.seen", "files.changed"],
  });
  if (looks.length > 0) return [];
  throw noSnapshot("Ask the conversation that ran the turn, if it had `files`.");
}

async function lastUndo(store: Store, conversationId: string): Promise<TurnwiseEvent<"files.undone">> {
  const standing: TurnwiseEvent<"files.undone">[] = [];
  for (const event of await ownEvents(store, { conversationId, types: ["files.undone"] })) {
    if (event.redo) standing.pop();
    else standing.push(event);
  }
  const last = standing.at(-1);
  if (last) return last;
  throw new TurnwiseError({
    code: "not-found",
    problem: "There is no undo to take back.",
    remedy: "Call undo() first.",
  });
}

function spanOf({ beforeId, afterId, paths }: EventBody<"files.changed" | "files.undone">): Span {
  return { before: beforeId, after: afterId, paths };
}
