// What a call asks of the store must not grow with other work. These count calls and rows, and never time them.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { memoryStore } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { sqliteStore } from "@turnwise/core/sqlite";
import { telemetry } from "@turnwise/core/telemetry";
import { webhooks } from "@turnwise/core/webhooks";
import { checkpoints } from "@turnwise/files";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { emptyState, reduce } from "@turnwise/transcript";
import { expect, onTestFinished, test, vi } from "vitest";
import { replacer } from "../../packages/core/src/api/archive/erase.ts";
import { replacerOfMany } from "../../packages/core/src/api/archive/replace-many.ts";
import { Ledger, stateOf } from "../../packages/core/src/log/ledger.ts";
import { Charges } from "../../packages/core/src/meter/charges.ts";
import { Requests } from "../../packages/core/src/turn/requests.ts";
import { Registry } from "../../packages/tools/src/gate/registry.ts";
import { expectAnswersCostTheSame, expectMessagesCostTheSame } from "./long-lists.ts";
import { call, open as openApp, setUp, tool, until } from "./support.ts";

const stores = [
  ["memory", memoryStore],
  ["SQLite", () => sqliteStore(":memory:")],
];
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Gives a function that runs some work, and says how many events, conversations and commands the store handed over. */
function countRows(store) {
  const spies = ["read", "scan", "list", "commands", "get"].map((name) => vi.spyOn(store, name));
  return async (work) => {
    for (const spy of spies) spy.mockClear();
    await work();
    const results = spies.flatMap(({ mock }) => mock.settledResults);
    return results.reduce((sum, { value }) => sum + ((value?.items ?? value)?.length ?? 1), 0);
  };
}

/** Gives items whose field counts how often it is read. */
function watched(items, field) {
  const seen = { reads: 0 };
  const wrap = ({ ...item }) => {
    const value = item[field];
    return Object.defineProperty(item, field, { get: () => ++seen.reads && value, enumerable: true });
  };
  return [items.map(wrap), seen];
}

test.each(stores)("a message that is queued does not read those before it again (%s)", async (_, open) => {
  const store = open();
  const commands = vi.spyOn(store, "commands");
  const { app } = setUp([{ text: "Working", hold: true }], { store });
  const chat = app.conversation();
  for (let count = 0; count < 100; count++) await chat.send(`Alert ${count}`).queued;
  expect(commands.mock.settledResults.flatMap(({ value }) => value).length).toBeLessThan(500);
});

test("a request is found by its id without a look at other conversations", async () => {
  const store = memoryStore();
  const tools = [tool("pay", () => "Paid", { needsApproval: true })];
  const { app } = setUp(() => ({ calls: [{ name: "pay" }] }), { store, tools, approve: "inbox" });
  for (const id of ["a", "b"]) app.conversation({ id }).send("Pay");
  await vi.waitUntil(async () => (await app.requests.list()).length === 2);
  const [request] = await app.requests.list({ conversationId: "b" });
  const list = vi.spyOn(store, "list");
  expect(await app.requests.list({ id: request.id })).toEqual([request]);
  expect(await app.requests.list({ id: request.id, conversationId: "a" })).toEqual([]);
  expect(list).not.toHaveBeenCalled();
});

test("an answer puts only its own call through the gate again, and reads the conversation once", async () => {
  const store = memoryStore();
  const describe = vi.fn(() => ({ title: "Pay", actions: [] }));
  const paid = [];
  const tools = [tool("pay", ({ index }) => String(paid.push(index)), { needsApproval: true, describe })];
  const calls = times(30, (index) => ({ name: "pay", input: { index } }));
  const { app, chat } = setUp([{ calls }, "Done"], { store, tools, approve: "inbox" });
  const turn = chat.send("Pay");
  await vi.waitUntil(async () => (await app.requests.list()).length === 30);
  const requests = await app.requests.list();
  const get = vi.spyOn(store, "get");
  for (const { id, input } of requests) {
    await app.requests.answer(id, { decision: input.index % 2 ? "deny" : "allow" });
    await app.advance(chat.id);
  }
  expect(await turn.text()).toBe("Done");
  expect(paid).toEqual(times(15, (index) => 2 * index));
  expect(describe).toHaveBeenCalledTimes(60);
  expect(get.mock.calls.length).toBeLessThan(40);
});

