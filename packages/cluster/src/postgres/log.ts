import { escaped, saidIn, wordsIn } from "@turnwise/core/store-kit";
import { isDelta, isTurnEnd, type TurnwiseEvent } from "@turnwise/transcript";
import { columnsOf } from "./grouped.ts";

/** Part of a WITH clause. It inserts the events given by `eventColumns` as $1 to $8, for each call that `target` has. */
export const INSERT_EVENTS = `
  incoming AS (
    SELECT key, e.* FROM target
    JOIN unnest($1::bigint[], $2::bigint[], $3::float8[], $4::text[], $5::text[], $6::text[], $7::boolean[], $8::text[])
    AS e (call, seq, at, type, turn, body, delta, words) USING (call)
  ),
  new_events AS (INSERT INTO @.events SELECT key, seq, at, type, turn, body FROM incoming WHERE NOT delta),
  new_words AS (INSERT INTO @.words SELECT key, seq, words FROM incoming WHERE words IS NOT NULL),
  new_deltas AS (INSERT INTO @.deltas SELECT key, seq, turn, body FROM incoming WHERE delta)`;

/** Bodies are text, because `jsonb` refuses NUL and lone surrogates. */
export function eventRows(events: TurnwiseEvent[]): unknown[][] {
  const ends = new Map(events.filter(isTurnEnd).map(({ turnId, seq }) => [turnId, seq]));
  const kept = events.filter((event) => !isDelta(event) || event.seq > (ends.get(event.turnId) ?? 0));
  return kept.map((event) => {
    const { seq, at, type, turnId } = event;
    return [seq, at, escaped(type), column(turnId), JSON.stringify(event), isDelta(event), wordsColumn(event)];
  });
}

/** Takes the `eventRows` of each call. */
export function eventColumns(calls: unknown[][][]): unknown[][] {
  return columnsOf(
    calls.flatMap((rows, index) => rows.map((row) => [index + 1, ...row])),
    8,
  );
}

export function wordsColumn(event: TurnwiseEvent): string | null {
  return wordsIn(saidIn(event)).join(" ") || null;
}

/** Empty if the row is damaged. */
export function eventIn(body: string): TurnwiseEvent[] {
  try {
    return [JSON.parse(body)];
  } catch {
    return [];
  }
}

export function column(text: string | undefined): string | null {
  return text === undefined ? null : escaped(text);
}

/**
 * The planner takes every conversation to be as short as the average, so it would fetch all of a long one and sort it.
 * Given a limit that it cannot see, it reads an index in order and stops early.
 */
export function limitByIndex(limit: string): string {
  return `LIMIT (SELECT ${limit}::bigint)`;
}

export function jsonColumn(value: unknown): string | null {
  return value === undefined ? null : JSON.stringify(value);
}
