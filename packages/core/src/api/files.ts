/** What a host may do with a conversation's files, between its turns. */
import { readableDiffs } from "@turnwise/tools/gate";
import { type EventBody, TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import type { FileChange, Files, Folder, Outcome, Span } from "@turnwise/transcript/files";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { ConversationInfo, NewConversation, Store } from "@turnwise/transcript/store";
import { invalidInput, notFound } from "../errors.ts";
import { frozen } from "../frozen.ts";
import type { Isolate } from "../options.ts";
import { allPages } from "../pages.ts";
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

type FileEvent = TurnwiseEvent<"files.seen" | "files.changed" | "files.undone">;

export async function changesOf(
  runtime: Runtime,
  stored: NewConversation & { workdir?: string },
  query: ChangesQuery,
): Promise<FileChange[]> {
  const folder = folderOf(stored);
  const spans = await select(runtime.store, stored.id, await fileEvents(runtime.store, stored.id), query);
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
  stored: ConversationInfo,
  path: string,
  turnId: string,
): Promise<Uint8Array | undefined> {
  const last = (await fileEvents(runtime.store, stored.id)).findLast(
    (event) => event.type === "files.changed" && event.turnId === turnId && event.paths.includes(path),
  );
  return last?.type === "files.changed" ? runtime.options.files?.read(folderOf(stored), spanOf(last), path) : undefined;
}

/** With no `query`, it takes back the last undo. */
export function undo(
  runtime: Runtime,
  stored: ConversationInfo,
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
    const log = await fileEvents(store, stored.id);
    const chosen = query ? await select(store, stored.id, log, query) : [lastUndo(log)];
    if (!preview) await assertNobodyWorksIn(store, folder.path);
    const { span, ...outcome } = await files.revert(folder, chosen.map(spanOf), { preview });
    if (span && outcome.paths.length > 0) {
      const { lastSeq } = lease.conversation;
      const target = query ? { undid: query } : { redo: true as const };
      const body = {
        type: "files.undone",
        beforeId: span.before,
        afterId: span.after,
        paths: [...outcome.paths],
        ...target,
      } as const;
      const events = [
        frozen(JSON.parse(JSON.stringify({ ...body, conversationId: stored.id, seq: lastSeq + 1, at: Date.now() }))),
      ];
      await store.append(lease, { after: lastSeq, events });
      runtime.engine.announcer.stored(stored.id, events);
    }
    const then = log.findLast((event) => event.type === "files.seen" && event.seq < (chosen[0]?.seq ?? 0));
    const headMoved =
      then?.type === "files.seen" && then.head !== undefined && then.head !== (await files.snapshot(folder)).head;
    return { undone: !preview && outcome.conflicts.length === 0, ...outcome, ...(headMoved && { headMoved }) };
  });
}

export function merge(
  runtime: Runtime,
  stored: ConversationInfo,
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
  return whileIdle(runtime, conversationId, async () => {
    await assertNobodyWorksIn(runtime.store, workdir);
    if (options.branch === undefined) await assertNobodyWorksIn(runtime.store, cwd);
    const outcome = await files.merge({ conversationId, path: cwd, workdir }, options);
    return { merged: outcome.conflicts.length === 0, ...outcome };
  });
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
  source: ConversationInfo,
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
async function fileEvents(store: Store, conversationId: string): Promise<FileEvent[]> {
  const types = ["files.seen", "files.changed", "files.undone"] as const;
  const events = await allPages((cursor) => store.scan({ types: [...types], conversationId, cursor, limit: 1000 }));
  return (events as FileEvent[]).filter(({ copied }) => !copied).sort((a, b) => a.seq - b.seq);
}

async function select(
  store: Store,
  conversationId: string,
  log: FileEvent[],
  query: ChangesQuery,
): Promise<TurnwiseEvent<"files.changed" | "files.undone">[]> {
  checkOptionNames("A query of changes", query, { turnId: true, activityId: true }, "invalid-input");
  const { turnId, activityId } = query;
  const spans = log.filter((event) => event.type !== "files.seen");
  if (turnId === undefined && activityId === undefined) return spans;
  const chosen = spans.filter(
    (event) =>
      event.type === "files.changed" &&
      event.turnId === (turnId ?? event.turnId) &&
      (activityId === undefined || event.activityIds.includes(activityId)),
  );
  if (chosen.length > 0) return chosen;
  // Throw for an unknown id, so that a typo is not taken for a turn or action that changed nothing.
  const events = (await store.read(conversationId)).filter((event) => event.turnId === (turnId ?? event.turnId));
  const isIt = (event: EventBody): boolean =>
    event.type === "activity.event"
      ? isIt(event.event)
      : event.type === "activity.upsert" && event.activity.id === activityId;
  const found = activityId === undefined ? events[0] : events.find(isIt);
  if (!found) throw activityId === undefined ? notFound("turn", turnId as string) : notFound("activity", activityId);
  // Also throw if actions ran with no snapshots, since they may have changed files.
  const hasRun = events.some((event) => event.type === "activity.upsert" && event.activity.status === "completed");
  if (!hasRun || log.some((event) => event.turnId === found.turnId)) return [];
  throw noSnapshot("Ask the conversation that ran the turn, if it had `files`.");
}

function lastUndo(log: FileEvent[]): TurnwiseEvent<"files.undone"> {
  const standing: TurnwiseEvent<"files.undone">[] = [];
  for (const event of log.filter((each) => each.type === "files.undone")) {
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
