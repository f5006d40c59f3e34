import { once } from "node:events";
import type { Worker } from "node:worker_threads";
import { APPLICATION_ID } from "./schema.ts";

/** A write-ahead log past this size is due for a checkpoint, and is cut back to it afterwards. */
export const WAL_BYTES = 8 * 2 ** 20;

// Inline, so that a bundler has no second file to find.
const SOURCE = `
const { parentPort, workerData } = process.getBuiltinModule("node:worker_threads");
const connection = new (process.getBuiltinModule("node:sqlite").DatabaseSync)(workerData);
// Only the connection that restarts the log cuts it back. Left long, it would be checkpointed after every commit.
connection.exec("PRAGMA journal_size_limit = ${WAL_BYTES}");
parentPort.on("message", (sql) => {
  try {
    parentPort.postMessage({ row: connection.prepare(sql).get() });
  } catch ({ message, errcode }) {
    parentPort.postMessage({ failure: { message, errcode } });
  }
});`;

/** A thread for the statements that wait on the disk. It starts on first use, and runs one statement at a time. */
export class Janitor {
  readonly #path: string;
  #worker: Worker | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** Copies the write-ahead log into the file. `TRUNCATE` also empties it. Throws "busy" if a reader is in the way. */
  async checkpoint(mode: "PASSIVE" | "TRUNCATE"): Promise<void> {
    const row = await this.run(`PRAGMA wal_checkpoint(${mode})`);
    if (row?.busy) throw Object.assign(new Error("database is locked"), { errcode: 5 });
    // The first write after a checkpoint restarts the log and waits on the disk, so make one here that changes nothing.
    await this.run(`PRAGMA application_id = ${APPLICATION_ID}`);
  }

  async run(sql: string): Promise<Record<string, unknown> | undefined> {
    this.#worker ??= new (process.getBuiltinModule("node:worker_threads").Worker)(SOURCE, {
      eval: true,
      workerData: this.#path,
      execArgv: ["--no-warnings"],
      env: {},
    });
    const worker = this.#worker;
    worker.ref();
    worker.postMessage(sql);
    const [{ row, failure }] = await once(worker, "message").catch((error: unknown) => {
      this.#worker = undefined;
      throw error;
    });
    worker.unref();
    if (failure) throw Object.assign(new Error(failure.message), failure);
    return row;
  }

  async close(): Promise<void> {
    await this.#worker?.terminate();
  }
}
