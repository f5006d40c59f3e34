import type { SqliteFormat } from "./file.ts";

/** A write-ahead log past this size is due for a checkpoint, and is cut back to it afterwards. */
export const WAL_BYTES = 8 * 2 ** 20;

/** `tagOf("turn.queued")` */
export const QUEUED_TAG = 25512;

/**
 * The tags of the events that every turn or step writes: `turn.queued`, `turn.started`, `turn.completed`,
 * `step.completed`, `item.completed`, `activity.upsert` and `activity.event`. An index names them, so never change them.
 */
export const COMMON_TAGS: readonly number[] = [QUEUED_TAG, 13318, 21496, 19203, 9272, 20073, 25200];
/** With `NOT IN`, SQLite would build a table of the tags for each mark that it stores. */
export const IS_RARE: string = COMMON_TAGS.map((tag) => `type != ${tag}`).join(" AND ");

/** In `actors`: the log was stored before they were noted, so it may have any. */
export const ANY_ACTOR = -1;

/** A command's text starts with `{"type":"`, so its type is found without parsing it. An index names this. */
export const COMMAND_TYPE = `substr(body, 10, instr(substr(body, 10, 16), '"') - 1)`;

/** `docs/reference/storage.md` has the formats. */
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
  `CREATE TABLE words (conversation INTEGER NOT NULL, text TEXT NOT NULL);
   CREATE INDEX words_by_conversation ON words (conversation);
   CREATE TABLE without_words (conversation INTEGER PRIMARY KEY);
   INSERT INTO without_words SELECT key FROM conversations;
   CREATE INDEX queued_turns ON marks (turn) WHERE type = ${QUEUED_TAG};`,
  `CREATE TABLE folds (
     conversation INTEGER NOT NULL,
     part INTEGER NOT NULL,
     bytes BLOB NOT NULL,
     UNIQUE (conversation, part)
   );
   CREATE TABLE listed (
     position INTEGER PRIMARY KEY,
     conversation INTEGER NOT NULL,
     id TEXT NOT NULL,
     body TEXT NOT NULL,
     UNIQUE (conversation, id)
   );
   CREATE INDEX commands_by_type ON commands (conversation, ${COMMAND_TYPE});
   CREATE INDEX marks_by_conversation ON marks (conversation, type, at, seq, turn);
   CREATE INDEX rare_marks ON marks (type) WHERE ${IS_RARE};
   CREATE INDEX first_marks ON marks (turn) WHERE seq = 1 AND type != ${QUEUED_TAG};
   CREATE INDEX hidden_conversations ON conversations (updated_at) WHERE hidden = 1;
   CREATE TABLE actors (
     conversation INTEGER NOT NULL,
     actor INTEGER NOT NULL,
     PRIMARY KEY (conversation, actor)
   ) WITHOUT ROWID;
   CREATE INDEX actors_by_name ON actors (actor);
   INSERT INTO actors SELECT key, ${ANY_ACTOR} FROM conversations;`,
];

export const STORE_FORMAT: SqliteFormat = {
  name: "a Turnwise database",
  // "TRNW"
  applicationId: 0x54524e57,
  migrations: MIGRATIONS,
  firstPragmas: "PRAGMA auto_vacuum = FULL",
  // The janitor checkpoints long before SQLite would, on this thread, at 512 MB.
  // A commit writes out all changed pages in the cache in one go, so a larger cache would make for longer stalls.
  pragmas: `PRAGMA journal_size_limit = ${WAL_BYTES}; PRAGMA wal_autocheckpoint = 131072; PRAGMA cache_size = -4096`,
};
