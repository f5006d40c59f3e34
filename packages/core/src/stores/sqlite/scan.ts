import { crc32 } from "node:zlib";
import type { TurnwiseEvent } from "@turnwise/transcript";
import type { Page, ScanQuery } from "@turnwise/transcript/store";
import { escaped } from "../columns.ts";
import { ignoring } from "../errors.ts";
import { compare, matchesScan, type Position, pageOf, parseCursor, type Row } from "../paging.ts";
import { findRow } from "./conversations.ts";
import type { Database } from "./database.ts";
import { pacer } from "./pace.ts";
import { readEvents, segmentAfter } from "./read-log.ts";
import { QUEUED_TAG } from "./schema.ts";
import { eventsOf } from "./segment.ts";

/** How many marks one query may pass over. */
const WINDOW = 4000;
/** How many events can be read in the time that one window takes. */
const EVENTS_PER_WINDOW = 1000;

interface Mark {
  at: number;
  conversation: number;
  seq: number;
}

/** Two bytes that stand for a type or a turn in the index. Two names may share a tag, so the event is checked too. */
export function tagOf(name: string): number {
  return crc32(name) & 0x7fff;
}

export async function scanEvents(database: Database, query: ScanQuery): Promise<Page<TurnwiseEvent>> {
  const { conversationId, cursor, limit = 100 } = query;
  const byMarks = (key?: number, windows?: number): Promise<Row<TurnwiseEvent>[] | undefined> =>
    followMarks(database, query, limit + 1, key, windows);
  if (conversationId === undefined) return pageOf((await byMarks()) ?? [], cursor, limit);

  const row = await database.read(() => findRow(database, conversationId));
  if (!row || (query.owner !== undefined && escaped(query.owner) !== row.owner)) return { items: [] };
  // Marks are followed for about as long as reading the whole log would take, so other logs never set the cost.
  const marked = await byMarks(row.key, seeksTurn(query) ? Infinity : Math.floor(row.last_seq / EVENTS_PER_WINDOW));
  if (marked) return pageOf(marked, cursor, limit);
  const events = await readEvents(database, conversationId, 0, Infinity).catch(ignoring("store-damaged"));
  if (!events) return pageOf((await byMarks(row.key)) ?? [], cursor, limit);
  const rows = events.filter((event) => matchesScan(event, query)).map((event) => rowOf(event, row.key));
  return pageOf(rows, cursor, limit);
}

/** Gives up, with `undefined`, once it has passed over so many windows. */
async function followMarks(
  database: Database,
  query: ScanQuery,
  wanted: number,
  key?: number,
  windows = Infinity,
): Promise<Row<TurnwiseEvent>[] | undefined> {
  const pace = pacer();
  const rows: Row<TurnwiseEvent>[] = [];
  // Marks come latest first, so a conversation's next is mostly in the segment of its last.
  const decoded = new Map<number, Map<number, TurnwiseEvent>>();
  const until: Position = [query.until ?? Infinity, Infinity, 0];
  const start = parseCursor(query.cursor);
  let top: Position | undefined = compare(start, until) < 0 ? start : until;

  for (let passed = 0; top && rows.length < wanted; passed++) {
    if (passed >= windows) return undefined;
    const from: Position = top;
    const { marks, next } = await database.read(() => marksBelow(database, from, query, wanted - rows.length, key));
    for (const { at, conversation, seq } of marks) {
      if (!decoded.get(conversation)?.has(seq)) {
        const segment = await database.read(() => segmentAfter(database, conversation, seq - 1));
        const matching = ((segment && (await eventsOf(segment))) ?? []).filter((event) => matchesScan(event, query));
        decoded.set(conversation, new Map(matching.map((event) => [event.seq, event])));
        await pace();
      }
      const event = decoded.get(conversation)?.get(seq);
      if (event?.at === at) rows.push(rowOf(event, conversation));
    }
    top = next;
    await pace();
  }
  return rows;
}

/** Whether the query is for the first event of one turn. Those have an index of their own. */
function seeksTurn({ types, turnId }: ScanQuery): boolean {
  return turnId !== undefined && types.length === 1 && types[0] === "turn.queued";
}

/** Searches one window of the index. `next` is where to go on, and is absent at the end. */
function marksBelow(
  database: Database,
  top: Position,
  query: ScanQuery,
  limit: number,
  key: number | undefined,
): { marks: Mark[]; next: Position | undefined } {
  const { types, turnId, owner, since = -Infinity } = query;
  const [source, ...within] = seeksTurn(query)
    ? [`marks INDEXED BY queued_turns WHERE type = ${QUEUED_TAG} AND turn = ? AND`, tagOf(turnId as string)]
    : ["marks WHERE"];
  const below = `SELECT at, conversation, seq FROM ${source} (at, conversation, seq) < (?, ?, ?)`;
  const latestFirst = "ORDER BY at DESC, conversation DESC, seq DESC";
  const floor = database.get<Mark>(
    `${below} AND at >= ? ${latestFirst} LIMIT 1 OFFSET ${WINDOW}`,
    ...within,
    ...top,
    since,
  );
  const ownerColumn = owner === undefined ? null : escaped(owner);
  const marks = database.all<Mark>(
    `${below} AND (at, conversation, seq) >= (?, ?, ?)
     AND type IN (SELECT value FROM json_each(?)) AND turn = coalesce(?, turn) AND conversation = coalesce(?, conversation)
     AND (? IS NULL OR ? = (SELECT owner FROM conversations WHERE key = conversation)) ${latestFirst} LIMIT ?`,
    ...within,
    ...top,
    ...(floor ? positionOf(floor) : [since, 0, 0]),
    JSON.stringify(types.map(tagOf)),
    turnId === undefined ? null : tagOf(turnId),
    key ?? null,
    ownerColumn,
    ownerColumn,
    Math.min(limit, WINDOW + 1),
  );
  const last = marks[limit - 1] ?? floor;
  return { marks, next: last && positionOf(last) };
}

function positionOf({ at, conversation, seq }: Mark): Position {
  return [at, conversation, seq];
}

function rowOf(event: TurnwiseEvent, key: number): Row<TurnwiseEvent> {
  return { position: [event.at, key, event.seq], item: event };
}
