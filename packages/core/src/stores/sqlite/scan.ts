import { crc32 } from "node:zlib";
import type { TurnwiseEvent } from "@turnwise/transcript";
import type { Page, ScanQuery } from "@turnwise/transcript/store";
import { pacer } from "../../pace.ts";
import { escaped } from "../columns.ts";
import { matchesScan, type Position, pageOf, type Row, topOfScan } from "../paging.ts";
import type { Database } from "./database.ts";
import { segmentAfter } from "./read-log.ts";
import { ANY_ACTOR, COMMON_TAGS, IS_RARE, QUEUED_TAG } from "./schema.ts";
import { eventsOf } from "./segment.ts";

/** How many marks one query may pass over, or return. */
const WINDOW = 4000;
/** How many conversations can be looked into in the time that one window takes. */
const CONVERSATIONS_PER_WINDOW = 500;

const LATEST_FIRST = "ORDER BY at DESC, conversation DESC, seq DESC";

interface Mark {
  at: number;
  conversation: number;
  seq: number;
}

type Condition = [sql: string, ...values: (string | number)[]];

/** Some marks, latest first. `next` is where to go on, and is absent at the end. */
type Found = { marks: Mark[]; next: Position | undefined };

/** Two bytes that stand for a type, a turn or an actor in the index. Two names may share a tag, so the event is checked too. */
export function tagOf(name: string): number {
  return crc32(name) & 0x7fff;
}

export async function scanEvents(database: Database, query: ScanQuery): Promise<Page<TurnwiseEvent>> {
  const { cursor, limit = 100 } = query;
  const pace = pacer();
  const rows: Row<TurnwiseEvent>[] = [];
  // Marks come latest first, so a conversation's next is mostly in the segment of its last.
  const decoded = new Map<number, Map<number, TurnwiseEvent | undefined>>();
  let windows: number | undefined;
  for (let top: Position | undefined = topOfScan(query); top && rows.length <= limit; ) {
    const from: Position = top;
    const wanted = Math.min(limit + 1 - rows.length, WINDOW);
    const { marks, next } = await database.read(() => {
      windows ??= windowsFor(database, query);
      return (windows-- > 0 ? marksInWindow : marksByIndex)(database, from, query, wanted);
    });
    for (const { at, conversation, seq } of marks) {
      if (!decoded.get(conversation)?.has(seq)) {
        const segment = await database.read(() => segmentAfter(database, conversation, seq - 1));
        const events = (segment && (await eventsOf(segment))) ?? [];
        // Events that do not match are noted too, or each of their marks would have the segment decoded again.
        decoded.set(
          conversation,
          new Map(events.map((each) => [each.seq, matchesScan(each, query) ? each : undefined])),
        );
        await pace();
      }
      const event = decoded.get(conversation)?.get(seq);
      if (event?.at === at) rows.push({ position: [at, conversation, seq], item: event });
    }
    top = next;
    await pace();
  }
  return pageOf(rows, cursor, limit);
}

/**
 * How many windows of all marks to pass over before an index is used. For a person that is about as long as a look
 * into each of their conversations would take, so neither others' events nor their own old ones set the cost.
 */
function windowsFor(database: Database, query: ScanQuery): number {
  if (query.conversationId !== undefined || query.turnId !== undefined) return 0;
  const [keys, ...values] = conversationsOfPerson(query) ?? [];
  if (!keys) return query.types.some((type) => COMMON_TAGS.includes(tagOf(type))) ? Infinity : 0;
  const row = database.get<{ count: number }>(`SELECT count(*) AS count FROM (${keys})`, ...values);
  return Math.floor(Number(row?.count) / CONVERSATIONS_PER_WINDOW);
}

/** A query for the keys of the conversations that the owner has, or that the actor may have a part in. */
function conversationsOfPerson({ owner, actor }: ScanQuery): Condition | undefined {
  if (owner !== undefined) return ["SELECT key FROM conversations WHERE owner = ?", escaped(owner)];
  if (actor !== undefined) return [`SELECT conversation FROM actors WHERE actor IN (?, ${ANY_ACTOR})`, tagOf(actor)];
  return undefined;
}

