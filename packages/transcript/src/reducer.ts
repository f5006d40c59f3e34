import { Edits } from "./edits.ts";
import { type EventBody, isSettled, type TurnwiseEvent } from "./events.ts";
import type { ConversationState, Entry, Trail, TurnState } from "./state.ts";
import { modelThatSticks } from "./sticky-model.ts";
import { addUsage, usageIn } from "./usage.ts";

/**
 * Applies one event, or many at the cost of one copy. It never changes `state`, and what an event did not touch
 * keeps its identity. An event at or below the cursor, or of an unknown type, changes nothing that is shown.
 */
export function reduce(state: ConversationState, events: TurnwiseEvent | readonly TurnwiseEvent[]): ConversationState {
  const edits = new Edits();
  let next = state;
  for (const event of "type" in events ? [events] : events) {
    if (event.seq <= next.cursor) continue;
    next = edits.own(next);
    next.cursor = event.seq;
    applyToConversation(next, event, edits);
  }
  return next;
}

function applyToConversation(state: ConversationState, event: TurnwiseEvent, edits: Edits): void {
  if (event.turnId === undefined) return;
  if (event.type === "turn.queued") {
    const { turnId: id, input, options, origin, at: queuedAt } = event;
    state.turns = edits.own(state.turns);
    state.turns.push({
      id,
      status: "queued",
      input,
      options,
      queuedAt,
      entries: [],
      usage: {},
      ...(origin && { origin }),
      ...(options.at !== undefined && options.at > queuedAt && { waitsUntil: options.at }),
    });
    return;
  }
  if (event.type === "request.opened") {
    state.requests = edits.own(state.requests);
    state.requests.push(event.request);
  }
  if (event.type === "request.resolved" || event.type === "request.claimed") applyToRequest(state, event, edits);
  const model = modelThatSticks(event, () => edits.nextToStart(state.turns));
  if (model) state.model = model;
  if (event.type === "plan.updated") state.plan = event.entries;
  if ((event.type === "step.completed" || event.type === "session.bound") && event.context)
    state.context = event.context;
  if (event.type === "context.compacted" && event.context) state.context = { ...state.context, ...event.context };
  state.usage = addUsage(state.usage, usageIn(event));

  const index = edits.indexOfTurn(state.turns, event.turnId);
  const turn = state.turns[index];
  if (!turn) return;
  state.turns = edits.own(state.turns);
  state.turns[index] = applyToTurn(edits.own(turn), event, edits);
}

function applyToRequest(
  state: ConversationState,
  event: EventBody<"request.resolved" | "request.claimed">,
  edits: Edits,
): void {
  const index = state.requests.findIndex(({ id }) => id === event.requestId);
  const request = state.requests[index];
  if (!request) return;
  state.requests = edits.own(state.requests);
  if (event.type === "request.resolved") state.requests.splice(index, 1);
  else state.requests[index] = { ...request, claimedBy: event.claimant } as typeof request;
}

function applyToTurn(turn: TurnState, event: TurnwiseEvent, edits: Edits): TurnState {
  if (turn.waitsUntil !== undefined && event.type.startsWith("turn.")) delete turn.waitsUntil;
  switch (event.type) {
    case "input.expanded":
      return Object.assign(turn, event.input && { expanded: event.input });
    case "turn.waiting":
      return Object.assign(turn, { status: "queued", waitsUntil: event.until });
    case "turn.resumed":
      return Object.assign(turn, { status: "running", model: event.using });
    case "turn.started":
      return Object.assign(turn, { status: "running", startedAt: event.at }, event.using && { model: event.using });
    case "turn.completed":
      if ("output" in event) turn.output = event.output;
      if (event.check) turn.check = event.check;
      return Object.assign(turn, { status: "completed", endedAt: event.at, reason: event.reason });
    case "turn.failed":
      return Object.assign(turn, { status: "failed", endedAt: event.at, error: event.error });
    case "turn.cancelled":
      return Object.assign(turn, { status: "cancelled", endedAt: event.at }, event.timedOut && { timedOut: true });
    default:
      applyToTrail(turn, event, event.seq, edits);
      return turn;
  }
}

function applyToTrail(trail: Trail, event: EventBody, seq: number, edits: Edits): void {
  const entries = (): Entry[] => (trail.entries = edits.own(trail.entries));
  trail.usage = addUsage(trail.usage, usageIn(event));

  switch (event.type) {
    case "step.completed": {
      if (event.sources) trail.sources = edits.withSources(trail.sources ?? [], event.sources);
      return;
    }
    case "content.delta":
    case "reasoning.delta": {
      const item = edits.find(entries(), event.itemId);
      const type = event.type === "content.delta" ? "content" : "reasoning";
      if (!item) entries().push({ type, id: event.itemId, seq, step: event.step, text: event.text, done: false });
      else if (item.type === type) item.text += event.text;
      return;
    }
    case "item.completed": {
      const { kind: type, itemId: id, startSeq, step, text } = event;
      const list = entries();
      edits.note(list, id);
      const before = list.findLastIndex((entry) => entry.seq < startSeq) + 1;
      list.splice(before, list[before]?.id === id ? 1 : 0, { type, id, seq: startSeq, step, text, done: true });
      // A reader that joined in the middle of this item has its tail further down.
      const tail = list.findLastIndex((entry) => entry.id === id);
      if (tail !== before) list.splice(tail, 1);
      return;
    }
    case "item.discarded":
      trail.entries = trail.entries.filter(({ id }) => id !== event.itemId);
      return;
    case "activity.upsert": {
      const { activity, step } = event;
      const entry = edits.find(entries(), activity.id);
      if (entry?.type !== "activity") {
        edits.note(entries(), activity.id);
        return void entries().push({ type: "activity", id: activity.id, seq, step, activity });
      }
      entry.activity = activity;
      const output = isSettled(activity) || activity.status === "background" ? undefined : entry.streamed?.output;
      if (output !== undefined) entry.streamed = { output };
      else delete entry.streamed;
      return;
    }
    case "activity.delta": {
      const entry = edits.find(entries(), event.activityId);
      if (entry?.type !== "activity") return;
      entry.streamed = { ...entry.streamed, [event.field]: (entry.streamed?.[event.field] ?? "") + event.text };
      return;
    }
    case "activity.event": {
      const entry = edits.find(entries(), event.activityId);
      if (entry?.type !== "activity") return;
      entry.trail = edits.own(entry.trail ?? { entries: [], usage: {} });
      applyToTrail(entry.trail, event.event, seq, edits);
      return;
    }
    case "plan.updated":
      trail.plan = event.entries;
      return;
    case "turn.started":
      trail.model = event.using;
      return;
    case "provider.switched":
    case "input.added":
    case "context.added":
    case "artifact.created":
    case "data":
    case "notice":
    case "context.compacted":
      if (event.type === "provider.switched") trail.model = event.to;
      entries().push({ type: "marker", id: `marker-${seq}`, seq, event });
      return;
  }
}
