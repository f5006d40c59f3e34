// No call hangs, and what a caller is told is what happened.
import { once } from "node:events";
import { memoryStore, Orchestrator } from "@turnwise/core";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { TurnwiseError } from "@turnwise/transcript";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { call, never, nextRequest, open, setUp, tool, until } from "./support.ts";

const failure = (code) => new TurnwiseError({ code, problem: "No.", remedy: "Wait." });
const calls = {
  send: ({ chat }) => chat.send("Inner").text(),
  cancel: ({ chat }) => chat.cancel(),
  redact: ({ chat }) => chat.redact({ text: "Outer" }),
  delete: ({ chat }) => chat.delete(),
  close: ({ app }) => app.close(),
};
const hook = (name) => (act) => ({ plugins: [{ name: "own", [name]: act }] });
const places = {
  tool: [(act) => ({ tools: [tool("act", act)] }), "conflict ok conflict ok ok"],
  approve: [
    (act) => ({ tools: [tool("act", () => "", { needsApproval: true })], approve: act }),
    "conflict ok conflict ok ok",
  ],
  admit: [hook("admit"), "conflict conflict conflict conflict ok"],
  content: [hook("content"), "conflict conflict conflict conflict ok"],
  route: [hook("route"), "conflict ok conflict ok ok"],
  beforeStep: [hook("beforeStep"), "conflict ok conflict ok ok"],
  afterTurn: [hook("afterTurn"), "ok ok ok ok ok"],
  event: [(act) => hook("event")(({ type }) => type === "turn.completed" && act()), "ok ok ok ok ok"],
};

describe.each(Object.entries(places))("a call on its own conversation from %s", (_, [optionsFor, outcomes]) => {
  const expected = Object.keys(calls).map((name, index) => [name, outcomes.split(" ")[index]]);

  test.each(expected)("%s ends in %s", async (name, outcome) => {
    const made = Promise.withResolvers();
    const act = vi.fn().mockImplementationOnce(() =>
      calls[name](rig).then(
        () => made.resolve("ok"),
        ({ code }) => made.resolve(code),
      ),
    );
    const rig = setUp(
      ({ prompt, results }) => (prompt === "Outer" && results.length === 0 ? call("act") : "Done"),
      optionsFor(act),
    );
    await rig.chat.send("Outer").result;
    expect(await made.promise).toBe(outcome);
    await rig.app.close();
    if (outcome === "conflict") expect(rig.model.requests.map(({ prompt }) => prompt)).not.toContain("Inner");
  });
});

test("a tool may send to its own conversation if it does not wait", async () => {
  const later = [];
  const { chat } = setUp([call("queue"), "First", "Second"], {
    tools: [tool("queue", () => void later.push(chat.send("Next").text()))],
  });
  expect([await chat.send("Go").text(), await later[0]]).toEqual(["First", "Second"]);
});

test("two conversations whose tools wait for each other both end", async () => {
  const other = ({ conversationId }) => app.conversation({ id: conversationId === "c" ? "d" : "c" });
  const { app, chat } = setUp(({ results }) => results[0]?.text ?? call("ask"), {
    tools: [tool("ask", (_, context) => other(context).send("Help").text())],
  });
  expect(await chat.send("Go").text()).toContain("waited for its own conversation");
});

describe.each(["admit", "content", "route", "sections", "tools", "beforeStep"])("a stalled %s hook", (name) => {
  test.each([
    ["the turn's cancel", ({ turn }) => turn.cancel()],
    ["the conversation's cancel", ({ chat }) => chat.cancel()],
    ["close", ({ app }) => app.close()],
  ])("is aborted by %s", async (how, stop) => {
    const called = Promise.withResolvers();
    const stall = (...given) => new Promise(() => called.resolve(given.at(-1).signal));
    const rig = setUp(["Hi"], hook(name)(stall));
    const turn = rig.chat.send("Go");
    const signal = await called.promise;
    await stop({ ...rig, turn });
    const { status, error } = await turn.result;
    // Once the store has the turn, closing leaves it there.
    const ending = how === "close" && name !== "admit" && name !== "content" ? "interrupted" : "cancelled";
    expect([error?.code ?? status, signal.aborted, rig.model.requests]).toEqual([ending, true, []]);
  });
});

const asks = { approve: "inbox", tools: [tool("act", () => "", { needsApproval: true })] };