function marksInWindow(database: Database, top: Position, query: ScanQuery, limit: number): Found {
  const { since = -Infinity } = query;
  const floor = database.get<Mark>(
    `SELECT at, conversation, seq FROM marks WHERE (at, conversation, seq) < (?, ?, ?) AND at >= ?
     ${LATEST_FIRST} LIMIT 1 OFFSET ${WINDOW}`,
    ...top,
    since,
  );
  // With `+`, SQLite leaves the indexes on that column alone.
  const marks = select(database, "marks", limit, [
    ["(at, conversation, seq) < (?, ?, ?)", ...top],
    ["(at, conversation, seq) >= (?, ?, ?)", ...(floor ? positionOf(floor) : [since, 0, 0])],
    ["+type IN (SELECT value FROM json_each(?))", tagsOf(query)],
    ...ownedBy(query),
  ]);
  const last = marks[limit - 1] ?? floor;
  return { marks, next: last && positionOf(last) };
}

function marksByIndex(database: Database, top: Position, query: ScanQuery, limit: number): Found {
  const { conversationId, turnId, since = -Infinity } = query;
  const [index, ...conditions] = indexFor(query);
  if (turnId !== undefined) conditions.push(["turn = ?", tagOf(turnId)]);
  // An index by conversation cannot seek to a whole position, so it is also given the part that it can seek to.
  if (index === "marks_by_conversation")
    conditions.push(["(at, seq) < (?, ?)", top[0], conversationId === undefined ? Infinity : top[2]]);
  conditions.push(["at >= ? AND (at, conversation, seq) < (?, ?, ?)", since, ...top]);
  const marks = select(database, `marks INDEXED BY ${index}`, limit, conditions);
  const last = marks[limit - 1];
  return { marks, next: last && positionOf(last) };
}

/** The index that narrows a query the most, with the conditions on type, conversation and owner in the form it needs. */
function indexFor(query: ScanQuery): [index: string, ...conditions: Condition[]] {
  const { conversationId, turnId, types } = query;
  const ofTypes: Condition = ["type IN (SELECT value FROM json_each(?))", tagsOf(query)];
  const named: Condition[] =
    conversationId === undefined
      ? []
      : [["conversation = (SELECT key FROM conversations WHERE id = ?)", escaped(conversationId)]];
  if (turnId !== undefined && types.length === 1 && types[0] === "turn.queued")
    return ["queued_turns", [`type = ${QUEUED_TAG}`], ...named, ...ownedBy(query)];
  if (conversationId !== undefined) return ["marks_by_conversation", ofTypes, ...named, ...ownedBy(query)];
  if (turnId !== undefined) {
    const withTurn = `conversation IN (
      SELECT conversation FROM marks INDEXED BY queued_turns WHERE type = ${QUEUED_TAG} AND turn = ? UNION
      SELECT conversation FROM marks INDEXED BY first_marks WHERE seq = 1 AND type != ${QUEUED_TAG} AND turn = ?)`;
    return ["marks_by_conversation", ofTypes, [withTurn, tagOf(turnId), tagOf(turnId)], ...ownedBy(query)];
  }
  const [keys, ...values] = conversationsOfPerson(query) ?? [];
  if (!keys) return ["rare_marks", ofTypes, [IS_RARE]];
  return ["marks_by_conversation", ofTypes, [`conversation IN (${keys})`, ...values]];
}

function ownedBy({ owner }: ScanQuery): Condition[] {
  return owner === undefined
    ? []
    : [["? = (SELECT owner FROM conversations WHERE key = conversation)", escaped(owner)]];
}

function tagsOf({ types }: ScanQuery): string {
  return JSON.stringify(types.map(tagOf));
}

function select(database: Database, source: string, limit: number, conditions: Condition[]): Mark[] {
  const where = conditions.map(([sql]) => sql).join(" AND ");
  const values = conditions.flatMap(([, ...bound]) => bound);
  return database.all(
    `SELECT at, conversation, seq FROM ${source} WHERE ${where} ${LATEST_FIRST} LIMIT ?`,
    ...values,
    limit,
  );
}

function positionOf({ at, conversation, seq }: Mark): Position {
  return [at, conversation, seq];
}
