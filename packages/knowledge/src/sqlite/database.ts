import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";
import { openSqlite, sqliteError } from "@turnwise/core/store-kit";
import { messageOf, TurnwiseError } from "@turnwise/transcript";
import { INDEX_FORMAT } from "./schema.ts";

/** Up to this size, erasing rebuilds the file. That holds the event loop, so it cannot be much larger. */
const REBUILD_BYTES = 32 * 2 ** 20;

/** One connection, opened on first use. */
export class Database {
  readonly #path: string;
  readonly #statements = new Map<string, StatementSync>();
  #connection: DatabaseSync | undefined;
  #extension: Promise<void> | undefined;
  #closed = false;

  constructor(path: string) {
    this.#path = path;
  }

  all<Row>(sql: string, ...values: SQLInputValue[]): Row[] {
    return this.#statement(sql).all(...values) as Row[];
  }

  /** Returns the number of rows changed. */
  run(sql: string, ...values: SQLInputValue[]): number {
    return Number(this.#statement(sql).run(...values).changes);
  }

  /** Chunk keys may be too large for a number. */
  integer(sql: string, ...values: SQLInputValue[]): bigint {
    const statement = this.#statement(sql);
    statement.setReadBigInts(true);
    return Object.values(statement.get(...values) ?? {})[0] as bigint;
  }

  transaction<Result>(kind: "DEFERRED" | "IMMEDIATE", work: () => Result): Result {
    return this.#explained(() => {
      this.run(`BEGIN ${kind}`);
      try {
        const result = work();
        this.run("COMMIT");
        return result;
      } catch (error) {
        try {
          this.run("ROLLBACK");
        } catch {
          // After some failures, such as a full disk, SQLite has rolled back by itself.
        }
        throw error;
      }
    });
  }

  /** `secure_delete` zeroes a row where it lies, but not its copies in the log or in pages that were rebalanced. */
  scrub(rebuild: boolean): void {
    this.#explained(() => {
      if (
        rebuild &&
        this.integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size") <= REBUILD_BYTES
      )
        this.run("VACUUM");
      if (this.all<{ busy: number }>("PRAGMA wal_checkpoint(TRUNCATE)")[0]?.busy)
        throw new Error("another process is still reading what was erased");
    });
  }

  /** Only searching by vector needs the extension, so keywords work where it has no build. */
  loadVectorFunctions(): Promise<void> {
    const connection = this.#explained(() => this.#open());
    this.#extension ??= import("sqlite-vec")
      .then(({ getLoadablePath }) => connection.loadExtension(getLoadablePath()))
      .catch((cause) => {
        const problem = `sqlite-vec does not load here (${messageOf(cause)}).`;
        throw new TurnwiseError({ code: "unsupported", problem, remedy: "Use another index, or no embedder.", cause });
      });
    return this.#extension;
  }

  close(): void {
    this.#closed = true;
    this.#statements.clear();
    this.#connection?.close();
    this.#connection = undefined;
  }

  #open(): DatabaseSync {
    if (this.#closed)
      throw new TurnwiseError({ code: "closed", problem: "The knowledge index is closed.", remedy: "Make a new one." });
    this.#connection ??= openSqlite(this.#path, INDEX_FORMAT);
    return this.#connection;
  }

  #statement(sql: string): StatementSync {
    const statement = this.#statements.get(sql) ?? this.#open().prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #explained<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (cause) {
      throw sqliteError(cause, this.#path, INDEX_FORMAT.name);
    }
  }
}
