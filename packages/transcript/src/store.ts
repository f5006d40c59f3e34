/** What a store implements. `storeConformance` in `@turnwise/testing` checks all that is promised here. */
import { isDeferred } from "./calls.ts";
import type { ErrorInfo } from "./errors.ts";
import type { EventBody, EventType, TurnwiseEvent } from "./events.ts";
import type { Answer, Budget, JsonObject, Notice, OpenRequest, Part } from "./values.ts";

export { modelThatSticks } from "./sticky-model.ts";

/** What the log says of a conversation at a glance. Core derives it and hands it over with an append. */
export interface Summary {
  /** `waiting` means that it has open requests. If all are deferred, it may have no turn: see `hasTurn`. */
  status: "idle" | "running" | "waiting";
  /** The model that sticks. */
  model?: string[];
  /** When the running turn started. */
  startedAt?: number;
  /** The folder that an isolated conversation works in. Its `cwd` stays the project. */
  workdir?: string;
  requests: OpenRequest[];
  /** The turns that wait for a time, if there are any. They do not count towards `status`. */
  waitingTurns?: { turnId: string; until: number }[];
}

/** A summary as an append gives it. */
export interface SummaryUpdate extends Summary {
  /**
   * The ids of the requests and turns to take out of the stored lists. When it is set, even to `[]`, `requests` and
   * `waitingTurns` hold only the entries to add or change. New entries go last, and changed ones keep their place.
   */
  removed?: string[];
}

/**
 * Says that the caller needs neither `requests` nor `waitingTurns`, which may be long. A store may ignore it, or leave
 * their entries out. So empty lists in such a result say nothing, and `hasTurn` must not be asked of it.
 */
export interface Brief {
  lists: false;
  /** The id of one request or turn that the lists must still have, if it is in them. */
  except?: string;
}

/** Whether a turn is under way, be it running or waiting for an answer. */
export function hasTurn({ status, startedAt, requests }: Summary): boolean {
  if (status !== "waiting") return status === "running";
  return startedAt !== undefined || !requests.every(isDeferred);
}

/** What the host says of a conversation. `cwd` and `owner` never change afterwards. */
export interface NewConversation {
  id: string;
  title?: string;
  cwd?: string;
  owner?: string;
  metadata?: JsonObject;
  /** Left out of lists, as the conversation of a direct tool call is. */
  hidden?: boolean;
}

/** A conversation without its log. Times are milliseconds since 1970. */
export interface ConversationInfo extends NewConversation, Summary {
  createdAt: number;
  /** The time of the last event, or `createdAt`. Nothing else moves it. While only deltas come, it may lag a second. */
  updatedAt: number;
  /** The highest `seq` so far, or 0. */
  lastSeq: number;
  /** Changes on `rewrite`, and differs after a delete and a new create, so that a cached log is known to be stale. */
  revision: string;
}

/** Something to be done to a conversation, by whichever process holds its lease. */
export type Command = { id: string } & (
  | {
      /** Its id is the turn's. It stays in the inbox until the turn ends, which keeps `context` out of the log. */
      type: "send";
      event: EventBody<"turn.queued">;
      context?: JsonObject;
      notices?: Notice[];
      /** The conversation's budget, if the sender's handle has one. */
      budget?: Budget;
      /** Set when the turn must not start: it was cancelled, or a plugin refused its input, which is then left out. */
      rejected?: ErrorInfo;
    }
  /** `context` is the turn's, for a message that comes too late and becomes a turn of its own. */
  | { type: "steer"; turnId: string; input: Part[]; actor?: string; context?: JsonObject }
  /** `by` is absent for a user's. */
  | { type: "answer"; requestId: string; answer: Answer; by?: "hook" | "no-approver" }
  | { type: "claim"; requestId: string; claimant: string }
  /** With `error`, the turn fails and is not cancelled: its caller was told of that failure. */
  | { type: "cancel"; turnId: string; error?: ErrorInfo }
  /** The context of a turn that has ended, kept for `continue()` or for its deferred calls. It asks for no work. */
  | { type: "context"; turnId: string; context: JsonObject; started: boolean }
  /** An agent's turn that is cut off goes on, and does not fail. It stays in the inbox until the turn ends. */
  | { type: "continue"; turnId: string }
  /** Takes the quotes of these sources, and the actor whose name has this hash, out of the log before its next model call or turn. */
  | { type: "erase"; sourceIds: string[]; actorDigest?: string }
  /** Events from outside a running turn: a plugin's notice, the end of a background activity. */
  | { type: "record"; turnId?: string; events: EventBody[] }
);

