import type { Resolution } from "@turnwise/tools/gate";
import {
  type ApprovalRequest,
  addUsage,
  emptyState,
  isTurnEnd,
  type OpenRequest,
  type PlanEntry,
  reduce,
  type Section,
  type TurnState,
  type TurnwiseEvent,
  type Usage,
  usageIn,
} from "@turnwise/transcript";
import { CONTINUE } from "@turnwise/transcript/provider";
import { modelThatSticks, type Summary } from "@turnwise/transcript/store";
import { Tally } from "../meter/tally.ts";
import { Deferrals } from "./deferrals.ts";
import { FolderState } from "./folder.ts";
import { Grants } from "./grants.ts";
import { History } from "./history.ts";

const DROPPED = "It was cancelled, and will not run.";

export interface RequestRecord {
  request: OpenRequest;
  resolution?: Resolution;
  hostCall?: TurnwiseEvent<"request.opened">["hostCall"];
}

/** A turn that has not ended. */
export interface OpenTurn {
  id: string;
  queued: TurnwiseEvent<"turn.queued">;
  started?: TurnwiseEvent<"turn.started">;
  events: TurnwiseEvent[];
  requests: Map<string, RequestRecord>;
  /** The deferred call that it carries out. The decision is among its `requests`. */
  decided?: ApprovalRequest;
  /** Includes its sub-agents'. */
  usage: Usage;
}

/** All that running a conversation needs to know, folded from its log. */
export class Ledger {
  readonly history = new History();
  /** In the order that they will run. */
  readonly open = new Map<string, OpenTurn>();
  readonly grants = new Grants();
  readonly deferrals = new Deferrals();
  readonly folder = new FolderState();
  readonly tally = new Tally();
  seq = 0;
  /** When the last turn ended. */
  endedAt = 0;
  /** The list that sticks. */
  model: string[] | undefined;
  /** The reference that works on the running turn, or worked on the last. */
  using: string | undefined;
  instructions: Section[] = [];
  plan: PlanEntry[] = [];
  #summaryChanged = false;

  /** The turn that is running, or is next to. */
  get next(): OpenTurn | undefined {
    return this.open.values().next().value;
  }

  apply(event: TurnwiseEvent): void {
    this.seq = event.seq;
    this.grants.apply(event);
    this.folder.apply(event);
    this.tally.apply(event);
    this.model = modelThatSticks(event, this.#nextToStart) ?? this.model;
    if (event.type === "turn.queued" && event.turnId) {
      this.open.set(event.turnId, { id: event.turnId, queued: event, events: [], requests: new Map(), usage: {} });
      this.#summaryChanged = true;
    }
    const isDeferral = this.deferrals.apply(event);
    this.#summaryChanged ||= isDeferral;
    const turn = this.open.get(event.turnId ?? "");
    if (!turn || isDeferral) return;
    turn.events.push(event);
    turn.usage = addUsage(turn.usage, usageIn(event));
    if (turn.started) this.history.apply(event, event.seq);

    if (isTurnEnd(event)) {
      if (turn.started) this.history.endRun(event.seq);
      else if (turn.decided) this.deferrals.dropped.push(turn.decided);
      this.open.delete(turn.id);
      this.endedAt = event.at;
      this.#summaryChanged = true;
    } else if (event.type === "turn.started") this.#start(turn, event);
    else if (event.type === "turn.queued" && event.decided) {
      const decision = this.deferrals.take(event.decided.requestId);
      if (decision) turn.requests.set(decision.request.id, decision);
      turn.decided = decision?.request;
    } else if (event.type === "request.claimed") {
      const record = turn.requests.get(event.requestId);
      if (record?.request.kind === "result") record.request = { ...record.request, claimedBy: event.claimant };
      this.#summaryChanged = true;
    } else if (event.type === "request.opened") {
      turn.requests.set(event.request.id, { request: event.request, hostCall: event.hostCall });
      this.#summaryChanged = true;
    } else if (event.type === "request.resolved") {
      const record = turn.requests.get(event.requestId);
      if (record) record.resolution = { answer: event.answer, by: event.by };
      this.#summaryChanged = true;
    } else if (event.type === "provider.switched" && event.from === this.using) this.using = event.to;
    else if (event.type === "plan.updated") this.plan = event.entries;
    else if (event.type === "context.added" && event.replacesInstructions) {
      this.instructions = event.sections.filter(({ placement }) => placement === "instructions");
    }
  }

  /** The summary, if it has changed since this was last called. */
  takeSummary(): Summary | undefined {
    if (!this.#summaryChanged) return undefined;
    this.#summaryChanged = false;
    const {
      next,
      model,
      folder: { workdir },
    } = this;
    const requests = [...this.deferrals.open.values(), ...(next ? openRequests(next) : [])];
    const status = requests.length > 0 ? "waiting" : next ? "running" : "idle";
    return {
      status,
      requests,
      ...(model && { model }),
      ...(workdir && { workdir }),
      ...(next?.started && { startedAt: next.started.at }),
    };
  }

  #start(turn: OpenTurn, event: TurnwiseEvent<"turn.started">): void {
    const { input, origin, decided } = turn.queued;
    turn.started = event;
    this.#summaryChanged = true;
    this.using = event.using ?? this.using;
    for (const { tool, input } of this.deferrals.dropped.splice(0))
      this.history.addOutcome(
        { id: "", kind: "tool", name: tool, input, status: "denied", output: DROPPED },
        event.seq,
      );
    this.history.decidedCall = decided?.activityId;
    if (origin === "continue") this.history.addInput(CONTINUE, event.seq);
    else if (input.length > 0) this.history.addInput(input, event.seq);
  }

  readonly #nextToStart: Parameters<typeof modelThatSticks>[1] = () => {
    for (const { id, queued, started } of this.open.values()) if (!started) return { id, ...queued };
    return undefined;
  };
}

export function openRequests(turn: OpenTurn): OpenRequest[] {
  return [...turn.requests.values()].filter(({ resolution }) => !resolution).map(({ request }) => request);
}

/** The turn as a client would see it. */
export function stateOf(turn: OpenTurn): TurnState {
  return reduce(emptyState(), turn.events).turns[0] as TurnState;
}