test.each(stores)("an answer neither reads nor writes the other open requests (%s)", (_, open) =>
  expectAnswersCostTheSame(open),
);

test.each(stores)("a message neither reads nor writes the timed ones (%s)", (_, open) =>
  expectMessagesCostTheSame(open),
);

test.each([
  ["approval", tool("pay", () => "Paid", { needsApproval: true }), { decision: "allow" }],
  ["result", tool("pay", undefined, { client: true }), { output: "Paid" }],
])("an answer starts only the call that waits for that %s", async (_, pay, answer) => {
  const calls = times(30, () => ({ name: "pay" }));
  const { app, chat } = setUp([{ calls }, "Done"], { tools: [pay], approve: "inbox" });
  const turn = chat.send("Pay");
  await until(async () => (await app.requests.list()).length === 30);
  await app.advance(chat.id);
  const during = vi.spyOn(Requests.prototype, "during");
  onTestFinished(() => during.mockRestore());
  for (const { id } of await app.requests.list()) {
    await app.requests.answer(id, answer);
    await app.advance(chat.id);
  }
  expect((await turn.result).activities.map(({ output }) => output)).toEqual(times(30, () => "Paid"));
  expect(during).toHaveBeenCalledTimes(30);
});

test("an open turn's state folds each event once, and sees text that its last delta gains", () => {
  const ledger = new Ledger();
  const apply = (body) => {
    const event = Object.assign(body, { conversationId: "c", turnId: "t", seq: ledger.seq + 1, at: 0 });
    ledger.apply(event);
    return event;
  };
  apply({ type: "turn.queued", input: [], options: {} });
  const [upserts, seen] = watched(
    times(100, (index) => ({ type: "activity.upsert", activity: { id: String(index), status: "waiting" } })),
    "activity",
  );
  for (const upsert of upserts) apply(upsert) && stateOf(ledger.next);
  expect(seen.reads).toBeLessThan(1000);
  const delta = apply({ type: "content.delta", itemId: "item", step: 0, text: "Hel" });
  expect(stateOf(ledger.next).entries).toHaveLength(101);
  delta.text += "lo";
  expect(stateOf(ledger.next).entries.at(-1).text).toBe("Hello");
});

test("a fold finds each call of a wide step without a search", () => {
  const [entries, seen] = watched(
    times(300, (index) => ({ type: "activity", id: String(index), seq: 1 })),
    "id",
  );
  const events = ["new", ...times(300, String)].map((id, index) => ({
    ...{ type: "activity.upsert", turnId: "turn", seq: index + 1, at: 0 },
    activity: { id, status: "running" },
  }));
  const { turns } = reduce({ ...emptyState(), turns: [{ id: "turn", entries, usage: {} }] }, events);
  expect(turns[0].entries.filter(({ id, activity }) => activity.id === id)).toHaveLength(301);
  expect(seen.reads).toBeLessThan(3000);
});

test.each(stores)("calls beside a long queue read only the commands that they need (%s)", async (_, open) => {
  const store = open();
  const rowsOf = countRows(store);
  const { chat } = setUp([{ text: "Working", hold: true }], { store });
  const turns = times(100, () => chat.send("Alert"));
  await turns.at(-1).queued;
  await vi.waitUntil(async () => (await chat.state()).turns.length === 100);
  const calls = {
    keyed: () => chat.send("Alert", { key: "k" }).queued,
    continued: () => chat.continue().queued,
    steer: () => chat.steer("Be brief"),
    pending: () => chat.pendingSteering(),
    grants: () => chat.grants(),
    missing: () => chat.turn("missing").result,
    update: () => chat.update({ title: "Alerts" }).then(() => chat.info()),
  };
  for (const [name, work] of Object.entries(calls)) expect(await rowsOf(work), name).toBeLessThan(30);
  // Each queued turn has a reader, which a new title does not wake.
  store.read.mockClear();
  await calls.update();
  expect(store.read).not.toHaveBeenCalled();
  await calls.steer();
  expect(store.commands.mock.calls.slice(-3).filter(([, query]) => query?.only)).toEqual([]);
  expect(await rowsOf(() => chat.cancel())).toBeLessThan(1500);
});

