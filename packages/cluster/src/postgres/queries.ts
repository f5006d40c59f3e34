import { type ConversationRow, damaged, escaped, folded, infoOf, pageOf, parseCursor } from "@turnwise/core/store-kit";
import type { TurnwiseEvent } from "@turnwise/transcript";
import type { ConversationInfo, ListQuery, Page, ScanQuery } from "@turnwise/transcript/store";
import type { Database } from "./database.ts";
import { column } from "./log.ts";

// Statements are planned with their values, so a filter that is NULL costs nothing and hides no index.

export async function listConversations(database: Database, query: ListQuery): Promise<Page<ConversationInfo>> {
  const { owner, cwd, status, search, pending = false, hidden = false, cursor, limit = 50 } = query;
  const [updatedAt, key] = parseCursor(cursor);
  const rows = await database.repeatable<ConversationRow>(
    `SELECT * FROM @.conversations WHERE (updated_at, key) < ($1::float8, $2::bigint)
       AND ($3::text IS NULL OR owner = $3) AND ($4::text IS NULL OR cwd = $4) AND ($5::text IS NULL OR status = $5)
       AND ($6::text IS NULL OR strpos(search, $6) > 0) AND ($7 OR hidden IS NOT TRUE)
       ${pending ? `AND key IN (SELECT conversation FROM @.commands WHERE body NOT LIKE '{"type":"context"%')` : ""}
     ORDER BY updated_at DESC, key DESC LIMIT $8`,
    [updatedAt, key, column(owner), column(cwd), status, search ? folded(search) : null, hidden, sqlLimit(limit + 1)],
  );
  return pageOf(
    rows.map((row) => ({ position: [row.updated_at, row.key, 0], item: infoOf(row) })),
    cursor,
    limit,
  );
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

/** Empty if the row is damaged. */
function eventIn(body: string): TurnwiseEvent[] {
  try {
    return [JSON.parse(body)];
  } catch {
    return [];
  }
}

function sqlLimit(limit: number): number | null {
  return limit < Number.MAX_SAFE_INTEGER ? limit : null;
}
