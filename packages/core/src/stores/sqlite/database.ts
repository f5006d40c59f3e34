import type { DatabaseSync, StatementSync } from "node:sqlite";
import timers from "node:timers";
import { setImmediate } from "node:timers/promises";
import { isTurnwiseError } from "@turnwise/transcript";
import { nowMs } from "../../clock.ts";
import { fs } from "../../fs.ts";
import { SLICE_MS } from "../../pace.ts";
import { closed, patiently, sqliteError } from "./errors.ts";
import { openSqlite } from "./file.ts";
import { Janitor } from "./janitor.ts";
import { STORE_FORMAT } from "./schema.ts";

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
  #draining: Promise<void> | undefined;
  /** Ends the wait for more writes to join a commit. */
  #gathered: (() => void) | undefined;
  /** Set while a transaction is open, whose changes no read may see yet. */
  #transaction: Promise<void> | undefined;
  /** The time spent reading since the last pause, and that pause while it lasts. */
  #readMs = 0;
  #pause: Promise<void> | undefined;
  #closing: Promise<void> | undefined;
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

  /** Runs `work` on one snapshot. Keep it short: it holds the event loop. Reads pause after each slice's worth. */
  read<Result>(work: () => Result): Promise<Result> {
    return patiently(this.path, async () => {
      while (this.#transaction ?? this.#pause) await (this.#transaction ?? this.#pause);
      if (this.#closed) throw closed(this.path);
      this.run("BEGIN");
      const start = nowMs();
      try {
        return work();
      } finally {
        this.#rollBack();
        this.#countRead(nowMs() - start);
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
      this.#wake();
    });
  }

  /** Commits the waiting writes when this tick ends, without waiting for the rest of the event loop's round. */
  hurry(): void {
    if (this.#gathered) process.nextTick(this.#gathered);
    this.#gathered = undefined;
  }

  /** Resolves once what was deleted is gone from the disk too. See `Janitor.erase`. */
  async erase({ rebuild = true } = {}): Promise<void> {
    if (this.#closed) throw closed(this.path);
    await this.#janitor?.erase(rebuild);
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    while (this.#draining || this.#janitor?.copying) await (this.#draining ?? this.#janitor?.copying);
    this.#closed = true;
    await this.#janitor?.prepareToClose();
    this.#connection?.close();
    this.#connection = undefined;
    await this.#janitor?.close();
  }

  /** Without a pause, a loop that awaits one read after another would never let the event loop turn. */
  #countRead(ms: number): void {
    this.#readMs += ms;
    if (this.#readMs < SLICE_MS) return;
    this.#readMs = 0;
    this.#pause = setImmediate().then(() => {
      this.#pause = undefined;
    });
  }

  #wake(): void {
    this.#draining ??= this.#drain();
  }

  async #drain(): Promise<void> {
    do {
      // Whatever else this round of the event loop writes joins the same commit.
      await new Promise<void>((resolve) => {
        this.#gathered = resolve;
        timers.setImmediate(resolve);
      });
      if (this.#jobs.length > 0) await this.#commitSome(this.#jobs);
      await this.#janitor?.tidy();
    } while (this.#jobs.length > 0 || this.#janitor?.hasWork);
    this.#draining = undefined;
  }

  /** Takes a slice's worth of jobs from `queue` and settles them. */
  async #commitSome(queue: Job[]): Promise<void> {
    const { promise, resolve: endTransaction } = Promise.withResolvers<void>();
    try {
      await patiently(this.path, () => {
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
      const deadline = nowMs() + SLICE_MS;
      do settlements.push(await attempt(queue[taken++] as Job));
      while (taken < queue.length && nowMs() < deadline);
      this.run("COMMIT");
      queue.splice(0, taken);
      for (const settle of settlements) settle();
    } catch (error) {
      this.#rollBack();
      if (taken === 1) queue.shift()?.reject(sqliteError(error, this.path));
      else suspects = queue.splice(0, taken);
    }
    this.#transaction = undefined;
    endTransaction();
    // One write that cannot be stored must not fail those that happened to share its commit.
    for (const job of suspects) await this.#commitSome([job]);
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
      // SQLite may plan a statement anew for each value of a bare `?`, which takes ten times as long as running it.
      statement = this.#connection.prepare(sql.replaceAll("?", "+?"));
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  #open(): DatabaseSync {
    const connection = openSqlite(this.path, STORE_FORMAT);
    if (this.path === ":memory:") return connection;
    this.path = fs.realpathSync(this.path);
    this.#janitor = new Janitor(this.path, () => this.#wake());
    return connection;
  }
}

/**
 * Runs a job, and returns a function that settles it after the commit. A `TurnwiseError` fails only this job. Any other
 * error fails the transaction.
 */
async function attempt({ work, resolve, reject }: Job): Promise<() => void> {
  try {
    const result = await work();
    return () => resolve(result);
  } catch (error) {
    if (!isTurnwiseError(error)) throw error;
    return () => reject(error);
  }
}
