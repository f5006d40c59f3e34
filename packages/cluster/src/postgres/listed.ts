/** The entries of a summary's lists, which have a row each. */
import { escaped } from "@turnwise/core/store-kit";
import type { Brief } from "@turnwise/transcript/store";
import { limitByIndex } from "./log.ts";

/** If one conversation has most of the rows, the planner would otherwise read the whole table for every other. */
const OWN_ROWS = `SELECT * FROM @.listed l WHERE conversation = key ORDER BY l.id ${limitByIndex("NULL")}`;

/** The column `listed` of a conversation's row. `only` is the SQL for the value that `onlyIn` gives. */
export function listedColumn(only = "NULL"): string {
  return `CASE WHEN ${only}::text IS NULL
    THEN (SELECT string_agg(body, ',' ORDER BY position) FROM (${OWN_ROWS}) own)
    ELSE (SELECT body FROM @.listed l WHERE conversation = key AND l.id = ${only}) END AS listed`;
}

export function onlyIn(brief: Brief | undefined): string | null {
  return brief ? escaped(brief.except ?? "") : null;
}

/**
 * Part of an append's WITH clause. $21 has the calls whose summaries are whole, $22 and $23 what the others remove, and
 * $24 to $26 the entries. One statement cannot delete a row and insert it again, so a whole summary moves those it keeps.
 */
export const EDIT_LISTED = `
  replaced AS (SELECT key FROM target WHERE call = ANY ($21::bigint[])),
  entries AS (
    SELECT key, e.* FROM target
    JOIN unnest($24::bigint[], $25::text[], $26::text[]) WITH ORDINALITY AS e (call, id, body, place) USING (call)
  ),
  cleared AS (
    DELETE FROM @.listed l USING replaced WHERE conversation = key AND (key, l.id) NOT IN (SELECT key, id FROM entries)
  ),
  unlisted AS (
    DELETE FROM @.listed l USING target JOIN unnest($22::bigint[], $23::text[]) AS gone (call, id) USING (call)
    WHERE conversation = key AND l.id = gone.id
  ),
  relisted AS (
    INSERT INTO @.listed AS l (conversation, id, body) SELECT key, id, body FROM entries ORDER BY place
    ON CONFLICT (conversation, id) DO UPDATE SET body = excluded.body,
      position = CASE WHEN l.conversation IN (SELECT key FROM replaced) THEN excluded.position ELSE l.position END
  )`;
