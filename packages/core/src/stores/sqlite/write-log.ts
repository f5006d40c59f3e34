import { isDelta, isTurnEnd, type TurnwiseEvent } from "@turnwise/transcript";
import { pacer } from "../../pace.ts";
import { actorIn } from "../actors.ts";
import { escaped } from "../columns.ts";
import type { Head } from "./conversations.ts";
import type { Database } from "./database.ts";
import { removeFoldPart } from "./folds.ts";
import { segmentAfter } from "./read-log.ts";
import { tagOf } from "./scan.ts";
import { compress, encode, eventsOf, type Segment, textOf } from "./segment.ts";
import { addWords } from "./words.ts";

const SEGMENT_SIZE = 64 * 1024;
const LARGEST_SEGMENT_SIZE = 8 * 2 ** 20;
/** The words of a long log are found a few events at a time, so that the event loop can turn in between. */
const EVENTS_PER_WORDS = 200;

/** Adds events to a log, inside a write. It updates the sizes in `head`, which the caller stores. */
export async function writeEvents(database: Database, head: Head, events: TurnwiseEvent[]): Promise<void> {
  const pace = pacer();
  let texts: string[] = [];
  let last: TurnwiseEvent | undefined;
  let turnEnded = false;
  for (const [index, event] of events.entries()) {
    if (index % EVENTS_PER_WORDS === 0) addWords(database, head.key, events.slice(index, index + EVENTS_PER_WORDS));
    const { seq, turnId = "" } = event;
    if (isDelta(event)) {
      database.run("INSERT INTO deltas VALUES (?, ?, ?, ?)", head.key, seq, escaped(turnId), JSON.stringify(event));
    } else {
      database.run(
        "INSERT INTO marks VALUES (?, ?, ?, ?, ?)",
        event.at,
        head.key,
        seq,
        tagOf(event.type),
        tagOf(turnId),
      );
      const actor = actorIn(event);
      if (actor !== undefined) database.run("INSERT OR IGNORE INTO actors VALUES (?, ?)", head.key, tagOf(actor));
      const text = encode(event, texts.length > 0 ? last : undefined);
      texts.push(text);
      last = event;
      head.openSize += text.length;
      head.openLargest = Math.max(head.openLargest, text.length);
    }
    if (isTurnEnd(event)) {
      await pruneDeltas(database, head.key, turnId);
      turnEnded = true;
    }
    if (last && isFull(head)) {
      await seal(database, head, texts, last.seq);
      texts = [];
    }
    const pause = pace();
    if (pause) await pause;
  }
  if (!last || texts.length === 0) return;
  if (turnEnded) return seal(database, head, texts, last.seq);
  const body = texts.join(",");
  database.run("INSERT INTO segments VALUES (?, ?, ?, ?)", head.key, last.seq, body.length, body);
}

/** Removes a whole log, inside a write. */
export async function clearEvents(database: Database, head: Head): Promise<void> {
  const pace = pacer();
  while (removeFoldPart(database, head.key)) await pace();
  while (await removeSegment(database, head.key)) await pace();
  await pruneDeltas(database, head.key);
  for (const table of ["words", "without_words", "actors"])
    database.run(`DELETE FROM ${table} WHERE conversation = ?`, head.key);
  head.openSize = head.openLargest = 0;
}

/** Removes a log's first segment, inside a write, and says whether there was one. */
export async function removeSegment(database: Database, key: number): Promise<boolean> {
  const segment = segmentAfter(database, key, 0);
  if (!segment) return false;
  const events = await eventsOf(segment);
  // Without their times, a damaged segment's marks are found only by a pass over all of the conversation's.
  if (!events) database.run("DELETE FROM marks WHERE conversation = ? AND seq <= ?", key, segment.last_seq);
  for (const { at, seq } of events ?? [])
    database.run("DELETE FROM marks WHERE at = ? AND conversation = ? AND seq = ?", at, key, seq);
  database.run("DELETE FROM segments WHERE conversation = ? AND last_seq = ?", key, segment.last_seq);
  return true;
}

/** A large event is likely to be repeated by the next few, and repeats are free only within a segment. */
function isFull({ openSize, openLargest }: Head): boolean {
  return openSize >= Math.min(LARGEST_SEGMENT_SIZE, Math.max(SEGMENT_SIZE, 8 * openLargest));
}

/**
 * Compresses the open segments and `texts` into one. It also takes in sealed neighbours of a like size, so that
 * short turns end up in full segments, which read fast, while each is compressed only a logarithmic number of times.
 */
async function seal(database: Database, head: Head, texts: string[], lastSeq: number): Promise<void> {
  const pace = pacer();
  const earlier: string[] = [];
  let size = head.openSize;
  for (;;) {
    const last = database.get<Omit<Segment, "body"> & { sealed: number }>(
      `SELECT last_seq, size, typeof(body) = 'blob' AS sealed FROM segments
       WHERE conversation = ? ORDER BY last_seq DESC LIMIT 1`,
      head.key,
    );
    if (!last || (last.sealed && (last.size > 1.5 * size || last.size + size > SEGMENT_SIZE))) break;
    if (last.sealed) size += last.size;
    const sql = "DELETE FROM segments WHERE conversation = ? AND last_seq = ? RETURNING last_seq, size, body";
    earlier.push(await textOf(database.get(sql, head.key, last.last_seq) as Segment));
    await pace();
  }
  const text = earlier.reverse().concat(texts).join(",");
  database.run("INSERT INTO segments VALUES (?, ?, ?, ?)", head.key, lastSeq, text.length, await compress(text));
  head.openSize = head.openLargest = 0;
}

/** Removes one turn's deltas, or all. */
async function pruneDeltas(database: Database, key: number, turnId?: string): Promise<void> {
  const pace = pacer();
  const sql = `DELETE FROM deltas WHERE conversation = ? AND seq IN
    (SELECT seq FROM deltas WHERE conversation = ? AND turn = coalesce(?, turn) LIMIT 500)`;
  while (database.run(sql, key, key, turnId === undefined ? null : escaped(turnId)) === 500) await pace();
}
