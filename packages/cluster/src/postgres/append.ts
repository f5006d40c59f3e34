import { escaped, leaseLost, splitSummary } from "@turnwise/core/store-kit";
import { isDelta, isTurnEnd } from "@turnwise/transcript";
import type { Append, Lease } from "@turnwise/transcript/store";
import type { Database } from "./database.ts";
import { wasRolledBack } from "./errors.ts";
import { type Answer, columnsOf, grouped } from "./grouped.ts";
import { EDIT_LISTED } from "./listed.ts";
import { column, eventColumns, eventRows, INSERT_EVENTS, jsonColumn } from "./log.ts";

/** An append with more text than this has a statement of its own, so that no group grows too large to send. */
const MAX_GROUPED_CHARACTERS = 250_000;

/** One append, as the values of its part of the statement. */
interface Values {
  conversation: unknown[];
  events: unknown[][];
  endedTurns: unknown[];
  consumed: string[];
  isWhole: boolean;
  removed: string[];
  entries: [id: string, body: string][];
}

type WhenLocked = "SKIP LOCKED" | "";

/** While only deltas come, `updated_at` moves once a second. An update that leaves it alone writes to no index. */
function statement(whenLocked: WhenLocked, editsLists: boolean): string {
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
    )${editsLists ? `, ${EDIT_LISTED}` : ""} SELECT call, changes FROM target`;
}

/**
 * Returns `append`, which resolves to the conversation's count of changes. Appends to many conversations share one
 * statement and one commit, and still succeed or fail each by itself.
 */
export function appenderOn(database: Database): (lease: Lease, append: Append) => Promise<number> {
  const run = (whenLocked: WhenLocked, appends: Values[]): Promise<Answer<{ changes: number }>[]> => {
    // Most appends leave the lists alone, and a shorter statement is planned faster.
    const editsLists = appends.some(({ isWhole, removed, entries }) => isWhole || removed.length + entries.length > 0);
    return database.once(statement(whenLocked, editsLists), [
      ...eventColumns(appends.map(({ events }) => events)),
      ...columnsOf(
        appends.map(({ conversation }) => conversation),
        8,
      ),
      ...numbered(appends.map(({ endedTurns }) => endedTurns)),
      ...numbered(appends.map(({ consumed }) => consumed)),
      ...(editsLists ? listColumns(appends) : []),
    ]);
  };
  // A group waits for no row, since it would hold up the others and could deadlock. An append that it skipped, or that
  // another's fault rolled back, is tried again alone.
  const together = grouped((appends: Values[]) =>
    run("SKIP LOCKED", appends).catch((error) => (wasRolledBack(error) ? [] : Promise.reject(error))),
  );

  return async (lease, append) => {
    const values = valuesOf(lease, append);
    const size = [...values.conversation, ...values.events.flat(), ...values.entries.flat()].reduce<number>(
      (sum, value) => sum + String(value).length,
      0,
    );
    const [shared] = size <= MAX_GROUPED_CHARACTERS ? await together(values) : [];
    const row = shared ?? (await run("", [values]))[0];
    if (!row) throw leaseLost(lease.conversation.id);
    return row.changes;
  };
}

function valuesOf({ conversation, token }: Lease, { after, events, summary, consumed = [] }: Append): Values {
  const { seq, at } = events.at(-1) ?? {};
  const onlyDeltas = events.every(isDelta);
  const { fields, entries = [], removed } = summary ? splitSummary(summary) : {};
  return {
    conversation: [escaped(conversation.id), token, after, seq, at, onlyDeltas, fields?.status, jsonColumn(fields)],
    events: eventRows(events),
    endedTurns: events.filter(isTurnEnd).map(({ turnId }) => column(turnId)),
    consumed: consumed.map(escaped),
    isWhole: summary !== undefined && !removed,
    removed: removed?.map(escaped) ?? [],
    entries: entries.map(([id, entry]) => [escaped(id), JSON.stringify(entry)]),
  };
}

function listColumns(appends: Values[]): unknown[][] {
  return [
    appends.flatMap(({ isWhole }, index) => (isWhole ? index + 1 : [])),
    ...numbered(appends.map(({ removed }) => removed)),
    ...columnsOf(
      appends.flatMap(({ entries }, index) => entries.map((entry) => [index + 1, ...entry])),
      3,
    ),
  ];
}

/** Two columns: each value of each call, after that call's number. */
function numbered(lists: unknown[][]): unknown[][] {
  return columnsOf(
    lists.flatMap((list, index) => list.map((value) => [index + 1, value])),
    2,
  );
}
