import { type ConversationRow, damaged, escaped, infoOf, pageOf, parseCursor, wordsIn } from "@turnwise/core/store-kit";
import type { TurnwiseEvent } from "@turnwise/transcript";
import type { ConversationInfo, ListQuery, Page, ScanQuery } from "@turnwise/transcript/store";
import type { Database } from "./database.ts";
import { column, eventIn } from "./log.ts";
import { addMissingWords } from "./words.ts";

// Statements are planned with their values, so a filter that is NULL costs nothing and hides no index.

export async function listConversations(database: Database, query: ListQuery): Promise<Page<ConversationInfo>> {
  const { owner, cwd, status, search, pending = false, hidden = false, cursor, limit = 50 } = query;
  const words = wordsIn(search ?? "");
  if (words.length > 0) await addMissingWords(database);
  const [updatedAt, key] = parseCursor(cursor);
  const rows = await database.repeatable<ConversationRow>(
    `SELECT * FROM @.conversations WHERE (updated_at, key) < ($1::float8, $2::bigint)
       AND ($3::text IS NULL OR owner = $3) AND ($4::text IS NULL OR cwd = $4) AND ($5::text IS NULL OR status = $5)
       AND ($6 OR hidden IS NOT TRUE)
       ${words.map((_, index) => `AND ${hasWord(`$${index + 8}`)}`).join(" ")}
       ${pending ? `AND key IN (SELECT conversation FROM @.commands WHERE body NOT LIKE '{"type":"context"%')` : ""}
     ORDER BY updated_at DESC, key DESC LIMIT $7`,
    [updatedAt, key, column(owner), column(cwd), status, Boolean(hidden), sqlLimit(limit + 1), ...words],
  );
  return pageOf(
    rows.map((row) => ({ position: [row.updated_at, row.key, 0], item: infoOf(row) })),
    cursor,
    limit,
  );
}

function hasWord(parameter: string): string {
  return `(strpos(search, ${parameter}) > 0 OR EXISTS (SELECT FROM @.words WHERE conversation = key AND strpos(text, ${parameter}) > 0))`;
}

export async function readEvents(
  database: Database,
  id: string,
  after: number,
  limit: number,
): Promise<TurnwiseEvent[]> {
  const from = (table: string): string =>
    `(SELECT seq, body FROM @.${table} WHERE conversation = (SELECT key FROM @.conversations WHERE id = $1)
      AND seq > $2 ORDER BY seq LIMIT $3)`;
  const rows = await database.repeatable<{ body: string }>(
    `${from("events")} UNION ALL ${from("deltas")} ORDER BY seq LIMIT $3`,
    [escaped(id), Math.min(Math.floor(after), Number.MAX_SAFE_INTEGER), sqlLimit(limit)],
  );
  const events = rows.flatMap(({ body }) => eventIn(body));
  if (events.length < rows.length) throw damaged(id);
  return events;
}

export async function scanEvents(database: Database, query: ScanQuery): Promise<Page<TurnwiseEvent>> {
  const { types, conversationId, turnId, owner, since, until, cursor, limit = 100 } = query;
  const rows = await database.repeatable<{ at: number; key: number; seq: number; body: string }>(
    `SELECT at, key, seq, body FROM @.events JOIN @.conversations ON key = conversation
     WHERE (at, conversation, seq) < ($1::float8, $2::bigint, $3::bigint) AND type = ANY($4)
       AND ($5::text IS NULL OR id = $5) AND ($6::text IS NULL OR turn = $6) AND ($7::text IS NULL OR owner = $7)
       AND ($8::float8 IS NULL OR at >= $8) AND ($9::float8 IS NULL OR at <= $9)
     ORDER BY at DESC, conversation DESC, seq DESC LIMIT $10`,
    [
      ...parseCursor(cursor),
      types.map(escaped),
      ...[conversationId, turnId, owner].map(column),
      since,
      until,
      sqlLimit(limit + 1),
    ],
  );
  const page = pageOf(
    rows.map(({ at, key, seq, body }) => ({ position: [at, key, seq], item: body })),
    cursor,
    limit,
  );
  return { ...page, items: page.items.flatMap(eventIn) };
}

function sqlLimit(limit: number): number | null {
  return limit < Number.MAX_SAFE_INTEGER ? limit : null;
}
