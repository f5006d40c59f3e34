import { once } from "node:events";
import { existsSync } from "node:fs";
import { Worker } from "node:worker_threads";
import { type JsonObject, messageOf, TurnwiseError } from "@turnwise/transcript";

export type Statement = [sql: string, ...parameters: (string | number | null)[]];

const worker = `
const { parentPort, workerData: { path, readOnly, statements } } = process.getBuiltinModule("node:worker_threads");
const database = new (process.getBuiltinModule("node:sqlite").DatabaseSync)(path, { readOnly });
let rows;
try {
  database.exec("PRAGMA busy_timeout = 5000");
  rows = statements.map(([sql, ...parameters]) => database.prepare(sql).all(...parameters));
} finally {
  database.close();
}
parentPort.postMessage(rows);`;

/** Gives the rows of each statement, and leaves the database's files as they were. */
export function readDatabase(path: string, ...statements: Statement[]): Promise<JsonObject[][]> {
  // Where there is no write-ahead log, a read-only connection would leave an empty one behind.
  return run(path, existsSync(`${path}-wal`), statements);
}

/** Gives the rows of each statement. A running OpenCode may share the database. */
export function changeDatabase(path: string, ...statements: Statement[]): Promise<JsonObject[][]> {
  return run(path, false, statements);
}

/** The major versions whose sessions a database holds. Version 2 copies those of version 1, and leaves its tables. */
export async function versionsIn(path: string): Promise<(1 | 2)[]> {
  const [tables = []] = await readDatabase(path, ["SELECT name FROM sqlite_master WHERE type = 'table'"]);
  const has = (table: string): boolean => tables.some(({ name }) => name === table);
  return ([2, 1] as const).filter((version) => has(version === 2 ? "session_v2" : "session"));
}

/** In a thread of its own, since the file may be large and `node:sqlite` blocks. */
async function run(path: string, readOnly: boolean, statements: Statement[]): Promise<JsonObject[][]> {
  const workerData = { path, readOnly, statements };
  try {
    const [rows] = await once(new Worker(worker, { eval: true, execArgv: ["--no-warnings"], workerData }), "message");
    return rows;
  } catch (error) {
    const problem = `OpenCode's database ${path} could not be used: ${messageOf(error)}.`;
    const remedy = "Try again, or install a version of OpenCode that Turnwise has tested.";
    throw new TurnwiseError({ code: "bad-response", problem, remedy });
  }
}
