import { setImmediate } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { eventStream, heartbeatMs, stallMs } from "./sse.ts";

afterEach(() => vi.useRealTimers());

function open(source, resumable) {
  const ended = vi.fn();
  const response = eventStream(source, {
    signal: new AbortController().signal,
    ended,
    resumable,
    failed: (error) => `failed: ${error.message}`,
  });
  return { response, ended };
}

test("a reader that never reads stops the source, and leaving ends it", async () => {
  let produced = 0;
  const { response, ended } = open(async function* () {
    while (++produced < 10_000) yield "x".repeat(1024);
  });
  await setImmediate();
  expect(produced).toBe(64);
  await response.body.cancel();
  await setImmediate();
  expect([produced, ended.mock.calls.length]).toEqual([65, 1]);
});

test("a stalled reader that can resume is let go, and still gets what was written", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const { response, ended } = open(async function* () {
    for (;;) yield "x".repeat(1024);
  }, true);
  await setImmediate();
  vi.advanceTimersByTime(stallMs);
  await setImmediate();
  expect(ended).toHaveBeenCalledOnce();
  expect(await response.text()).toBe(`: open\n\n${"x".repeat(64 * 1024)}`);
});

test("nothing is lost across a full backlog, and a failure comes last", async () => {
  const pieces = Array.from({ length: 300 }, (_, index) => `${index}`.repeat(500));
  const { response } = open(async function* () {
    yield* pieces;
    throw new Error("broken");
  });
  expect(await response.text()).toBe(`: open\n\n${pieces.join("")}failed: broken`);
});

test("a quiet stream has heartbeats, and leaves no timer", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const { response } = open(async function* (signal) {
    yield await new Promise((resolve) => signal.addEventListener("abort", () => resolve("")));
  });
  const reader = response.body.getReader();
  await reader.read();
  vi.advanceTimersByTime(heartbeatMs);
  expect(String((await reader.read()).value)).toBe(": heartbeat\n\n");
  await reader.cancel();
  await setImmediate();
  expect(vi.getTimerCount()).toBe(0);
});
