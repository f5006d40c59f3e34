import type { Brief, ConversationInfo, Lease, NewConversation, SummaryUpdate } from "@turnwise/transcript/store";
import { type ConversationRow, escaped } from "../columns.ts";
import { leaseLost, notFound } from "../errors.ts";
import { splitSummary } from "../listed.ts";
import { folded } from "../search.ts";
import type { Database } from "./database.ts";

/** What a writer needs of a conversation's row. */
export interface Head {
  key: number;
  lastSeq: number;
  updatedAt: number;
  changes: number;
  /** The total and the largest size of the events that are not yet compressed. */
  openSize: number;
  openLargest: number;
}

const HEAD = `key, last_seq AS lastSeq, updated_at AS updatedAt, changes,
  open_size AS openSize, open_largest AS openLargest`;

/** The columns of a `ConversationRow`. */
export const ROW =
  "*, (SELECT group_concat(body, ',' ORDER BY position) FROM listed WHERE conversation = key) AS listed";
const BRIEF_ROW = "*, (SELECT body FROM listed WHERE conversation = key AND listed.id = ?) AS listed";

export function findRow(database: Database, id: string, brief?: Brief): ConversationRow | undefined {
  return brief
    ? database.get(`SELECT ${BRIEF_ROW} FROM conversations WHERE id = ?`, escaped(brief.except ?? ""), escaped(id))
    : database.get(`SELECT ${ROW} FROM conversations WHERE id = ?`, escaped(id));
}

export function findHead(database: Database, id: string): Head | undefined {
  return database.get(`SELECT ${HEAD} FROM conversations WHERE id = ?`, escaped(id));
}

/** Each conversation's count of changes, in the order of `ids`. */
export function changesOf(database: Database, ids: string[]): (number | undefined)[] {
  const sql = `SELECT changes FROM json_each(?) AS wanted
    LEFT JOIN conversations ON conversations.id = wanted.value ORDER BY wanted.key`;
  const rows = database.all<{ changes: number | null }>(sql, JSON.stringify(ids.map(escaped)));
  return rows.map(({ changes }) => changes ?? undefined);
}

export function existingHead(database: Database, id: string): Head {
  const head = findHead(database, id);
  if (!head) throw notFound(id);
  return head;
}

export function leasedHead(database: Database, { conversation: { id }, token }: Lease): Head {
  const head = database.get<Head>(
    `SELECT ${HEAD} FROM conversations JOIN leases ON conversation = key WHERE id = ? AND token = ?`,
    escaped(id),
    token,
  );
  if (!head) throw leaseLost(id);
  return head;
}

export function insertRow(
  database: Database,
  { id, owner, cwd, hidden }: NewConversation,
  { createdAt, updatedAt, lastSeq }: Pick<ConversationInfo, "createdAt" | "updatedAt" | "lastSeq">,
): Head {
  return database.get(
    `INSERT INTO conversations (id, owner, cwd, hidden, created_at, updated_at, last_seq, changes, status, summary)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'idle', '{"status":"idle","requests":[]}') RETURNING ${HEAD}`,
    escaped(id),
    owner === undefined ? null : escaped(owner),
    cwd === undefined ? null : escaped(cwd),
    hidden === undefined ? null : Number(hidden),
    createdAt,
    updatedAt,
    lastSeq,
    // The count of changes starts anywhere, so that a watcher tells a new conversation from a deleted one.
    Math.floor(Math.random() * 2 ** 30),
  ) as Head;
}

export function setLabels(database: Database, key: number, labels: Pick<NewConversation, "title" | "metadata">): void {
  const { title, metadata } = labels;
  if (title !== undefined) {
    database.run("UPDATE conversations SET title = ?, search = ? WHERE key = ?", escaped(title), folded(title), key);
  }
  if (metadata !== undefined) {
    database.run("UPDATE conversations SET metadata = ? WHERE key = ?", JSON.stringify(metadata), key);
  }
}

export function setSummary(database: Database, key: number, summary: SummaryUpdate): void {
  const { fields, entries, removed } = splitSummary(summary);
  const sql = "UPDATE conversations SET status = ?, summary = ? WHERE key = ?";
  database.run(sql, fields.status, JSON.stringify(fields), key);
  if (!removed) database.run("DELETE FROM listed WHERE conversation = ?", key);
  for (const id of removed ?? [])
    database.run("DELETE FROM listed WHERE conversation = ? AND id = ?", key, escaped(id));
  const put =
    "INSERT INTO listed (conversation, id, body) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body";
  for (const [id, entry] of entries) database.run(put, key, escaped(id), JSON.stringify(entry));
}
