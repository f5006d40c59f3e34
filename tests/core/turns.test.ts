import { memoryStore, Orchestrator } from "@turnwise/core";
import { fakeModel } from "@turnwise/testing";
import { isTurnEnd } from "@turnwise/transcript";
import { eventSchema } from "@turnwise/transcript/schemas";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, never, open, outline, refundTool, setUp, tool, until } from "./support.ts";

describe("a turn", () => {
  test("streams its events in order, each already stored", async () => {
    const script = [{ reasoning: "Hm", ...call("clock") }, { text: ["It is ", "noon"] }];
    const { chat, store } = setUp(script, { tools: [tool("clock", () => ({ hour: 12 }))] });
    const turn = chat.send("Time?");
    const events = [];
    for await (const event of turn) {
      expect((await store.get("c")).lastSeq).toBeGreaterThanOrEqual(event.seq);
      expect(eventSchema.safeParse(event).error).toBeUndefined();
      events.push(event);
    }
    const shape = events
      .map((event) => event.activity?.status ?? event.type)
      .filter((name, index, all) => name !== all[index - 1]);
    expect(shape).toEqual([
      ...[
        "turn.queued",
        "turn.started",
        "reasoning.delta",
        "item.completed",
        "pending",
        "step.completed",
        "running",
        "completed",
      ],
      ...["content.delta", "item.completed", "step.completed", "turn.completed"],
    ]);
    expect(events.map(({ seq }) => seq)).toEqual([...new Set(events.map(({ seq }) => seq))].sort((a, b) => a - b));
    expect(await turn.result).toMatchObject({
      status: "completed",
      reason: "done",
      text: "It is noon",
      reasoning: "Hm",
      activities: [{ name: "clock", output: { hour: 12 } }],
      usage: { inputTokens: 20, outputTokens: 10 },
    });
  });

  test("gives its whole text as deltas to a reader that starts after they were pruned", async () => {
    const { chat } = setUp([{ text: ["a", "b", "c"], delayMs: 10 }]);
    const turn = chat.send("Hi");
    await turn.result;
    expect((await chat.events()).some(({ type }) => type === "content.delta")).toBe(false);
    expect(
      (await Array.fromAsync(turn)).map((event) => (event.type === "content.delta" ? event.text : "")).join(""),
    ).toBe("abc");
  });

  test("is not held up by a reader that has stalled, who later misses nothing", async () => {
    const steps = Array.from({ length: 300 }, (_, index) => ({ text: `${index};`, ...call("noop") }));
    const { chat } = setUp([...steps, "end"], { tools: [tool("noop", () => "")], maxSteps: 400 });
    const turn = chat.send("Go");
    let text = "";
    for await (const event of turn) {
      await turn.result;
      if (event.type === "content.delta") text += event.text;
    }
    expect(text).toBe(`${steps.map((step) => step.text).join("")}end`);
  });

  test("queues behind a running one, in the order of sending", async () => {
    const { chat, model } = setUp(({ prompt }) => `re ${prompt}`);
    expect(await Promise.all(["a", "b", "c"].map((text) => chat.send(text).text()))).toEqual(["re a", "re b", "re c"]);
    expect(outline(model.requests[2].messages)).toEqual([
      "user: a",
      "assistant: re a",
      "user: b",
      "assistant: re b",
      "user: c",
    ]);
  });

  test("stops at its step budget, and continue() goes on with the same tools", async () => {
    const tools = [tool("noop", () => "ok"), tool("other", () => "")];
    const { chat, model } = setUp([call("noop"), call("noop"), "Done"], { tools });
    const turn = chat.send("Go", { maxSteps: 2, tools: ["noop"] });
    expect(await turn.result).toMatchObject({ status: "completed", reason: "step-limit" });
    await expect(turn.text()).rejects.toMatchObject({ code: "incomplete" });
    expect(await chat.continue().text()).toBe("Done");
    expect(model.requests[2].tools).toEqual(["noop"]);
  });

  test("runs no call of a step that hit the output limit", async () => {
    let ran = false;
    const { chat } = setUp([{ ...call("write"), finish: "length" }], {
      tools: [
        tool("write", () => {
          ran = true;
        }),
      ],
    });
    expect(await chat.send("Go").result).toMatchObject({ reason: "length" });
    expect(ran).toBe(false);
  });

  test("takes steering at its next step, and refuses it once over", async () => {
    const { chat, model } = setUp([{ text: "First", hold: true }, "Second"]);
    const turn = chat.send("Go");
    await model.waitForRequest();
    await turn.steer("In French");
    await until(async () => (await chat.state()).turns[0].entries.length > 0);
    model.release();
    expect(await turn.text()).toBe("Second");
    expect(outline(model.requests[1].messages)).toEqual(["user: Go", "assistant: First", "user: In French"]);
    await expect(turn.steer("More")).rejects.toMatchObject({ code: "turn-ended" });
  });

  test("makes a turn of a steering message that crossed with its end", async () => {
    const { app, chat, store } = setUp(({ prompt }) => `re ${prompt}`);
    const turn = chat.send("a");
    await turn.result;
    await store.post("c", { type: "steer", id: "late", turnId: turn.id, input: [{ type: "text", text: "b" }] });
    await app.advance("c");
    expect((await chat.state()).turns.map(({ entries }) => entries[0].text)).toEqual(["re a", "re b"]);
    expect(await store.commands("c")).toEqual([]);
  });

  test("keeps its model for later turns", async () => {
    const { chat } = setUp(() => "first", { providers: [fakeModel(({ model }) => model, { id: "other" })] });
    expect(await chat.send("a").text()).toBe("first");
    expect(await chat.send("b", { model: "other/org/name" }).text()).toBe("org/name");
    expect((await chat.send("c", { model: "nope" }).result).error).toMatchObject({
      code: "unknown-model",
      message: expect.stringContaining("fake, other"),
    });
    expect(await chat.send("d").text()).toBe("org/name");
  });

  test("validates typed output, with one repair", async () => {
    const output = z.object({ day: z.string().transform((day) => new Date(day)) });
    const { chat, model } = setUp(['{"day":1}', '```json\n{"day":"2026-01-02"}\n```', "no", "still no"]);
    expect((await chat.send("When?", { output }).result).output).toEqual({ day: new Date("2026-01-02") });
    expect(model.requests[1].prompt).toContain("day: Invalid input");
    expect((await chat.send("When?", { output }).result).error.code).toBe("invalid-output");
  });

  test("keeps `context` out of the log, and large media too", async () => {
    const { chat, model } = setUp([call("who"), "ok"], {
      tools: [tool("who", (_, { context }) => context.key.length)],
    });
    const data = Buffer.alloc(100_000, 7).toString("base64");
    const { activities } = await chat.send([{ type: "image", mediaType: "image/png", data }], {
      context: { key: "sk-secret" },
    }).result;
    expect(activities[0].output).toBe(9);
    const log = JSON.stringify(await chat.events());
    expect(log).not.toContain("sk-secret");
    expect(log.length).toBeLessThan(5000);
    expect(model.requests[1].messages[0].parts[0].data).toBe(data);
  });
});

