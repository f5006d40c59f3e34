/** Opening and migrating a SQLite file, for the store and for whatever else keeps one. */

import { dirname, resolve } from "node:path";
import type { DatabaseSync } from "node:sqlite";
import { fs } from "../../fs.ts";
import { newerVersion, notOurs } from "./errors.ts";

/** One kind of SQLite file. */
export interface SqliteFormat {
  /** For messages, as in "a Turnwise database". */
  name: string;
  applicationId: number;
  /** Entry N takes a file from version N to N + 1. Add to the end; never change one. */
  migrations: readonly string[];
  /** Run on every connection. `firstPragmas` is run only on a new file, before it has tables. */
  pragmas: string;
  firstPragmas?: string;
  allowExtension?: boolean;
  /** How long to wait for a lock, holding the event loop. Default 0. */
  busyTimeoutMs?: number;
}

/**
 * Opens the file for its owner alone, making it if need be, and brings it up to date. One of another kind, or of a
 * later version, is refused as `store-incompatible` and left as it is. After "busy" it is safe to try again.
 */
export function openSqlite(path: string, format: SqliteFormat): DatabaseSync {
  const { applicationId, migrations, allowExtension = false, busyTimeoutMs = 0 } = format;
  const connection = connect(path, { allowExtension });
  try {
    connection.exec(`PRAGMA busy_timeout = ${busyTimeoutMs}`);
    const version = versionOf(connection, path, format);
    for (const file of sqliteFiles(path)) makePrivate(file);
    if (version === 0) connection.exec(format.firstPragmas ?? "");
    // Without secure_delete from the start, replaced rows would leave text behind that no later delete could find.
    connection.exec(`PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
      PRAGMA journal_mode = WAL; ${format.pragmas}`);
    if (version === migrations.length) return connection;

    connection.exec("BEGIN IMMEDIATE");
    // Another process may have migrated it while this one waited for the lock.
    for (const migration of migrations.slice(versionOf(connection, path, format))) connection.exec(migration);
    connection.exec(`PRAGMA application_id = ${applicationId}; PRAGMA user_version = ${migrations.length}; COMMIT`);
    return connection;
  } catch (error) {
    connection.close();
    throw error;
  }
}

/** The file and those that are kept beside it, for `dataPaths`. */
export function sqliteFiles(path: string): string[] {
  if (path === ":memory:") return [];
  const file = fs.existsSync(path) ? fs.realpathSync(path) : resolve(path);
  return ["", "-wal", "-shm", "-journal", "-spare"].map((suffix) => file + suffix);
}

export function connect(path: string, options = {}): DatabaseSync {
  if (path !== ":memory:") {
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    try {
      // Never opens a file that exists: closing any descriptor of it would drop the locks of this whole process.
      fs.closeSync(fs.openSync(path, "wx", 0o600));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
  }
  return new (process.getBuiltinModule("node:sqlite").DatabaseSync)(path, options);
}

/** A restored backup, for one, is usually readable by all. */
function makePrivate(file: string): void {
  try {
    fs.chmodSync(file, fs.statSync(file).mode & 0o700);
  } catch {
    // It is not there, or belongs to another user, whose choice it is.
  }
}

/** Only reads, so that a file that is refused stays as it was. */
function versionOf(connection: DatabaseSync, path: string, { name, applicationId, migrations }: SqliteFormat): number {
  const sql = `SELECT application_id AS id, user_version AS version, (SELECT count(*) FROM sqlite_schema) AS tables
    FROM pragma_application_id, pragma_user_version`;
  const { id, version, tables } = connection.prepare(sql).get() as { id: number; version: number; tables: number };
  // SQLite takes a file of one byte for an empty database.
  if (id === 0 && version === 0 && tables === 0 && (path === ":memory:" || fs.statSync(path).size !== 1)) return 0;
  if (id !== applicationId) throw notOurs(path, name);
  if (version > migrations.length) throw newerVersion(path, version, migrations.length);
  return version;
}
