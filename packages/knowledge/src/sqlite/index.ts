import { sqliteFiles } from "@turnwise/core/store-kit";
import type { IndexChunk, IndexEntry, KnowledgeIndex } from "../contract.ts";
import { invalid } from "../errors.ts";
import { Database } from "./database.ts";
import { refreshKeywords } from "./keywords.ts";
import { bytesOf, conditionOf, type EntryRow, rangeOf, signsOf, toEntry } from "./rows.ts";
import { keyword, nearest } from "./search.ts";

/** An index in one file, made on first use, which several processes may share. `":memory:"` keeps nothing. */
export function sqliteIndex(path: string): KnowledgeIndex {
  if (typeof path !== "string" || path === "") throw invalid("The index has no path.", 'Name a file, or ":memory:".');
  const database = new Database(path);
  const read = <Result>(work: () => Result): Result => database.transaction("DEFERRED", work);
  return {
    dataPaths: sqliteFiles(path),
    async put(items) {
      database.transaction("IMMEDIATE", () => {
        for (const { entry, chunks } of items) insertChunks(database, entry, replaceEntry(database, entry), chunks);
      });
    },
    async list(filter, { limit = -1, offset = 0 } = {}) {
      const [condition, ...values] = conditionOf(filter);
      // A page of a space is read in order, and ends early. With `+`, other filters keep their own indexes.
      const order = filter.ids || filter.tags || filter.notEmbeddedBy ? "+key" : "key";
      // The inner query can be answered from an index alone.
      const sql = `SELECT * FROM entries WHERE key IN
        (SELECT key FROM entries WHERE ${condition} ORDER BY ${order} LIMIT ? OFFSET ?) ORDER BY key`;
      return read(() => database.all<EntryRow>(sql, ...values, limit, offset)).map(toEntry);
    },
    async chunks(space, id) {
      const sql = `SELECT text, keywords, location FROM chunks
        WHERE entry = (SELECT key FROM entries WHERE space = ? AND id = ?) ORDER BY position`;
      return read(() => database.all<{ text: string; keywords: string; location: string | null }>(sql, space, id)).map(
        ({ location, ...chunk }) => ({ ...chunk, ...(location !== null && { location }) }),
      );
    },
    async remove(filter) {
      const [condition, ...values] = conditionOf(filter);
      const removed = database.transaction("IMMEDIATE", () => {
        const rows = database.all<{ space: string }>(
          `DELETE FROM entries WHERE ${condition} RETURNING space`,
          ...values,
        );
        for (const space of new Set(rows.map((row) => row.space)))
          database.run(
            "DELETE FROM spaces WHERE name = ? AND NOT EXISTS (SELECT 1 FROM entries WHERE space = name)",
            space,
          );
        return rows.length;
      });
      database.scrub(removed > 0);
      return removed;
    },
    async keyword(query) {
      await refreshKeywords(database);
      return read(() => keyword(database, query));
    },
    async nearest(query) {
      await database.loadVectorFunctions();
      return read(() => nearest(database, query));
    },
    close: async () => database.close(),
  };
}

function replaceEntry(database: Database, { space, id, embedder = "", tags, data }: IndexEntry): bigint {
  database.run("DELETE FROM entries WHERE space = ? AND id = ?", space, id);
  const key = database.integer(
    "INSERT INTO entries (space, id, embedder, tags, data) VALUES (?, ?, ?, ?, ?) RETURNING key",
    ...[space, id, embedder, JSON.stringify(tags), JSON.stringify(data)],
  );
  for (const tag of new Set(tags)) database.run("INSERT INTO tags VALUES (?, ?)", tag, key);
  return key;
}

function insertChunks(database: Database, entry: IndexEntry, entryKey: bigint, chunks: IndexChunk[]): void {
  const [first, last] = rangeOf(numberOf(database, "spaces", entry.space));
  const embedder = entry.embedder ? numberOf(database, "embedders", entry.embedder) : null;
  let key = database.integer("SELECT coalesce(max(key), ?) FROM chunks WHERE key BETWEEN ? AND ?", first, first, last);
  for (const [position, { text, keywords, location = null, vector }] of chunks.entries()) {
    database.run("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", ++key, entryKey, position, location, text, keywords);
    // A trigger would make FTS5 write a segment for each row.
    database.run("INSERT INTO words (rowid, text, keywords) VALUES (?, ?, ?)", key, text, keywords);
    if (!vector) continue;
    database.run("INSERT INTO vectors VALUES (?, ?)", key, bytesOf(vector));
    database.run("INSERT INTO signs VALUES (?, ?, ?)", key, embedder, signsOf(vector));
  }
}

function numberOf(database: Database, table: "spaces" | "embedders", name: string): bigint {
  database.run(`INSERT OR IGNORE INTO ${table} (name) VALUES (?)`, name);
  return database.integer(`SELECT number FROM ${table} WHERE name = ?`, name);
}
