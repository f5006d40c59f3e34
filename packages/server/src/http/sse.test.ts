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
  const { response, ended } = open(async ({ send }) => {
    while (++produced < 10_000) await send("x".repeat(1024));
  });
  await setImmediate();
  expect(produced).toBe(64);
  await response.body.cancel();
  await setImmediate();
  expect([produced, ended.mock.calls.length]).toEqual([65, 1]);
});

test("a stalled reader that can resume is let go, and still gets what was written", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const { response, ended } = open(async ({ send }) => {
    for (;;) await send("x".repeat(1024));
  }, true);
  await setImmediate();
  vi.advanceTimersByTime(stallMs);
  await setImmediate();
  expect(ended).toHaveBeenCalledOnce();
  expect(await response.text()).toBe(`: open\n\n${"x".repeat(64 * 1024)}`);
});

test("nothing is lost across a full backlog, and a failure comes last", async () => {
  const pieces = Array.from({ length: 300 }, (_, index) => `${index}`.repeat(500));
  const { response } = open(async ({ send }) => {
    for (const piece of pieces) await send(piece);
    throw new Error("broken");
  });
  expect(await response.text()).toBe(`: open\n\n${pieces.join("")}failed: broken`);
});

test("several writers all wait for a full backlog, and all go on", async () => {
  let produced = 0;
  async function writer(send) {
    for (let count = 0; count < 100; count++, produced++) await send("x".repeat(1024));
  }
  const { response } = open(({ send }) => Promise.all([send, send, send].map(writer)));
  await setImmediate();
  expect(produced).toBeLessThan(64);
  expect(await response.text()).toBe(`: open\n\n${"x".repeat(300 * 1024)}`);
});

test("a quiet stream has heartbeats, and leaves no timer", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const { response } = open(({ signal }) => new Promise((resolve) => signal.addEventListener("abort", resolve)));
  const reader = response.body.getReader();
  await reader.read();
  vi.advanceTimersByTime(heartbeatMs);
  expect(String((await reader.read()).value)).toBe(": heartbeat\n\n");
  await reader.cancel();
  await setImmediate();
  expect(vi.getTimerCount()).toBe(0);
});
