import { memoryStore } from "@turnwise/core";
import { createClient } from "@turnwise/react/client";
import { expect, test } from "vitest";
import { answers, eventually, following, start, token } from "./setup.ts";

/** A client that notes what each of its streams asked for. */
function watchedClient(url) {
  const streams = [];
  const noting = (address, init) => {
    if (address.endsWith("/stream")) streams.push({ signal: init.signal, ...JSON.parse(init.body) });
    return fetch(address, init);
  };
  return { client: createClient({ url, token, fetch: noting }), streams };
}

test("conversations share one stream, and one that joins in mid-answer costs the others nothing", async () => {
  const words = Array.from({ length: 30 }, (_, index) => `w${index} `);
  const { url, app } = await start(({ prompt }) => ({ text: [prompt, ...words], delayMs: 5 }));
  const { client, streams } = watchedClient(url);
  const ids = Array.from({ length: 12 }, (_, index) => `c${index}`);
  const views = ids.map((id) => following(client, id));
  await eventually(() => expect(views.map((view) => view().connection)).toEqual(ids.map(() => "live")));
  expect(streams).toHaveLength(1);

  for (const id of ids) app.conversation({ id }).send(id);
  await eventually(() => expect(views.every((view) => answers(view().state).length > 0)).toBe(true));
  const connections = new Set();
  const unsubscribe = client.follow("c0").subscribe(() => connections.add(views[0]().connection));
  const late = following(client, "late");
  await eventually(() => expect(views.map((view) => view().conversation.status)).toEqual(ids.map(() => "idle")));
  unsubscribe();
  for (const [index, id] of ids.entries()) expect(views[index]().state).toEqual(await app.conversation({ id }).state());
  expect([late().connection, [...connections].filter((each) => each !== "live")]).toEqual(["live", []]);
  expect(streams.map(({ signal }) => signal.aborted)).toEqual([true, false]);
  expect(streams[1].conversations.filter(({ cursor }) => cursor)).toHaveLength(ids.length);
});

test("a bad id is refused and a failed read is tried again, each on its own", async () => {
  const store = memoryStore();
  let failures = 0;
  const read = (id, range) =>
    id === "flaky" && failures-- > 0 ? Promise.reject(new Error("Disk")) : store.read(id, range);
  const errors = [];
  const { app, client } = await start(() => "Hello", {
    app: { store: { ...store, read } },
    onError: (error) => errors.push(error.message),
  });
  for (const id of ["flaky", "good"]) await app.conversation({ id }).send("Hi").result;
  failures = 1;
  const [bad, flaky, good] = ["..", "flaky", "good"].map((id) => following(client, id));
  await eventually(() => expect([answers(flaky().state), answers(good().state)]).toEqual([["Hello"], ["Hello"]]));
  expect([bad().connection, bad().error.code, errors]).toEqual(["refused", "invalid-input", ["Disk"]]);
});

test("each conversation counts against the limit on streams", async () => {
  const { call } = await start([], { limits: { streams: 2 } });
  const open = async (...ids) =>
    (await call("/api/stream", { body: { conversations: ids.map((id) => ({ id })) } })).status;
  expect([await open("a", "a"), await open("a", "b", "c"), await open("a", "b"), await open("c")]).toEqual([
    400, 429, 200, 429,
  ]);
});
