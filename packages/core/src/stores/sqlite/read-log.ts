import type { TurnwiseEvent } from "@turnwise/transcript";
import { pacer } from "../../pace.ts";
import { escaped } from "../columns.ts";
import { damaged } from "../errors.ts";
import type { Database } from "./database.ts";
import { eventsOf, type Segment } from "./segment.ts";

const SEGMENTS_PER_BATCH = 16;
const DELTAS_PER_BATCH = 500;

interface Batch {
  revision: string;
  segments: Segment[];
  deltas: { seq: number; body: string }[];
  /** Every event up to this `seq` is in the batch. */
  horizon: number;
}

/** Reads in batches with the event loop free in between, so writes may land meanwhile. */
export async function readEvents(
  database: Database,
  id: string,
  after: number,
  limit: number,
): Promise<TurnwiseEvent[]> {
  const pace = pacer();
  const events: TurnwiseEvent[] = [];
  let revision: string | undefined;
  for (let cursor = after; cursor < Infinity && events.length < limit; ) {
    const batch = await database.read(() => batchAfter(database, id, cursor));
    if (!batch) return [];
    // Half of a log from before a redaction must not be joined to half from after it.
    if (revision !== undefined && revision !== batch.revision) return readEvents(database, id, after, limit);
    revision = batch.revision;

    const deltas = batch.deltas.reverse();
    const takeDeltasUpTo = (seq: number): void => {
      for (let delta = deltas.at(-1); delta && delta.seq <= seq; delta = deltas.at(-1)) {
        try {
          events.push(JSON.parse(delta.body));
        } catch {
          throw damaged(id);
        }
        deltas.pop();
      }
    };
    for (const segment of batch.segments) {
      const decoded = await eventsOf(segment);
      if (!decoded) throw damaged(id);
      for (const event of decoded) {
        if (event.seq <= cursor || event.seq > batch.horizon) continue;
        takeDeltasUpTo(event.seq);
        events.push(event);
      }
      if (events.length >= limit || segment.last_seq >= batch.horizon) break;
      await pace();
    }
    takeDeltasUpTo(batch.horizon);
    cursor = batch.horizon;
    await pace();
  }
  return events.length > limit ? events.slice(0, limit) : events;
}

/** The segment that holds the first event after `seq`. */
export function segmentAfter(database: Database, key: number, seq: number): Segment | undefined {
  const sql =
    "SELECT last_seq, size, body FROM segments WHERE conversation = ? AND last_seq > ? ORDER BY last_seq LIMIT 1";
  return database.get(sql, key, seq);
}

function batchAfter(database: Database, id: string, seq: number): Batch | undefined {
  const sql = "SELECT key, rewrites, last_seq FROM conversations WHERE id = ?";
  const row = database.get<{ key: number; rewrites: number; last_seq: number }>(sql, escaped(id));
  if (!row) return undefined;
  const revision = `${row.key}.${row.rewrites}`;
  if (row.last_seq <= seq) return { revision, segments: [], deltas: [], horizon: Infinity };
  const segments = database.all<Segment>(
    "SELECT last_seq, size, body FROM segments WHERE conversation = ? AND last_seq > ? ORDER BY last_seq LIMIT ?",
    row.key,
    seq,
    SEGMENTS_PER_BATCH,
  );
  const segmentsEnd = segments[SEGMENTS_PER_BATCH - 1]?.last_seq ?? Infinity;
  const deltas = database.all<Batch["deltas"][number]>(
    "SELECT seq, body FROM deltas WHERE conversation = ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT ?",
    row.key,
    seq,
    segmentsEnd,
    DELTAS_PER_BATCH,
  );
  const horizon = deltas[DELTAS_PER_BATCH - 1]?.seq ?? segmentsEnd;
  return { revision, segments, deltas, horizon };
}
