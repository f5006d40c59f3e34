import type { ServerResponse } from "node:http";
import { setImmediate } from "node:timers/promises";
import { openaiCompatible } from "@turnwise/providers/openai";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { delta, done, finish, rawServer, user } from "./support.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] }));
afterEach(() => void vi.useRealTimers());

/** A model whose replies the test writes piece by piece, on a real socket. */
async function model() {
  let opened = Promise.withResolvers<ServerResponse>();
  const server = await rawServer((response) => opened.resolve(response));
  const provider = openaiCompatible({ id: "fast", baseURL: `${server.url}/v1` });
  onTestFinished(() => provider.close?.());

  return async function ask(signal = new AbortController().signal) {
    opened = Promise.withResolvers();
    const seen: string[] = [];
    const request = { model: "m", instructions: "", messages: [user("Go")], tools: [], settings: {}, signal };
    const result = provider.step(request, (event) => void (event.type === "content.delta" && seen.push(event.text)));
    const response = await opened.promise;
    async function write(count: number, { gapMs = 0, text = "x" } = {}) {
      for (let index = 0; index < count; index++) {
        vi.advanceTimersByTime(gapMs);
        await new Promise((resolve) => response.write(delta({ content: text }), resolve));
        await settle();
      }
    }
    return { seen, result, write, socket: response.socket, end: () => response.end(finish() + done) };
  };
}

async function settle() {
  for (let round = 0; round < 5; round++) await setImmediate();
}

test("a fast reply is read several pieces at a time, whole, and its socket serves the next", async () => {
  const ask = await model();
  const first = await ask();
  await first.write(30);
  expect(first.seen.length).toBeLessThan(15);
  vi.advanceTimersByTime(12);
  await settle();
  expect(first.seen).toHaveLength(30);
  first.end();
  vi.advanceTimersByTime(12);
  expect(await first.result).toMatchObject({ reason: "done" });

  await settle();
  const second = await ask();
  await second.write(3);
  expect(second.seen).toHaveLength(3);
  expect(second.socket).toBe(first.socket);
  second.end();
  await second.result;
});

test.each([
  ["slow", { gapMs: 20 }],
  ["large", { text: "x".repeat(10_000) }],
])("%s pieces are never held back", async (_, pieces) => {
  const reply = await (await model())();
  for (let count = 1; count <= 20; count++) {
    await reply.write(1, pieces);
    expect(reply.seen).toHaveLength(count);
  }
  reply.end();
  await reply.result;
});

test("a cancel between two reads leaves no timer", async () => {
  const controller = new AbortController();
  const reply = await (await model())(controller.signal);
  await reply.write(20);
  controller.abort(new Error("Enough"));
  await expect(reply.result).rejects.toThrow("Enough");
  await settle();
  expect(vi.getTimerCount()).toBe(0);
});

test("a reply that is cut between two reads fails, after all that was sent", async () => {
  const reply = await (await model())();
  await reply.write(20);
  reply.socket?.destroy();
  const failure = reply.result.catch((error) => error);
  // One round reads the rest, and the next finds the cut.
  for (let round = 0; round < 2; round++) await settle().then(() => vi.advanceTimersByTime(12));
  expect(await failure).toMatchObject({ code: "stream-cut" });
  expect(reply.seen).toHaveLength(20);
});
