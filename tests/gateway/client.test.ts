import { createClient } from "@turnwise/react/client";
import { servePort } from "@turnwise/server";
import { expect, onTestFinished, test } from "vitest";
import { answers, eventually, following, refundCall, start, token } from "./setup.ts";

const words = Array.from({ length: 60 }, (_, index) => `é${index}😀 `);

test("a connection that breaks again and again ends with exactly the log's state", async () => {
  const { app, url, ended } = await start([{ text: words, delayMs: 10 }]);
  let connections = 0;
  // The first connections are cut after a while, in the middle of a frame.
  async function flaky(address, init) {
    const response = await fetch(address, init);
    if (!address.includes("/stream") || ++connections > 3) return response;
    let left = 1500;
    const transform = (chunk, controller) => {
      controller.enqueue(chunk.slice(0, left));
      left -= chunk.length;
      if (left <= 0) controller.terminate();
    };
    return new Response(response.body.pipeThrough(new TransformStream({ transform })), response);
  }
  const client = createClient({ url, token, fetch: flaky });
  const view = following(client, "c");
  await eventually(() => expect(view().connection).toBe("live"));
  await client.send("c", "Count");
  await ended("c");
  const state = await app.conversation({ id: "c" }).state();
  await eventually(() => expect(view().state).toEqual(state));
  expect([answers(state), connections > 1]).toEqual([[words.join("")], true]);
});

test("a wrong token is final, and says why", async () => {
  const view = following((await start()).clientOf("wrong"), "c");
  await eventually(() => expect(view()).toMatchObject({ connection: "refused", error: { code: "unauthorized" } }));
});

test("a page in place of the gateway is named as such", async () => {
  const client = createClient({ fetch: async () => new Response("<!doctype html>") });
  await expect(client.roots()).rejects.toMatchObject({ code: "unreachable" });
  const view = following(client, "c");
  await eventually(() => expect(view().error.message).toContain("not an event stream"));
});

test("a cache serves history and the list offline, and forgets what is deleted", async () => {
  const entries = new Map();
  const cache = {
    get: async (key) => entries.get(key),
    set: async (key, value) => entries.set(key, value),
    delete: async (key) => entries.delete(key),
  };
  const { url, ended } = await start(["Hello"]);
  const online = createClient({ url, token, cache });
  await online.send("c", "Hi");
  await ended("c");
  const seen = following(online, "c");
  await online.conversations.list();
  await eventually(() => expect(answers(seen().state)).toEqual(["Hello"]));

  const offline = createClient({ cache, fetch: () => Promise.reject(new TypeError("Failed to fetch")) });
  const view = following(offline, "c");
  await eventually(() => expect([view().connection, answers(view().state)]).toEqual(["reconnecting", ["Hello"]]));
  expect((await offline.conversations.list()).items).toMatchObject([{ id: "c" }]);
  await expect(offline.send("c", "Hi")).rejects.toMatchObject({ code: "unreachable" });
  await online.conversations.delete("c");
  expect(entries.size).toBe(0);
});

test.each([
  ["a MessagePort", (port) => port],
  [
    "a port shaped like Electron's",
    (port) => ({
      postMessage: (value) => port.postMessage(value),
      on: (type, listener) => port.on(type, (data) => listener({ data })),
    }),
  ],
])("the client works over %s, and the page holds no token", async (_name, shape) => {
  const { gateway, asked, refunds } = await start([{ calls: [refundCall()] }, { text: words }]);
  const { port1, port2 } = new MessageChannel();
  onTestFinished(() => port1.close());
  const stop = servePort(gateway, shape(port1), { token });
  const client = createClient({ port: port2 });
  const view = following(client, "c");
  await client.send("c", "Refund it");
  await client.requests.answer((await asked()).id, { decision: "allow" });
  await eventually(() => expect([answers(view().state), refunds]).toEqual([[words.join("")], [5]]));
  await client.cancel("c");
  await expect(client.conversations.get("other")).rejects.toMatchObject({ code: "not-found" });
  stop();
  await expect(client.roots()).rejects.toMatchObject({ code: "unreachable" });
  await eventually(() => expect(view().connection).toBe("reconnecting"));
});
