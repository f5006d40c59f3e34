import { setImmediate } from "node:timers/promises";
import { contextOf, keywordsOf } from "../words.ts";
import type { Database } from "./database.ts";

const STALE = `SELECT CAST(key AS TEXT) AS key, text, keywords FROM stale_keywords CROSS JOIN chunks ON key = chunk LIMIT 50`;

/** Brings the keywords of an earlier version up to date, a few chunks at a time. */
export async function refreshKeywords(database: Database): Promise<void> {
  while (database.transaction("DEFERRED", () => database.all(STALE).length > 0)) {
    database.transaction("IMMEDIATE", () => {
      for (const chunk of database.all<{ key: string; text: string; keywords: string }>(STALE)) {
        const [key, keywords] = [BigInt(chunk.key), keywordsOf(chunk.text, contextOf(chunk))];
        database.run("DELETE FROM stale_keywords WHERE chunk = ?", key);
        if (keywords === chunk.keywords) continue;
        const forget = "INSERT INTO words (words, rowid, text, keywords) VALUES ('delete', ?, ?, ?)";
        database.run(forget, key, chunk.text, chunk.keywords);
        database.run("UPDATE chunks SET keywords = ? WHERE key = ?", keywords, key);
        database.run("INSERT INTO words (rowid, text, keywords) VALUES (?, ?, ?)", key, chunk.text, keywords);
      }
    });
    await setImmediate();
  }
}