/** Which commands the caller needs. A store may ignore all of it, and give the whole inbox. */
export interface CommandQuery {
  /** If the inbox has the command with this id, those before it are left out. */
  from?: string;
  id?: string;
  types?: Command["type"][];
  /** One of those that match. */
  only?: "first" | "last";
}

/** The sole right to write to a conversation. Once another is granted, every write under this one fails. */
export interface Lease {
  token: string;
  /** As it stood when the lease was granted. */
  conversation: ConversationInfo;
}

/** One commit to a log. */
export interface Append {
  /** The `lastSeq` that the writer expects. */
  after: number;
  /** In rising order of `seq`. May be empty. The writer never changes them afterwards. */
  events: TurnwiseEvent[];
  /** Present when it changed. */
  summary?: SummaryUpdate;
  /** Commands to remove from the inbox in the same transaction. */
  consumed?: string[];
}

/** Word of a change. It may come when nothing changed, but never fails to come after a change. */
export type Change =
  /** Exactly what followed `after`. A store that does not have the events to hand sends `unknown`. */
  | { type: "events"; after: number; events: readonly TurnwiseEvent[] }
  | { type: "commands" }
  /** Anything may have changed, deletion included. With `onlyLabels`, it was only the title or the metadata. */
  | { type: "unknown"; onlyLabels?: true };

/** Every field that is present must match. `cursor` is that of the page before. */
export interface ListQuery {
  owner?: string;
  cwd?: string;
  status?: Summary["status"];
  /** Words that the title or the messages contain, in any order, and with any case or accents. */
  search?: string;
  /** Only those with commands other than `context` in their inbox: the ones with unfinished work. */
  pending?: boolean;
  /** Include hidden ones. With `only`, a store may leave the others out. */
  hidden?: boolean | "only";
  /** Default 50. */
  limit?: number;
  cursor?: string;
}

/** A search of events across conversations. Every field that is present must match. */
export interface ScanQuery {
  /** Deltas are never returned, nested or not. */
  types: EventType[];
  conversationId?: string;
  /** Without `conversationId`, a store need only search the logs that have its `turn.queued`, or that begin with it. */
  turnId?: string;
  owner?: string;
  /** Who sent the message or gave the answer. A store may ignore this, so callers check too. */
  actor?: string;
  /** Bounds on `at`, both inclusive. */
  since?: number;
  until?: number;
  /** Default 100. */
  limit?: number;
  cursor?: string;
}

/** What `Store.trackArrivals` gives. */
export interface Arrivals {
  /** The lowest `at` of the events stored since the last call: `Infinity` if none, and `-Infinity` if it is not known. */
  earliest(): Promise<number>;
  /** From then on, nothing is known. */
  stop(): void;
}

/** Pass `cursor` back, with the same query, for the next page. */
export interface Page<Item> {
  items: Item[];
  /** Present when there may be more. */
  cursor?: string;
}

/**
 * Failures are coded: `store-full`, `store-unavailable`, `store-incompatible`, `lease-lost`, `not-found`. Events that
 * cannot be decoded make `read` throw `store-damaged`, and `scan` skips them.
 */