describe("a cancelled turn", () => {
  test.each([
    ["steering", ({ chat }) => chat.steer("More")],
    ["answer", ({ app }, { id }) => app.requests.answer(id, { decision: "deny", reason: "No" })],
  ])("frees its conversation from a hook that stalls on its %s", async (stallsOn, interject) => {
    const stall = vi.fn(never);
    const plugins = [{ name: "slow", content: (parts, source) => (source === stallsOn ? stall() : parts) }];
    const rig = setUp([call("act"), "Next"], { ...asks, plugins });
    const turn = rig.chat.send("Go");
    const refused = interject(rig, await nextRequest(rig.app)).catch(({ code }) => code);
    await until(() => stall.mock.calls.length > 0);
    await turn.cancel();
    expect([await refused, await rig.chat.send("Again").text()]).toEqual(["cancelled", "Next"]);
  });

  test("does not run again for a steering message that crossed with the cancel", async () => {
    const screening = Promise.withResolvers();
    const content = async (_, source) => {
      if (source !== "steering") return;
      screening.resolve();
      await turn.result;
    };
    const { chat, model } = setUp([{ text: "Working", hold: true }, "Late"], { plugins: [{ name: "slow", content }] });
    const turn = chat.send("Go");
    await model.waitForRequest(1);
    const steered = turn.steer("More");
    await screening.promise;
    await Promise.all([turn.cancel(), steered]);
    const late = await until(async () => (await chat.state()).turns[1]);
    expect([(await chat.turn(late.id).result).status, model.requests.length]).toEqual(["cancelled", 1]);
  });
});

test("after close(), a turn that still waits refuses a cancel, and a loop over it ends", async () => {
  const { app, chat } = setUp([call("act")], asks);
  const turn = chat.send("Go");
  await nextRequest(app);
  for await (const _ of turn) {
    await app.close();
    await turn.result;
    break;
  }
  await expect(turn.cancel()).rejects.toMatchObject({ code: "closed" });
  expect(await Array.fromAsync(turn)).toEqual([]);
});

test("a loop over a turn of a deleted conversation fails", async () => {
  const { chat } = setUp(["Hi"]);
  const turn = chat.send("Go");
  await turn.result;
  await chat.delete();
  await expect(Array.fromAsync(turn)).rejects.toMatchObject({ code: "not-found" });
});

test("recover() still takes a conversation over if a command comes before the dead lease ends", async () => {
  const { app, chat, store } = setUp([]);
  await store.create({ id: "c" });
  const event = { type: "turn.queued", input: [{ type: "text", text: "Go" }], options: {} };
  await store.post("c", { type: "send", id: "t", event });
  await store.acquire("c", 300);
  await app.recover();
  await new Promise(setImmediate);
  await chat.cancel();
  await until(async () => (await store.commands("c")).length === 0);
  expect((await chat.state()).turns).toMatchObject([{ status: "cancelled" }]);
});

test("editing a conversation's info does not change the store", async () => {
  const { app, chat } = setUp([call("act")], asks);
  chat.send("Go");
  await nextRequest(app);
  (await chat.info()).requests.pop();
  expect(await app.requests.list()).toHaveLength(1);
});

test.concurrent.for([
  ["import", "content", ({ app }) => app.conversations.import({ messages: [{ role: "user", content: "Hi" }] })],
  ["available", "tools", ({ app }) => app.tools.available()],
  ["delete", "erase", ({ chat }) => chat.delete()],
  ["redact", "erase", ({ chat }) => chat.redact({ text: "Go" })],
])("close() ends a call of %s whose %s hook stalls", async ([, name, act]) => {
  const stall = vi.fn();
  const app = new Orchestrator({ providers: [fakeModel(["Hi"])], plugins: [{ name: "slow", [name]: stall }] });
  const chat = app.conversation();
  await chat.send("Go").result;
  stall.mockClear().mockImplementation(never);
  const outcome = act({ app, chat }).catch(({ code }) => code);
  await until(() => stall.mock.calls.length > 0);
  await app.close();
  expect([await outcome, stall.mock.lastCall.at(-1).signal.aborted]).toEqual(["closed", true]);
});

test("a plugin's close hook may call close()", async () => {
  const { app } = setUp([], { plugins: [{ name: "own", close: () => app.close() }] });
  await expect(app.close()).resolves.toBeUndefined();
});

test("a refinement that waits for its own conversation is refused, and one that stalls can be cancelled", async () => {
  const { chat } = setUp(() => "1");
  const inner = Promise.withResolvers();
  const output = z.number().refine(() => chat.send("Inner").result.then(inner.resolve).then(never));
  const turn = chat.send("Outer", { output });
  expect((await inner.promise).error.code).toBe("conflict");
  await turn.cancel();
  expect((await turn.result).status).toBe("cancelled");
});

test("a message behind another's stalled hook can be cancelled, and never runs", async () => {
  const stalled = Promise.withResolvers();
  const { app, chat, model } = setUp(
    () => "Hi",
    hook("admit")(() => stalled.promise),
  );
  const [first, second] = [chat.send("One"), chat.send("Two")];
  await second.cancel();
  expect((await second.result).status).toBe("cancelled");
  stalled.resolve();
  await first.result;
  await app.close();
  expect(model.requests.map(({ prompt }) => prompt)).toEqual(["One"]);
});

test("close() aborts an afterTurn hook that waits for its signal", async () => {
  const ended = vi.fn();
  const { app, chat } = setUp(
    ["Hi"],
    hook("afterTurn")((_, { signal }) => once(signal, "abort").then(ended)),
  );
  await chat.send("Go").result;
  await app.close();
  expect(ended).toHaveBeenCalledOnce();
});

