import { randomInt, randomUUID } from "node:crypto";
import {
  assertMetadata,
  type ConversationRow,
  commandText,
  escaped,
  folded,
  infoOf,
  leaseLost,
  notFound,
} from "@turnwise/core/store-kit";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Lease, Store, Summary } from "@turnwise/transcript/store";
import { appenderOn } from "./append.ts";
import { Channel } from "./channel.ts";
import { Database, type PostgresOptions, type Query } from "./database.ts";
import { type Dispatch, dispatchOn } from "./dispatch.ts";
import { foldsIn } from "./folds.ts";
import { listedColumn, onlyIn } from "./listed.ts";
import { column, eventColumns, eventRows, INSERT_EVENTS, jsonColumn } from "./log.ts";
import { Notifier } from "./notifier.ts";
import { listConversations, scanEvents } from "./queries.ts";
import { KEY_OF_ID, readsOn } from "./reads.ts";
import { STORE_MIGRATIONS } from "./schema.ts";

/** A store that `temporalWorker` can also find overdue work and hosts in. */
export interface PostgresStore extends Store {
  /** For `temporalWorker`. */
  readonly dispatch: Dispatch;
}

interface Changed {
  changes: number;
}

const IDLE: Summary = { status: "idle", requests: [] };
/** Streamed text is committed eight times a second, for all of a process's turns at once. */
const MERGE_WINDOW_MS = 125;
const LATEST_DATE_MS = 8.64e15;
/** The row's lock puts racing posts in one order. `due_since` is the promise that some worker will look. */
const POST = `WITH target AS (
    UPDATE @.conversations SET changes = changes + 1, due_since = least(due_since, now())
    WHERE id = $1 RETURNING key, changes
  ), added AS (
    INSERT INTO @.commands (conversation, id, body) SELECT key, $2, $3 FROM target ON CONFLICT DO NOTHING RETURNING id
  ) SELECT changes, EXISTS (SELECT FROM added) AS posted FROM target`;

/**
 * Keeps conversations in Postgres, for any number of processes. It connects and migrates on first use.
 * Leases run on the server's clock. All writes of a turn are single statements, so a paused process holds no lock.
 */
