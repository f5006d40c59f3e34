import { closeSync, mkdirSync, openSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { DatabaseSync, StatementSync } from "node:sqlite";
import { setImmediate, setTimeout } from "node:timers/promises";
import { isTurnwiseError } from "@turnwise/transcript";
import { closed, isBusy, storeError } from "./errors.ts";
import { Janitor, WAL_BYTES } from "./janitor.ts";
import { SLICE_MS } from "./pace.ts";
import { prepareFile } from "./schema.ts";

const LOCK_WAIT_MS = 30_000;
const CACHE_KB = 8 * 1024;
/** Up to this size, erasing rebuilds the file. */
const REBUILD_BYTES = 64 * 2 ** 20;

type Value = string | number | Uint8Array | null;

interface Job {
  work(): unknown;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** One connection, made asynchronous: it waits for locks without blocking, and commits concurrent writes together. */
export class Database {
  /** With links resolved once it is open, so that every process names the same neighbouring files. */
  path: string;
  #connection: DatabaseSync | undefined;
  #janitor: Janitor | undefined;
  readonly #statements = new Map<string, StatementSync>();
  readonly #jobs: Job[] = [];
  readonly #erasures: PromiseWithResolvers<void>[] = [];
  #draining: Promise<void> | undefined;
  /** Set while a transaction is open, whose changes no read may see yet. */
  #transaction: Promise<void> | undefined;
  /** The part of a checkpoint that runs beside the writes, and whether it has ended. */
  #copying: Promise<void> | undefined;
  #copied = false;
  #closed = false;

  constructor(path: string) {
    this.path = path;
  }

  // These three are for the functions passed to `read` and `write`.
  get<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.#statement(sql).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#statement(sql).all(...values) as Row[];
  }

  /** Returns the number of rows changed. */
  run(sql: string, ...values: Value[]): number {
    return Number(this.#statement(sql).run(...values).changes);
  }

  /** Runs `work` on one snapshot. Keep it short: it holds the event loop. */
  read<Result>(work: () => Result): Promise<Result> {
    return this.#patiently(async () => {
      while (this.#transaction) await this.#transaction;
      if (this.#closed) throw closed(this.path);
      this.run("BEGIN");
      try {
        return work();
      } finally {
        this.#rollBack();
      }
    });
  }

  /**
   * Runs `work` in a transaction that it may share with other writes, and resolves after the commit.
   * It may throw a `TurnwiseError` only before its first change, and it may be run again after a rollback.
   */
  write<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    if (this.#closed) return Promise.reject(closed(this.path));
    return new Promise((resolve, reject) => {
      this.#jobs.push({ work, resolve, reject });
      this.#draining ??= this.#drain();
    });
  }

  /** Resolves once what was deleted is gone from the disk too. Concurrent calls share the work. */
  erase(): Promise<void> {
    if (this.#closed) return Promise.reject(closed(this.path));
    const erasure = Promise.withResolvers<void>();
    this.#erasures.push(erasure);
    this.#draining ??= this.#drain();
    return erasure.promise;
  }

  async close(): Promise<void> {
    while (this.#draining || this.#copying) await (this.#draining ?? this.#copying);
    this.#closed = true;
    this.#connection?.close();
    this.#connection = undefined;
    // The last connection to close pays for a checkpoint, so that one goes last.
    await this.#janitor?.close();
  }

  async #drain(): Promise<void> {
    do {
      // Whatever else this round of the event loop writes joins the same commit.
      await setImmediate();
      if (this.#jobs.length > 0) await this.#commitSome(this.#jobs);
      await this.#tidy();
    } while (this.#jobs.length > 0 || this.#erasures.length > 0 || this.#copied);
    this.#draining = undefined;
  }

  /** Takes a slice's worth of jobs from `queue` and settles them. */
  async #commitSome(queue: Job[]): Promise<void> {
    const { promise, resolve: endTransaction } = Promise.withResolvers<void>();
    try {
      await this.#patiently(() => {
        this.run("BEGIN IMMEDIATE");
        this.#transaction = promise;
      });
    } catch (error) {
      for (const job of queue.splice(0)) job.reject(error);
      return;
    }

    const settlements: (() => void)[] = [];
    let taken = 0;
    let suspects: Job[] = [];
    try {
      const deadline = performance.now() + SLICE_MS;
      do settlements.push(await attempt(queue[taken++] as Job));
      while (taken < queue.length && performance.now() < deadline);
      this.run("COMMIT");
      queue.splice(0, taken);
      for (const settle of settlements) settle();
    } catch (error) {
      this.#rollBack();
      if (taken === 1) queue.shift()?.reject(storeError(error, this.path));
      else suspects = queue.splice(0, taken);
    }
    this.#transaction = undefined;
    endTransaction();
    // One write that cannot be stored must not fail those that happened to share its commit.
    for (const job of suspects) await this.#commitSome([job]);
  }

  /** Runs between transactions, and writes wait for it. */
  async #tidy(): Promise<void> {
    const erasures = this.#erasures.splice(0);
    const janitor = this.#janitor;
    try {
      if (janitor && erasures.length > 0) {
        await this.#copying;
        // secure_delete zeroes a row where it lies, but not a copy that was left when its page was rebalanced.
        if (sizeOf(this.path) <= REBUILD_BYTES) await this.#patiently(() => janitor.run("VACUUM"));
        await this.#patiently(() => janitor.checkpoint("TRUNCATE"));
      } else if (janitor && this.#copied) {
        // The log restarts only after a checkpoint that caught up with the writes.
        this.#copied = false;
        await janitor.checkpoint("PASSIVE");
      } else if (janitor && !this.#copying && sizeOf(`${this.path}-wal`) > WAL_BYTES) {
        this.#copying = this.#copyLog(janitor);
      }
      for (const { resolve } of erasures) resolve();
    } catch (error) {
      // A routine checkpoint that fails loses nothing, and is tried again after the next commit.
      for (const { reject } of erasures) reject(error);
    }
  }

  /** Copies the bulk of the log while writes go on, so that they wait only for what they added meanwhile. */
  async #copyLog(janitor: Janitor): Promise<void> {
    await janitor.run("PRAGMA wal_checkpoint(PASSIVE)").catch(() => {});
    this.#copying = undefined;
    this.#copied = true;
    this.#draining ??= this.#drain();
  }

  async #patiently<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const deadline = performance.now() + LOCK_WAIT_MS;
    for (let tries = 1; ; tries++) {
      try {
        return await work();
      } catch (error) {
        if (!isBusy(error) || performance.now() > deadline) throw storeError(error, this.path);
      }
      await setTimeout(Math.random() * Math.min(tries, 10));
    }
  }

  #rollBack(): void {
    try {
      if (this.#connection) this.run("ROLLBACK");
    } catch {
      // After some failures, such as a full disk, SQLite has rolled back by itself.
    }
  }

  #statement(sql: string): StatementSync {
    let statement = this.#statements.get(sql);
    if (!statement) {
      this.#connection ??= this.#open();
      statement = this.#connection.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  #open(): DatabaseSync {
    const onDisk = this.path !== ":memory:";
    if (onDisk) {
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
      createPrivately(this.path);
      this.path = realpathSync(this.path);
    }
    const connection = connect(this.path);
    try {
      prepareFile(connection, this.path);
      // The janitor checkpoints long before SQLite would, on this thread, at 64 MB.
      connection.exec(`PRAGMA journal_size_limit = ${WAL_BYTES}; PRAGMA wal_autocheckpoint = 16384`);
      connection.exec(`PRAGMA cache_size = -${CACHE_KB}`);
    } catch (error) {
      connection.close();
      throw error;
    }
    if (onDisk) this.#janitor = new Janitor(this.path);
    return connection;
  }
}

export function connect(path: string): DatabaseSync {
  return new (process.getBuiltinModule("node:sqlite").DatabaseSync)(path);
}

/** Never opens a file that exists: closing any descriptor of it would drop the locks of this whole process. */
export function createPrivately(path: string): void {
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}

/** Returns what to tell the job's caller after the commit. Only a refusal is the job's own affair. */
async function attempt({ work, resolve, reject }: Job): Promise<() => void> {
  try {
    const result = await work();
    return () => resolve(result);
  } catch (error) {
    if (!isTurnwiseError(error)) throw error;
    return () => reject(error);
  }
}

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}
