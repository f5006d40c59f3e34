import type { ErrorInfo } from "./errors.ts";
import type { CompletionReason, EventBody } from "./events.ts";
import type {
  Activity,
  CheckResult,
  ContextUse,
  OpenRequest,
  Part,
  PlanEntry,
  Source,
  TurnOptions,
  Usage,
} from "./values.ts";

/** The events that a transcript shows as they are. */
export type MarkerType =
  "input.added" | "context.added" | "artifact.created" | "data" | "notice" | "provider.switched" | "context.compacted";

/** One row of a transcript. `id` is stable, and `seq` is where it began. */
export type Entry = { id: string; seq: number } & (
  | { type: "content" | "reasoning"; text: string; step: number; done: boolean }
  | {
      type: "activity";
      activity: Activity;
      step: number;
      /** What has streamed and is not yet in `activity`. */
      streamed?: { input?: string; output?: string };
      /** A sub-agent's own rows. */
      trail?: Trail;
    }
  | { type: "marker"; event: EventBody<MarkerType> }
);

/** What a turn, or a sub-agent in it, has produced. */
export interface Trail {
  entries: Entry[];
  /** Includes its sub-agents'. */
  usage: Usage;
  /** The reference at work. */
  model?: string;
  plan?: PlanEntry[];
  /** What its answers cite from a vendor's own tools, each once. */
  sources?: Source[];
}

/** One turn of `ConversationState`. Times are milliseconds since 1970, and `resultOf` gives its result once it has ended. */
export interface TurnState extends Trail {
  id: string;
  status: "queued" | "running" | "completed" | "failed" | "cancelled";
  input: Part[];
  /** What `input` became, if `expand` changed it. */
  expanded?: Part[];
  options: TurnOptions;
  origin?: "continue" | "agent" | "decision" | "compact";
  queuedAt: number;
  /** Set while it is `queued` for a time, by `at` or `waitForQuota`. Until then it holds up no other turn. */
  waitsUntil?: number;
  startedAt?: number;
  endedAt?: number;
  reason?: CompletionReason;
  /** Set if it was cancelled because its time ran out. */
  timedOut?: true;
  output?: unknown;
  check?: CheckResult;
  error?: ErrorInfo;
}

/** The fold of a log. It is plain JSON, so it can be sent as a snapshot and folded further from `cursor`. */
export interface ConversationState {
  /** The `seq` of the last event applied. */
  cursor: number;
  turns: TurnState[];
  requests: OpenRequest[];
  usage: Usage;
  /** The model that sticks. */
  model?: string[];
  /** The latest plan of any turn. */
  plan?: PlanEntry[];
  /** How full the context is, as last known. */
  context?: ContextUse;
}

/** The state before the first event, to start `reduce` from. */
export function emptyState(): ConversationState {
  return { cursor: 0, turns: [], requests: [], usage: {} };
}
