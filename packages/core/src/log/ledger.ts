import type { Resolution } from "@turnwise/tools/gate";
import {
  type ApprovalRequest,
  addUsage,
  type ConversationState,
  emptyState,
  isDelta,
  isTurnEnd,
  type OpenRequest,
  type Part,
  type PlanEntry,
  reduce,
  type Section,
  type TurnState,
  type TurnwiseEvent,
  type Usage,
  usageIn,
} from "@turnwise/transcript";
import { CONTINUE } from "@turnwise/transcript/provider";
import { modelThatSticks, type SummaryUpdate } from "@turnwise/transcript/store";
import { Tally } from "../meter/tally.ts";
import { Deferrals } from "./deferrals.ts";
import { FolderState } from "./folder.ts";
import { type Followed, followedAfter, isUnmarkedImport } from "./followed.ts";
import { Grants } from "./grants.ts";
import { History } from "./history.ts";
import { SummaryLists } from "./summary-lists.ts";

const ASKED_AGAIN: Part = {
  type: "text",
  text: "An earlier request had to wait for a usage limit to reset. Go on with it now, and do not repeat what is already done.",
};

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
  /** When the turn is due, if it has to wait. It stays set until the turn runs. */
  waitsUntil?: number;
  /** The `seq` at which its request was repeated to the provider, because other turns ran while it waited. */
  askedAgainSeq?: number;
  /** What its message became, once `expand` is done. */
  expanded?: Part[];
  events: TurnwiseEvent[];
  requests: Map<string, RequestRecord>;
  /** The same records, oldest first. Those that no activity made are under "". */
  requestsByActivity: Map<string, RequestRecord[]>;
  /** The deferred call that it carries out. The decision is among its `requests`. */
  decided?: ApprovalRequest;
  /** Includes its sub-agents'. */
  usage: Usage;
}

/**
 * All that running a conversation needs to know, folded from its log. A saved fold keeps the fields of this class and
 * of its parts, but not those named with `#`. After changing what a log folds to, raise `FOLD_VERSION`.
 */
export class Ledger {
  readonly history = new History();
  /** In the order that they will run. */
  readonly open = new Map<string, OpenTurn>();
  readonly grants = new Grants();
  readonly deferrals = new Deferrals();
  readonly folder = new FolderState();
  readonly tally = new Tally();
  readonly lists = new SummaryLists();
  seq = 0;
  /** Deltas are left out, since a store may prune them. */
  eventCount = 0;
  /** When the last turn ended. */
  endedAt = 0;
  /** The conversation's model and its fallbacks. A turn that names no model uses these. */
  model: string[] | undefined;
  /** The model reference that is working on the running turn, or that worked on the last one. */
  using: string | undefined;
  instructions: Section[] = [];
  plan: PlanEntry[] = [];
  followed: readonly Followed[] = [];
  private summaryChanged = false;
  /** The turn that last started or resumed. */
  private latestId = "";

  /** The turn that is running, or that will run next. Turns that are not due yet are skipped. */
  get next(): OpenTurn | undefined {
    const latest = this.open.get(this.latestId);
    if (latest && latest.waitsUntil === undefined) return latest;
    const now = Date.now();
    for (const turn of this.open.values()) if ((turn.waitsUntil ?? 0) <= now) return turn;
    return undefined;
  }

  /** Of the open turns, the one that was queued last. */
  get lastQueued(): OpenTurn | undefined {
    return [...this.open.values()].at(-1);
  }

  /** Whether no turn is under way, and none to come can change the messages so far. */
  get isAtRest(): boolean {
    return this.history.isFinal && ![...this.open.values()].some(({ started }) => started);
  }

