/** The commands that show, take back and merge what conversations did to the files. */
import type { Conversation, Orchestrator } from "@turnwise/core";
import { TurnwiseError } from "@turnwise/transcript";
import type { FileChange, Outcome } from "@turnwise/transcript/files";
import type { Command } from "commander";
import { checkpointsOf } from "../checkpoints.ts";
import { printable, printablePath, table, warn } from "../terminal/text.ts";
import { addStoreCommand, conversationIn, notFound, print, type StoreFlags, withStore } from "./stored.ts";

interface Flags extends StoreFlags {
  conversation?: string;
  turn?: string;
  action?: string;
  json?: boolean;
  preview?: boolean;
  branch?: string;
  message?: string;
  prune?: boolean;
  force?: boolean;
}

export function addFileCommands(program: Command): void {
  const add = (
    name: string,
    description: string,
    work: (app: Orchestrator, flags: Flags) => Promise<void>,
    which = "default: the latest in this folder",
  ): Command =>
    addStoreCommand(program, name, description)
      .option("-c, --conversation <id>", which)
      .action((flags: Flags) => withStore(flags, (app) => work(app, flags)));

  add("diff", "Show what a conversation did to the files", diff)
    .option("--turn <id>", "only this turn")
    .option("--action <id>", "only this action")
    .option("--json", "print the changes as JSON");
  add("undo", "Take back the last turn that changed files, and keep later edits", undo)
    .option("--turn <id>", "this turn")
    .option("--action <id>", "this action alone")
    .option("--preview", "name the files, and touch none");
  add("redo", "Take back the last undo", redo);
  add("merge", "Apply an isolated conversation's changes to the project", merge, "default: the one with unmerged work")
    .option("--branch <name>", "commit them there, and leave the project's files alone")
    .option("--message <text>", "the commit's message");
  add("isolated", "List the folders of isolated conversations", isolated, "only this conversation's")
    .option("--prune", "remove those that have no unmerged work")
    .option("--force", "with --prune and --conversation, remove it with its unmerged work");
}

async function diff(app: Orchestrator, flags: Flags): Promise<void> {
  const chat = await conversationIn(app, flags.conversation);
  const changes = await chat.changes({ turnId: flags.turn, activityId: flags.action });
  if (flags.json) await print([`${JSON.stringify(changes)}\n`]);
  else if (changes.length === 0) process.stderr.write("No changes.\n");
  else await print(changes.map(textOf));
}

/** A file or a pipe gets the patch exactly, so that it can be applied. */
function textOf({ path, kind, patch }: FileChange): string {
  const heading = `# ${kind} ${printablePath(path)}${patch ? "" : " (no patch to show)"}\n`;
  return heading + (process.stdout.isTTY ? printable(patch ?? "") : (patch ?? ""));
}

async function undo(app: Orchestrator, flags: Flags): Promise<void> {
  const { turn, action, preview } = flags;
  const chat = await conversationIn(app, flags.conversation);
  const isNamed = turn !== undefined || action !== undefined;
  const what = isNamed ? { turnId: turn, activityId: action } : { turnId: await lastTurnToUndo(chat) };
  const outcome = await chat.undo(what, { preview });
  await report(preview ? "Would undo" : "Undid", outcome);
  if (outcome.headMoved) warn("The repository is at another commit than it was then. Undo changes files, not commits.");
}

/** The last turn that changed files and is not undone, so that each `undo` goes one further back. */
async function lastTurnToUndo(chat: Conversation): Promise<string> {
  const log = (await chat.events()).filter(({ copied }) => !copied);
  const undone: (string | undefined)[] = [];
  for (const event of log.filter((each) => each.type === "files.undone")) {
    if (event.redo) undone.pop();
    else undone.push(event.undid?.activityId === undefined ? event.undid?.turnId : undefined);
  }
  const turnId = log.findLast((event) => event.type === "files.changed" && !undone.includes(event.turnId))?.turnId;
  if (turnId !== undefined) return turnId;
  throw notFound(`The conversation "${chat.id}" has no changes to undo.`, "Name another with --conversation.");
}

async function redo(app: Orchestrator, flags: Flags): Promise<void> {
  await report("Restored", await (await conversationIn(app, flags.conversation)).redo());
}

async function merge(app: Orchestrator, { conversation, store, branch, message }: Flags): Promise<void> {
  const chat = await conversationIn(app, conversation ?? (await onlyUnmerged(store)));
  await report(branch === undefined ? "Merged" : "Committed", await chat.merge({ branch, message }));
}

/** After `compare` there are several, and the latest is not the best. */
async function onlyUnmerged(store: string | undefined): Promise<string> {
  const folders = await checkpointsOf(store).isolated();
  const [only, ...others] = folders.filter(({ project, unmerged }) => unmerged && project === process.cwd());
  if (only && others.length === 0) return only.conversationId;
  throw new TurnwiseError({
    code: "invalid-input",
    problem: `${only ? "More than one" : "No"} isolated conversation of this folder has unmerged work.`,
    remedy: "Name one with --conversation. turnwise isolated lists them.",
  });
}

async function isolated(app: Orchestrator, { store, conversation, prune, force }: Flags): Promise<void> {
  if (force && !(prune && conversation !== undefined)) {
    const remedy = "Give it with --prune and --conversation.";
    throw new TurnwiseError({ code: "invalid-input", problem: "--force removes one named folder.", remedy });
  }
  const files = checkpointsOf(store);
  const folders = (await files.isolated()).filter(({ conversationId: id }) => id === (conversation ?? id));
  if (folders.length === 0 && conversation !== undefined)
    throw notFound(`"${conversation}" has no isolated folder.`, "turnwise isolated lists them.");
  const rows = [["CONVERSATION", "STATE", "PROJECT", "FOLDER"]];
  for (const { conversationId, project, path, unmerged } of folders) {
    let state = unmerged ? "unmerged" : "clean";
    if (await isInUse(app, path)) state = "in use";
    else if (prune && (await files.prune({ conversationId, force })).removed.length > 0) state = "removed";
    if (prune && conversation !== undefined && state !== "removed") process.exitCode = 1;
    rows.push([conversationId, state, project, path].map(printablePath));
  }
  if (folders.length === 0) process.stderr.write("There are no isolated folders.\n");
  else await print([table(rows)]);
}

/** A fork may share the folder, so every unfinished conversation counts. */
async function isInUse(app: Orchestrator, folder: string): Promise<boolean> {
  for (const status of ["running", "waiting"] as const) {
    let cursor: string | undefined;
    do {
      const page = await app.conversations.list({ status, cursor });
      if (page.items.some(({ workdir }) => workdir === folder)) return true;
      cursor = page.cursor;
    } while (cursor !== undefined);
  }
  return false;
}

async function report(verb: string, { paths, conflicts }: Outcome): Promise<void> {
  if (conflicts.length > 0) {
    for (const path of conflicts) process.stderr.write(`Conflict: ${printablePath(path)}\n`);
    process.stderr.write("These files have been edited since, so no file was touched.\n");
    process.exitCode = 1;
  } else if (paths.length === 0) process.stderr.write("No file differs.\n");
  else await print(paths.map((path) => `${verb} ${printablePath(path)}\n`));
}
