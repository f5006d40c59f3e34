import { memoryStore } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { team } from "@turnwise/core/team";
import { defineAgent, defineModel } from "@turnwise/providers";
import { anthropic } from "@turnwise/providers/anthropic";
import { openaiCompatible } from "@turnwise/providers/openai";
import { fakeAgent, fakeModel, scriptedServer } from "@turnwise/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { call, never, nextRequest, open, refund, refundTool, setUp, tool, until } from "./support.ts";

const usage = { inputTokens: 60, outputTokens: 40, costUsd: 0.1 };
const working = () => ({ ...call("work"), usage });
const codeOf = async (turn) => (await turn.result).error?.code;

function looping(make, options = {}) {
  const runs = [];
  const provider = make(working, { id: "busy" });
  const tools = [tool("work", () => String(runs.push(1)))];
  return { provider, runs, app: open({ providers: [provider], tools, ...options }) };
}

describe.each([
  ["a model", fakeModel],
  ["an agent", fakeAgent],
])("%s", (_kind, make) => {
  test.each([
    [{ tokens: 250 }, "300 tokens of its budget of 250 tokens"],
    [{ tokens: 300 }, "300 tokens of its budget of 300 tokens"],
    [{ costUsd: 0.3 }, "$0.3 of its budget of $0.3"],
  ])("stops at the call that spends %j", async (budget, words) => {
    const { app, provider } = looping(make);
    const result = await app.conversation().send("Go", { budget }).result;
    expect(result).toMatchObject({ usage: { inputTokens: 180 }, error: { code: "over-budget" } });
    expect(result.error.message).toContain(words);
    expect(provider.requests).toHaveLength(3);
  });

  test("runs the actions of its last step, and goes on after the step limit with what is left of the budget", async () => {
    const { app, provider, runs } = looping(make);
    const chat = app.conversation();
    expect((await chat.send("Go", { maxSteps: 2, budget: { tokens: 250 } }).result).reason).toBe("step-limit");
    expect([provider.requests.length, runs.length]).toEqual([2, 2]);
    expect(await codeOf(chat.continue())).toBe("over-budget");
    expect(await codeOf(chat.continue())).toBe("over-budget");
    expect(provider.requests).toHaveLength(3);
    expect((await chat.continue({ budget: { tokens: 250 } }).result).reason).toBe("step-limit");
    expect(provider.requests).toHaveLength(5);
  });

  test("is done if its last allowed step is the answer, also at a limit of governance", async () => {
    const plugins = [governance({ limits: [{ per: "user", windowMs: 60_000, tokens: 105 }] })];
    const app = open({ providers: [make([working(), "Done."])], tools: [tool("work", () => "ok")], plugins });
    expect(await app.chat("Go", { maxSteps: 2 })).toBe("Done.");
  });

  test("is stopped by governance within a call", async () => {
    const plugins = [governance({ limits: [{ per: "user", windowMs: 60_000, costUsd: 0.25 }] })];
    const { app, provider } = looping(make, { plugins });
    expect(await codeOf(app.conversation().send("Go"))).toBe("blocked");
    expect(provider.requests).toHaveLength(3);
  });

  test.each([
    ["the team's limit", { limits: { tokens: 250 } }, {}, undefined],
    ["the turn's budget", {}, { budget: { tokens: 250 } }, "over-budget"],
  ])("is stopped as a worker by %s", async (_limit, teamOptions, sendOptions, code) => {
    const worker = make(working, { id: "busy" });
    const planner = fakeModel([call("delegate", { role: "coder", task: "Work" }), "Partly done."]);
    const roles = { coder: { model: "busy", description: "Codes" } };
    const crew = team({ id: "crew", planner: "fake", roles, minFreeMemoryBytes: 0, ...teamOptions });
    const app = open({ providers: [crew, planner, worker], tools: [tool("work", () => "ok")] });
    expect(await codeOf(app.conversation().send("Go", sendOptions))).toBe(code);
    expect(worker.requests).toHaveLength(3);
  });

  test("runs out of time in the middle of a tool", async () => {
    const app = open({ providers: [make([call("work")])], tools: [tool("work", never)] });
    const { error } = await app.conversation().send("Go", { budget: { ms: 50 } }).result;
    expect(error.message).toContain("budget of 0.05 seconds");
  });

  test("does not count the wait for a person", async () => {
    vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const app = open({ providers: [make([refund(), "Done."])], tools: [refundTool().tool], approve: "inbox" });
    const turn = app.conversation({ budget: { ms: 600_000 } }).send("Go");
    const { id } = await nextRequest(app);
    vi.setSystemTime(Date.now() + 3_600_000);
    await app.requests.answer(id, { decision: "allow" });
    expect(await turn.text()).toBe("Done.");
  });
});

