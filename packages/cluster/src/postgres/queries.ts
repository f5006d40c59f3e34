import { type ConversationRow, escaped, infoOf, pageOf, parseCursor, wordsIn } from "@turnwise/core/store-kit";
import type { TurnwiseEvent } from "@turnwise/transcript";
import type { ConversationInfo, ListQuery, Page, ScanQuery } from "@turnwise/transcript/store";
import type { Database } from "./database.ts";
import { listedColumn } from "./listed.ts";
import { column, eventIn, limitByIndex } from "./log.ts";
import { addMissingWords } from "./words.ts";

// Statements are planned with their values, so a filter that is NULL costs nothing and hides no index.

export async function listConversations(database: Database, query: ListQuery): Promise<Page<ConversationInfo>> {
  const { owner, cwd, status, search, pending = false, hidden = false, cursor, limit = 50 } = query;
  const words = wordsIn(search ?? "");
  if (words.length > 0) await addMissingWords(database);
  const [updatedAt, key] = parseCursor(cursor);
  const rows = await database.repeatable<ConversationRow>(
    `SELECT *, ${listedColumn()} FROM @.conversations WHERE (updated_at, key) < ($1::float8, $2::bigint)
       AND ($3::text IS NULL OR owner = $3) AND ($5::text IS NULL OR status = $5)
       AND ($4::text IS NULL OR (left(cwd, 500) = left($4, 500) AND cwd = $4))
       AND ($6 OR hidden IS NOT TRUE) ${hidden === "only" ? "AND hidden" : ""}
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

export async function scanEvents(database: Database, query: ScanQuery): Promise<Page<TurnwiseEvent>> {
  const { types, conversationId, turnId, owner, since, until, cursor, limit = 100 } = query;
  if (types.length === 0) return { items: [] };
  // An index gives the latest events of one type, so each type is searched by itself.
  const limited = conversationId === undefined ? "LIMIT $9" : limitByIndex("$9");
  const latestFirst = `ORDER BY at DESC, conversation DESC, seq DESC ${limited}`;
  // `OFFSET 0` makes the planner start from the turn's own events.
  const source = turnId === undefined ? "@.events" : "(SELECT * FROM @.events WHERE turn = $5 OFFSET 0) events";
  const ofType = (parameter: string): string =>
    `(SELECT at, conversation, seq, body FROM ${source}
      WHERE type = ${parameter} AND (at, conversation, seq) < ($1::float8, $2::bigint, $3::bigint)
        AND ($4::text IS NULL OR conversation = (SELECT key FROM @.conversations WHERE id = $4))
        AND ($5::text IS NULL OR turn = $5) AND ($7::float8 IS NULL OR at >= $7) AND ($8::float8 IS NULL OR at <= $8)
        AND ${owner === undefined ? "$6::text IS NULL" : "conversation IN (SELECT key FROM @.conversations WHERE owner = $6)"}
      ${latestFirst})`;
  const distinct = [...new Set(types)].map(escaped);
  const rows = await database.repeatable<{ at: number; conversation: number; seq: number; body: string }>(
    `SELECT * FROM (${distinct.map((_, index) => ofType(`$${index + 10}`)).join(" UNION ALL ")}) found ${latestFirst}`,
    [
      ...parseCursor(cursor),
      ...[conversationId, turnId, owner].map(column),
      since,
      until,
      sqlLimit(limit + 1),
      ...distinct,
    ],
  );
  const page = pageOf(
    rows.map(({ at, conversation, seq, body }) => ({ position: [at, conversation, seq], item: body })),
    cursor,
    limit,
  );
  return { ...page, items: page.items.flatMap(eventIn) };
}

function sqlLimit(limit: number): number | null {
  return limit < Number.MAX_SAFE_INTEGER ? limit : null;
}