test.each(stores)("limits and spans read a queued turn's own events, not those before it (%s)", async (_, open) => {
  const store = open();
  const rowsOf = countRows(store);
  const limits = [{ per: "user", windowMs: 60_000, requests: 1000 }];
  const { chat } = setUp(() => "Hi", { store, plugins: [governance({ limits }), telemetry({ env: {}, log() {} })] });
  const queue = (count) => rowsOf(() => Promise.all(times(count, () => chat.send("Hello").text())));
  expect(await queue(100)).toBeLessThan(20 * (await queue(10)));
});

test("a window keeps few sums of many charges, and counts each for its whole time and at most 1% more", () => {
  const [charges, minute] = [new Charges(), 60_000];
  let now = 0;
  for (; now < 50_000 * 1000; now += 1000) {
    charges.add({ at: now, requests: 1, tokens: 10, costUsd: 0 }, `turn-${now}`);
    if (now % 500_000 === 0) charges.sumOld(now);
  }
  charges.sumOld(now);
  const expiries = new Set(times(50_000, (index) => charges.lastToExpire("requests", index + 1)));
  expect(expiries.size).toBeLessThan(1500);
  for (const windowMs of [minute, 10 * minute, 600 * minute]) {
    const { requests, tokens } = charges.usedSince(now - windowMs, "new");
    expect(requests).toBeGreaterThanOrEqual(windowMs / 1000);
    expect(requests).toBeLessThanOrEqual((1.01 * windowMs) / 1000);
    expect(tokens).toBe(10 * requests);
  }
});

test("a long turn whose start is part of a sum is not stopped by the turns that started after it", async () => {
  const store = memoryStore();
  const at = Date.now();
  const events = times(1001, (index) => ({
    type: "turn.started",
    turnId: `t${index}`,
    model: ["fake"],
    at: at + 1000,
  }));
  const numbered = events.map((event, index) => ({ ...event, conversationId: "others", seq: index + 1 }));
  vi.useFakeTimers({ toFake: ["Date"], now: at });
  onTestFinished(() => vi.useRealTimers());
  const slow = tool("slow", async () => {
    await store.create({ id: "others" }, { events: numbered, summary: { status: "idle", requests: [] } });
    vi.setSystemTime(at + 3_600_000);
    return "Done";
  });
  const plugins = [governance({ limits: [{ per: "user", windowMs: 86_400_000, requests: 1000 }] })];
  const { chat } = setUp([call("slow"), "Finished"], { store, plugins, tools: [slow] });
  expect(await chat.send("Go").text()).toBe("Finished");
  await expect(chat.send("Again").text()).rejects.toMatchObject({ code: "blocked" });
});

test("handing a session to a terminal, and looking for its news, do not read the log again", async () => {
  const store = memoryStore();
  const rowsOf = countRows(store);
  const sessions = { list: async () => [], load: async () => ({ messages: [] }), resumeArgs: () => ["agent"] };
  const providers = [{ ...fakeAgent(() => "Hi", { id: "agent" }), sessions }, fakeModel(() => "Hi", { id: "model" })];
  const app = openApp({ store, providers });
  const chat = app.conversation();
  await chat.send("Hello", { model: "agent" }).text();
  for (let count = 0; count < 40; count++) await chat.send("Hello", { model: "model" }).text();
  await app.advance(chat.id);
  const handOver = async () => {
    expect(await chat.resumeCommand()).toMatchObject({ command: "agent", behind: true });
    await app.advance(chat.id);
    await chat.sync();
  };
  expect(await rowsOf(handOver)).toBeLessThan(50);
});