test("the default of 50 steps does not stop an agent", async () => {
  const agent = fakeAgent([...Array(55).fill(call("work")), "Done."]);
  expect(await open({ providers: [agent], tools: [tool("work", () => "ok")] }).chat("Go")).toBe("Done.");
});

test("a conversation's budget covers its turns, other handles and forks, until it is raised", async () => {
  const { app, model } = setUp(() => ({ text: "Hi", usage }));
  const chat = app.conversation({ id: "c", budget: { tokens: 150 } });
  const first = chat.send("One");
  expect(await first.text()).toBe("Hi");
  const other = app.conversation({ id: "c" });
  expect(await other.send("Two").result).toMatchObject({ text: "Hi", error: { code: "over-budget" } });
  expect(await codeOf(other.send("Three", { budget: { tokens: 9999 } }))).toBe("over-budget");
  expect(await codeOf((await other.fork()).send("Three"))).toBe("over-budget");
  await other.redact({ turnIds: [first.id] });
  expect(await codeOf(other.continue())).toBe("over-budget");
  expect(model.requests).toHaveLength(2);
  expect(
    await app
      .conversation({ id: "c", budget: { tokens: 300 } })
      .send("Four")
      .text(),
  ).toBe("Hi");
});

test("a turn that another process takes up keeps its budget and its count", async () => {
  const store = { ...memoryStore(), close: async () => {} };
  const options = { store, tools: [refundTool().tool], approve: "inbox" as const };
  const script = () => ({ ...refund(), usage });
  const before = setUp(script, options);
  const turn = before.chat.send("Go", { budget: { tokens: 150 } });
  const { id } = await nextRequest(before.app);
  await before.app.close();
  const { app, chat, model } = setUp(script, options);
  await app.requests.answer(id, { decision: "allow" });
  expect(await codeOf(chat.turn(turn.id))).toBe("over-budget");
  expect(model.requests).toHaveLength(1);
});

test("an agent's turn that a restart cut off keeps its count, and the time between is not counted", async () => {
  vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const store = { ...memoryStore(), close: async () => {} };
  const first = fakeAgent([working(), { text: "Thinking", hold: true }], { id: "busy" });
  const before = open({ store, providers: [first], tools: [tool("work", () => "ok")] });
  const turn = before.conversation({ id: "c" }).send("Go", { budget: { tokens: 250, ms: 600_000 } });
  await until(() => first.requests.length === 2);
  await before.close();
  vi.setSystemTime(Date.now() + 3_600_000);
  const { app, provider } = looping(fakeAgent, { store });
  await app.recover({ continue: true });
  expect((await app.conversation({ id: "c" }).turn(turn.id).result).error.message).toContain("300 tokens");
  expect(provider.requests).toHaveLength(2);
});

test.each([
  ["was cancelled", { ms: 600_000 }, (_app, chat) => chat.cancel()],
  ["had no limit on time", {}, (app) => app.recover({ continue: true })],
])("the time that no process ran is not counted for a turn that %s", async (_, budget, goOn) => {
  vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const [store, first] = [memoryStore(), fakeAgent([{ hold: true }])];
  const before = open({ store, providers: [first] });
  const { id } = before.conversation({ id: "c", budget }).send("Go");
  await first.waitForRequest();
  await before.close();
  vi.setSystemTime(Date.now() + 3_600_000);
  const app = open({ store, providers: [fakeAgent(() => "Done")] });
  const chat = app.conversation({ id: "c", budget: { ms: 600_000 } });
  await goOn(app, chat);
  await chat.turn(id).result;
  expect(await chat.send("Next").text()).toBe("Done");
});