  apply(event: TurnwiseEvent): void {
    this.seq = event.seq;
    if (!isDelta(event)) this.eventCount++;
    this.grants.apply(event);
    this.folder.apply(event);
    this.tally.apply(event);
    this.model = modelThatSticks(event, this.#nextToStart) ?? this.model;
    if (event.type === "turn.queued" && event.turnId) {
      const id = event.turnId;
      this.open.set(id, {
        id,
        queued: event,
        events: [],
        requests: new Map(),
        requestsByActivity: new Map(),
        usage: {},
      });
      this.summaryChanged = true;
    }
    if (event.type === "session.followed") this.#follow(event);
    if (event.type === "session.bound" && isUnmarkedImport(event))
      this.followed = [{ provider: event.provider, sessionId: event.sessionId, marks: [], importedThrough: event.seq }];
    const isDeferral = this.deferrals.apply(event);
    this.summaryChanged ||= isDeferral;
    const turn = this.open.get(event.turnId ?? "");
    if (event.type === "request.opened" && (turn || isDeferral)) this.lists.putRequest(event.request);
    if (event.type === "request.resolved") this.lists.remove(event.requestId);
    if (!turn || isDeferral) return;
    turn.events.push(event);
    turn.usage = addUsage(turn.usage, usageIn(event));
    const isAtWork = turn.started && turn.waitsUntil === undefined;
    if (isAtWork) this.history.apply(event, event.seq);
    if (event.type.startsWith("turn.")) this.#setWait(turn, waitSetBy(event));
    if (isAtWork && (isTurnEnd(event) || event.type === "turn.waiting")) this.history.endRun(event.seq);

    if (isTurnEnd(event)) {
      if (!turn.started && turn.decided) this.deferrals.drop(turn.decided, event);
      for (const requestId of turn.requests.keys()) this.lists.remove(requestId);
      this.open.delete(turn.id);
      this.endedAt = event.at;
      this.summaryChanged = true;
    } else if (event.type === "turn.started") this.#start(turn, event);
    else if (event.type === "input.expanded") turn.expanded = event.input ?? turn.queued.input;
    else if (event.type === "turn.resumed") this.#resume(turn, event);
    else if (event.type === "turn.queued" && event.decided) {
      const decision = this.deferrals.take(event.decided.requestId);
      if (decision) addRequest(turn, decision);
      turn.decided = decision?.request;
    } else if (event.type === "request.claimed") {
      const record = turn.requests.get(event.requestId);
      if (record?.request.kind === "result") record.request = { ...record.request, claimedBy: event.claimant };
      if (record && !record.resolution) this.lists.putRequest(record.request);
      this.summaryChanged = true;
    } else if (event.type === "request.opened") {
      addRequest(turn, { request: event.request, hostCall: event.hostCall });
      this.summaryChanged = true;
    } else if (event.type === "request.resolved") {
      const record = turn.requests.get(event.requestId);
      if (record) record.resolution = { answer: event.answer, by: event.by };
      this.summaryChanged = true;
    } else if (event.type === "provider.switched" && event.from === this.using) this.using = event.to;
    else if (event.type === "plan.updated") this.plan = event.entries;
    else if (event.type === "context.added" && event.replacesInstructions) {
      this.instructions = event.sections.filter(({ placement }) => placement === "instructions");
    }
  }

  /** The summary, if it has changed since this was last called. */
  takeSummary(): SummaryUpdate | undefined {
    if (!this.summaryChanged) return undefined;
    this.summaryChanged = false;
    const {
      next,
      model,
      folder: { workdir },
    } = this;
    const status = this.lists.hasRequests ? "waiting" : next ? "running" : "idle";
    return {
      status,
      ...this.lists.take(),
      ...(model && { model }),
      ...(workdir && { workdir }),
      ...(next?.started && { startedAt: next.started.at }),
    };
  }

  #start(turn: OpenTurn, event: TurnwiseEvent<"turn.started">): void {
    const { input, origin, decided } = turn.queued;
    turn.started = event;
    this.latestId = turn.id;
    this.summaryChanged = true;
    this.using = event.using ?? this.using;
    for (const { tool, input, output } of this.deferrals.dropped.splice(0))
      this.history.addOutcome({ id: "", kind: "tool", name: tool, input, status: "denied", output }, event.seq);
    this.history.decidedCall = decided?.activityId;
    if (origin === "continue") this.history.addInput(CONTINUE, event.seq);
    else if (input.length > 0) this.history.addInput(input, event.seq);
  }

  #resume(turn: OpenTurn, { using, seq }: TurnwiseEvent<"turn.resumed">): void {
    if (this.latestId !== turn.id) {
      turn.askedAgainSeq = seq;
      // Copies, since a saved fold does not keep a part that two messages share as one.
      const asked = (turn.expanded ?? turn.queued.input).map((part) => ({ ...part }));
      this.history.addInput([ASKED_AGAIN, ...asked], seq, { isOurs: true });
    } else if (this.history.read().messages.at(-1)?.role === "assistant") this.history.addInput(CONTINUE, seq);
    this.latestId = turn.id;
    this.using = using;
  }

  /** Marks a followed session as stale. The terminal now writes to it, so Turnwise must not resume it. */
  #follow(event: TurnwiseEvent<"session.followed">): void {
    const { bindings } = this.history;
    const binding = bindings.get(event.provider);
    if (binding?.sessionId === event.sessionId) bindings.set(event.provider, { ...binding, status: "stale" });
    this.followed = followedAfter(this.followed, event);
  }

  #setWait(turn: OpenTurn, until: number | undefined): void {
    turn.waitsUntil = until;
    if (until === undefined) this.lists.remove(turn.id);
    else this.lists.putTurn(turn.id, until);
    this.summaryChanged = true;
  }

  readonly #nextToStart: Parameters<typeof modelThatSticks>[1] = () => {
    for (const { id, queued, started, waitsUntil } of this.open.values())
      if (!started && waitsUntil === undefined) return { id, ...queued };
    return undefined;
  };
}

function addRequest({ requests, requestsByActivity }: OpenTurn, record: RequestRecord): void {
  const { id, activityId = "" } = record.request;
  requests.set(id, record);
  requestsByActivity.set(activityId, [...(requestsByActivity.get(activityId) ?? []), record]);
}

function waitSetBy(event: TurnwiseEvent): number | undefined {
  if (event.type === "turn.waiting") return event.until;
  const at = event.type === "turn.queued" ? event.options.at : undefined;
  return at !== undefined && at > event.at ? at : undefined;
}

export function awaitsExpansion({ queued, expanded }: OpenTurn): boolean {
  return queued.options.expand === true && queued.input.length > 0 && !expanded;
}

export function openRequests(turn: OpenTurn): OpenRequest[] {
  const open: OpenRequest[] = [];
  for (const { request, resolution } of turn.requests.values()) if (!resolution) open.push(request);
  return open;
}

/** The fold of each turn's first `count` events. A turn may be set aside and resumed many times. */
const folded = new WeakMap<OpenTurn, { count: number; state: ConversationState }>();

/** The turn as a client would see it. */
export function stateOf(turn: OpenTurn): TurnState {
  const earlier = folded.get(turn) ?? { count: 0, state: emptyState() };
  // A delta at the end may still gain text, so its fold is not kept.
  const count = turn.events.findLastIndex((event) => !isDelta(event)) + 1;
  const state = reduce(earlier.state, turn.events.slice(earlier.count, count));
  folded.set(turn, { count, state });
  return reduce(state, turn.events.slice(count)).turns[0] as TurnState;
}
