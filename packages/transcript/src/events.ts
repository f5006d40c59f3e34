import type { ErrorInfo } from "./errors.ts";
import type { Snapshot } from "./files.ts";
import type {
  Activity,
  Answer,
  Artifact,
  Budget,
  CheckResult,
  ContextUse,
  Count,
  Notice,
  OpenRequest,
  Part,
  PlanEntry,
  Section,
  Source,
  TurnOptions,
  Usage,
  VendorData,
  Verdict,
} from "./values.ts";

/** Why a model stopped. After `length`, its text is cut short. */
export type FinishReason = "done" | "length" | "refusal";
/** Why a turn completed. After `step-limit` or `length`, `chat.continue()` goes on. */
export type CompletionReason = FinishReason | "step-limit";

/** What each type of event carries beside its envelope. */
interface Payloads {
  /** `origin` is absent for a user's message. A `decision` carries out the deferred call that `decided` names. */
  "turn.queued": {
    input: Part[];
    options: TurnOptions;
    origin?: "continue" | "agent" | "decision" | "compact";
    decided?: { requestId: string; turnId: string; activityId: string };
  };
  /**
   * `model` is the list asked for, and `using` the one that goes first. `route` is set when a plugin or an agent
   * chose the list, and then it does not stick.
   */
  "turn.started": { model: string[]; using?: string; route?: { by: string; reason: string } };
  /** Its providers are spent, so it waits in the store until this time. Other turns may run meanwhile. */
  "turn.waiting": { until: number; error: ErrorInfo };
  /** It goes on after `turn.waiting`, and `using` goes first. */
  "turn.resumed": { using: string };
  /**
   * A steering message. With `origin` it is ours: a request to mend an answer that missed its schema or failed its
   * check, or word to an agent that its turn was cut off and goes on.
   */
  "input.added": { input: Part[]; actor?: string; origin?: "repair" | "check" | "restart" };
  /** What the message of a turn with `expand` became, which providers get in its place. Absent if it is as typed. */
  "input.expanded": { input?: Part[] };
  /** Sections placed in `instructions` appear only when they change, and then all of them do. */
  "context.added": { sections: Section[]; replacesInstructions?: boolean };
  /** `seen` is the last `seq` that the agent's session knows. `state` is the adapter's, such as a usage baseline. */
  "session.bound": {
    provider: string;
    sessionId: string;
    /** While `prompting`, it also knows whatever follows in this turn. A `stale` one is not resumed. */
    status: "prompting" | "idle" | "stale";
    seen: Count;
    tools: string;
    state?: unknown;
    /** Set if the session began with a history that was shortened for a window of this many tokens. */
    window?: number;
    /** How full the session is, after a prompt. */
    context?: ContextUse;
  };
  /**
   * The conversation keeps up with this session, which belongs to the agent's terminal. It has the first `kept` of the
   * messages that it had before, and one more for each of `markIds`, which are short hashes.
   */
  "session.followed": { provider: string; sessionId: string; kept: Count; markIds: string[] };
  "content.delta": { itemId: string; step: Count; text: string };
  "reasoning.delta": { itemId: string; step: Count; text: string };
  /** `startSeq` is where the item began, which keeps its place once its deltas are pruned. */
  "item.completed": { itemId: string; step: Count; kind: "content" | "reasoning"; text: string; startSeq: Count };
  "item.discarded": { itemId: string };
  "activity.upsert": { activity: Activity; step: Count };
  "activity.delta": { activityId: string; field: "input" | "output"; text: string };
  "activity.event": { activityId: string; event: EventBody };
  /**
   * `grants` is what an approval with `remember` allows from then on. `hostCall` is set for a host tool's call in an
   * agent's turn, which can start over without the agent.
   */
  "request.opened": { request: OpenRequest; grants?: string[]; hostCall?: { readOnly: boolean } };
  /** With no `answer`, the request was withdrawn or nobody answered it. */
  "request.resolved": { requestId: string; answer?: Answer; by: Verdict["by"] };
  "request.claimed": { requestId: string; claimant: string };
  "grant.revoked": { grantId: string };
  /** The conversation's budget from here on, over all its turns, earlier ones included. */
  "budget.set": { budget: Budget };
  /** What the attempts of a `compare()` took of that budget. Their own logs hold the model calls. */
  "budget.charged": { spent: Budget };
  /** A turn was taken up again, under a time budget or after a long gap. The time since its last event is not counted. */
  "budget.resumed": { leftMs?: number };
  "plan.updated": { entries: PlanEntry[] };
  "artifact.created": { artifact: Artifact; activityId?: string };
  /** What a tool gave to `context.data()`. It is for the UI, and no provider sees it. */
  data: { name: string; value: unknown; activityId: string };
  notice: Notice;
  /** An agent's steps have no `reason`. `aside` marks a call made beside the turn's own, such as a summary. */
  "step.completed": {
    step: Count;
    model: string;
    reason?: FinishReason | "calls";
    aside?: boolean;
    /** The usage is our guess: a crash cut the agent off before it reported the call. */
    estimated?: boolean;
    usage?: Usage;
    sources?: Source[];
    vendor?: VendorData;
    /** How full a model's context is after this step. */
    context?: ContextUse;
  };
  /** Counts are of messages. `error` is set when a failure, not the host, caused the move. */
  "provider.switched": {
    from: string;
    to: string;
    error?: ErrorInfo;
    carried: Count;
    summarized: Count;
    dropped: Count;
  };
  /**
   * A shorter history, for providers that have no room for the whole. Messages up to the seq `through` give way to
   * `summary` (or are dropped, without one), and tool results up to `clearedThrough` give way to a stub.
   */
  "context.compacted": {
    /** The reference that it was made for. Without one, it is for all, and adds to the event before. */
    model?: string;
    /** The window that it fits, in tokens. Absent if only the model's refusal called for it. */
    window?: number;
    through?: Count;
    summary?: string;
    /** Later messages up to this seq could not be summarized, and are left out for this turn. */
    droppedThrough?: Count;
    clearedThrough?: Count;
    /** How much of the user's words and of skills stays beside the summary. */
    keptTokens?: Count;
    summarized: Count;
    dropped: Count;
    cleared: Count;
    /** Set by `chat.compact()`. It then holds whatever room there is, and agents start a new session. */
    requested?: true;
    context?: ContextUse;
  };
  /** The service behind the reference `model` refused these parts of the history, so it is no longer sent them. */
  "context.refused": { model: string; parts: string[] };
  /** The conversation works in `workdir`, not in its `cwd`. `setup` is a command that has yet to succeed there. */
  "folder.isolated": { workdir: string; setup?: string };
  /** The folder's files at this point. `head` is its repository's commit. `uncovered` lists 50 paths at most. */
  "files.seen": { snapshotId: string; head?: string; uncovered: Snapshot["uncovered"] };
  /** These paths changed between two snapshots, while these activities ran. A sub-agent counts with its actions. */
  "files.changed": { beforeId: string; afterId: string; paths: string[]; activityIds: string[] };
  /** `undid` is the turn or action that was taken back. With `redo`, the last undo was. */
  "files.undone": {
    beforeId: string;
    afterId: string;
    paths: string[];
    undid?: { turnId?: string; activityId?: string };
    redo?: true;
  };
  /** The isolated folder's changes so far are in the project's files, or on `branch`. This merge brought `paths`. */
  "files.merged": { paths: string[]; branch?: string };
  "turn.completed": { reason: CompletionReason; usage: Usage; output?: unknown; check?: CheckResult };
  "turn.failed": { error: ErrorInfo; usage: Usage };
  /** `timedOut` is set when the turn's `signal` aborted because its time ran out. */
  "turn.cancelled": { usage: Usage; timedOut?: true };
}

