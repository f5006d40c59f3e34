import { escaped, leaseLost } from "@turnwise/core/store-kit";
import { isDelta, isTurnEnd } from "@turnwise/transcript";
import type { Append, Lease } from "@turnwise/transcript/store";
import type { Database } from "./database.ts";
import { wasRolledBack } from "./errors.ts";
import { type Answer, columnsOf, grouped } from "./grouped.ts";
import { column, eventColumns, eventRows, INSERT_EVENTS, jsonColumn } from "./log.ts";

/** An append with more text than this has a statement of its own, so that no group grows too large to send. */
const MAX_GROUPED_CHARACTERS = 250_000;

/** One append, as the values of its part of the statement. */
interface Values {
  conversation: unknown[];
  events: unknown[][];
  endedTurns: unknown[];
  consumed: string[];
}

/** While only deltas come, `updated_at` moves once a second. An update that leaves it alone writes to no index. */
function statement(whenLocked: "SKIP LOCKED" | ""): string {
  return `WITH asked AS (
      SELECT a.*, c.key FROM unnest($9::text[], $10::uuid[], $11::bigint[], $12::bigint[], $13::float8[], $14::boolean[], $15::text[], $16::text[])
        WITH ORDINALITY AS a (id, token, after, seq, at, only_deltas, status, summary, call),
      LATERAL (
        SELECT key FROM @.conversations WHERE id = a.id AND lease_token = a.token AND last_seq = a.after
        FOR NO KEY UPDATE ${whenLocked}
      ) c
    ), target AS (
      UPDATE @.conversations c SET last_seq = coalesce(a.seq, last_seq), changes = changes + 1,
        updated_at = CASE WHEN only_deltas AND a.at < updated_at + 1000 THEN updated_at ELSE coalesce(a.at, updated_at) END,
        status = coalesce(a.status, c.status), summary = coalesce(a.summary, c.summary)
      FROM asked a WHERE c.key = a.key RETURNING c.key, call, changes
    ), ${INSERT_EVENTS}, pruned AS (
      DELETE FROM @.deltas d USING target JOIN unnest($17::bigint[], $18::text[]) AS ended (call, turn) USING (call)
      WHERE conversation = key AND d.turn = ended.turn
    ), consumed AS (
      DELETE FROM @.commands c USING target JOIN unnest($19::bigint[], $20::text[]) AS used (call, id) USING (call)
      WHERE conversation = key AND c.id = used.id
    ) SELECT call, changes FROM target`;
}

const TOGETHER = statement("SKIP LOCKED");
const ALONE = statement("");

/**
 * Returns `append`, which resolves to the conversation's count of changes. Appends to many conversations share one
 * statement and one commit, and still succeed or fail each by itself.
 */
export function appenderOn(database: Database): (lease: Lease, append: Append) => Promise<number> {
  const run = (sql: string, appends: Values[]): Promise<Answer<{ changes: number }>[]> =>
    database.once(sql, [
      ...eventColumns(appends.map(({ events }) => events)),
      ...columnsOf(
        appends.map(({ conversation }) => conversation),
        8,
      ),
      ...numbered(appends.map(({ endedTurns }) => endedTurns)),
      ...numbered(appends.map(({ consumed }) => consumed)),
    ]);
  // A group waits for no row, since it would hold up the others and could deadlock. An append that it skipped, or that
  // another's fault rolled back, is tried again alone.
  const together = grouped((appends: Values[]) =>
    run(TOGETHER, appends).catch((error) => (wasRolledBack(error) ? [] : Promise.reject(error))),
  );

  return async (lease, append) => {
    const values = valuesOf(lease, append);
    const size = [...values.conversation, ...values.events.flat()].reduce<number>(
      (sum, value) => sum + String(value).length,
      0,
    );
    const [shared] = size <= MAX_GROUPED_CHARACTERS ? await together(values) : [];
    const row = shared ?? (await run(ALONE, [values]))[0];
    if (!row) throw leaseLost(lease.conversation.id);
    return row.changes;
  };
}

function valuesOf({ conversation, token }: Lease, { after, events, summary, consumed = [] }: Append): Values {
  const { seq, at } = events.at(-1) ?? {};
  const onlyDeltas = events.every(isDelta);
  return {
    conversation: [escaped(conversation.id), token, after, seq, at, onlyDeltas, summary?.status, jsonColumn(summary)],
    events: eventRows(events),
    endedTurns: events.filter(isTurnEnd).map(({ turnId }) => column(turnId)),
    consumed: consumed.map(escaped),
  };
}

/** Two columns: each value of each call, after that call's number. */
function numbered(lists: unknown[][]): unknown[][] {
  return columnsOf(
    lists.flatMap((list, index) => list.map((value) => [index + 1, value])),
    2,
  );
}
