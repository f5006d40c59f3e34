import { isDelta, type TurnwiseEvent } from "@turnwise/transcript";
import type { Command, ListQuery, NewConversation, Page, ScanQuery, Summary } from "@turnwise/transcript/store";
import { actorIn } from "./actors.ts";
import { MemoryIndex } from "./memory-index.ts";
import type { MemoryLog } from "./memory-log.ts";
import { matchesScan, pageOf, parseCursor, type Row, topOfScan } from "./paging.ts";
import { folded, wordsIn } from "./search.ts";

/** What queries look at in a conversation of the memory store. */
export interface Queried {
  /** The order of creation, which breaks ties in listings. */
  key: number;
  fields: NewConversation;
  summary: Pick<Summary, "status">;
  updatedAt: number;
  log: MemoryLog;
  inbox: Map<string, Command>;
}

/** A conversation as it was when it was last put in the index. */
type Listed<Stored> = { stored: Stored; status: Summary["status"]; isPending: boolean };
type Logged = { fields: NewConversation; event: TurnwiseEvent };

/** `list` and `scan` for the memory store, which tells this of each change. Each passes over one group of an index. */
export class MemoryQueries<Stored extends Queried> {
  readonly #listed = new Map<Stored, Row<Listed<Stored>>>();
  /** Those that have changed since the last `list`. */
  readonly #changed = new Set<Stored>();
  readonly #conversations = new MemoryIndex(
    {
      all: () => "",
      owner: ({ stored }: Listed<Stored>) => stored.fields.owner,
      cwd: ({ stored }) => stored.fields.cwd,
      status: ({ status }) => status,
      hidden: ({ stored }) => (stored.fields.hidden ? "" : undefined),
      pending: ({ isPending }) => (isPending ? "" : undefined),
    },
    () => this.#listed.values(),
  );
  readonly #events: MemoryIndex<Logged, "all" | "owner" | "conversation" | "turn" | "actor">;

  constructor(conversations: ReadonlyMap<string, Stored>) {
    this.#events = new MemoryIndex(
      {
        all: ({ event }) => groupOf(event.type, ""),
        owner: ({ event, fields }) => groupOf(event.type, fields.owner),
        conversation: ({ event, fields }) => groupOf(event.type, fields.id),
        turn: ({ event }) => groupOf(event.type, event.turnId),
        actor: ({ event }) => groupOf(event.type, actorIn(event)),
      },
      function* () {
        for (const stored of conversations.values()) yield* rowsOf(stored, stored.log.events);
      },
    );
  }

  changed(stored: Stored, added: readonly TurnwiseEvent[] = []): void {
    this.#changed.add(stored);
    this.#events.add(rowsOf(stored, added));
  }

  /** Call it before the conversation, or its log, is gone. */
  remove(stored: Stored): void {
    this.#events.remove(rowsOf(stored, stored.log.events));
    this.#unlist(stored);
    this.#changed.delete(stored);
  }

  list(query: ListQuery): Page<Stored> {
    const { owner, cwd, status, pending, cursor, limit = 50 } = query;
    const words = wordsIn(query.search ?? "");
    const matches = ({ stored: { fields, summary, log }, isPending }: Listed<Stored>): boolean =>
      (!fields.hidden || Boolean(query.hidden)) &&
      (isPending || !pending) &&
      !(differs(owner, fields.owner) || differs(cwd, fields.cwd) || differs(status, summary.status)) &&
      words.every((word) => log.words.includes(word) || folded(fields.title ?? "").includes(word));
    const [grouping, group] = firstGiven({
      pending: pending ? "" : undefined,
      status: status === "idle" ? undefined : status,
      owner,
      cwd,
      hidden: query.hidden === "only" ? "" : undefined,
      all: "",
    });
    this.#relist();
    const rows: Row<Stored>[] = [];
    for (const { position, item } of this.#conversations.below(grouping, group, parseCursor(cursor)))
      if (matches(item) && rows.push({ position, item: item.stored }) > limit) break;
    return pageOf(rows, cursor, limit);
  }

  scan(query: ScanQuery): Page<TurnwiseEvent> {
    const { conversationId, turnId, owner, actor, since = -Infinity, cursor, limit = 100 } = query;
    const [grouping, name] = firstGiven({ turn: turnId, conversation: conversationId, actor, owner, all: "" });
    const rows: Row<TurnwiseEvent>[] = [];
    for (const type of new Set(query.types)) {
      const most = rows.length + limit;
      for (const { position, item } of this.#events.below(grouping, groupOf(type, name), topOfScan(query))) {
        const { fields, event } = item;
        if (event.at < since) break;
        if (differs(conversationId, fields.id) || differs(owner, fields.owner) || !matchesScan(event, query)) continue;
        if (rows.push({ position, item: event }) > most) break;
      }
    }
    return pageOf(rows, cursor, limit);
  }

  #relist(): void {
    for (const stored of this.#changed) {
      this.#unlist(stored);
      const item = { stored, status: stored.summary.status, isPending: hasWork(stored) };
      const row: Row<Listed<Stored>> = { position: [stored.updatedAt, stored.key, 0], item };
      this.#listed.set(stored, row);
      this.#conversations.add([row]);
    }
    this.#changed.clear();
  }

  #unlist(stored: Stored): void {
    const row = this.#listed.get(stored);
    if (row) this.#conversations.remove([row]);
    this.#listed.delete(stored);
  }
}

function* rowsOf({ key, fields }: Queried, events: readonly TurnwiseEvent[]): Generator<Row<Logged>> {
  for (const event of events)
    if (!isDelta(event)) yield { position: [event.at, key, event.seq], item: { fields, event } };
}

function hasWork({ inbox }: Queried): boolean {
  for (const { type } of inbox.values()) if (type !== "context") return true;
  return false;
}

function groupOf<Name extends string | undefined>(type: string, name: Name): string | Name {
  return name === undefined ? name : `${type} ${name}`;
}

/** The first of the groupings that the query names a group of. Those that narrow the most come first. */
function firstGiven<Grouping extends string>(groups: Record<Grouping, string | undefined>): [Grouping, string] {
  return Object.entries(groups).find(([, group]) => group !== undefined) as [Grouping, string];
}

function differs(wanted: string | undefined, actual: string | undefined): boolean {
  return wanted !== undefined && wanted !== actual;
}
