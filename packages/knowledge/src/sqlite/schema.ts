import { closeSync, mkdirSync, openSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { DatabaseSync } from "node:sqlite";
import { TurnwiseError } from "@turnwise/transcript";

/** "TWKN" */
const APPLICATION_ID = 0x54574b4e;

/**
 * The file's `user_version` is the number of these that have run. Add to the list; never edit an item.
 * A chunk's key has its space's number in the upper 32 bits, so that searching a space reads one range of keys.
 * Vectors are in plain tables, so the file does not depend on the layout of any version of sqlite-vec.
 */
const MIGRATIONS = [
  `CREATE TABLE spaces (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
   CREATE TABLE embedders (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
   CREATE TABLE entries (
     key INTEGER PRIMARY KEY,
     space TEXT NOT NULL,
     id TEXT NOT NULL,
     embedder TEXT NOT NULL,
     tags TEXT NOT NULL,
     data TEXT NOT NULL,
     UNIQUE (space, id)
   );
   CREATE INDEX entries_by_embedder ON entries (space, embedder);
   CREATE TABLE tags (
     tag TEXT NOT NULL,
     entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
     PRIMARY KEY (tag, entry)
   ) WITHOUT ROWID;
   CREATE INDEX tags_by_entry ON tags (entry);
   CREATE TABLE chunks (
     key INTEGER PRIMARY KEY,
     entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
     position INTEGER NOT NULL,
     location TEXT,
     text TEXT NOT NULL,
     keywords TEXT NOT NULL
   );
   CREATE INDEX chunks_by_entry ON chunks (entry);
   CREATE TABLE vectors (chunk INTEGER PRIMARY KEY REFERENCES chunks ON DELETE CASCADE, vector BLOB NOT NULL);
   CREATE TABLE signs (
     chunk INTEGER PRIMARY KEY REFERENCES chunks ON DELETE CASCADE,
     embedder INTEGER NOT NULL,
     bits BLOB NOT NULL
   );
   CREATE VIRTUAL TABLE words USING fts5 (
     text, keywords, content = chunks, content_rowid = key,
     tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
   );
   INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
   CREATE TRIGGER forget_words AFTER DELETE ON chunks BEGIN
     INSERT INTO words (words, rowid, text, keywords) VALUES ('delete', old.key, old.text, old.keywords);
   END;`,
];

export function openFile(path: string): DatabaseSync {
  if (path !== ":memory:") createPrivately(path);
  const connection = new (process.getBuiltinModule("node:sqlite").DatabaseSync)(path, { allowExtension: true });
  try {
    connection.exec("PRAGMA busy_timeout = 10000");
    const version = versionOf(connection, path);
    connection.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;
      PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -32768`);
    if (version === MIGRATIONS.length) return connection;

    connection.exec("BEGIN IMMEDIATE");
    // Another process may have migrated it while this one waited for the lock.
    for (const migration of MIGRATIONS.slice(versionOf(connection, path))) connection.exec(migration);
    connection.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${MIGRATIONS.length}; COMMIT`);
    return connection;
  } catch (error) {
    connection.close();
    throw error;
  }
}

/** Only reads, so that a file that is refused stays as it was. */
function versionOf(connection: DatabaseSync, path: string): number {
  const { id, version, tables } = connection
    .prepare(
      "SELECT *, (SELECT count(*) FROM sqlite_schema) AS tables FROM (SELECT application_id AS id FROM pragma_application_id), (SELECT user_version AS version FROM pragma_user_version)",
    )
    .get() as { id: number; version: number; tables: number };
  // SQLite takes a file of one byte for an empty database.
  if (id === 0 && version === 0 && tables === 0 && (path === ":memory:" || statSync(path).size !== 1)) return 0;
  if (id !== APPLICATION_ID) throw notAnIndex(path);
  if (version <= MIGRATIONS.length) return version;
  throw new TurnwiseError({
    code: "store-incompatible",
    problem: `${path} has format ${version}, and this version reads up to ${MIGRATIONS.length}.`,
    remedy: "Upgrade @turnwise/knowledge.",
  });
}

export function notAnIndex(path: string): TurnwiseError {
  return new TurnwiseError({
    code: "store-incompatible",
    problem: `${path} is not a knowledge index.`,
    remedy: "Give the index a file of its own.",
  });
}

function createPrivately(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}
