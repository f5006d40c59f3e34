/** `opencode session delete` would leave the text in free pages, in the write-ahead log and in files of output. */
import { open, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { textOf } from "../../http/json.ts";
import { compactDatabases, pathsIn, removeAll } from "../erase-files.ts";
import type { Environment } from "../options.ts";
import { changeDatabase, readDatabase } from "./database.ts";
import { databaseFiles, dataFolder } from "./files.ts";

/** Rebuilding a larger file could lock out a running OpenCode for longer than it waits. */
const maxRebuildBytes = 512 * 2 ** 20;

/** The session and its sub-agents' sessions. */
const family = `WITH RECURSIVE family(id) AS (
  SELECT ? UNION SELECT session.id FROM session JOIN family ON session.parent_id = family.id
) SELECT id FROM family`;

/** Gives the places that may still hold some of the session's text. */
export async function eraseSession(env: Environment, sessionId: string): Promise<string[]> {
  const data = dataFolder(env);
  const left: string[] = [];
  const ids = new Set([sessionId]);
  for (const database of await databaseFiles(env)) {
    const [sessions = [], outputs = []] = await readDatabase(
      database,
      [`SELECT id, slug, time_created, share_url FROM session WHERE id IN (${family})`, sessionId],
      [`SELECT data ->> '$.state.metadata.outputPath' AS path FROM part WHERE session_id IN (${family})`, sessionId],
    );
    const files = [
      ...outputs.map(({ path }) => textOf(path)).filter((path) => dirname(path) === join(data, "tool-output")),
      ...sessions.flatMap(({ id, slug, time_created }) => [
        join(data, "storage", "session_diff", basename(`${id}.json`)),
        join(data, "plans", basename(`${time_created}-${slug}.md`)),
      ]),
    ];
    // These go first, as only the rows say which they are.
    left.push(...(await removeAll(files)));
    for (const { id, share_url } of sessions) {
      ids.add(textOf(id));
      if (share_url) left.push(textOf(share_url));
    }
    left.push(...(await deleteRows(database, sessionId)));
  }
  for (const log of await pathsIn(join(data, "log"))) {
    if (!(await blankLines(log, [...ids]).catch(() => false))) left.push(log);
  }
  return left;
}

/** Also for a session that is gone, since the user or an earlier try may have deleted only its rows. */
async function deleteRows(database: string, sessionId: string): Promise<string[]> {
  await changeDatabase(
    database,
    ["PRAGMA foreign_keys = ON"],
    ["PRAGMA secure_delete = ON"],
    ["BEGIN IMMEDIATE"],
    [`DELETE FROM event_sequence WHERE aggregate_id IN (${family})`, sessionId],
    [`DELETE FROM session WHERE id IN (${family})`, sessionId],
    ["COMMIT"],
  );
  // Earlier versions of its rows lie in free space, which only a rebuild clears.
  return (await stat(database)).size > maxRebuildBytes ? [database, `${database}-wal`] : compactDatabases([database]);
}

/**
 * Overwrites the lines that name one of the sessions, in place, so that a running OpenCode can go on appending.
 * Gives whether that was all: below the level of errors, it also logs commands on lines that name no session.
 */
async function blankLines(log: string, ids: string[]): Promise<boolean> {
  const file = await open(log, "r+");
  try {
    let isClean = true;
    let position = 0;
    let unfinished = "";
    // In this encoding, a character is a byte.
    for await (const chunk of file.createReadStream({ encoding: "latin1", autoClose: false })) {
      const lines = (unfinished + chunk).split("\n");
      unfinished = lines.pop() ?? "";
      for (const line of lines) {
        if (ids.some((id) => line.includes(id))) {
          await file.write(" ".repeat(line.length), position);
          isClean &&= line.includes("level=ERROR");
        }
        position += line.length + 1;
      }
    }
    return isClean;
  } finally {
    await file.close();
  }
}
