import type {
  Brief,
  Command,
  CommandQuery,
  ConversationInfo,
  Lease,
  NewConversation,
  Store,
  SummaryUpdate,
} from "@turnwise/transcript/store";
import { ArrivalTrackers } from "./arrivals.ts";
import { assertMetadata, leaseLost, notFound } from "./errors.ts";
import { type Listed, listsOf, splitSummary } from "./listed.ts";
import { Listeners } from "./listeners.ts";
import { MemoryLog } from "./memory-log.ts";
import { MemoryQueries, type Queried } from "./memory-queries.ts";

interface Stored extends Queried {
  summary: ReturnType<typeof splitSummary>["fields"];
  listed?: Map<string, Listed> | undefined;
  createdAt: number;
  lastSeq: number;
  revision: number;
  blobs?: Map<string, Uint8Array>;
  lease?: { token: string; expiresAt: number } | undefined;
}

/**
 * Keeps conversations for the life of the process. It is the default store. Closing it loses nothing, so several
 * orchestrators may share one. Events are frozen, and handed out as they are stored.
 */
export function memoryStore(): Store {
  const conversations = new Map<string, Stored>();
  const queries = new MemoryQueries(conversations);
  const arrivals = new ArrivalTrackers();
  const listeners = new Listeners();
  let counter = 0;

  function existing(id: string): Stored {
    const stored = conversations.get(id);
    if (!stored) throw notFound(id);
    return stored;
  }

  function held({ conversation: { id }, token }: Lease): Stored {
    const stored = conversations.get(id);
    if (stored?.lease?.token !== token) throw leaseLost(id);
    return stored;
  }

  return {
    editsSummaries: () => true,
    async create(fields, log) {
      const taken = conversations.get(fields.id);
      if (taken) return { conversation: infoOf(taken), created: false };
      const createdAt = Date.now();
      const last = log?.events.at(-1);
      const stored: Stored = {
        key: ++counter,
        fields: copyOf(fields),
        summary: { status: "idle" },
        createdAt,
        updatedAt: last?.at ?? createdAt,
        lastSeq: last?.seq ?? 0,
        ...log?.original,
        revision: counter,
        log: new MemoryLog(log?.events ?? []),
        inbox: new Map(log?.commands?.map((command) => [command.id, command])),
        blobs: log?.blobs && new Map([...log.blobs].map(([key, bytes]) => [key, new Uint8Array(bytes)])),
      };
      if (log) setSummary(stored, log.summary);
      conversations.set(fields.id, stored);
      queries.changed(stored, stored.log.events);
      arrivals.stored(stored.log.events);
      listeners.notify(fields.id, { type: "unknown" });
      return { conversation: infoOf(stored), created: true };
    },
    async get(id, brief) {
      const stored = conversations.get(id);
      return stored && infoOf(stored, brief);
    },
    async list(query = {}) {
      const page = queries.list(query);
      return { ...page, items: page.items.map((stored) => infoOf(stored)) };
    },
    async update(id, { title, metadata }, expected) {
      const { fields } = existing(id);
      assertMetadata(id, fields.metadata, expected);
      if (title !== undefined) fields.title = title;
      if (metadata !== undefined) fields.metadata = structuredClone(metadata);
      listeners.notify(id, { type: "unknown", onlyLabels: true });
    },
    async delete(id) {
      const stored = conversations.get(id);
      if (!stored) return;
      queries.remove(stored);
      conversations.delete(id);
      listeners.notify(id, { type: "unknown" });
    },

    read: async (id, { after = 0, limit = Infinity } = {}) => conversations.get(id)?.log.read(after, limit) ?? [],
    scan: async (query) => queries.scan(query),
    trackArrivals: () => arrivals.track(),
    subscribe: (id, listener) => listeners.add(id, listener),

    async acquire(id, ttlMs, brief) {
      const stored = existing(id);
      const now = Date.now();
      if (stored.lease && stored.lease.expiresAt > now) return undefined;
      stored.lease = { token: String(++counter), expiresAt: now + ttlMs };
      return { token: stored.lease.token, conversation: infoOf(stored, brief) };
    },
    async renew(lease, ttlMs) {
      held(lease).lease = { token: lease.token, expiresAt: Date.now() + ttlMs };
    },
    async release({ conversation, token }) {
      const stored = conversations.get(conversation.id);
      if (stored?.lease?.token === token) stored.lease = undefined;
    },
    async append(lease, { after, events, summary, consumed }) {
      const stored = held(lease);
      if (stored.lastSeq !== after) throw leaseLost(stored.fields.id);
      if (summary) setSummary(stored, summary);
      if (consumed) for (const commandId of consumed) stored.inbox.delete(commandId);
      const last = events.at(-1);
      if (last) {
        stored.log.append(events);
        stored.lastSeq = last.seq;
        stored.updatedAt = last.at;
      }
      queries.changed(stored, events);
      arrivals.stored(events);
      listeners.notify(stored.fields.id, { type: "events", after, events });
    },
    async rewrite(lease, { events, blobs, keepsAllBlobs }) {
      const stored = held(lease);
      queries.remove(stored);
      stored.log = new MemoryLog(events);
      queries.changed(stored, stored.log.events);
      stored.revision = ++counter;
      const kept = new Set(blobs);
      for (const key of stored.blobs?.keys() ?? []) if (!keepsAllBlobs && !kept.has(key)) stored.blobs?.delete(key);
      listeners.notify(stored.fields.id, { type: "unknown" });
    },

    async post(id, command) {
      const stored = existing(id);
      if (stored.inbox.has(command.id)) return false;
      stored.inbox.set(command.id, command);
      queries.changed(stored);
      listeners.notify(id, { type: "commands" });
      return true;
    },
    commands: async (id, query = {}) => commandsIn(conversations.get(id)?.inbox ?? new Map(), query),

    async putBlob(id, key, bytes) {
      const stored = existing(id);
      stored.blobs ??= new Map();
      stored.blobs.set(key, new Uint8Array(bytes));
    },
    getBlob: async (id, key) => conversations.get(id)?.blobs?.get(key)?.slice(),

    async close() {},
  };
}

