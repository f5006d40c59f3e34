import { statSync } from "node:fs";
import type { DatabaseSync } from "node:sqlite";
import { newerVersion, notOurs } from "./errors.ts";

/** "TRNW", in the file's header. */
export const APPLICATION_ID = 0x54524e57;

/** Entry N takes a file from version N to N + 1. Add to the end; never change one. `docs/storage.md` has the formats. */
const MIGRATIONS = [
  `CREATE TABLE conversations (
     key INTEGER PRIMARY KEY AUTOINCREMENT,
     id TEXT NOT NULL UNIQUE,
     owner TEXT,
     cwd TEXT,
     hidden INTEGER,
     status TEXT NOT NULL,
     created_at INTEGER NOT NULL,
     updated_at INTEGER NOT NULL,
     last_seq INTEGER NOT NULL,
     rewrites INTEGER NOT NULL DEFAULT 0,
     changes INTEGER NOT NULL,
     open_size INTEGER NOT NULL DEFAULT 0,
     open_largest INTEGER NOT NULL DEFAULT 0,
     search TEXT,
     title TEXT,
     summary TEXT NOT NULL,
     metadata TEXT
   );
   CREATE INDEX conversations_by_time ON conversations (updated_at);
   CREATE INDEX conversations_by_owner ON conversations (owner, updated_at) WHERE owner IS NOT NULL;
   CREATE INDEX conversations_by_cwd ON conversations (cwd, updated_at) WHERE cwd IS NOT NULL;
   CREATE INDEX conversations_by_status ON conversations (status, updated_at) WHERE status != 'idle';

   CREATE TABLE segments (
     conversation INTEGER NOT NULL,
     last_seq INTEGER NOT NULL,
     size INTEGER NOT NULL,
     body BLOB NOT NULL,
     UNIQUE (conversation, last_seq)
   );
   CREATE TABLE deltas (
     conversation INTEGER NOT NULL,
     seq INTEGER NOT NULL,
     turn TEXT NOT NULL,
     body TEXT NOT NULL,
     PRIMARY KEY (conversation, seq)
   ) WITHOUT ROWID;
   CREATE TABLE marks (
     at INTEGER NOT NULL,
     conversation INTEGER NOT NULL,
     seq INTEGER NOT NULL,
     type INTEGER NOT NULL,
     turn INTEGER NOT NULL,
     PRIMARY KEY (at, conversation, seq)
   ) WITHOUT ROWID;

   CREATE TABLE leases (
     conversation INTEGER PRIMARY KEY,
     token TEXT NOT NULL,
     expires_at INTEGER NOT NULL,
     slot INTEGER NOT NULL
   );
   CREATE TABLE commands (
     position INTEGER PRIMARY KEY,
     conversation INTEGER NOT NULL,
     id TEXT NOT NULL,
     body TEXT NOT NULL,
     UNIQUE (conversation, id)
   );
   CREATE TABLE blobs (
     conversation INTEGER NOT NULL,
     key TEXT NOT NULL,
     part INTEGER NOT NULL,
     bytes BLOB NOT NULL,
     UNIQUE (conversation, key, part)
   );`,
];

/** Sets up a connection and brings the file up to date. It may throw "busy" at any point, and is then run again. */
export function prepareFile(connection: DatabaseSync, path: string): void {
  const version = versionOf(connection, path);
  // Without secure_delete from the start, pruned deltas would leave text behind that no later `delete` could find.
  connection.exec("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY");
  if (version === 0) connection.exec("PRAGMA auto_vacuum = FULL");
  connection.exec("PRAGMA journal_mode = WAL");
  if (version === MIGRATIONS.length) return;

  connection.exec("BEGIN IMMEDIATE");
  // Another process may have migrated it while this one waited for the lock.
  for (const migration of MIGRATIONS.slice(versionOf(connection, path))) connection.exec(migration);
  connection.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${MIGRATIONS.length}; COMMIT`);
}

/** Only reads, so that a file that is refused stays as it was. */
function versionOf(connection: DatabaseSync, path: string): number {
  // SQLite takes a file of one byte for an empty database.
  if (path !== ":memory:" && statSync(path).size === 1) throw notOurs(path);
  const { id, version, tables } = connection
    .prepare(
      `SELECT application_id AS id, user_version AS version, (SELECT count(*) FROM sqlite_schema) AS tables
       FROM pragma_application_id, pragma_user_version`,
    )
    .get() as { id: number; version: number; tables: number };
  if (id === 0 && version === 0 && tables === 0) return 0;
  if (id !== APPLICATION_ID) throw notOurs(path);
  if (version > MIGRATIONS.length) throw newerVersion(path, version, MIGRATIONS.length);
  return version;
}
