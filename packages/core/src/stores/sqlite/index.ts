import { resolve } from "node:path";
import { isDelta, isTurnwiseError, TurnwiseError } from "@turnwise/transcript";
import type { Command, Store } from "@turnwise/transcript/store";
import { ArrivalTrackers } from "../arrivals.ts";
import { type ConversationRow, commandText, escaped, infoOf } from "../columns.ts";
import { assertMetadata, leaseLost, notFound } from "../errors.ts";
import { keepOnlyBlobs, readBlob, writeBlob } from "./blobs.ts";
import { readCommands } from "./commands.ts";
import { existingHead, findRow, type Head, insertRow, leasedHead, setLabels, setSummary } from "./conversations.ts";
import { Database } from "./database.ts";
import { deleteRows } from "./delete.ts";
import { sqliteFiles } from "./file.ts";
import { foldsIn } from "./folds.ts";
import { Leases } from "./leases.ts";
import { listConversations } from "./list.ts";
import { readEvents } from "./read-log.ts";
import { scanEvents } from "./scan.ts";
import { Watcher } from "./watcher.ts";
import { clearEvents, writeEvents } from "./write-log.ts";

/** Moving `updated_at` rewrites up to four indexes, which costs more than storing a delta does. */
const STREAMING_LAG_MS = 1000;

/**
 * Keeps conversations in one SQLite file, which several processes on one machine may share. The file and its folders
 * are made on first use, so a bad path fails the first call and not this one. It must be on a local disk.
 */
