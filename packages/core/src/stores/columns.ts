import type { Command, ConversationInfo, Summary } from "@turnwise/transcript/store";
import { listsOf } from "./listed.ts";

/** A conversation as the SQL stores keep it. Names are `escaped`; `summary` and `metadata` are JSON. */
export interface ConversationRow {
  key: number;
  id: string;
  owner: string | null;
  cwd: string | null;
  hidden: boolean | number | null;
  created_at: number;
  updated_at: number;
  last_seq: number;
  rewrites: number;
  title: string | null;
  summary: string;
  /** The entries of the summary's lists as JSON, joined by commas, unless `summary` has the lists itself. */
  listed?: string | null;
  metadata: string | null;
}

/** Text for a column that is compared. JSON's escapes carry what SQL text cannot: NUL and lone surrogates. */
export function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** Undoes `escaped`. */
export function unescaped(column: string): string {
  return JSON.parse(`"${column}"`);
}

/** A command as JSON that starts with its type, so that SQL can skip the types that need no work. */
export function commandText({ type, ...rest }: Command): string {
  return JSON.stringify({ type, ...rest });
}

/** Reads a row whose text columns were written with `escaped`. */
export function infoOf(row: ConversationRow): ConversationInfo {
  return {
    id: unescaped(row.id),
    ...(row.title !== null && { title: unescaped(row.title) }),
    ...(row.cwd !== null && { cwd: unescaped(row.cwd) }),
    ...(row.owner !== null && { owner: unescaped(row.owner) }),
    ...(row.metadata !== null && { metadata: JSON.parse(row.metadata) }),
    ...(row.hidden !== null && { hidden: Boolean(row.hidden) }),
    ...listsOf(row.listed ? JSON.parse(`[${row.listed}]`) : []),
    ...(JSON.parse(row.summary) as Summary),
    createdAt: row.created_at,
    updatedAt: row.updated_at,
    lastSeq: row.last_seq,
    revision: `${row.key}.${row.rewrites}`,
  };
}
