import type { SqliteFormat } from "@turnwise/core/store-kit";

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
  // Version 1 had no keywords for Korean or ligatures. `refreshKeywords` works through this table.
  `CREATE TABLE stale_keywords (chunk INTEGER PRIMARY KEY REFERENCES chunks ON DELETE CASCADE);
   INSERT INTO stale_keywords SELECT key FROM chunks WHERE length(CAST(text || keywords AS BLOB)) > length(text || keywords);`,
  "CREATE INDEX entries_in_order ON entries (space);",
];

export const INDEX_FORMAT: SqliteFormat = {
  name: "a knowledge index",
  // "TWKN"
  applicationId: 0x54574b4e,
  migrations: MIGRATIONS,
  pragmas: "PRAGMA foreign_keys = ON; PRAGMA cache_size = -32768",
  allowExtension: true,
  busyTimeoutMs: 10_000,
};
