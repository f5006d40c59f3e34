import { type ConversationRow, damaged, escaped, infoOf } from "@turnwise/core/store-kit";
import type { Store } from "@turnwise/transcript/store";
import type { Database } from "./database.ts";
import { type Answer, columnsOf, grouped } from "./grouped.ts";
import { listedColumn, onlyIn } from "./listed.ts";
import { column, eventIn, limitByIndex } from "./log.ts";

/** A read that may return more events than a watcher's page has a statement of its own. */
const MAX_GROUPED_EVENTS = 500;

export const KEY_OF_ID = "(SELECT key FROM @.conversations WHERE id = $1)";
const GET = `SELECT call, c.*, ${listedColumn("a.wanted")}
  FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS a (id, wanted, call) JOIN @.conversations c USING (id)`;

const pageFrom = (table: string): string =>
  `(SELECT seq, body FROM @.${table} WHERE conversation = key AND seq > after ORDER BY seq LIMIT most)`;
const READ = `SELECT call, body FROM unnest($1::text[], $2::bigint[], $3::bigint[]) WITH ORDINALITY AS a (id, after, most, call)
  JOIN @.conversations USING (id), LATERAL (${pageFrom("events")} UNION ALL ${pageFrom("deltas")} ORDER BY seq LIMIT most) page
  ORDER BY seq`;

/** The reads that every turn makes. Watchers of many conversations share one statement. */
export function readsOn(database: Database): Pick<Store, "get" | "read" | "commands"> {
  const run = <Row>(sql: string, calls: unknown[][], width: number): Promise<Answer<Row>[]> =>
    database.repeatable(sql, columnsOf(calls, width));
  const get = grouped((calls: unknown[][]) => run<ConversationRow>(GET, calls, 2));
  const read = grouped((calls: unknown[][]) => run<{ body: string }>(READ, calls, 3));

  return {
    async get(id, brief) {
      const [row] = await get([escaped(id), onlyIn(brief)]);
      return row && infoOf(row);
    },
    async read(id, { after = 0, limit = Infinity } = {}) {
      const call = [escaped(id), count(after), count(limit)];
      const rows = await (limit <= MAX_GROUPED_EVENTS ? read(call) : run<{ body: string }>(READ, [call], 3));
      const events = rows.flatMap(({ body }) => eventIn(body));
      if (events.length < rows.length) throw damaged(id);
      return events;
    },
    async commands(id, { from = "", id: wanted, types, only } = {}) {
      const inbox = `@.commands WHERE conversation = ${KEY_OF_ID}`;
      const positionOf = (parameter: string): string => `(SELECT position FROM ${inbox} AND id = ${parameter})`;
      // Sends may be many. Saying that none is wanted lets the planner use the index that leaves them out.
      const rows = await database.repeatable<{ body: string }>(
        `SELECT body FROM ${inbox} AND position >= coalesce(${positionOf("$2")}, 0)
           AND ($3::text IS NULL OR position = ${positionOf("$3")}) AND ($4::text[] IS NULL OR body LIKE ANY ($4))
           ${types?.includes("send") === false ? `AND body NOT LIKE '{"type":"send"%'` : ""}
         ORDER BY position ${only === "last" ? "DESC" : ""} ${only ? limitByIndex("1") : ""}`,
        [escaped(id), escaped(from), column(wanted), types?.map((type) => `{"type":"${type}"%`)],
      );
      return rows.map(({ body }) => JSON.parse(body));
    },
  };
}

/** A whole number that Postgres takes, since one that it refused would fail the whole group. */
function count(value: number): number {
  return Math.min(Math.max(Math.floor(value) || 0, 0), Number.MAX_SAFE_INTEGER);
}
