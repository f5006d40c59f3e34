/** Removes what Codex keeps of one thread, and of its sub-agents. */
import { basename, join } from "node:path";
import { isTurnwiseError } from "@turnwise/transcript";
import { compactDatabases, dropLines, filesMentioning, pathsIn, removeAll } from "../agent/erase-files.ts";
import type { Environment } from "../agent/index.ts";
import type { Config, ThreadInfo } from "./protocol.ts";
import type { AppServer } from "./server.ts";

/** Resolves to the files that may still hold some of its text. */
export async function eraseSession(server: AppServer, env: Environment, threadId: string): Promise<string[]> {
  const { home } = server;
  // Anything shorter would be part of other threads' names.
  if (!/^[\da-f-]{36}$/.test(threadId)) return [];
  const { config } = await server.request<{ config: Config }>("config/read", {});
  const databases = (await pathsIn(config.sqlite_home ?? env.CODEX_SQLITE_HOME ?? home)).filter((path) =>
    /_\d+\.sqlite$/.test(path),
  );
  const kept = await deleteThread(server, threadId);
  if (kept) return [kept, ...databases];

  // Prompts that were typed in a terminal, the names that the thread was given, and the images that it made.
  const lists = ["history.jsonl", "session_index.jsonl"].map((name) => join(home, name));
  const inside = (await Promise.all((await pathsIn(home)).map(pathsIn))).flat();
  return [
    ...(await dropLines(lists, ({ session_id, id }) => (session_id ?? id) === threadId)),
    ...(await removeAll(inside.filter((path) => basename(path).startsWith(threadId)))),
    // Also when the thread was already gone, so that a second try finishes what the first could not.
    ...(await compactDatabases(databases)),
    // Its memories are the user's, and mix what several threads taught it.
    ...(await filesMentioning([join(home, "memories")], threadId)),
  ];
}

/** Gives the thread's file if Codex keeps it, because it is open in a terminal or a fork of the user's begins with it. */
async function deleteThread(server: AppServer, threadId: string): Promise<string | undefined> {
  try {
    await server.request("thread/delete", { threadId });
    return undefined;
  } catch (error) {
    if (!isTurnwiseError(error, "bad-request")) throw error;
    const found = await server.request<{ thread: ThreadInfo }>("thread/read", { threadId }).catch(() => undefined);
    if (found?.thread.path) return found.thread.path;
    if (/no rollout found|not found/.test(error.message)) return undefined;
    throw error;
  }
}
