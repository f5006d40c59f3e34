/** The commands that show, take back and merge what conversations did to the files. */
import type { Conversation, Orchestrator } from "@turnwise/core";
import { TurnwiseError } from "@turnwise/transcript";
import type { FileChange, Outcome } from "@turnwise/transcript/files";
import type { Command } from "commander";
import { openApp } from "../app.ts";
import { checkpointsOf } from "../checkpoints.ts";
import { loadSetup } from "../setup.ts";
import { printable, printablePath, table, warn } from "../terminal/text.ts";
import { withConfigFlag, withStoreFlag } from "./flags.ts";

interface Flags {
  config?: string;
  store?: string;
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
    withStoreFlag(withConfigFlag(program.command(name).description(description)))
      .option("-c, --conversation <id>", which)
      .action(async (flags: Flags) => {
        const setup = await loadSetup(flags.config);
        const { app } = await openApp(setup, { providers: [], plugins: [], attended: false, store: flags.store });
        await work(app, flags).finally(() => app.close());
      });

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
  const chat = await chosen(app, flags);
  const changes = await chat.changes({ turnId: flags.turn, activityId: flags.action });
  // As when it is piped to `head`.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
  if (flags.json) process.stdout.write(`${JSON.stringify(changes)}\n`);
  else if (changes.length === 0) process.stderr.write("No changes.\n");
  else for (const change of changes) process.stdout.write(textOf(change));
}

/** A file or a pipe gets the patch exactly, so that it can be applied. */
function textOf({ path, kind, patch }: FileChange): string {
  const heading = `# ${kind} ${printablePath(path)}${patch ? "" : " (no patch to show)"}\n`;
  return heading + (process.stdout.isTTY ? printable(patch ?? "") : (patch ?? ""));
}

async function undo(app: Orchestrator, flags: Flags): Promise<void> {
  const { turn, action, preview } = flags;
  const chat = await chosen(app, flags);
  const isNamed = turn !== undefined || action !== undefined;
  const what = isNamed ? { turnId: turn, activityId: action } : { turnId: await lastTurnToUndo(chat) };
  const outcome = await chat.undo(what, { preview });
  report(preview ? "Would undo" : "Undid", outcome);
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
  report("Restored", await (await chosen(app, flags)).redo());
}

async function merge(app: Orchestrator, { conversation, store, branch, message }: Flags): Promise<void> {
  const chat = await chosen(app, { conversation: conversation ?? (await onlyUnmerged(store)) });
  report(branch === undefined ? "Merged" : "Committed", await chat.merge({ branch, message }));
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
  else process.stdout.write(table(rows));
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

async function chosen(app: Orchestrator, { conversation: id }: Flags): Promise<Conversation> {
  const info =
    id === undefined
      ? (await app.conversations.list({ cwd: process.cwd(), limit: 1 })).items[0]
      : await app.conversations.get(id);
  if (info) return app.conversation({ id: info.id });
  const problem = id === undefined ? "No conversation has worked in this folder." : `There is no conversation "${id}".`;
  throw notFound(problem, "Name one with --conversation, and give the --store that it ran with.");
}

function report(verb: string, { paths, conflicts }: Outcome): void {
  if (conflicts.length > 0) {
    for (const path of conflicts) process.stderr.write(`Conflict: ${printablePath(path)}\n`);
    process.stderr.write("These files have been edited since, so no file was touched.\n");
    process.exitCode = 1;
  } else if (paths.length === 0) process.stderr.write("No file differs.\n");
  else for (const path of paths) process.stdout.write(`${verb} ${printablePath(path)}\n`);
}

function notFound(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "not-found", problem, remedy });
}