function commandsIn(inbox: Map<string, Command>, { from, id, types, only }: CommandQuery): Command[] {
  const found: Command[] = [];
  let isReached = from === undefined || id !== undefined || !inbox.has(from);
  for (const command of id === undefined ? inbox.values() : [inbox.get(id)]) {
    isReached ||= command?.id === from;
    if (!command || !isReached || types?.includes(command.type) === false) continue;
    if (only === "first") return [command];
    found.push(command);
  }
  return only === "last" ? found.slice(-1) : found;
}

function copyOf(fields: NewConversation): NewConversation {
  return { ...fields, ...(fields.metadata && { metadata: structuredClone(fields.metadata) }) };
}

function setSummary(stored: Stored, summary: SummaryUpdate): void {
  const { fields, entries, removed } = splitSummary(summary);
  stored.summary = fields;
  if (!removed) stored.listed = undefined;
  for (const id of removed ?? []) stored.listed?.delete(id);
  for (const [id, entry] of entries) stored.listed = (stored.listed ?? new Map()).set(id, entry);
}

function infoOf(stored: Stored, brief?: Brief): ConversationInfo {
  const { fields, summary, listed, createdAt, updatedAt, lastSeq, revision } = stored;
  const entries = brief ? [listed?.get(brief.except ?? "") ?? []].flat() : (listed?.values() ?? []);
  // A copy, since the host may sort or edit what it is given.
  const lists = { ...listsOf(entries), ...(summary.model && { model: [...summary.model] }) };
  return { ...copyOf(fields), ...summary, ...lists, createdAt, updatedAt, lastSeq, revision: String(revision) };
}
