import { readFileSync } from "node:fs";
import type { JsonObject } from "@turnwise/transcript";
import type { AgentEvent } from "@turnwise/transcript/provider";
import { describe, expect, test } from "vitest";
import { MARKER } from "./extension.ts";
import { OMP_BOOKKEEPING } from "./tools.ts";
import { endsRun, Translator } from "./translate.ts";
import { usageOf } from "./wire.ts";

const names = { bookkeeping: OMP_BOOKKEEPING, offered: (name: string) => (name === "weather" ? name : undefined) };

/** Replays what Pi 1.10.0 and Oh My Pi 18.2.3 sent for a scripted model, one prompt after another. */
function replay(dialect: "pi" | "omp") {
  const runs: { events: AgentEvent[]; outcome: Translator["outcome"] }[] = [];
  let translator = new Translator(names);
  let events: AgentEvent[] = [];
  for (const line of readFileSync(new URL(`recordings/${dialect}.jsonl`, import.meta.url), "utf8")
    .trim()
    .split("\n")) {
    const frame = JSON.parse(line);
    if (frame.title === MARKER) {
      const { session, toolCallId } = JSON.parse(frame.placeholder);
      (session ? translator.subagentAt(session) : translator)?.calls.claim(toolCallId);
    }
    events.push(...translator.translate(frame));
    if (!endsRun(dialect, frame)) continue;
    runs.push({ events, outcome: translator.outcome });
    [translator, events] = [new Translator(names), []];
  }
  return runs;
}

function textOf(events: AgentEvent[], type: AgentEvent["type"]): string[] {
  return events.flatMap((event) => (event.type === type && "text" in event ? [event.text ?? ""] : []));
}

function endings(events: AgentEvent[]) {
  return events.flatMap((event) =>
    event.type === "activity.upsert" && event.activity.status !== "pending" ? [event.activity] : [],
  );
}

describe.each(["pi", "omp"] as const)("%s", (dialect) => {
  const [first, second] = replay(dialect);
  const events = first?.events ?? [];

  test("streams overlapping reasoning and text once each", () => {
    expect(textOf(events, "reasoning.delta").join("")).toBe("Look first.");
    expect(textOf(events, "content.delta").join("")).toMatch(/^One moment\.Half(Done\.)?$/);
    expect(textOf(events, "item.completed").slice(0, 2)).toEqual(["Look first.", "One moment."]);
  });

  test("turns cumulative output into pieces", () => {
    const pieces = events.flatMap((event) =>
      event.type === "activity.delta" && event.field === "output" ? [event.text] : [],
    );
    expect(pieces.join("")).toBe("one\ntwo\n");
  });

  test("records a command, and of the host's tools only the call that never reached the host", () => {
    expect(endings(events)).toMatchObject([
      { status: "failed", exitCode: 3 },
      { status: "failed", name: "weather", input: { days: 70 } },
    ]);
  });

  test("never calls a tool running, since only the gate may", () => {
    expect(JSON.stringify(events)).not.toContain('"running"');
  });

  test("counts cached tokens as input", () => {
    const usage = { inputTokens: 120, outputTokens: 30, cacheReadTokens: 20, reasoningTokens: 10 };
    expect(events.find(({ type }) => type === "step.completed")).toEqual({
      type: "step.completed",
      usage,
      model: "mock/m1",
    });
  });

  test("finds a 401 in a run that ends like any other", () => {
    expect(second).toMatchObject({ events: [], outcome: { failure: { message: expect.stringContaining("401") } } });
  });
});

test("Pi's run goes on through a retry, which discards the half answer", () => {
  const [first] = replay("pi");
  expect(first?.outcome).toEqual({ reason: "done" });
  expect(first?.events.slice(-6)).toMatchObject([
    { itemId: "3.0", text: "Half" },
    { type: "item.discarded", itemId: "3.0" },
    { code: "retry" },
    { itemId: "4.0", text: "Done." },
    { type: "item.completed" },
    { type: "step.completed" },
  ]);
});

test("Oh My Pi's sub-agent speaks only under its task", () => {
  const events = replay("omp")[2]?.events ?? [];
  const [task] = endings(events);
  const nested = events.flatMap((event) =>
    event.type === "activity.event" && event.activityId === task?.id ? [event.event] : [],
  );
  expect([textOf(events, "item.completed"), textOf(nested, "item.completed")]).toEqual([
    ["Delegated."],
    ["Saying it."],
  ]);
  expect(endings(nested)).toMatchObject([{ status: "completed", exitCode: 0 }]);
});

test.each<["pi" | "omp", JsonObject, boolean]>([
  ["pi", { type: "agent_end", willRetry: false }, false],
  ["pi", { type: "agent_settled" }, true],
  ["omp", { type: "agent_end", isTerminal: false }, false],
  ["omp", { type: "agent_end" }, true],
])("on %s, %j ends the run: %s", (dialect, frame, expected) => {
  expect(endsRun(dialect, frame)).toBe(expected);
});

test("an id that a server uses twice makes two activities", () => {
  const translator = new Translator(names);
  const end = { type: "tool_execution_end", toolCallId: "call_0", toolName: "read" };
  expect(endings([end, end].flatMap((frame) => translator.translate(frame))).map(({ id }) => id)).toEqual([
    "call-1",
    "call-2",
  ]);
});

test("a call that was allowed before its stream showed it does not go back to pending", () => {
  const translator = new Translator(names);
  translator.calls.claim("a");
  const assistantMessageEvent = { type: "toolcall_start", contentIndex: 0, id: "a", toolName: "bash" };
  expect(translator.translate({ type: "message_update", assistantMessageEvent })).toEqual([]);
});

test.each([
  { type: "novelty" },
  { type: "message_update" },
  { type: "message_end", message: 7 },
  { type: "tool_execution_end" },
])("skips %j", (frame) => expect(new Translator(names).translate(frame)).toEqual([]));

test("usage that was not reported is unknown, and a price is kept", () => {
  expect(usageOf({ input: 0, output: 0, cost: { total: 0 } })).toBeUndefined();
  expect(usageOf({ input: 1, output: 2, cacheWrite: 3, cost: { total: 0.5 } })).toEqual({
    inputTokens: 4,
    outputTokens: 2,
    cacheWriteTokens: 3,
    costUsd: 0.5,
  });
});

test.each([
  [{ rawStopReason: "refusal", errorMessage: "This request was blocked." }, true],
  [{ rawStopReason: "incomplete.content_filter" }, true],
  [{ rawStopReason: "PROHIBITED_CONTENT" }, true],
  [{ rawStopReason: "guardrail_intervened" }, true],
  [{ stopDetails: { type: "sensitive" } }, true],
  [{ errorMessage: "Generation failed with finish reason: SAFETY" }, true],
  [{ errorMessage: "Provider finish_reason: content_filter" }, true],
  [{ errorMessage: "The model refused to complete the request" }, true],
  [{ rawStopReason: "MALFORMED_FUNCTION_CALL" }, false],
  [{ errorMessage: "Connection refused by the safety proxy" }, false],
])("whether an error with %j is a refusal", (fields, isRefusal) => {
  const translator = new Translator(names);
  const message = { role: "assistant", content: [], stopReason: "error", ...fields };
  translator.translate({ type: "message_end", message });
  expect(translator.outcome).toEqual(isRefusal ? { reason: "refusal" } : { failure: expect.anything() });
});
