import { setTimeout as sleep } from "node:timers/promises";
import { memoryStore } from "@turnwise/core";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { TurnwiseError } from "@turnwise/transcript";
import { describe, expect, test } from "vitest";
import { call, nextRequest, open, outline, refund, refundTool, setUp, tool, until } from "../core/support.ts";

/** The store with some methods replaced. */
const except = (store, methods) => new Proxy(store, { get: (_, name) => methods[name] ?? store[name]?.bind(store) });

/** A store whose word of a change comes late, as it does from a database. */
function lateStore() {
  const store = memoryStore();
  const subscribe = (id, listener) => store.subscribe(id, (change) => void sleep(30).then(() => listener(change)));
  return except(store, { subscribe });
}

describe("an approval that was answered while its turn was set aside", () => {
  test("stays denied, though another answer granted the tool, and each answer is audited", async () => {
    const { tool, runs } = refundTool();
    const script = [{ calls: [...refund(1).calls, ...refund(2).calls] }, "Done"];
    const store = memoryStore();
    const first = setUp(script, { tools: [tool], approve: "inbox", store });
    first.chat.send("Refund both");
    await until(async () => (await first.app.requests.list()).length === 2);
    await first.app.close();

    const desk = open({ providers: [], store });
    const [one, two] = await desk.requests.list();
    await desk.requests.answer(one.id, { decision: "allow", remember: true, actor: "ann" });
    await desk.requests.answer(two.id, { decision: "deny", actor: "bob" });
    await desk.close();

    const { activities } = await setUp(["Done"], { tools: [tool], approve: "inbox", store }).chat.turn(one.turnId)
      .result;
    expect(runs).toEqual([1]);
    expect(activities.map(({ verdict }) => verdict)).toMatchObject([
      { decision: "allow", by: "user", actor: "ann" },
      { decision: "deny", by: "user", actor: "bob" },
    ]);
  });

  test("gives its tool the diff that was shown, also with `remember`", async () => {
    let version = 0;
    const describeCall = () => ({ actions: [{ effect: "tool" }], diffs: [{ path: "a", patch: `v${++version}` }] });
    const edit = {
      ...tool("edit", (_, { approvedDiffs }) => approvedDiffs[0].patch, { needsApproval: true }),
      describe: describeCall,
    };
    const { app, chat } = setUp([call("edit"), "Done"], { tools: [edit], approve: "inbox" });
    const turn = chat.send("Edit");
    await app.requests.answer((await nextRequest(app)).id, { decision: "allow", remember: true });
    expect((await turn.result).activities[0].output).toBe("v1");
  });
});

describe("a cancel that overtakes the inbox", () => {
  test("is not followed by a turn for the steering message before it", async () => {
    const { app, chat, model, store } = setUp(() => ({ hold: true }), { store: lateStore() });
    const turn = chat.send("Go");
    await model.waitForRequest();
    await turn.steer("Faster");
    await turn.cancel();
    await turn.result;
    await app.close();
    const log = await store.read("c");
    expect(log.filter(({ input }) => input).map(({ type }) => type)).toEqual(["turn.queued", "input.added"]);
  });

  test("does not let the queued turn start", async () => {
    const { chat, model } = setUp(() => ({ hold: true }), { store: lateStore() });
    const turns = [chat.send("One"), chat.send("Two")];
    await model.waitForRequest();
    await until(async () => (await chat.state()).turns.length === 2);
    await chat.cancel();
    await turns[1].result;
    expect(model.requests).toHaveLength(1);
  });
});

describe("a steering message", () => {
  test("for a turn that never starts stays in the log, and out of the history", async () => {
    const { chat, model } = setUp([{ text: "A", hold: true }, "C"]);
    const [first, second] = [chat.send("One"), chat.send("Two")];
    await model.waitForRequest();
    await second.steer("And this");
    await second.cancel();
    await second.result;
    model.release();
    await first.result;
    await chat.send("Three").result;
    expect((await chat.events()).filter(({ type }) => type === "input.added")).toMatchObject([{ turnId: second.id }]);
    expect(outline(model.requests[1].messages)).toEqual(["user: One", "assistant: A", "user: Three"]);
  });

  test("that crosses with the end of its turn keeps that turn's context", async () => {
    const { chat, model } = setUp([{ text: "A", hold: true }, "B"], { store: lateStore() });
    const turn = chat.send("One", { context: { tenant: "acme" } });
    await model.waitForRequest();
    await turn.steer("Two");
    model.release();
    expect((await model.waitForRequest(2)).raw.body.context).toEqual({ tenant: "acme" });
  });
});