export function postgresStore(url: string, options: PostgresOptions = {}): PostgresStore {
  checkOptionNames("postgresStore", options, { schema: true, outageMs: true, pool: true });
  const database = new Database(url, options, { name: "store", migrations: STORE_MIGRATIONS });
  const channel = new Channel(database);
  const notifier = new Notifier(database, channel);
  const reads = readsOn(database);
  const append = appenderOn(database);

  const create: Store["create"] = async (conversation, log) => {
    const { id, owner, cwd, hidden, title, metadata } = conversation;
    const { events = [], summary = IDLE, original, blobs = new Map(), commands = [] } = log ?? {};
    const now = Date.now();
    const last = events.at(-1);
    const { createdAt = now, updatedAt = last?.at ?? now, lastSeq = last?.seq ?? 0 } = original ?? {};
    const insert = (query: Query): Promise<(ConversationRow & Changed)[]> =>
      query(
        `WITH target AS (
         INSERT INTO @.conversations
           (id, owner, cwd, hidden, title, search, metadata, status, summary, created_at, updated_at, last_seq, changes)
         VALUES ($9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)
         ON CONFLICT DO NOTHING RETURNING *, 1 AS call
       ), ${INSERT_EVENTS} SELECT * FROM target`,
        [
          ...eventColumns([eventRows(events)]),
          ...[
            escaped(id),
            column(owner),
            column(cwd),
            hidden,
            column(title),
            title && folded(title),
            jsonColumn(metadata),
          ],
          ...[summary.status, jsonColumn(summary), createdAt, updatedAt, lastSeq],
          // The count of changes starts anywhere, so that a watcher tells a new conversation from a deleted one.
          randomInt(2 ** 40),
        ],
      );
    const insertAll = async (query: Query): ReturnType<typeof insert> => {
      const [made] = await insert(query);
      if (!made) return [];
      for (const [key, bytes] of blobs)
        await query("INSERT INTO @.blobs VALUES ($1, $2, $3)", [made.key, escaped(key), bytes]);
      for (const command of commands) await query(POST, [escaped(id), escaped(command.id), commandText(command)]);
      return [{ ...made, changes: made.changes + commands.length }];
    };
    const [row] = await (blobs.size + commands.length > 0
      ? database.transaction(insertAll)
      : insert(database.once.bind(database)));
    if (row) {
      notifier.announce(id, { type: "unknown" }, row.changes);
      return { conversation: infoOf(row), created: true };
    }
    const taken = await reads.get(id);
    return taken ? { conversation: taken, created: false } : create(conversation, log);
  };

  const update: Store["update"] = async (id, changes, expected) => {
    const { title, metadata } = changes;
    const sql = "SELECT metadata FROM @.conversations WHERE id = $1";
    const [seen] = await database.repeatable<Pick<ConversationRow, "metadata">>(sql, [escaped(id)]);
    if (!seen) throw notFound(id);
    assertMetadata(id, JSON.parse(seen.metadata ?? "{}"), expected);
    const [row] = await database.once<Changed>(
      `UPDATE @.conversations SET title = coalesce($2, title), search = coalesce($3, search),
         metadata = coalesce($4, metadata), changes = changes + 1
       WHERE id = $1 AND ($5 OR metadata IS NOT DISTINCT FROM $6) RETURNING changes`,
      [escaped(id), column(title), title && folded(title), jsonColumn(metadata), !expected, seen.metadata],
    );
    if (!row) return update(id, changes, expected);
    notifier.announce(id, { type: "unknown" }, row.changes);
  };

  return {
    dispatch: dispatchOn(database, channel),
    mergeWindowMs: MERGE_WINDOW_MS,
    editsSummaries: () => true,
    ...reads,
    create,
    list: (query = {}) => listConversations(database, query),
    update,
    async delete(id) {
      await database.once("DELETE FROM @.conversations WHERE id = $1", [escaped(id)]);
      notifier.announce(id, { type: "unknown" }, null);
    },

    scan: (query) => scanEvents(database, query),
    subscribe: (id, listener) => notifier.subscribe(id, listener),

    async acquire(id, ttlMs, brief) {
      // Safe to repeat, since a second try recognizes its own token.
      const token = randomUUID();
      const [row] = await database.repeatable<ConversationRow>(
        `UPDATE @.conversations SET lease_token = $2, lease_expires = now() + $3 * interval '1 ms', due_since = NULL
         WHERE id = $1 AND (lease_token IS NULL OR lease_token = $2 OR lease_expires <= now())
         RETURNING *, ${listedColumn("$4")}`,
        [escaped(id), token, ttlMs, onlyIn(brief)],
      );
      if (!row && !(await reads.get(id, { lists: false }))) throw notFound(id);
      return row && { token, conversation: infoOf(row) };
    },
    async renew(lease, ttlMs) {
      const rows = await database.repeatable(
        `UPDATE @.conversations SET lease_expires = now() + $3 * interval '1 ms'
         WHERE id = $1 AND lease_token = $2 RETURNING key`,
        [...fence(lease), ttlMs],
      );
      if (rows.length === 0) throw leaseLost(lease.conversation.id);
    },
    async release(lease, dueAt = Infinity) {
      await database.repeatable(
        `UPDATE @.conversations SET lease_token = NULL,
           due_since = least(due_since, to_timestamp($3::float8 / 1000), CASE WHEN status = 'running' THEN now() END)
         WHERE id = $1 AND lease_token = $2`,
        [...fence(lease), dueAt < LATEST_DATE_MS ? dueAt : null],
      );
    },
    async append(lease, batch) {
      const { after, events } = batch;
      notifier.announce(lease.conversation.id, { type: "events", after, events }, await append(lease, batch));
    },
    async rewrite(lease, { events, blobs, keepsAllBlobs }) {
      const columns = eventColumns([eventRows(events)]);
      const changes = await database.transaction(async (query) => {
        const [row] = await query<Changed & { key: number }>(
          `UPDATE @.conversations SET rewrites = rewrites + 1, changes = changes + 1
           WHERE id = $1 AND lease_token = $2 RETURNING key, changes`,
          fence(lease),
        );
        if (!row) throw leaseLost(lease.conversation.id);
        await query(
          `WITH events AS (DELETE FROM @.events WHERE conversation = $1), deltas AS (DELETE FROM @.deltas WHERE conversation = $1),
             words AS (DELETE FROM @.words WHERE conversation = $1), folds AS (DELETE FROM @.folds WHERE conversation = $1)
           DELETE FROM @.blobs WHERE conversation = $1 AND key != ALL($2) AND NOT $3`,
          [row.key, blobs.map(escaped), keepsAllBlobs === true],
        );
        await query(`WITH target AS (SELECT $9::bigint AS key, 1 AS call), ${INSERT_EVENTS} SELECT`, [
          ...columns,
          row.key,
        ]);
        return row.changes;
      });
      notifier.announce(lease.conversation.id, { type: "unknown" }, changes);
    },

    async post(id, command) {
      const [row] = await database.once<Changed & { posted: boolean }>(POST, [
        escaped(id),
        escaped(command.id),
        commandText(command),
      ]);
      if (!row) throw notFound(id);
      notifier.announce(id, { type: "commands" }, row.changes);
      return row.posted;
    },

    async putBlob(id, key, bytes) {
      const rows = await database.repeatable(
        `INSERT INTO @.blobs SELECT key, $2, $3 FROM @.conversations WHERE id = $1 FOR KEY SHARE
         ON CONFLICT (conversation, key) DO UPDATE SET bytes = excluded.bytes RETURNING key`,
        [escaped(id), escaped(key), bytes],
      );
      if (rows.length === 0) throw notFound(id);
    },
    async getBlob(id, key) {
      const sql = `SELECT bytes FROM @.blobs WHERE conversation = ${KEY_OF_ID} AND key = $2`;
      return (await database.repeatable<{ bytes: Uint8Array }>(sql, [escaped(id), escaped(key)]))[0]?.bytes;
    },
    ...foldsIn(database),

    async close() {
      await notifier.close();
      await channel.close();
      await database.close();
    },
  };
}

function fence({ conversation, token }: Lease): [id: string, token: string] {
  return [escaped(conversation.id), token];
}
