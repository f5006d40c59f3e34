/** `opencode session delete` would leave the text in free pages, in the write-ahead log and in files of output. */
import { open, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { JsonObject } from "@turnwise/transcript";
import { listOf, objectOf, parseJson, textOf } from "../../http/json.ts";
import { compactDatabases, pathsIn, removeAll } from "../erase-files.ts";
import type { Environment } from "../options.ts";
import { changeDatabase, readDatabase, type Statement, versionsIn } from "./database.ts";
import { databaseFiles, dataFolder } from "./files.ts";

/** Rebuilding a larger file could lock out a running OpenCode for longer than it waits. */
const maxRebuildBytes = 512 * 2 ** 20;
/** A write that OpenCode stopped waiting for may land this long after its command's end. */
const lateWriteMs = 100;

/** The session and its sub-agents' sessions, in one version's table. */
const familyIn = (table: string): string => `WITH RECURSIVE family(id) AS (
  SELECT ? UNION SELECT ${table}.id FROM ${table} JOIN family ON ${table}.parent_id = family.id
) SELECT id FROM family`;
const [family, family2] = [familyIn("session"), familyIn("session_v2")];

/** Each takes the session's id. */
const deletions = {
  1: [`DELETE FROM event_sequence WHERE aggregate_id IN (${family})`, `DELETE FROM session WHERE id IN (${family})`],
  2: [
    `DELETE FROM event_sequence WHERE aggregate_id IN (${family2})`,
    `DELETE FROM job WHERE session_id IN (${family2})`,
    // Another session may hold the same picture.
    `DELETE FROM blob WHERE hash IN (SELECT hash FROM blob_ref GROUP BY hash HAVING min(session_id IN (${family2})))`,
    `DELETE FROM session_v2 WHERE id IN (${family2})`,
  ],
};

/** What a session's rows say of the rest of it. */
interface Traces {
  sessions: JsonObject[];
  files: string[];
  /** Files that may be its or another session's. */
  doubtful: string[];
}

/** Gives the places that may still hold some of the session's text. */
export async function eraseSession(
  env: Environment,
  sessionId: string,
  data: string = dataFolder(env),
): Promise<string[]> {
  const left: string[] = [];
  const ids = new Set([sessionId]);
  for (const database of await databaseFiles(env)) {
    const versions = await versionsIn(database);
    for (const version of versions) {
      const tracesOf = version === 2 ? secondTraces : firstTraces;
      const { sessions, files, doubtful } = await tracesOf(database, data, sessionId);
      // These go first, as only the rows say which they are.
      left.push(...(await removeAll(files)), ...doubtful);
      for (const { id, share_url } of sessions) {
        ids.add(textOf(id));
        if (share_url) left.push(textOf(share_url));
      }
    }
    left.push(
      ...(await deleteRows(
        database,
        versions.flatMap((version) => deletions[version]),
        sessionId,
      )),
    );
  }
  for (const log of await pathsIn(join(data, "log"))) {
    if (!(await blankLines(log, [...ids]).catch(() => false))) left.push(log);
  }
  return left;
}

/** If a command ends while version 1 is saving its long output, it saves it again, and names only the second file. */
async function firstTraces(database: string, data: string, sessionId: string): Promise<Traces> {
  const [sessions = [], outputs = [], spans = []] = await readDatabase(
    database,
    [`SELECT id, slug, time_created, share_url FROM session WHERE id IN (${family})`, sessionId],
    [`SELECT data ->> '$.state.metadata.outputPath' AS path FROM part WHERE session_id IN (${family})`, sessionId],
    [
      `SELECT time_created AS created, time_updated + ${lateWriteMs} AS completed FROM part
       WHERE session_id IN (${family}) AND data ->> '$.tool' IN ('bash', 'shell')`,
      sessionId,
    ],
  );
  const files = [
    ...outputs.map(({ path }) => textOf(path)).filter((path) => dirname(path) === join(data, "tool-output")),
    ...sessions.flatMap(({ id, slug, time_created }) => [
      join(data, "storage", "session_diff", basename(`${id}.json`)),
      join(data, "plans", basename(`${time_created}-${slug}.md`)),
    ]),
  ];
  const unnamed = (await pathsIn(join(data, "tool-output"))).filter((path) => !files.includes(path));
  return { sessions, files, doubtful: await writtenDuring(spans, unnamed) };
}

/** Version 2 writes each command's output to a file, and names that in the session only if the output was long. */
async function secondTraces(database: string, data: string, sessionId: string): Promise<Traces> {
  const [sessions = [], ...rows] = await readDatabase(
    database,
    [`SELECT id, project_id, share_url FROM session_v2 WHERE id IN (${family2})`, sessionId],
    [`SELECT data FROM session_message WHERE session_id IN (${family2})`, sessionId],
    [`SELECT data FROM session_part WHERE session_id IN (${family2})`, sessionId],
  );
  const records = rows.flat().map((row) => textOf(row.data));
  const named = new Set(records.flatMap((text) => text.match(/\b(sh|tool)_[0-9a-f]{12}\w+/g) ?? []));
  const parts = records
    .map((text) => objectOf(parseJson(text)))
    .flatMap((record) => [record, ...listOf(record.content)]);
  const spans = parts.map(objectOf).flatMap(({ name, time }) => (name === "shell" ? [objectOf(time)] : []));
  const folders = new Set(sessions.map(({ project_id }) => join(data, "shell", basename(textOf(project_id)))));
  const paths = (await Promise.all([...folders, join(data, "tool-output")].map(pathsIn))).flat();
  const isNamed = (path: string): boolean => named.has(basename(path, ".out"));
  const unnamed = paths.filter((path) => !isNamed(path) && path.endsWith(".out"));
  return { sessions, files: paths.filter(isNamed), doubtful: await writtenDuring(spans, unnamed) };
}

/** The files that are not empty, and were last written while one of the commands ran. */
async function writtenDuring(spans: JsonObject[], paths: string[]): Promise<string[]> {
  const written: string[] = [];
  for (const path of paths) {
    const { mtimeMs = 0, size } = (await stat(path).catch(() => undefined)) ?? {};
    const wasRunning = ({ created, completed = Infinity }: JsonObject): boolean =>
      mtimeMs >= Number(created) && mtimeMs <= Number(completed) + 1;
    if (size && spans.some(wasRunning)) written.push(path);
  }
  return written;
}

/** Also for a session that is gone, since the user or an earlier try may have deleted only its rows. */
async function deleteRows(database: string, statements: string[], sessionId: string): Promise<string[]> {
  await changeDatabase(
    database,
    ["PRAGMA foreign_keys = ON"],
    ["PRAGMA secure_delete = ON"],
    ["BEGIN IMMEDIATE"],
    ...statements.map((sql): Statement => [sql, sessionId]),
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
