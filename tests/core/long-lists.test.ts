// Open requests and timed messages are stored and read one at a time. They must behave as if all were read each time.
import { memoryStore } from "@turnwise/core";
import { expect, test, vi } from "vitest";
import { call, setUp, tool, until } from "./support.ts";

const shared = () => ({ ...memoryStore(), close: async () => {} });
const inMs = (ms) => new Date(Date.now() + ms);

test.each([
  ["takes edits", shared],
  ["takes only whole summaries", () => ({ ...shared(), editsSummaries: undefined })],
])("two processes that answer by turns keep the summary as the log has it, in a store that %s", async (_, open) => {
  const store = open();
  const append = vi.spyOn(store, "append");
  const calls = Array.from({ length: 8 }, () => ({ name: "pay" }));
  const options = { store, tools: [tool("pay", () => "Paid", { needsApproval: true })], approve: "inbox" };
  const script = ({ results }) => (results.length > 0 ? "Done" : { calls });
  const { app, chat } = setUp(script, options);
  chat.send("Pay");
  await until(async () => (await app.requests.list()).length === 8);
  await app.close();
  const both = [setUp(script, options), setUp(script, options)];
  for (const [index, { id }] of (await both[0].app.requests.list()).entries()) {
    const { app, chat } = both[index % 2];
    await app.requests.answer(id, { decision: "allow" });
    await app.advance(chat.id);
    const { requests } = await chat.state();
    expect([(await chat.info()).requests, requests.length]).toEqual([requests, 7 - index]);
  }
  expect(await both[0].chat.info()).toMatchObject({ status: "idle" });
  expect(append.mock.calls.some(([, { summary }]) => summary?.removed)).toBe(store.editsSummaries !== undefined);
});

test("while an answered call runs, another is started by its answer, and a third expires", async () => {
  const slow = Promise.withResolvers();
  const ran = [];
  const pay = tool("pay", ({ index }) => ran.push(index) && (index === 0 ? slow.promise : "Paid"), {
    needsApproval: true,
  });
  const calls = [0, 1, 2].map((index) => ({ name: "pay", input: { index } }));
  const { app, chat } = setUp([{ calls }, "Done"], { tools: [pay], approve: "inbox", approvalTimeoutMs: 1500 });
  const turn = chat.send("Pay");
  await until(async () => (await app.requests.list()).length === 3);
  await app.advance(chat.id);
  for (const [index, { id }] of (await app.requests.list()).slice(0, 2).entries()) {
    await app.requests.answer(id, { decision: "allow" });
    await until(() => ran.includes(index));
  }
  await until(async () => (await chat.info()).requests.length === 0);
  slow.resolve("Paid");
  expect((await turn.result).activities.map(({ status }) => status)).toEqual(["completed", "completed", "denied"]);
});

test("a turn behind later timed messages keeps its context and its steering when it is taken up again", async () => {
  const pay = tool("pay", (_, { context }) => `Paid for ${context.user}`, { needsApproval: true });
  const { app, chat, model } = setUp([call("pay"), "Done"], { tools: [pay], approve: "inbox" });
  const turn = chat.send("Pay", { context: { user: "ada" } });
  const { id } = await until(async () => (await app.requests.list())[0]);
  await chat.steer("Be brief");
  await chat.send("Later", { at: inMs(3_600_000) }).queued;
  await app.advance(chat.id);
  await app.requests.answer(id, { decision: "allow" });
  expect((await turn.result).activities).toMatchObject([{ output: "Paid for ada" }]);
  expect(model.requests.at(-1).prompt).toBe("Be brief");
});

test("a timed message that is cancelled behind later ones leaves its context for continue()", async () => {
  const store = shared();
  const options = { store, tools: [tool("who", (_, { context }) => context.user)] };
  const { app, chat } = setUp([], options);
  const turns = ["ada", "bob", "eve"].map((user) => chat.send("Later", { at: inMs(3_600_000), context: { user } }));
  await turns[2].queued;
  await app.advance(chat.id);
  await turns[0].cancel();
  await turns[0].result;
  await app.close();
  const { result } = setUp([call("who"), "Done"], options)
    .chat.turn(turns[0].id)
    .continue();
  expect((await result).activities).toMatchObject([{ output: "ada" }]);
});

test("a key that is sent again just as its turn ends is taken out of the inbox, also ahead of timed messages", async () => {
  const slow = Promise.withResolvers();
  const { app, chat, store } = setUp(["Hi", call("wait"), "Done"], { tools: [tool("wait", () => slow.promise)] });
  const post = vi.spyOn(store, "post");
  const [first, second] = [chat.send("Hello", { key: "hello" }), chat.send("Wait")];
  await Promise.all([first.result, second.queued]);
  // What another process posts, if it looked for the key just before the first send was stored.
  await store.post(...post.mock.calls[0]);
  const later = [1, 2].map(() => chat.send("Later", { at: inMs(3_600_000) }));
  await later[1].queued;
  slow.resolve("Waited");
  await second.result;
  await app.advance(chat.id);
  expect((await store.commands(chat.id)).map(({ id }) => id)).toEqual(later.map(({ id }) => id));
  await expect(chat.steer("Be brief")).rejects.toMatchObject({ code: "turn-ended" });
});
