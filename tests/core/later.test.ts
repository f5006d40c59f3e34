import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStore } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { team } from "@turnwise/core/team";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { isTurnEnd, TurnwiseError } from "@turnwise/transcript";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { call, never, open, outline, setUp, tool, until } from "./support.ts";

const HOUR = 3_600_000;
const inHours = (hours: number) => new Date(Date.now() + hours * HOUR);
const pass = (hours: number) => vi.setSystemTime(inHours(hours));
const spent = (retryAfterMs?: number) =>
  new TurnwiseError({ code: "quota-exceeded", problem: "Spent.", remedy: "Wait.", retryAfterMs });
const firstWaiting = (app) => until(async () => (await app.tasks.waiting())[0]);
afterEach(() => void vi.useRealTimers());

/** A script for an account that is spent for some hours from now. */
function account(hours: number, answer = "Done.") {
  const resetsAt = inHours(hours).getTime();
  return vi.fn(() => {
    if (Date.now() < resetsAt) throw spent(resetsAt - Date.now());
    return answer;
  });
}

const stores = {
  memory() {
    const store = memoryStore();
    return () => store;
  },
  sqlite() {
    const folder = mkdtempSync(join(tmpdir(), "later-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    return () => sqliteStore(join(folder, "db"));
  },
};

describe.each(Object.entries(stores))("on %s", (_name, makeStore) => {
  test("a turn waits for its time across a restart, holds nothing, and keeps its options", async () => {
    const store = makeStore();
    const first = setUp(["Now."], { store: store() });
    const at = inHours(2);
    const later = first.chat.send("Later", { at, context: { ticket: 7 }, instructions: "Be brief." });
    expect(await first.chat.send("Now").text()).toBe("Now.");
    expect(await first.chat.info()).toMatchObject({ status: "idle" });
    await first.app.close();

    const second = setUp(["Too early."], { store: store() });
    await second.app.recover();
    expect(await second.app.tasks.waiting()).toMatchObject([{ id: later.id, status: "queued", waitsUntil: +at }]);
    await second.store.release(await until(() => second.store.acquire("c", 1000)));
    await second.app.close();
    expect(second.model.requests).toEqual([]);

    pass(2);
    const beforeStep = vi.fn();
    const third = setUp(["Later."], { store: store(), plugins: [{ name: "spy", beforeStep }] });
    await third.app.recover();
    expect(await third.chat.turn(later.id).text()).toBe("Later.");
    expect([beforeStep.mock.calls[0][1].context, third.model.requests[0].instructions]).toEqual([
      { ticket: 7 },
      "Be brief.",
    ]);
    expect(outline(third.model.requests[0].messages)).toEqual(["user: Now", "assistant: Now.", "user: Later"]);
    expect(await third.app.tasks.waiting()).toEqual([]);
  });

  test("a spent agent rests until its reset, in every process and for each of its models", async () => {
    const store = makeStore();
    const script = account(3, "Agent.");
    const start = () =>
      open({ store: store(), providers: [fakeAgent(script, { id: "agent" }), fakeModel(() => "Spare.")] });
    const [first, second] = [start(), start()];
    expect(await first.chat("1", { model: ["agent/a", "fake"] })).toBe("Spare.");
    await first.close();
    pass(2.9);
    expect(await second.chat("2", { model: ["agent/b", "fake"] })).toBe("Spare.");
    expect(script).toHaveBeenCalledTimes(1);
    pass(0.2);
    expect(await second.chat("3", { model: ["agent/a", "fake"] })).toBe("Agent.");
  });

  test.each([fakeModel, fakeAgent])("a spent list waits for its first reset, across a restart (%#)", async (fake) => {
    const store = makeStore();
    const scripts = [account(5, "First."), account(1, "Second.")];
    const start = () =>
      open({ store: store(), providers: scripts.map((each, index) => fake(each, { id: `p${index}` })) });
    const first = start();
    const turn = first.conversation({ id: "c" }).send("Work", { model: ["p0", "p1"], waitForQuota: true });
    expect((await firstWaiting(first)).waitsUntil / HOUR).toBeCloseTo(+inHours(1) / HOUR, 2);
    await first.close();
    const early = start();
    await early.recover();
    await early.close();

    pass(1.1);
    const second = start();
    await second.recover();
    const chat = second.conversation({ id: "c" });
    expect(await chat.turn(turn.id).text()).toBe("Second.");
    expect(scripts.map(({ mock }) => mock.calls.length)).toEqual([1, 2]);
    expect((await chat.events()).map(({ type }) => type).filter((type) => type.startsWith("turn."))).toEqual(
      ["queued", "started", "waiting", "resumed", "completed"].map((name) => `turn.${name}`),
    );
  });
});

test("turns run by their timers, in the order of their times", async () => {
  const { chat } = setUp(({ prompt }) => prompt);
  const times = { b: Date.now() + 400, a: Date.now() + 200, past: 0 };
  const turns = Object.entries(times).map(([text, at]) => chat.send(text, { at: new Date(at) }));
  expect(await Promise.all(turns.map((turn) => turn.text()))).toEqual(["b", "a", "past"]);
  const [b, a] = (await chat.state()).turns;
  expect([b.startedAt >= times.b, a.startedAt >= times.a]).toEqual([true, true]);
});

test("a turn that comes due waits for the one that runs, which steering still reaches", async () => {
  const gate = Promise.withResolvers<string>();
  const { chat, model } = setUp([call("slow"), "Steered.", "Later."], { tools: [tool("slow", () => gate.promise)] });
  const later = chat.send("Later", { at: inHours(1) });
  const now = chat.send("Now");
  await until(() => model.requests.length > 0);
  pass(2);
  await chat.steer("Also this");
  gate.resolve("OK");
  expect([await now.text(), await later.text()]).toEqual(["Steered.", "Later."]);
  expect(outline(model.requests[1].messages).at(-1)).toBe("user: Also this");
});

test("a waiting turn is cancelled by its id, from another process, while another turn runs", async () => {
  const { chat, store, model } = setUp(never);
  const later = chat.send("Later", { at: inHours(1) });
  chat.send("Now");
  await until(() => model.requests.length > 0);
  const other = setUp([], { store });
  await other.chat.turn((await firstWaiting(other.app)).id).cancel();
  expect(await later.result).toMatchObject({ status: "cancelled" });
  expect(await other.app.tasks.waiting()).toEqual([]);
  await chat.cancel();
});

test("continue() goes on from the turn that ran last, and never waits again", async () => {
  const { app, chat } = setUp(() => "OK.");
  const later = chat.send("Later", { at: inHours(1), actor: "later" });
  await chat.send("Now", { readOnly: true }).result;
  await chat.continue().result;
  pass(2);
  await app.recover();
  await later.result;
  await chat.continue().result;
  const continued = (await chat.state()).turns.filter(({ origin }) => origin === "continue");
  expect(continued.map(({ options }) => options)).toEqual([{ readOnly: true }, { actor: "later" }]);
});

test("a fork has a turn that waited where it ran, and none that still waits", async () => {
  const { app, chat } = setUp(() => "OK.");
  const [later, now] = [chat.send("Later", { at: inHours(1) }), chat.send("Now")];
  await now.result;
  const inputsIn = async (options) =>
    (await (await chat.fork(options)).state()).turns.map(({ input }) => input[0].text);
  expect(await inputsIn({})).toEqual(["Now"]);
  pass(2);
  await app.recover();
  await later.result;
  expect([await inputsIn({ before: later.id }), await inputsIn({ before: now.id })]).toEqual([["Now"], []]);
});

test("the time that a turn waits is not taken from its budget", async () => {
  const { app, chat } = setUp(account(1));
  const turn = chat.send("Work", { waitForQuota: true, budget: { ms: 60_000 } });
  await firstWaiting(app);
  pass(1.1);
  await app.recover();
  expect(await turn.text()).toBe("Done.");
});

test("a turn that waited for quota repeats no call, and is asked again after the messages that overtook it", async () => {
  const pay = vi.fn(() => "Paid");
  const rest = account(1);
  const model = fakeModel(({ messages }) => (messages.length === 1 ? call("pay") : rest()));
  const app = open({ providers: [model, fakeModel(() => "Four.", { id: "spare" })], tools: [tool("pay", pay)] });
  const chat = app.conversation();
  const turn = chat.send("Pay", { waitForQuota: true });
  await firstWaiting(app);
  expect(await chat.send("2 + 2?", { model: "spare" }).text()).toBe("Four.");
  pass(1.1);
  await app.recover();
  expect(await turn.text()).toBe("Done.");
  expect(pay).toHaveBeenCalledTimes(1);
  expect(outline(model.requests.at(-1).messages)).toEqual([
    ...["user: Pay", "assistant: pay()", "tool: Paid", "user: 2 + 2?", "assistant: Four."],
    expect.stringMatching(/^user: An earlier request.* \| Pay$/),
  ]);
});

test("a turn that resumed after others had passed it goes on after a restart too", async () => {
  const store = memoryStore();
  const agent = fakeAgent(
    vi.fn().mockRejectedValueOnce(spent(HOUR)).mockReturnValueOnce("Meanwhile.").mockReturnValue({ hold: true }),
  );
  const first = open({ store, providers: [agent] });
  const chat = first.conversation({ id: "c" });
  const { id } = chat.send("Work", { waitForQuota: true });
  await firstWaiting(first);
  await chat.send("Other").text();
  pass(1.1);
  await first.recover();
  await until(() => agent.requests.length === 3);
  await first.close();
  const second = open({ store, providers: [fakeAgent(["Done."])] });
  await second.recover({ continue: true });
  expect(await second.conversation({ id: "c" }).turn(id).text()).toBe("Done.");
});

test("cancelling a turn that waits for quota keeps what it has cost", async () => {
  const usage = { inputTokens: 5, outputTokens: 2 };
  const rest = account(1);
  const script = ({ messages }) => (messages.length === 1 ? { ...call("pay"), usage } : rest());
  const { app, chat } = setUp(script, { tools: [tool("pay", () => "Paid")] });
  const turn = chat.send("Pay", { waitForQuota: true });
  await firstWaiting(app);
  await turn.cancel();
  await turn.result;
  expect((await chat.events()).filter(isTurnEnd)).toMatchObject([{ type: "turn.cancelled", usage }]);
});

test("an agent that is known to be spent is not tried by a turn that can wait", async () => {
  const script = account(1);
  const app = open({ providers: [fakeAgent(script)] });
  await expect(app.chat("1")).rejects.toMatchObject({ code: "quota-exceeded" });
  app.conversation().send("2", { waitForQuota: true });
  await firstWaiting(app);
  expect(script).toHaveBeenCalledTimes(1);
});

test("a team waits for its planner", async () => {
  const crew = team({ id: "crew", planner: "fake", roles: { helper: { model: "fake", description: "Helps" } } });
  const app = open({ providers: [crew, fakeModel(account(1))] });
  const turn = app.conversation().send("Work", { waitForQuota: true });
  await firstWaiting(app);
  pass(1.1);
  await app.recover();
  expect(await turn.text()).toBe("Done.");
});

test.each([
  ["plan", "coder"],
  ["plan", "lead"],
  ["delegate", "coder"],
  ["delegate", "lead"],
])("a team that works by %s waits in mid-work for its %s, and does nothing twice", async (strategy, who) => {
  const tasks = ["reader", "coder"].map((role) => ({ role, task: `Be a ${role}` }));
  const [ran, limit] = [[], account(1)];
  const lead = ({ prompt, messages }) => {
    if (prompt.startsWith("Split")) return JSON.stringify({ tasks: tasks.map((task) => ({ id: task.role, ...task })) });
    const left = tasks.filter(({ role }) => !messages.some(({ text }) => text === `Report of ${role}`));
    if (left.length > 0) return { calls: left.map((input) => ({ name: "delegate", input })) };
    return who === "lead" ? limit() : "Done.";
  };
  const worker = (role) => (request) => {
    if (!request.messages.some((message) => message.role === "tool")) return call("act", { role });
    if (role === who) limit();
    return `Report of ${role}`;
  };
  const roles = Object.fromEntries(tasks.map(({ role }) => [role, { model: role, description: role }]));
  const app = open({
    tools: [tool("act", ({ role }) => String(ran.push(role)), { input: { type: "object" } })],
    providers: [
      team({ id: "crew", strategy, planner: "fake", roles }),
      fakeModel(lead),
      fakeModel(worker("reader"), { id: "reader" }),
      fakeAgent(worker("coder"), { id: "coder" }),
    ],
  });
  const turn = app.conversation().send("Work", { waitForQuota: true });
  expect(await Promise.race([turn.result, firstWaiting(app)])).toMatchObject({ status: "queued" });
  pass(1.1);
  await app.recover();
  expect([await turn.text(), ran.sort()]).toEqual(["Done.", ["coder", "reader"]]);
});

test("a billing stop is not waited for, and a limit that never resets is given up on", async () => {
  let retryAfterMs: number | undefined;
  const { app, chat } = setUp(() => Promise.reject(spent(retryAfterMs)));
  await expect(chat.send("1", { waitForQuota: true }).text()).rejects.toMatchObject({ code: "quota-exceeded" });
  retryAfterMs = HOUR;
  let waits = 0;
  app.on("turn.waiting", () => {
    waits++;
    pass(2);
    return app.recover();
  });
  await expect(chat.send("2", { waitForQuota: true }).text()).rejects.toMatchObject({ code: "quota-exceeded" });
  expect(waits).toBe(10);
});

test.each([{ at: "tomorrow" }, { at: Date.now() }, { at: new Date("soon") }, { waitForQuota: "yes" }])(
  "refuses %j",
  async (options) => {
    const sent = setUp([]).chat.send("Hi", options as never);
    await expect(sent.text()).rejects.toMatchObject({ code: "invalid-input" });
  },
);
