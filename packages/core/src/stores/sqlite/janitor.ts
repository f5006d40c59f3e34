import { once } from "node:events";
import type { Worker } from "node:worker_threads";
import { fs, promisify } from "../../fs.ts";
import { ignoring } from "../errors.ts";
import { patiently } from "./errors.ts";
import { STORE_FORMAT, WAL_BYTES } from "./schema.ts";

/** Up to this size, erasing rebuilds the file. */
const REBUILD_BYTES = 64 * 2 ** 20;
/** A log up to this size is checkpointed on this thread at the close, which is quicker than starting another. */
const SMALL_LOG_BYTES = 2 ** 20;
const SPARE_STEP_BYTES = 128 * 1024;
const SPARE_WRITE_BYTES = 2 * 2 ** 20;

// Inline, so that a bundler has no second file to find.
const SOURCE = `
const { parentPort, workerData } = process.getBuiltinModule("node:worker_threads");
const connection = new (process.getBuiltinModule("node:sqlite").DatabaseSync)(workerData);
// Only the connection that restarts the log can shrink it. A log that stayed large would be checkpointed at every commit.
connection.exec("PRAGMA journal_size_limit = ${WAL_BYTES}");
parentPort.on("message", (sql) => {
  try {
    parentPort.postMessage({ row: connection.prepare(sql).get() });
  } catch ({ message, errcode }) {
    parentPort.postMessage({ failure: { message, errcode } });
  }
});`;

/** Decides when to checkpoint, erases, and keeps room for a delete. What waits on the disk runs on its own thread. */
export class Janitor {
  /** The part of a checkpoint that runs beside the writes. */
  copying: Promise<void> | undefined;
  #copied = false;
  readonly #erasures: (PromiseWithResolvers<void> & { rebuild: boolean })[] = [];
  readonly #path: string;
  readonly #wake: () => void;
  #worker: Worker | undefined;
  #logBytes = 0;

  /** `wake` asks for a call of `tidy`. */
  constructor(path: string, wake: () => void) {
    this.#path = path;
    this.#wake = wake;
  }

  get hasWork(): boolean {
    return this.#erasures.length > 0 || this.#copied;
  }

  /** Frees the spare room and empties the log, and with `rebuild`, rebuilds the file. Concurrent calls share the work. */
  erase(rebuild: boolean): Promise<void> {
    const erasure = { ...Promise.withResolvers<void>(), rebuild };
    this.#erasures.push(erasure);
    this.#wake();
    return erasure.promise;
  }

  /** Call between transactions, and have writes wait for it. */
  async tidy(): Promise<void> {
    const erasures = this.#erasures.splice(0);
    try {
      await (erasures.length > 0 ? this.#erase(erasures.some(({ rebuild }) => rebuild)) : this.#maintain());
      for (const { resolve } of erasures) resolve();
    } catch (error) {
      // Routine work that fails loses nothing, and is tried again after the next commit.
      for (const { reject } of erasures) reject(error);
    }
  }

  /** The last connection to close pays for a checkpoint. This opens the one on the other thread, to be closed last. */
  async prepareToClose(): Promise<void> {
    const logBytes = Math.min(this.#logBytes, sizeOf(`${this.#path}-wal`));
    if (logBytes > SMALL_LOG_BYTES) await this.#run("PRAGMA user_version").catch(() => {});
  }

  async close(): Promise<void> {
    await this.#worker?.terminate();
    await promisify(fs.rm)(`${this.#path}-spare`, { force: true });
  }

  async #erase(rebuild: boolean): Promise<void> {
    const path = this.#path;
    await this.copying;
    this.#copied = false;
    await patiently(path, () =>
      promisify(fs.rm)(`${path}-spare`, { force: true }).then(() => this.#checkpoint("TRUNCATE")),
    );
    this.#logBytes = 0;
    if (!rebuild || sizeOf(path) > REBUILD_BYTES) return;
    // secure_delete zeroes a row where it lies, but not a copy that was left when its page was rebalanced.
    await patiently(path, () => this.#run("VACUUM")).catch(ignoring("store-full"));
    await patiently(path, () => this.#checkpoint("TRUNCATE"));
  }

  async #maintain(): Promise<void> {
    if (this.#copied) {
      // The log restarts only after a checkpoint that caught up with the writes.
      this.#copied = false;
      return this.#checkpoint("PASSIVE");
    }
    const logBytes = sizeOf(`${this.#path}-wal`);
    if (logBytes > WAL_BYTES) this.copying ??= this.#copyLog();
    if (Math.abs(logBytes - this.#logBytes) < SPARE_STEP_BYTES && this.#logBytes > 0) return;
    this.#logBytes = logBytes;
    // Deleting writes to the log, and erasing copies the log into the file. This holds the room that both need.
    const wanted = Math.min(logBytes + sizeOf(this.#path), 2 * WAL_BYTES) + SPARE_STEP_BYTES;
    const spare = `${this.#path}-spare`;
    for (let missing = wanted - sizeOf(spare); missing > 0; missing -= SPARE_WRITE_BYTES)
      await promisify(fs.appendFile)(spare, Buffer.alloc(Math.min(missing, SPARE_WRITE_BYTES)), { mode: 0o600 });
  }

  /** Copies the bulk of the log while writes go on, so that they wait only for what they added meanwhile. */
  async #copyLog(): Promise<void> {
    await this.#run("PRAGMA wal_checkpoint(PASSIVE)").catch(() => {});
    this.copying = undefined;
    this.#copied = true;
    this.#wake();
  }

  /** Copies the write-ahead log into the file. `TRUNCATE` also empties it. Throws "busy" if a reader is in the way. */
  async #checkpoint(mode: "PASSIVE" | "TRUNCATE"): Promise<void> {
    const row = await this.#run(`PRAGMA wal_checkpoint(${mode})`);
    if (row?.busy) throw Object.assign(new Error("database is locked"), { errcode: 5 });
    // The first write after a checkpoint restarts the log and waits on the disk, so make one here that changes nothing.
    await this.#run(`PRAGMA application_id = ${STORE_FORMAT.applicationId}`);
  }

  /** One statement at a time. */
  async #run(sql: string): Promise<Record<string, unknown> | undefined> {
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
}

function sizeOf(path: string): number {
  return fs.statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}