test("a sub-agent's calls count, and the agent's own total corrects its steps", async () => {
  const step = { type: "step.completed", usage } as const;
  const agent = defineAgent({
    id: "agent",
    open: async (_options, host) => ({
      id: "s",
      async prompt() {
        host.emit(step);
        host.emit({ type: "activity.event", activityId: "child", event: step });
        host.emit({
          type: "usage.reported",
          totals: [{ usage: { inputTokens: 110, outputTokens: 95, costUsd: 0.2 } }],
        });
        return {};
      },
      cancel: async () => {},
      close: async () => {},
    }),
  });
  const chat = open({ providers: [agent] }).conversation();
  expect((await chat.send("Go").result).usage).toEqual({ inputTokens: 110, outputTokens: 95, costUsd: 0.2 });
  expect(await codeOf(chat.send("Go", { budget: { tokens: 150 } }))).toBe("over-budget");
});

test("an agent that hides its steps is refused under a limit that needs them", async () => {
  const agent = fakeAgent(() => "Hi", { capabilities: { hidesSteps: true } });
  const chat = open({ providers: [agent] }).conversation();
  for (const options of [{ maxSteps: 5 }, { budget: { tokens: 99 } }, { budget: { costUsd: 1 } }])
    expect(await codeOf(chat.send("Go", options))).toBe("policy-not-enforced");
  expect(await chat.send("Go", { budget: { ms: 600_000 } }).text()).toBe("Hi");
});

test("under a limit in dollars, a hosted model with no price is refused and a local one is free", async () => {
  const server = await scriptedServer(() => "Hi");
  onTestFinished(() => server.close());
  const prices = { "claude-priced": { input: 1, output: 1 } };
  const providers = [
    anthropic({ baseURL: server.url, apiKey: "dummy", env: {}, prices }),
    openaiCompatible({ id: "local", baseURL: server.baseURL }),
    defineModel({ id: "own", step: async () => ({ usage: { inputTokens: 1 } }) }),
  ];
  const plugins = [governance({ limits: [{ per: "organization", windowMs: 60_000, costUsd: 1 }] })];
  const app = open({ providers, plugins });
  for (const limited of [{ budget: { costUsd: 1 } }, { metadata: { organization: "acme" } }]) {
    const codes = [];
    for (const model of ["anthropic/novel", "anthropic/claude-priced", "local/novel", "own"])
      codes.push(await codeOf(app.conversation(limited).send("Go", { model })));
    expect(codes).toEqual(["cost-unknown", undefined, undefined, "cost-unknown"]);
  }
  expect(server.requests).toHaveLength(4);
  expect(await app.chat("Go", { model: "anthropic/novel" })).toBe("Hi");
});

test.each([5, null, { cost: 5 }, { costUsd: "5" }, { tokens: -1 }, { ms: Number.NaN }])(
  "the budget %j is refused",
  async (budget: never) => {
    const { app, chat } = setUp([]);
    expect(await codeOf(chat.send("Go", { budget }))).toBe("invalid-input");
    expect(() => app.conversation({ budget })).toThrow(expect.objectContaining({ code: "invalid-input" }));
  },
);

test("app.usage() groups what was used, counts no fork twice, and outlives a delete", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: new Date("2026-03-01T23:00:00Z"), shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const { app } = setUp(() => ({ text: "Hi", usage: { inputTokens: 1, outputTokens: 2 } }));
  const ada = app.conversation({ id: "a", owner: "ada", metadata: { organization: "acme" } });
  await ada.send("One", { model: "fake/big" }).result;
  vi.setSystemTime(new Date("2026-03-02T01:00:00Z"));
  await ada.send("Two", { model: "fake/small" }).result;
  await app.conversation({ id: "b" }).send("Three", { model: "fake/big" }).result;
  await ada.fork();
  const calls = async (groupBy, since?) =>
    (await app.usage({ groupBy, since })).map(({ key, usage }) => `${key}:${usage.inputTokens}`).join(" ");
  const groups = () => Promise.all(["owner", "organization", "conversation", "model", "day"].map((by) => calls(by)));
  const expected = ["ada:2 :1", "acme:2 :1", "a:2 b:1", "fake/big:2 fake/small:1", "2026-03-01:1 2026-03-02:2"];
  expect(await groups()).toEqual(expected);
  await ada.delete();
  expect(await groups()).toEqual(expected);
  expect(await calls("owner", new Date("2026-03-02"))).toBe(":1 ada:1");
  await expect(calls("user")).rejects.toMatchObject({ code: "invalid-input" });
  await expect(calls("day", "yesterday")).rejects.toMatchObject({ code: "invalid-input" });
});