export interface Store {
  /** The files and folders where it keeps data on this machine. Reading or writing them asks. */
  readonly dataPaths?: readonly string[];
  /** How long a delta may wait to be merged with the next. Default 8. Raise it if each commit costs much. */
  readonly mergeWindowMs?: number;
  /** Whether `append` takes a summary with `removed`. Otherwise each summary is whole, however long its lists are. */
  editsSummaries?(): boolean;
  /** Creates it with all of `log`, or not at all. If the id is taken it changes nothing and returns that one. */
  create(
    conversation: NewConversation,
    log?: {
      events: TurnwiseEvent[];
      summary: Summary;
      /** By key. */
      blobs?: ReadonlyMap<string, Uint8Array>;
      commands?: Command[];
      /** For a copy from another store: what to keep in place of the values that `events` and the clock imply. */
      original?: Pick<ConversationInfo, "createdAt" | "updatedAt" | "lastSeq">;
    },
  ): Promise<{ conversation: ConversationInfo; created: boolean }>;
  get(conversationId: string, brief?: Brief): Promise<ConversationInfo | undefined>;
  /** Latest `updatedAt` first. */
  list(query?: ListQuery): Promise<Page<ConversationInfo>>;
  /** Throws `conflict`, changing nothing, if `expected` is given and the metadata (`{}` for none) is no longer that. */
  update(
    conversationId: string,
    changes: Pick<NewConversation, "title" | "metadata">,
    expected?: JsonObject,
  ): Promise<void>;
  /**
   * Erases its events, commands, blobs and lease for good, from the disk too, even if they are damaged. An unknown id
   * is fine. A store that keeps room for deleting on a full disk frees that room, whatever the id.
   */
  delete(conversationId: string): Promise<void>;

  /** Events with a `seq` above `after`, in order; all of them without a `limit`. Empty for an unknown id. */
  read(conversationId: string, range?: { after?: number; limit?: number }): Promise<TurnwiseEvent[]>;
  /** Events across conversations, latest `at` first, and within a conversation highest `seq` first. */
  scan(query: ScanQuery): Promise<Page<TurnwiseEvent>>;
  /** Lets a reader that scans again and again skip what it has seen. Without it, a reader scans some seconds back. */
  trackArrivals?(): Arrivals;
  /** Returns the function that unsubscribes. A change made after this call returns is never missed. */
  subscribe(conversationId: string, listener: (change: Change) => void): () => void;

  /** `undefined` while another lease holds: one that has not expired, and whose process is not known to be dead. */
  acquire(conversationId: string, ttlMs: number, brief?: Brief): Promise<Lease | undefined>;
  /** Throws `lease-lost` once another was granted. Expiry alone does not lose it. */
  renew(lease: Lease, ttlMs: number): Promise<void>;
  /**
   * Does nothing for a lease that was lost. `dueAt` is when the conversation next has work, if it has any left. A store
   * may keep that, for workers to find should this process die.
   */
  release(lease: Lease, dueAt?: number): Promise<void>;
  /**
   * All or nothing, and durable against the death of the process once it resolves. Throws `lease-lost` if the lease
   * was lost or `after` is wrong. When it holds a turn's end, the store may prune that turn's deltas.
   */
  append(lease: Lease, append: Append): Promise<void>;
  /**
   * Replaces the log, erases the old content from the disk, and keeps only the named blobs. `lastSeq` stays.
   * With `keepsAllBlobs` the others stay too, since one may belong to a message that is about to be posted.
   */
  rewrite(lease: Lease, log: { events: TurnwiseEvent[]; blobs: string[]; keepsAllBlobs?: boolean }): Promise<void>;

  /** Adds a command to the inbox. Resolves `false`, changing nothing, if one with its id is there. */
  post(conversationId: string, command: Command): Promise<boolean>;
  /** The inbox, in the order of posting. */
  commands(conversationId: string, query?: CommandQuery): Promise<Command[]>;

  putBlob(conversationId: string, key: string, bytes: Uint8Array): Promise<void>;
  getBlob(conversationId: string, key: string): Promise<Uint8Array | undefined>;

  /**
   * Optional, with `getFold`. Stores or replaces one numbered part of what core has folded from the log, so that a long
   * conversation reopens without reading all of it. The parts hold the conversation's text: `rewrite` and `delete` must
   * erase them. Does nothing if the lease was lost, or the log was rewritten since the lease was granted.
   */
  putFold?(lease: Lease, part: number, bytes: Uint8Array): Promise<void>;
  /** The parts numbered from `first` to `last`, in order. They are only a cache, so any may be missing. */
  getFold?(conversationId: string, first: number, last: number): Promise<Uint8Array[]>;

  close(): Promise<void>;
}