/** The types that this version writes. A log from a later one may hold others. */
export type EventType = keyof Payloads;

/** An event before the log has given it a place. A sub-agent's events stay in this form. */
export type EventBody<Type extends EventType = EventType> = { [T in Type]: { type: T } & Payloads[T] }[Type];

export interface Envelope {
  conversationId: string;
  turnId?: string;
  /** Rises within a conversation, with gaps. */
  seq: number;
  /** Milliseconds since 1970. */
  at: number;
  /** It came by a fork or an import, so audit trails and spending limits do not count it again. */
  copied?: true;
}

/** One entry of a conversation's log. Later versions add types: skip those that you do not know. */
export type TurnwiseEvent<Type extends EventType = EventType> = EventBody<Type> & Envelope;

export type TurnEndType = "turn.completed" | "turn.failed" | "turn.cancelled";

/** Whether this is the one event that ends its turn. Notices, and the ends of what outlasts it, may follow. */
export function isTurnEnd<Event extends EventBody>(event: Event): event is Extract<Event, { type: TurnEndType }> {
  return event.type === "turn.completed" || event.type === "turn.failed" || event.type === "turn.cancelled";
}

/** Whether a later event of the same turn supersedes this one, so that a store may prune it when the turn ends. */
export function isDelta(event: EventBody): boolean {
  if (event.type === "activity.event") return isDelta(event.event);
  return event.type === "content.delta" || event.type === "reasoning.delta" || event.type === "activity.delta";
}

/** Whether the activity has ended. One in the `background` has not, though its turn may. */
export function isSettled({ status }: Pick<Activity, "status">): boolean {
  return status !== "pending" && status !== "waiting" && status !== "running" && status !== "background";
}
