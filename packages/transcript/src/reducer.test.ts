import * as fc from "fast-check";
import { expect, test } from "vitest";
import { emptyState, isDelta, reduce, resultOf } from "./index.ts";

const activity = { id: "a", kind: "agent", name: "task", status: "running", input: {} };
const nested = (event) => ({ type: "activity.event", activityId: "a", event });
const request = { id: "r", kind: "question", questions: [] };
const log = [
  { type: "turn.queued", input: [], options: {} },
  { type: "turn.started", model: ["m"], using: "m" },
  { type: "reasoning.delta", itemId: "think", step: 0, text: "Hm" },
  { type: "content.delta", itemId: "say", step: 0, text: "Hel" },
  { type: "activity.upsert", activity, step: 0 },
  { type: "content.delta", itemId: "say", step: 0, text: "lo" },
  { type: "item.completed", itemId: "say", kind: "content", step: 0, text: "Hello", startSeq: 4 },
  { type: "item.completed", itemId: "think", kind: "reasoning", step: 0, text: "Hm", startSeq: 3 },
  nested({ type: "content.delta", itemId: "sub", step: 0, text: "Not the answer" }),
  nested({ type: "item.completed", itemId: "sub", kind: "content", step: 0, text: "Not the answer", startSeq: 9 }),
  nested({ type: "step.completed", step: 0, model: "n", usage: { inputTokens: 1 } }),
  { type: "activity.delta", activityId: "a", field: "output", text: "…" },
  { type: "request.opened", request },
  { type: "from.the.future", anything: 1 },
  { type: "request.resolved", requestId: "r", by: "user" },
  { type: "activity.upsert", activity: { ...activity, status: "completed" }, step: 0 },
  { type: "content.delta", itemId: "cut", step: 1, text: "Half" },
  { type: "item.discarded", itemId: "cut" },
  { type: "step.completed", step: 1, model: "m", usage: { inputTokens: 2, outputTokens: 3 } },
  { type: "turn.completed", reason: "done", usage: {} },
].map((body, index) => ({ ...body, conversationId: "c", turnId: "t", seq: index + 1, at: 0 }));
const whole = reduce(emptyState(), log);

test("a log folds to its turn's result, with a sub-agent's usage and without its text", () => {
  expect(resultOf(whole.turns[0])).toEqual({
    status: "completed",
    reason: "done",
    text: "Hello",
    reasoning: "Hm",
    activities: [{ ...activity, status: "completed" }],
    usage: { inputTokens: 3, outputTokens: 3 },
  });
  expect(whole.turns[0].entries.map(({ id }) => id)).toEqual(["think", "say", "a"]);
  expect(reduce(emptyState(), log.slice(0, 13)).requests).toEqual([request]);
});

test("the state is the same after any snapshot, replay and pruning, and an earlier state is never changed", () => {
  const position = fc.nat(log.length);
  fc.assert(
    fc.property(position, position, fc.boolean(), (cut, replayFrom, pruned) => {
      const snapshot = log.slice(0, cut).reduce((state, event) => reduce(state, event), emptyState());
      const before = JSON.stringify(snapshot);
      const rest = log.slice(Math.min(cut, replayFrom)).filter((event) => !pruned || !isDelta(event));
      expect(reduce(snapshot, rest)).toEqual(whole);
      expect(JSON.stringify(snapshot)).toBe(before);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a delta leaves the other entries as they were", () => {
  const before = reduce(emptyState(), log.slice(0, 5));
  const after = reduce(before, log[5]);
  expect(after.turns[0].entries.map((entry, index) => entry === before.turns[0].entries[index])).toEqual([
    true,
    false,
    true,
  ]);
  expect(reduce(after, log[5])).toBe(after);
});

test("events folded one by one, or in batches of any size, give the same state", () => {
  const oneByOne = log.reduce((state, event) => reduce(state, event), emptyState());
  for (let size = 2; size <= log.length; size++) {
    let state = emptyState();
    for (let first = 0; first < log.length; first += size) state = reduce(state, log.slice(first, first + size));
    expect(state).toEqual(oneByOne);
  }
});
