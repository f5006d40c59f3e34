import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Translator } from "./translate.ts";

const recorded = readFileSync(new URL("recordings/opencode-1.19.5.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));
const sessionID = recorded[0][1].properties.sessionID;
const framesOf = (turn: string) => recorded.filter(([name]) => name === turn).map(([, frame]) => frame);
const idle = { type: "session.status", properties: { sessionID, status: { type: "idle" } } };

function replay(frames: { type: string; properties: Record<string, unknown> }[]) {
  const translator = new Translator(sessionID);
  const events = [];
  for (const { type, properties } of frames)
    if (!translator.stopped) events.push(...translator.translate(type, properties));
  return { translator, events };
}

const step = { type: "step.completed", model: "mock/m1" };
const done = [{ type: "content.delta" }, { type: "item.completed" }, step];
const upsert = (activity: object) => ({ type: "activity.upsert", activity });
const nested = (event: object) => ({ type: "activity.event", event });

test.each<[turn: string, expected: object[]]>([
  [
    "text",
    [
      { type: "reasoning.delta", text: "Hm" },
      { type: "reasoning.delta", text: "m." },
      { type: "item.completed", kind: "reasoning", text: "Hmm." },
      { type: "content.delta", text: "Hel" },
      { type: "content.delta", text: "lo." },
      { type: "item.completed", kind: "content", text: "Hello." },
      { ...step, usage: { inputTokens: 100, outputTokens: 20, cacheReadTokens: 30, reasoningTokens: 5 } },
    ],
  ],
  [
    "command",
    [
      { type: "content.delta", text: "Running." },
      upsert({ kind: "command", name: "bash", status: "pending" }),
      { type: "item.completed" },
      { type: "activity.delta", text: "one\n" },
      { type: "activity.delta", text: "two\n" },
      upsert({ status: "failed", exitCode: 3, output: "one\ntwo\n" }),
      step,
      ...done,
    ],
  ],
  [
    "write",
    [
      ...[upsert({ kind: "edit", name: "write" }), upsert({ status: "completed" }), step],
      upsert({ kind: "edit", name: "edit" }),
      upsert({ diffs: [{ path: "/project/a.txt", patch: expect.stringContaining("-hi\n+ho") }] }),
      step,
      ...done,
    ],
  ],
  ["host tool", [step, ...done]],
  ["plan", [{ type: "plan.updated", entries: [{ text: "Look", status: "running" }] }, step, ...done]],
  [
    "sub-agent",
    [
      upsert({ kind: "agent" }),
      ...[upsert({ kind: "command" }), upsert({ status: "failed" }), step, ...done].map(nested),
      upsert({ status: "completed" }),
      step,
      ...done,
    ],
  ],
  ["abort", [upsert({ kind: "command" }), upsert({ status: "cancelled" })]],
  ["retry", [{ text: "Half" }, { type: "item.discarded" }, { code: "retry" }, ...done]],
])("translates the recorded turn: %s", (turn, expected) => {
  const { translator, events } = replay(framesOf(turn));
  expect(events).toMatchObject(expected);
  expect(translator).toMatchObject({ stopped: true, failure: undefined, reason: "done" });
});

test("keeps a failure's status", () => {
  expect(replay(framesOf("401")).translator).toMatchObject({ stopped: true, failure: { status: 401 } });
});

test.each(["401", "abort"])("after %s, the first idle does not end the turn", (turn) => {
  const frames = framesOf(turn);
  const idles = frames.flatMap(({ properties }, index) => (properties.status?.type === "idle" ? [index] : []));
  const lastUpdate = frames.findLastIndex(({ type }) => type === "message.updated");
  expect(replay(frames.slice(0, lastUpdate)).translator.stopped).toBe(false);
  expect(idles.at(-1)).toBeGreaterThan(lastUpdate);
});

test("what is left over from the last turn neither ends this one nor shows in it", () => {
  const leftOver = framesOf("command").filter(({ properties }) => properties.part || properties.info?.time.completed);
  expect(replay([idle, ...leftOver, ...framesOf("text")]).events).toEqual(replay(framesOf("text")).events);
});

test.each(["text", "command", "sub-agent"])("messages that are complete when first reported count: %s", (turn) => {
  const frames = framesOf(turn);
  const lastOf = (id: string) => frames.findLast(({ properties }) => properties.info?.id === id);
  const late = frames.map((frame) => (frame.type === "message.updated" ? lastOf(frame.properties.info.id) : frame));
  const { translator, events } = replay(late);
  expect(events).toEqual(replay(frames).events);
  expect(translator).toMatchObject({ stopped: true, isWhole: true });
});

test("an earlier turn's message does not count, even if it is reported during this one", () => {
  const [earlier, frames] = [framesOf("text"), framesOf("command")];
  const leftOver = earlier.filter(({ properties }) => properties.part || properties.info?.time.completed);
  const begun = frames.findIndex(({ properties }) => properties.status?.type === "busy") + 1;
  expect(replay(frames.toSpliced(begun, 0, ...leftOver)).events).toEqual(replay(frames).events);
});

test("an error with no idle after it ends the turn", () => {
  const error = { name: "UnknownError", data: { message: "Agent not found" } };
  const { translator } = replay([{ type: "session.error", properties: { sessionID, error } }]);
  expect(translator).toMatchObject({ stopped: true, failure: { message: "Agent not found" } });
});

test("skips other sessions, unknown events and missing fields", () => {
  const elsewhere = framesOf("text").map(({ type, properties }) => ({
    type,
    properties: { ...properties, sessionID: "x" },
  }));
  const bare = ["new.thing", "message.updated", "message.part.updated", "message.part.delta", "session.status"];
  expect(replay([...elsewhere, ...bare.map((type) => ({ type, properties: { sessionID } }))]).events).toEqual([]);
});
