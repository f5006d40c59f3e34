import { escaped, saidIn, wordsIn } from "@turnwise/core/store-kit";
import { isDelta, isTurnEnd, type TurnwiseEvent } from "@turnwise/transcript";

/** Part of a WITH clause. It inserts the events given by `eventColumns` as $1 to $7, for the row of `target`, if any. */
export const INSERT_EVENTS = `
  incoming AS (
    SELECT key, e.* FROM target, unnest($1::bigint[], $2::float8[], $3::text[], $4::text[], $5::text[], $6::boolean[], $7::text[])
    AS e (seq, at, type, turn, body, delta, words)
  ),
  new_events AS (INSERT INTO @.events SELECT key, seq, at, type, turn, body FROM incoming WHERE NOT delta),
  new_words AS (INSERT INTO @.words SELECT key, seq, words FROM incoming WHERE words IS NOT NULL),
  new_deltas AS (INSERT INTO @.deltas SELECT key, seq, turn, body FROM incoming WHERE delta)`;

/** Bodies are text, because `jsonb` refuses NUL and lone surrogates. */
export function eventColumns(events: TurnwiseEvent[]): unknown[][] {
  const ends = new Map(events.filter(isTurnEnd).map(({ turnId, seq }) => [turnId, seq]));
  const kept = events.filter((event) => !isDelta(event) || event.seq > (ends.get(event.turnId) ?? 0));
  return [
    kept.map(({ seq }) => seq),
    kept.map(({ at }) => at),
    kept.map(({ type }) => escaped(type)),
    kept.map(({ turnId }) => column(turnId)),
    kept.map((event) => JSON.stringify(event)),
    kept.map(isDelta),
    kept.map(wordsColumn),
  ];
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

export function jsonColumn(value: unknown): string | null {
  return value === undefined ? null : JSON.stringify(value);
}