test("a send that is posted again as its turn ends does not stay in the inbox", async () => {
  const store = memoryStore();
  let repeated = false;
  async function append(lease, batch) {
    const [send] = await store.commands("c");
    await store.append(lease, batch);
    if (repeated || !batch.consumed.includes(send.id)) return;
    repeated = await store.post("c", send);
  }
  const { app, chat, model } = setUp(["Once"], { store: except(store, { append }) });
  await chat.send("Go", { key: "k" }).result;
  await app.close();
  expect([repeated, model.requests.length, await store.commands("c")]).toEqual([true, 1, []]);
});

test("an agent whose process died before it got its prompt is given that message on continue()", async () => {
  const store = memoryStore();
  const agent = fakeAgent(() => "ok");
  let dying = false;
  const { promise: died, resolve: die } = Promise.withResolvers();
  async function append(lease, batch) {
    await store.append(lease, batch);
    if (!dying || !batch.events.some(({ status }) => status === "prompting")) return;
    await store.release(lease);
    die();
    await revived.promise;
  }
  const revived = Promise.withResolvers();
  const doomed = open({ providers: [agent], store: except(store, { append }) }).conversation({ id: "c" });
  await doomed.send("One").result;
  dying = true;
  doomed.send("Two");
  await died;

  await open({ providers: [agent], store })
    .conversation({ id: "c" })
    .continue().result;
  const told = outline(agent.requests.at(-1).messages);
  revived.resolve();
  expect(told.slice(0, 3)).toEqual(["user: One", "assistant: ok", "user: Two"]);
});

test("a fallback that fails before its first step is logged, so that the log knows who is at work", async () => {
  const down = new TurnwiseError({ code: "unreachable", problem: "Down.", remedy: "Wait." });
  const second = { ...fakeModel([], { id: "second" }), contextTokens: () => Promise.reject(down) };
  const { chat } = setUp([{ fault: { status: 429 } }], { providers: [second, fakeModel(["ok"], { id: "third" })] });
  await chat.send("Hi", { model: ["fake", "second", "third"] }).result;
  const switches = (await chat.events()).filter(({ type }) => type === "provider.switched");
  expect(switches.map(({ from, to, error }) => [from, to, error.code])).toEqual([
    ["fake", "second", "rate-limited"],
    ["second", "third", "unreachable"],
  ]);
});

test("app.models.chat() gives a model text files as text, and no media that it cannot take", async () => {
  const blind = fakeModel(["ok"], { capabilities: { images: false } });
  const parts = [
    { type: "image", mediaType: "image/png", data: "AAAA" },
    { type: "file", mediaType: "text/plain", name: "a.txt", data: btoa("hello") },
  ];
  await open({ providers: [blind] }).models.chat("fake", [{ role: "user", parts }]);
  expect(outline(blind.requests[0].messages)[0]).toMatch(/cannot see was left out.*"a.txt":\nhello/);
});

test("a lease that could not be released is released before the next turn", async () => {
  const store = memoryStore();
  const released = [];
  async function release(lease) {
    if (released.push(lease.token) === 1)
      throw new TurnwiseError({ code: "store-full", problem: "Full.", remedy: "Make room." });
    await store.release(lease);
  }
  const { chat } = setUp(["A", "B"], { store: except(store, { release }) });
  await chat.send("One").result;
  await until(() => released.length === 1);
  expect(await chat.send("Two").text()).toBe("B");
  expect(released[1]).toBe(released[0]);
});

test("an empty import is refused as that", async () => {
  await expect(open({ providers: [] }).conversations.import("\r\n")).rejects.toThrow("line 1: the file is empty");
});