test("compact() and an agent's turn weigh only what is new", async () => {
  const app = openApp({ providers: [fakeModel(() => "Hi"), fakeAgent(() => "Hi", { id: "agent" })] });
  const chat = app.conversation();
  await Promise.all(times(300, (index) => chat.send(`Old message ${index}`).text()));
  await chat.compact();
  const byteLength = vi.spyOn(Buffer, "byteLength");
  onTestFinished(() => byteLength.mockRestore());
  await chat.send("More").text();
  await chat.compact();
  // What is kept word for word is quoted in the summary's message, so it is weighed in that form.
  const weighedAgain = () => byteLength.mock.calls.filter(([text]) => /^Old message \d+$/.test(text)).length;
  expect(weighedAgain()).toBeLessThan(10);
  await chat.send("Hello", { model: "agent" }).text();
  byteLength.mockClear();
  await chat.send("Again").text();
  expect(byteLength.mock.calls.length).toBeLessThan(30);
});

test("a timed task is read without the turns that came after it", async () => {
  const store = memoryStore();
  const rowsOf = countRows(store);
  const { app, chat } = setUp(() => "Hi", { store });
  const { id } = chat.send("Later", { at: new Date(Date.now() + 3_600_000) });
  for (let count = 0; count < 20; count++) await chat.send("Hello").text();
  expect(await rowsOf(async () => expect(await app.tasks.waiting()).toMatchObject([{ id }]))).toBeLessThan(10);
  await chat.turn(id).cancel();
  await chat.turn(id).result;
  expect(await app.tasks.get(id)).toMatchObject({ status: "cancelled" });
});

test("audit entries that are far apart take few scans, and pages neither skip nor repeat them", async () => {
  const tools = [tool("often", () => ""), tool("seldom", () => "")];
  const steps = times(45, (index) => call(index % 15 < 2 ? "seldom" : "often", { index }));
  const { app, chat, store } = setUp([...steps, "Done"], { tools });
  await chat.send("Go").text();
  const scan = vi.spyOn(store, "scan");
  const found = [];
  let cursor: string | undefined;
  do {
    const page = await app.audit.list({ tool: "seldom", limit: 1, cursor });
    found.push(...page.items.map(({ input }) => input.index));
    cursor = page.cursor;
  } while (cursor);
  expect(found).toEqual([31, 30, 16, 15, 1, 0]);
  expect(scan.mock.calls.length).toBeLessThan(60);
});

test.each(stores)("erasing a person reads no conversation that they had no part in (%s)", async (_, open) => {
  const store = open();
  const rowsOf = countRows(store);
  const { app, chat } = setUp(() => "Hi", { store });
  await chat.send("My secret", { actor: "eve" }).text();
  await Promise.all(times(100, () => app.chat("Hello", { actor: "ada" })));
  expect(await rowsOf(() => app.erase({ owner: "eve" }))).toBeLessThan(100);
  expect(await chat.export()).not.toContain("My secret");
});

test("an idle history is dropped from memory by its size, reasoning included", async () => {
  const store = memoryStore();
  const reasoning = "x".repeat(20e6);
  async function step(_, emit) {
    emit({ type: "reasoning.delta", text: reasoning });
    emit({ type: "content.delta", text: "Hi" });
    return {};
  }
  const app = openApp({ store, providers: [{ ...fakeModel(), step }] });
  for (const id of ["a", "b", "c"])
    await app
      .conversation({ id })
      .send("Hello")
      .result.then(() => app.advance(id));
  const rowsOf = countRows(store);
  expect(await rowsOf(() => app.advance("c"))).toBe(0);
  expect(await rowsOf(() => app.advance("a"))).toBeGreaterThan(0);
});

test("adding a tool, or choosing many by name, looks at each a few times", () => {
  const [tools, seen] = watched(
    times(300, (index) => tool(`t${index}`, () => "")),
    "name",
  );
  const registry = new Registry();
  for (const each of tools) registry.add(each);
  expect(registry.select(times(301, (index) => `t${index}`))).toMatchObject({
    missing: ["t300"],
    tools: { length: 300 },
  });
  expect(seen.reads).toBeLessThan(3000);
});

