/** The commands that list, show, export and delete stored conversations. */
import type { Conversation, ConversationInfo, Orchestrator } from "@turnwise/core";
import type { Provider } from "@turnwise/transcript/provider";
import { type Command, InvalidArgumentError, Option } from "commander";
import { Keys } from "../keys.ts";
import type { Setup } from "../setup.ts";
import { oneLine, printable, printablePath, table, warn } from "../terminal/text.ts";
import { allProviders } from "../workspace/providers.ts";
import { addStoreCommand, conversationIn, noConversation, print, type StoreFlags, withStore } from "./stored.ts";

interface Flags extends StoreFlags {
  json?: boolean;
}

export function addConversationCommands(program: Command): void {
  const add = (name: string, description: string, json: string): Command =>
    addStoreCommand(program, name, description).option("--json", json);

  add("list", "List conversations, the latest first", "print them as a JSON list")
    .option("--search <text>", "only those with these words in their title or messages")
    .option("--limit <count>", "at most this many", count, 50)
    .action((flags) => withStore(flags, (app) => list(app, flags)));
  add("show <id>", "Print a conversation", "print its fields and turns as JSON").action((id, flags) =>
    withStore(flags, async (app) => show(await conversationIn(app, id), flags)),
  );
  add("export <id>", "Print a conversation as JSON lines, which can be imported", "the same, since that is JSON")
    .addOption(new Option("--markdown", "print Markdown instead").conflicts("json"))
    .action((id, flags) => withStore(flags, async (app) => exportTo(await conversationIn(app, id), flags.markdown)));
  add(
    "delete <id>",
    "Erase a conversation, with its snapshots, memories and agents' sessions",
    "print what was left as JSON",
  )
    // An agent's sessions are erased through its provider.
    .action((id, flags) => withStore(flags, (app) => remove(app, id, flags), everyProvider));
}

function everyProvider(setup: Setup): Provider[] {
  // Erasing needs no key, and the keyring may ask to be unlocked.
  return allProviders(setup, new Keys({ TURNWISE_KEYRING: "off" }));
}

async function list(app: Orchestrator, flags: Flags & { search?: string; limit: number }): Promise<void> {
  const { search, limit, json } = flags;
  const items: ConversationInfo[] = [];
  let cursor: string | undefined;
  do {
    const page = await app.conversations.list({ search, cursor, limit: Math.min(limit - items.length, 200) });
    items.push(...page.items);
    cursor = page.cursor;
  } while (cursor !== undefined && items.length < limit);

  if (json) await print([`${JSON.stringify(items)}\n`]);
  else if (items.length > 0) await print([table([["ID", "UPDATED", "STATUS", "TITLE"], ...items.map(rowOf)])]);
  else process.stderr.write(search ? "No conversation has those words.\n" : "There are no conversations.\n");
  if (cursor !== undefined) warn(`These are the latest ${limit}. Raise --limit to see more.`);
}

function rowOf({ id, updatedAt, status, title = "" }: ConversationInfo): string[] {
  // Swedish dates are year first, in local time.
  const updated = new Date(updatedAt).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" });
  return [printablePath(id), updated, status, oneLine(title, 60)];
}

async function show(chat: Conversation, { json }: Flags): Promise<void> {
  if (!json) return print([printable(await chat.export("markdown"))]);
  const [info, { turns }] = await Promise.all([chat.info(), chat.state()]);
  await print([`${JSON.stringify({ ...info, turns })}\n`]);
}

/** A file gets the text as it is, but a terminal would obey the escapes in it. */
async function exportTo(chat: Conversation, markdown?: boolean): Promise<void> {
  await (markdown && process.stdout.isTTY ? show(chat, {}) : print(chat.exportStream(markdown ? "markdown" : "jsonl")));
}

async function remove(app: Orchestrator, id: string, { json }: Flags): Promise<void> {
  // A delete that was cut off may have removed the conversation and not yet its bytes. Repeating it finishes that.
  if (!(await app.conversations.get(id))) {
    await app.conversation({ id }).delete();
    throw noConversation(id);
  }
  const chat = app.conversation({ id });
  const { left } = await chat.delete();
  if (json) return print([`${JSON.stringify({ id: chat.id, deleted: true, left })}\n`]);
  await print([`Deleted ${printablePath(chat.id)}\n`]);
  for (const { reason, provider, sessionId, files = [] } of left)
    warn(`Not erased (${reason}): ${[provider, sessionId, ...files].filter(Boolean).join(" ")}`);
}

function count(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1.");
}