describe("cancelling", () => {
  test("is prompt even when a tool ignores its signal, and the model is later told", async () => {
    const { chat, model } = setUp([call("stuck"), "ok"], { tools: [tool("stuck", never)] });
    const turn = chat.send("Go");
    for await (const event of turn) if (event.activity?.status === "running") break;
    expect(await turn.result).toMatchObject({ status: "cancelled", activities: [{ status: "cancelled" }] });
    await chat.send("Again").result;
    expect(outline(model.requests[1].messages)[2]).toMatch(/cancelled. It may have partly run/);
  });

  test("aborts the request and keeps the text so far", async () => {
    const { chat, model } = setUp([{ text: "Half", hold: true }]);
    const controller = new AbortController();
    const turn = chat.send("Go", { signal: controller.signal });
    for await (const event of turn) if (event.type === "content.delta") controller.abort();
    expect(await turn.result).toMatchObject({ status: "cancelled", text: "Half" });
    expect(model.requests[0].signal.aborted).toBe(true);
  });

  test("before the start calls no model", async () => {
    const { chat, model } = setUp(() => "no");
    const second = chat.send("b");
    second.cancel();
    const results = await Promise.all([second.result, chat.send("a", { signal: AbortSignal.abort() }).result]);
    expect(results.map(({ status }) => status)).toEqual(["cancelled", "cancelled"]);
    expect(model.requests).toEqual([]);
  });

  test("a queued turn leaves the running one alone", async () => {
    const { chat, model } = setUp([{ text: "One", hold: true }]);
    const [first, second] = [chat.send("a"), chat.send("b")];
    await model.waitForRequest();
    await second.cancel();
    expect((await second.result).status).toBe("cancelled");
    model.release();
    expect(await first.text()).toBe("One");
  });

  test("is what close() does to turns whose tools no other process has", async () => {
    const { app, chat, model, store } = setUp([{ hold: true }]);
    const tools = [refundTool().tool];
    const turns = [chat.send("a", { tools }), chat.send("b", { tools })];
    await model.waitForRequest();
    await app.close();
    expect(await Promise.all(turns.map(async ({ result }) => (await result).status))).toEqual([
      "cancelled",
      "cancelled",
    ]);
    expect((await store.read("c")).filter(isTurnEnd)).toHaveLength(2);
    expect((await chat.send("c").result).error.code).toBe("closed");
  });
});