test("one fold looks at each turn, request and source a few times", () => {
  const ids = times(300, String);
  const numbered = (bodies, after) => bodies.map((body, index) => ({ ...body, seq: after + index + 1, at: 0 }));
  const queued = reduce(
    emptyState(),
    numbered(
      ids.map((turnId) => ({ type: "turn.queued", turnId, input: [], options: {} })),
      0,
    ),
  );
  const [turns, turnsSeen] = watched(queued.turns, "id");
  const [requests, requestsSeen] = watched(
    ids.map((id) => ({ id })),
    "id",
  );
  const [sources, sourcesSeen] = watched(
    ids.map((title) => ({ title })),
    "title",
  );
  const bodies = ids.flatMap((turnId, index) => [
    { type: "request.resolved", turnId, requestId: turnId },
    { type: "step.completed", turnId: "299", sources: [sources[index], sources[0]] },
    { type: "turn.cancelled", turnId },
  ]);
  const state = reduce({ ...queued, turns, requests }, numbered(bodies, 300));
  for (const { reads } of [turnsSeen, requestsSeen, sourcesSeen]) expect(reads).toBeLessThan(10_000);
  expect([state.requests.length, requests.length, state.turns[299].sources.length]).toEqual([0, 300, 300]);
  expect(state.turns.every(({ status }) => status === "cancelled")).toBe(true);
});

test("the audit trail finds each turn's sender once, even if all were queued in one millisecond", async () => {
  const store = memoryStore();
  const rowsOf = countRows(store);
  const { app } = setUp([], { store });
  const events = times(400, String)
    .flatMap((id) => [
      { type: "turn.queued", turnId: id, input: [], options: { actor: id } },
      { type: "activity.upsert", turnId: id, step: 0, activity: { id, name: "note", status: "completed" } },
    ])
    .map((body, index) => ({ ...body, conversationId: "chat", seq: index + 1, at: 1 }));
  await store.create({ id: "chat" }, { events, summary: { status: "idle", requests: [] } });
  const list = async () => {
    const { items } = await app.audit.list({ limit: 400 });
    expect(items.filter(({ actor, turnId }) => actor === turnId)).toHaveLength(400);
  };
  expect(await rowsOf(list)).toBeLessThan(1000);
});

test("a webhook's record of what it sent is stored less often than once an event when it is long", async () => {
  const store = memoryStore();
  let received = 0;
  vi.stubGlobal("fetch", async () => new Response(null, { status: ++received && 204 }));
  onTestFinished(() => vi.unstubAllGlobals());
  const plugins = [webhooks({ url: "http://127.0.0.1:1/hooks", secret: btoa("a secret for this test") })];
  const { app } = setUp(() => "Hi", { store, plugins });
  await Promise.all(times(500, () => app.chat("Hello")));
  await vi.waitUntil(() => received === 500, { timeout: 30_000 });
  const update = vi.spyOn(store, "update");
  for (let count = 0; count < 40; count++) await app.chat("Hello").then(() => setImmediate());
  await vi.waitUntil(() => received === 540, { timeout: 30_000 });
  expect(update.mock.calls.length).toBeLessThan(30);
});

test("a turn's changes are found without the other turns' events", async () => {
  const store = memoryStore();
  const rowsOf = countRows(store);
  const folder = mkdtempSync(join(tmpdir(), "turnwise-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const { app } = setUp(() => "Hi", { store, files: checkpoints({ dir: join(folder, ".data") }) });
  const chat = app.conversation({ cwd: folder });
  const turns = times(12, () => chat.send("Hello"));
  await turns.at(-1).result;
  expect(await rowsOf(async () => expect(await chat.changes({ turnId: turns[0].id })).toEqual([]))).toBeLessThan(10);
});

test("erasing many of a person's messages tries on a text only those that are in it", () => {
  const texts = [
    ...times(200, (index) => `Message ${index}.`),
    'She said "no"',
    "First line here\nab\nLast line here",
    "ab\ncd\nef\ngh",
  ];
  const replace = replacerOfMany(texts);
  const values = [
    "Message 17. Message 170.",
    JSON.stringify(texts.slice(-3)),
    "1 Last line here",
    "@@\n+ab\n+cd\n+ef\n+gh",
    "Message",
  ];
  for (const value of values) expect(replace(value)).toBe(texts.reduce((left, text) => replacer(text)(left), value));
  const replaceAll = vi.spyOn(String.prototype, "replaceAll");
  const result = replace("As in Message 7.");
  const tries = replaceAll.mock.calls.length;
  replaceAll.mockRestore();
  expect([result, tries]).toEqual(["As in [redacted]", 1]);
});
