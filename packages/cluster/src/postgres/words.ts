import { folded, unescaped } from "@turnwise/core/store-kit";
import type { Database } from "./database.ts";
import { eventIn, wordsColumn } from "./log.ts";

interface Waiting {
  key: number;
  rewrites: number;
  title: string | null;
}

/** Adds to the table that searches pass over the words of the conversations that version 1 stored. */
export async function addMissingWords(database: Database): Promise<void> {
  const sql = "SELECT key, rewrites, title FROM @.without_words JOIN @.conversations ON key = conversation LIMIT 100";
  for (
    let rows = await database.repeatable<Waiting>(sql, []);
    rows.length > 0;
    rows = await database.repeatable(sql, [])
  )
    for (const row of rows) await addWordsOf(database, row);
}

/** It adds nothing if the conversation was redacted or renamed meanwhile, and is then called again. */
async function addWordsOf(database: Database, { key, rewrites, title }: Waiting): Promise<void> {
  const rows = await database.repeatable<{ body: string }>(
    "SELECT body FROM @.events WHERE conversation = $1 AND type IN ('turn.queued', 'input.added', 'item.completed')",
    [key],
  );
  const events = rows.flatMap(({ body }) => eventIn(body));
  await database.repeatable(
    `WITH target AS (
       UPDATE @.conversations SET search = $4 WHERE key = $1 AND rewrites = $2 AND title IS NOT DISTINCT FROM $3 RETURNING key
     ), added AS (
       INSERT INTO @.words SELECT key, w.* FROM target, unnest($5::bigint[], $6::text[]) AS w (seq, text)
       WHERE text IS NOT NULL ON CONFLICT DO NOTHING
     ) DELETE FROM @.without_words WHERE conversation = (SELECT key FROM target)`,
    [key, rewrites, title, title && folded(unescaped(title)), events.map(({ seq }) => seq), events.map(wordsColumn)],
  );
}
