import type { ConversationInfo, ListQuery, Page } from "@turnwise/transcript/store";
import { pacer } from "../../pace.ts";
import { type ConversationRow, escaped, infoOf } from "../columns.ts";
import { pageOf, parseCursor, type Row } from "../paging.ts";
import { wordsIn } from "../search.ts";
import { ROW } from "./conversations.ts";
import type { Database } from "./database.ts";
import { addMissingWords, HAS_WORDS } from "./words.ts";

/** How many conversations one query may pass over, and how many it may return. */
const WINDOW = 500;
const BATCH = 100;

type Condition = [sql: string, ...values: string[]];
type Place = Pick<ConversationRow, "updated_at" | "key">;

export async function listConversations(database: Database, query: ListQuery): Promise<Page<ConversationInfo>> {
  const { cursor, limit = 50 } = query;
  if (query.search) await addMissingWords(database);
  const pace = pacer();
  const rows: Row<ConversationInfo>[] = [];
  const [updated_at, key] = parseCursor(cursor);
  let top: Place | undefined = { updated_at, key };
  while (top && rows.length <= limit) {
    const from: Place = top;
    const wanted = Math.min(BATCH, limit + 1 - rows.length);
    const { found, next } = await database.read(() => rowsBelow(database, from, query, wanted));
    for (const row of found) {
      rows.push({ position: [row.updated_at, row.key, 0], item: infoOf(row) });
      await pace();
    }
    top = next;
  }
  return pageOf(rows, cursor, limit);
}

/** Searches one window of an index. `next` is where to go on, and is absent at the end. */
function rowsBelow(
  database: Database,
  top: Place,
  query: ListQuery,
  limit: number,
): { found: ConversationRow[]; next: Place | undefined } {
  const { index, indexed, others } = plan(query);
  const select = (columns: string, conditions: Condition[]): string =>
    `SELECT ${columns} FROM conversations ${index ? `INDEXED BY ${index}` : "NOT INDEXED"}
     WHERE (updated_at, key) < (?, ?) ${conditions.map(([sql]) => `AND ${sql}`).join(" ")}`;
  const values = (conditions: Condition[]): (string | number)[] => [
    top.updated_at,
    top.key,
    ...conditions.flatMap(([, ...bound]) => bound),
  ];
  const latestFirst = "ORDER BY updated_at DESC, key DESC";

  const floor = database.get<Place>(
    `${select("updated_at, key", indexed)} ${latestFirst} LIMIT 1 OFFSET ${WINDOW}`,
    ...values(indexed),
  );
  const all = [...indexed, ...others];
  const found = database.all<ConversationRow>(
    `${select(ROW, all)} AND (updated_at, key) >= (?, ?) ${latestFirst} LIMIT ?`,
    ...values(all),
    floor?.updated_at ?? -Infinity,
    floor?.key ?? 0,
    limit,
  );
  return { found, next: found[limit - 1] ?? floor };
}

/** Picks the index that is likely to narrow the most, and splits the conditions into its own and the rest. */
function plan(query: ListQuery): { index: string | undefined; indexed: Condition[]; others: Condition[] } {
  const { status, owner, cwd, search } = query;
  const candidates: [index: string | undefined, Condition][] = [];
  const others: Condition[] = [];
  // These are few, so they are found from their commands, and sorted.
  if (query.pending)
    candidates.push([
      undefined,
      [`key IN (SELECT conversation FROM commands WHERE body NOT LIKE '{"type":"context"%')`],
    ]);
  // The second term lets SQLite use the partial index.
  if (status === "idle") others.push(["status = 'idle'"]);
  else if (status) candidates.push(["conversations_by_status", ["status = ? AND status != 'idle'", status]]);
  if (owner !== undefined) candidates.push(["conversations_by_owner", ["owner = ?", escaped(owner)]]);
  if (cwd !== undefined) candidates.push(["conversations_by_cwd", ["cwd = ?", escaped(cwd)]]);
  if (query.hidden === "only") candidates.push(["hidden_conversations", ["hidden = 1"]]);
  if (!query.hidden) others.push(["hidden IS NOT 1"]);
  // The longest word is probably the rarest, so it rules out the most.
  if (search) others.push([HAS_WORDS, JSON.stringify(wordsIn(search).sort((a, b) => b.length - a.length))]);

  const [best, ...rest] = candidates;
  others.push(...rest.map(([, condition]) => condition));
  return { index: best ? best[0] : "conversations_by_time", indexed: best ? [best[1]] : [], others };
}