describe("a key", () => {
  test("gives the same turn, running or ended, and leaving its loop only detaches", async () => {
    const { chat, model } = setUp([{ text: "Once", hold: true }]);
    const first = chat.send("Go", { key: "k" });
    const joined = chat.send("Go", { key: "k" });
    for await (const event of joined) if (event.type === "content.delta") break;
    model.release();
    expect([await first.text(), await joined.text(), await chat.send("Go", { key: "k" }).text()]).toEqual([
      "Once",
      "Once",
      "Once",
    ]);
    expect(model.requests).toHaveLength(1);
    expect((await chat.send("Other", { key: "k" }).result).error.code).toBe("conflict");
  });
});

describe("a conversation", () => {
  test("is not stored by reading, nor moved in its list", async () => {
    const { app, chat } = setUp(() => "ok");
    expect([await chat.events(), await chat.info(), (await app.conversations.list()).items]).toEqual([
      [],
      undefined,
      [],
    ]);
    await chat.send("First").result;
    await app.chat("Second");
    const before = await app.conversations.list();
    await Promise.all([chat.events(), chat.state(), chat.export(), app.recover(), app.advance("c")]);
    expect(await app.conversations.list()).toEqual(before);
  });

  test.each([{ cwd: "/elsewhere" }, { owner: "mallory" }])("refuses a handle with another %o", async (other) => {
    const { app } = setUp(() => "ok");
    await app.conversation({ id: "mine", cwd: "/here", owner: "ada" }).send("Hi").result;
    const handle = app.conversation({ id: "mine", ...other });
    expect((await handle.send("Hi").result).error.code).toBe("conflict");
    await expect(handle.events()).rejects.toMatchObject({ code: "conflict" });
    await expect(handle.delete()).rejects.toMatchObject({ code: "conflict" });
  });

  test("can be watched from a cursor, and from another orchestrator", async () => {
    const { chat, store } = setUp(() => "ok");
    await chat.send("One").result;
    const other = open({ providers: [], store }).conversation({ id: "c" });
    const watching = other.watch({ after: (await other.state()).cursor });
    const turn = chat.send("Two");
    const seen = [];
    for await (const event of watching) if (seen.push(event) && isTurnEnd(event)) break;
    expect(seen[0]).toMatchObject({ type: "turn.queued", turnId: turn.id });
    expect(seen.at(-1).type).toBe("turn.completed");
  });

  test.each([
    ["empty text", "  ", {}],
    ["a malformed part", [{ type: "image", mediaType: "image/png", data: "data:image/png;base64,AAAA" }], {}],
    ["too much text", "x".repeat(32_000_001), {}],
    ["no steps", "Hi", { maxSteps: 0 }],
    ["an empty list of models", "Hi", { model: [] }],
    ["a context that is not JSON", "Hi", { context: { big: 1n } }],
  ])("refuses %s and stores nothing", async (_, input, options) => {
    const { chat } = setUp([]);
    expect((await chat.send(input, options).result).error.code).toBe("invalid-input");
    expect(await chat.info()).toBeUndefined();
  });
});

test.each([
  ["a repeated tool name", { tools: [tool("a", never), tool("a", never)] }, "duplicate-tool"],
  ["a repeated provider id", { providers: [fakeModel(), fakeModel()] }, "invalid-config"],
  ["a factory that was not called", { providers: [fakeModel] }, "invalid-config"],
  ["a misspelt approver", { approve: "Inbox" }, "invalid-config"],
])("the orchestrator refuses %s", (_, options, code) => {
  expect(() => new Orchestrator({ providers: [], ...options })).toThrow(expect.objectContaining({ code }));
});

test("a store that fails stops the turn, shows nothing unstored, and the conversation goes on later", async () => {
  const inner = memoryStore();
  let full = false;
  const failure = Object.assign(new Error("The disk is full."), {
    name: "TurnwiseError",
    code: "store-full",
    remedy: "",
  });
  const store = new Proxy(inner, {
    get: (target, name) => (name === "append" && full ? () => Promise.reject(failure) : target[name]),
  });
  const fill = tool("fill", () => {
    full = true;
  });
  const { chat, model } = setUp([call("fill"), "After"], { store, tools: [fill] });
  const turn = chat.send("Go");
  const seen = [];
  await expect(async () => {
    for await (const event of turn) seen.push(event);
  }).rejects.toMatchObject({ code: "store-full" });
  expect((await turn.result).error.code).toBe("store-full");
  expect(seen).toEqual(await inner.read("c"));
  expect(model.requests).toHaveLength(1);

  full = false;
  expect(await chat.send("Again").text()).toBe("After");
  expect((await chat.state()).turns.map(({ status }) => status)).toEqual(["failed", "completed"]);
});
