/** What `app.tasks` and `app.audit` read from the logs. They are here because a browser shows them. */
import type { TurnState } from "./state.ts";
import type { Activity, PlanEntry, Usage, Verdict } from "./values.ts";

/** What a turn, or a worker or sub-agent in it, was asked to do, and how far it is. */
export interface Work {
  id: string;
  text: string;
  /** The reference at work, or the last one. */
  model?: string;
  plan: PlanEntry[];
  /** Includes its children's. */
  usage: Usage;
  /** Its workers and sub-agents. */
  children: (Work & {
    name: string;
    /** `waiting` while it, or one of its own, waits for an approval or an answer. */
    status: Activity["status"];
    /** Why it failed, or which of its calls were denied. */
    problem?: string;
  })[];
}

/** A request and what became of it. Its `id` is its turn's. */
export interface Task
  extends Work,
    Pick<TurnState, "queuedAt" | "waitsUntil" | "startedAt" | "endedAt" | "error" | "origin"> {
  conversationId: string;
  /** `waiting` means for an approval or an answer. */
  status: TurnState["status"] | "waiting";
}

/** One call that has ended. It leaves out the result, which is in the conversation. */
export interface AuditEntry
  extends Pick<Activity, "kind" | "input" | "title" | "status" | "exitCode" | "durationMs" | "withheld"> {
  at: number;
  conversationId: string;
  turnId?: string;
  activityId: string;
  tool: string;
  owner?: string;
  /** Who sent the turn. */
  actor?: string;
  /** Whether a sub-agent or worker made it. */
  nested: boolean;
  /** `none` if the call was invalid or withdrawn, or an agent ran it without passing the gate. */
  decision: Verdict["decision"] | "none";
  by?: Verdict["by"];
  rule?: string;
  reason?: string;
  /** Who answered. */
  approver?: string;
}

/** Every field that is present must match. `cursor` is that of the page before. */
export interface AuditQuery
  extends Partial<
    Pick<AuditEntry, "conversationId" | "turnId" | "owner" | "actor" | "tool" | "decision" | "status" | "withheld">
  > {
  /** Milliseconds since 1970, inclusive. */
  since?: number;
  until?: number;
  /** Default 50. */
  limit?: number;
  cursor?: string;
}

/** How to go on with a conversation in an agent's own terminal. */
export interface ResumeCommand {
  /** A shell line, to run in `cwd`. */
  command: string;
  cwd: string;
  provider: string;
  sessionId: string;
  /** Whether the session lacks later turns. A message to that agent makes one that has them. */
  behind: boolean;
}