export function sqliteStore(path: string): Store {
  if (typeof path !== "string" || path.trim() === "") {
    throw new TurnwiseError({
      code: "invalid-config",
      problem: "`sqliteStore` was given no path.",
      remedy: 'Name the file to keep conversations in, as in `sqliteStore("chats.db")`.',
    });
  }
  const database = new Database(path === ":memory:" ? path : resolve(path));
  const leases = new Leases(database);
  const arrivals = new ArrivalTrackers();
  const watcher = new Watcher(database);

  /** Stores `head` and counts one change, which is how other processes learn of it. Returns the count. */
  function save({ key, lastSeq, openSize, openLargest, changes }: Head): number {
    const sql = "UPDATE conversations SET last_seq = ?, open_size = ?, open_largest = ?, changes = ? WHERE key = ?";
    database.run(sql, lastSeq, openSize, openLargest, changes + 1, key);
    return changes + 1;
  }

  function othersVersion(): Promise<number> {
    return database.read(() => Number(database.get<{ data_version: number }>("PRAGMA data_version")?.data_version));
  }

  function addCommand({ key }: Head, command: Command): boolean {
    const sql = "INSERT OR IGNORE INTO commands (conversation, id, body) VALUES (?, ?, ?)";
    return database.run(sql, key, escaped(command.id), commandText(command)) > 0;
  }

  return {
    dataPaths: sqliteFiles(path),
    editsSummaries: () => true,
    async create(conversation, log) {
      const result = await database.write(async () => {
        const taken = findRow(database, conversation.id);
        if (taken) return { conversation: infoOf(taken), created: false };
        const createdAt = Date.now();
        const last = log?.events.at(-1);
        const implied = { createdAt, updatedAt: last?.at ?? createdAt, lastSeq: last?.seq ?? 0 };
        const head = insertRow(database, conversation, log?.original ?? implied);
        setLabels(database, head.key, conversation);
        if (log) {
          setSummary(database, head.key, log.summary);
          await writeEvents(database, head, log.events);
          for (const [key, bytes] of log.blobs ?? []) await writeBlob(database, head.key, key, bytes);
          for (const command of log.commands ?? []) addCommand(head, command);
          save(head);
        }
        return { conversation: infoOf(findRow(database, conversation.id) as ConversationRow), created: true };
      });
      arrivals.stored(log?.events ?? []);
      if (result.created) watcher.announce(conversation.id, { type: "unknown" });
      return result;
    },
    async get(id, brief) {
      const row = await database.read(() => findRow(database, id, brief));
      return row && infoOf(row);
    },
    list: (query = {}) => listConversations(database, query),
    async update(id, labels, expected) {
      const changes = await database.write(() => {
        const head = existingHead(database, id);
        assertMetadata(id, infoOf(findRow(database, id, { lists: false }) as ConversationRow).metadata, expected);
        setLabels(database, head.key, labels);
        return save(head);
      });
      watcher.announce(id, { type: "unknown", onlyLabels: true }, changes);
    },
    async delete(id) {
      await deleteRows(database, id);
      watcher.announce(id, { type: "unknown" });
      // Also for an unknown id, so that repeating a delete finishes an erasure that failed or was cut off.
      await database.erase();
    },

    read: (id, { after = 0, limit = Infinity } = {}) => readEvents(database, id, after, limit),
    scan: (query) => scanEvents(database, query),
    trackArrivals: () => arrivals.track(othersVersion),
    subscribe: (id, listener) => watcher.subscribe(id, listener),

    acquire: (id, ttlMs, brief) =>
      database.write(() => {
        const row = findRow(database, id, brief);
        if (!row) throw notFound(id);
        const token = leases.grant(row.key, ttlMs);
        return token === undefined ? undefined : { token, conversation: infoOf(row) };
      }),
    renew: (lease, ttlMs) =>
      database.write(() => {
        const { key } = leasedHead(database, lease);
        database.run("UPDATE leases SET expires_at = ? WHERE conversation = ?", Date.now() + ttlMs, key);
      }),
    release: ({ conversation, token }) =>
      database.write(() => {
        const sql =
          "DELETE FROM leases WHERE conversation = (SELECT key FROM conversations WHERE id = ?) AND token = ?";
        database.run(sql, escaped(conversation.id), token);
      }),
    async append(lease, { after, events, summary, consumed = [] }) {
      const { id } = lease.conversation;
      const last = events.at(-1);
      const writing = database.write(async () => {
        const head = leasedHead(database, lease);
        if (head.lastSeq !== after) throw leaseLost(id);
        await writeEvents(database, head, events);
        if (last) head.lastSeq = last.seq;
        if (last && !(events.every(isDelta) && last.at - head.updatedAt < STREAMING_LAG_MS)) {
          database.run("UPDATE conversations SET updated_at = ? WHERE key = ?", last.at, head.key);
        }
        if (summary) setSummary(database, head.key, summary);
        for (const commandId of consumed) {
          database.run("DELETE FROM commands WHERE conversation = ? AND id = ?", head.key, escaped(commandId));
        }
        return save(head);
      });
      // Deltas have already waited for those of other conversations, on the commit clock.
      if (last && isDelta(last)) database.hurry();
      const changes = await writing;
      arrivals.stored(events);
      watcher.announce(id, { type: "events", after, events }, changes);
    },
    async rewrite(lease, { events, blobs, keepsAllBlobs }) {
      const changes = await database.write(async () => {
        const head = leasedHead(database, lease);
        await clearEvents(database, head);
        await writeEvents(database, head, events);
        if (!keepsAllBlobs) await keepOnlyBlobs(database, head.key, blobs);
        database.run("UPDATE conversations SET rewrites = rewrites + 1 WHERE key = ?", head.key);
        return save(head);
      });
      watcher.announce(lease.conversation.id, { type: "unknown" }, changes);
      await database.erase();
    },

    async post(id, command) {
      const post = (): Promise<number | undefined> =>
        database.write(() => {
          const head = existingHead(database, id);
          return addCommand(head, command) ? save(head) : undefined;
        });
      const changes = await post().catch(async (error) => {
        // A cancel may use the room that is kept for deleting, since a turn must be stoppable on a full disk.
        if (command.type !== "cancel" || !isTurnwiseError(error, "store-full")) throw error;
        return database.erase({ rebuild: false }).then(post);
      });
      if (changes !== undefined) watcher.announce(id, { type: "commands" }, changes);
      return changes !== undefined;
    },
    commands: (id, query = {}) => readCommands(database, id, query),

    putBlob: (id, key, bytes) => database.write(() => writeBlob(database, existingHead(database, id).key, key, bytes)),
    getBlob: (id, key) => readBlob(database, id, key),
    ...foldsIn(database),

    async close() {
      watcher.stop();
      try {
        if (leases.hasSlot) await database.write(() => leases.vacate());
      } finally {
        await database.close();
        leases.vacate();
      }
    },
  };
}
