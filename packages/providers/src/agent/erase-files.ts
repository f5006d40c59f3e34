/** Steps of erasing an agent's session. None rejects: each resolves to the files that it could not clear. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdir, readFile, realpath, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { parseObject } from "@turnwise/process";
import type { JsonObject } from "@turnwise/transcript";

/** What is directly in a folder. Nothing, if it is missing or is a file. */
export async function pathsIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(() => [])).map((name) => join(folder, name));
}

export function removeAll(paths: string[]): Promise<string[]> {
  return failuresOf(paths, (path) => rm(path, { recursive: true, force: true }));
}

/** Takes entries out of JSON-lines files that sessions share. A file with none of them is not written. */
export function dropLines(paths: string[], isErased: (entry: JsonObject) => boolean): Promise<string[]> {
  return failuresOf(paths, async (path) => {
    const lines = (await readFile(path, "utf8")).split("\n");
    const kept = lines.filter((line) => !isErased(parseObject(line) ?? {}));
    if (kept.length === lines.length) return;
    const real = await realpath(path);
    const draft = `${real}.${randomUUID()}`;
    try {
      await writeFile(draft, kept.join("\n"), { mode: 0o600 });
      await rename(draft, real);
    } finally {
      await rm(draft, { force: true });
    }
  });
}

/** Those of the files, and of the files in the folders, that hold this text. */
export async function filesMentioning(paths: string[], text: string): Promise<string[]> {
  const found: string[] = [];
  for (const path of paths) {
    const inside = await readdir(path, { recursive: true }).catch(() => [""]);
    for (const file of inside.map((name) => join(path, name))) {
      if ((await readFile(file).catch(() => undefined))?.includes(text)) found.push(file);
    }
  }
  return found;
}

/** The wait is for the agent's own writers. A reader that stays keeps the old pages in the write-ahead log. */
const compaction = `
const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
const database = new DatabaseSync(process.getBuiltinModule("node:worker_threads").workerData);
try {
  database.exec("PRAGMA busy_timeout = 5000; VACUUM");
  if (database.prepare("PRAGMA wal_checkpoint(TRUNCATE)").get().busy) throw new Error("busy");
} finally {
  database.close();
}`;

/** Clears what deleted rows left in SQLite files' free pages and logs. They may be large, so it runs in a thread. */
export async function compactDatabases(paths: string[]): Promise<string[]> {
  const failed = await failuresOf(paths, (workerData) =>
    once(new Worker(compaction, { eval: true, workerData, execArgv: ["--no-warnings"] }), "exit"),
  );
  return failed.flatMap((path) => [path, `${path}-wal`]);
}

async function failuresOf(paths: string[], work: (path: string) => Promise<unknown>): Promise<string[]> {
  const failed: string[] = [];
  for (const path of paths) await work(path).catch(({ code }) => code === "ENOENT" || failed.push(path));
  return failed;
}