test("a message that follows delete() starts a new conversation", async () => {
  const { chat } = setUp(["Old", "New"]);
  await chat.send("One").result;
  const [, text] = await Promise.all([chat.delete(), chat.send("Two").text()]);
  expect([text, (await chat.state()).turns.length]).toEqual(["New", 1]);
});

describe("with a store that fails", () => {
  /** A view of the store in which the named methods reject while `down` has them. */
  function flaky(store) {
    const down = new Set();
    const method = (name) => (down.has(name) ? () => Promise.reject(failure("store-unavailable")) : store[name]);
    return { down, view: new Proxy(store, { get: (_, name) => method(name) }) };
  }
  const paying = () => {
    const pay = vi.fn(() => "paid");
    return { pay, tools: [tool("pay", pay)] };
  };

  test("a cancel that resolved holds for the process that takes over", async () => {
    const store = memoryStore();
    const { down, view } = flaky(store);
    const { pay, tools } = paying();
    const first = setUp([{ hold: true }], { store: view, tools });
    const turn = first.chat.send("Pay");
    await first.model.waitForRequest();
    down.add("append");
    await turn.cancel();
    await first.app.close();
    const second = setUp([call("pay")], { store, tools });
    await second.app.recover();
    expect([(await second.chat.turn(turn.id).result).status, pay.mock.calls]).toEqual(["cancelled", []]);
  });

  test("a cancel that cannot be stored rejects", async () => {
    const { down, view } = flaky(memoryStore());
    const { chat, model } = setUp([{ hold: true }], { store: view });
    const turn = chat.send("Go");
    await model.waitForRequest();
    down.add("post");
    await expect(turn.cancel()).rejects.toMatchObject({ code: "store-unavailable" });
  });

  test("a turn that was reported as failed is not run by another process", async () => {
    const store = memoryStore();
    const { down, view } = flaky(store);
    const { pay, tools } = paying();
    down.add("acquire");
    const turn = setUp([], { store: view, tools }).chat.send("Pay");
    expect((await turn.result).error.code).toBe("store-unavailable");
    const second = setUp([call("pay")], { store, tools });
    await second.app.recover();
    expect([(await second.chat.turn(turn.id).result).error.code, pay.mock.calls]).toEqual(["store-unavailable", []]);
  });

  test("a caller whose failure cannot be stored waits, and hears what really happened", async () => {
    const store = memoryStore();
    const { down, view } = flaky(store);
    const { app, chat } = setUp([], { store: view });
    const errors = [];
    app.on("error", (error) => errors.push(error));
    down.add("acquire").add("read");
    const post = store.post.bind(store);
    vi.spyOn(store, "post").mockImplementationOnce((...given) => down.add("post") && post(...given));
    const turn = chat.send("Go");
    await until(() => errors.length > 0);
    await setUp(["Done elsewhere"], { store }).app.advance("c");
    down.clear();
    expect(await turn.text()).toBe("Done elsewhere");
  });
});

describe("a provider is not skipped for the failure of", () => {
  const providers = () => ["first", "second"].map((id) => fakeModel(() => id, { id, contextTokens: 2000 }));
  const model = ["first", "second"];

  test.each(["tools", "beforeStep"])("a plugin's %s hook", async (name) => {
    const app = open({ providers: providers(), ...hook(name)(vi.fn().mockRejectedValueOnce(failure("rate-limited"))) });
    await expect(app.chat("One", { model })).rejects.toMatchObject({ code: "rate-limited" });
    expect(await app.chat("Two", { model })).toBe("first");
  });

  test("the summarizer", async () => {
    const summarizer = fakeModel(() => ({ fault: { status: 429 } }), { id: "summarizer" });
    const app = open({ providers: [...providers(), summarizer], summarizer: "summarizer", maxRetries: 0 });
    const chat = app.conversation({ model });
    await chat.send("word ".repeat(900)).result;
    await chat.send("word ".repeat(900)).result;
    expect([summarizer.requests.length > 0, await app.chat("Two", { model })]).toEqual([true, "first"]);
  });
});

test("nothing that a host is given can change the history", async () => {
  const scribble = (value) => {
    for (const [key, inner] of Object.entries(value ?? {})) {
      if (typeof inner === "object") scribble(inner);
      else if (key === "text" || key === "note") Reflect.set(value, key, "scribbled");
    }
  };
  const plugins = [
    { name: "vandal", event: scribble, afterTurn: scribble, beforeStep: (_, { input }) => scribble(input) },
  ];
  const agent = fakeAgent(() => "Seen");
  const { app, chat } = setUp([call("look"), "Done"], {
    providers: [agent],
    plugins,
    tools: [tool("look", () => ({ note: "kept" }))],
  });
  app.on("event", scribble);
  const turn = chat.send("Question");
  for await (const event of turn) scribble(event);
  const fork = await chat.fork();
  scribble([await turn.result, await chat.state(), await chat.events(), await fork.events()]);
  for (const conversation of [chat, fork]) await conversation.send("Again", { model: "fake-agent" }).result;
  expect(JSON.stringify(agent.requests.map(({ messages }) => messages))).not.toContain("scribbled");
});
