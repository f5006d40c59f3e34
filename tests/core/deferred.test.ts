import { memoryStore } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { team } from "@turnwise/core/team";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { describe, expect, test } from "vitest";
import { call, nextRequest, open, outline, refund, refundTool, setUp, tool, until } from "./support.ts";

const script = ({ prompt, results }) => (prompt === "Refund" && results.length === 0 ? refund() : `Saw: ${prompt}`);
const lasting = () => ({ ...memoryStore(), close: async () => {} });
const decided = (chat) =>
  until(async () => (await chat.state()).turns.find(({ origin, endedAt }) => origin === "decision" && endedAt));
const history = (model) => outline(model.requests.at(-1).messages);
const said = (turn) => turn.entries.findLast(({ type }) => type === "content")?.text;

async function deferred(options = {}, sending = {}) {
  const { tool, runs } = refundTool({ needsApproval: "deferred" });
  const rig = setUp(script, { tools: [tool], approve: "inbox", ...options });
  const result = await rig.chat.send("Refund", sending).result;
  return { ...rig, runs, result };
}

describe.each([
  ["a model", fakeModel],
  ["an agent", fakeAgent],
])("a deferred approval on %s", (_, fake) => {
  test("lets the chat go on, outlives the process, and runs once with its turn's context", async () => {
    const runs = [];
    const execute = ({ amount }, { context, actor }) => `Refund ${runs.push({ amount, context, actor })} is paid`;
    const options = { tools: [refundTool({ needsApproval: "deferred", execute }).tool], approve: "inbox" };
    const store = lasting();
    const first = open({ ...options, store, providers: [fake(script)] });
    const asking = first.conversation({ id: "c" }).send("Refund", { context: { shop: 7 }, actor: "ada" });
    expect(await asking.result).toMatchObject({ reason: "done", activities: [{ status: "deferred" }] });
    expect(
      await first
        .conversation({ id: "c" })
        .send("Hello", { context: { shop: 8 } })
        .text(),
    ).toBe("Saw: Hello");
    await first.close();
    expect(runs).toEqual([]);

    const [app, rival] = [0, 1].map(() => open({ ...options, store, providers: [fake(script)] }));
    const request = await nextRequest(app);
    expect(request).toMatchObject({ tool: "refund", input: { amount: 5 }, deferred: true });
    await Promise.all([app, rival].map((one) => one.requests.answer(request.id, { decision: "allow", actor: "boss" })));
    const chat = app.conversation({ id: "c" });
    expect(said(await decided(chat))).toMatch(/refund {"amount":5}.*approved.*Refund 1 is paid/s);
    expect(runs).toEqual([{ amount: 5, context: { shop: 7 }, actor: "ada" }]);
    expect((await chat.state()).turns).toHaveLength(3);
    expect(await chat.info()).toMatchObject({ status: "idle", requests: [] });
    expect(await store.commands("c")).toEqual([]);
    expect((await app.audit.list()).items).toMatchObject([
      { status: "completed", approver: "boss", actor: "ada", activityId: request.activityId },
      { status: "deferred", decision: "none" },
    ]);
  });
});

test.each([
  ["a denial", { decision: "deny", reason: "Too late" }, [], /denied by the user.*Too late/],
  ["an edit", { decision: "allow", input: { amount: 2 } }, [2], /Refunded 2/],
  ["an invalid edit", { decision: "allow", input: { amount: 200 } }, [], /Invalid arguments/],
])("the model is told of %s", async (_, answer, ran, told) => {
  const { app, chat, runs } = await deferred();
  await app.requests.answer((await nextRequest(app)).id, answer);
  expect(said(await decided(chat))).toMatch(told);
  expect(runs).toEqual(ran);
});

test("the history has the call once, and its outcome after what was said meanwhile", async () => {
  const { app, chat, model } = await deferred();
  await chat.send("Hello").result;
  await app.requests.answer((await nextRequest(app)).id, { decision: "allow" });
  await decided(chat);
  expect(history(model).map((line) => line.slice(0, 26))).toEqual([
    "user: Refund",
    "assistant: refund()",
    "tool: This call awaits app",
    "assistant: Saw: Refund",
    "user: Hello",
    "assistant: Saw: Hello",
    "user: [Not from the user: ",
  ]);
});

test.each([
  ["runs out", { approvalTimeoutMs: 30 }, [], "timeout"],
  ["goes to the hook", { approve: async () => ({ decision: "allow" }) }, [5], "hook"],
  ["is denied if the hook throws", { approve: () => Promise.reject(new Error("Down")) }, [], "no-approver"],
])("a deferred approval %s", async (_, options, ran, by) => {
  const { chat, runs, result } = await deferred(options);
  expect(result.activities[0].status).toBe("deferred");
  expect((await decided(chat)).entries[0].activity.verdict.by).toBe(by);
  expect(runs).toEqual(ran);
});

test.each([
  ["with nobody to ask", { approve: undefined }, "denied"],
  ["under a deny rule", { policy: [{ tool: "refund", decision: "deny" }] }, "denied"],
  ["under an allow rule", { policy: [{ tool: "refund", decision: "allow" }] }, "completed"],
])("nothing is deferred %s", async (_, options, status) => {
  const { app, result } = await deferred(options);
  expect([result.activities[0].status, await app.requests.list()]).toEqual([status, []]);
});

test("one that runs out after a restart is denied too", async () => {
  const store = lasting();
  await (await deferred({ store, approvalTimeoutMs: 200 })).app.close();
  const { app, chat } = setUp(script, { store, tools: [refundTool({ needsApproval: "deferred" }).tool] });
  await app.recover();
  expect(said(await decided(chat))).toContain("nobody approved it in time");
});

test("a deny rule that came since still holds", async () => {
  const store = lasting();
  await (await deferred({ store })).app.close();
  const { tool, runs } = refundTool({ needsApproval: "deferred" });
  const { app, chat } = setUp(script, { store, tools: [tool], policy: [{ tool: "refund", decision: "deny" }] });
  await app.requests.answer((await nextRequest(app)).id, { decision: "allow" });
  expect([said(await decided(chat)), runs]).toEqual([expect.stringContaining("denied by the rule"), []]);
});

test("a decision waits behind the running turn, and one that is cancelled there is reported as such", async () => {
  const { app, chat, runs, model } = await deferred();
  const request = await nextRequest(app);
  const started = Promise.withResolvers();
  app.tools.add(tool("slow", () => new Promise(() => started.resolve())));
  const step = model.step;
  model.step = async () => ({ calls: [{ name: "slow", input: {} }] });
  const slow = chat.send("Slow");
  await started.promise;
  await app.requests.answer(request.id, { decision: "allow" });
  await until(async () => (await chat.state()).turns.length === 3);
  await chat.cancel();
  await slow.result;
  model.step = step;
  await chat.send("Well?").result;
  expect(history(model).join()).toContain("It was cancelled, and will not run.");
  expect(runs).toEqual([]);
});

test("a fork cannot run its original's call", async () => {
  const { app, chat, model } = await deferred();
  const fork = await chat.fork();
  await fork.send("Hello").result;
  expect((await fork.state()).requests).toEqual([]);
  expect(history(model).join()).toContain("may have run or may yet");
  expect((await app.requests.list()).map(({ conversationId }) => conversationId)).toEqual(["c"]);
});

test.each([
  ["deleting its conversation", ({ chat }) => chat.delete()],
  ["erasing its sender", ({ app }) => app.erase({ owner: "ada" })],
])("%s closes the request", async (_, remove) => {
  const rig = await deferred({}, { actor: "ada" });
  const { id } = await nextRequest(rig.app);
  await remove(rig);
  expect(await rig.app.requests.answer(id, { decision: "allow" })).toBe(false);
  expect([await rig.app.requests.list(), rig.runs]).toEqual([[], []]);
});

test("an approved call runs although the budget was spent meanwhile, and no model is called", async () => {
  const { app, runs, model } = await deferred();
  const chat = app.conversation({ id: "c", budget: { tokens: 40 } });
  expect((await chat.send("Hello").result).error.code).toBe("over-budget");
  await app.requests.answer((await nextRequest(app)).id, { decision: "allow" });
  expect([(await decided(chat)).error.code, runs, model.requests.length]).toEqual(["over-budget", [5], 3]);
});

test("a worker's call is deferred too, and its team is told the outcome", async () => {
  const { tool, runs } = refundTool({ needsApproval: "deferred" });
  const delegate = call("delegate", { role: "clerk", task: "Refund" });
  const lead = fakeModel([delegate, "Asked", "Told"], { id: "lead" });
  const crew = team({ id: "crew", planner: "lead", roles: { clerk: { model: "fake", description: "Refunds" } } });
  const { app, chat } = setUp(script, { tools: [tool], approve: "inbox", providers: [crew, lead] });
  expect(await chat.send("Go", { model: "crew" }).text()).toBe("Asked");
  await app.requests.answer((await nextRequest(app)).id, { decision: "allow" });
  expect([said(await decided(chat)), runs]).toEqual(["Told", [5]]);
  expect(history(lead).join()).toContain("Refunded 5");
});

test("redacting waits for the decision, and then takes its turn along", async () => {
  const { app, chat, model } = await deferred();
  const { id, turnId } = await nextRequest(app);
  await expect(chat.redact({ turnIds: [turnId] })).rejects.toMatchObject({ code: "conflict" });
  await app.requests.answer(id, { decision: "allow" });
  await decided(chat);
  await chat.redact({ turnIds: [turnId] });
  expect(JSON.stringify(await chat.events())).not.toMatch(/amount|Refunded/);
  await chat.send("Hello").result;
  expect(history(model).filter((line) => line.startsWith("tool"))).toHaveLength(1);
});

describe.each([
  ["a model", fakeModel],
  ["an agent", fakeAgent],
])("context.data on %s", (_, fake) => {
  async function charted(execute, options = {}) {
    const provider = fake([call("chart"), "Done"]);
    const chat = open({ providers: [provider], tools: [tool("chart", execute)], ...options }).conversation();
    const result = await chat.send("Go").result;
    return { chat, result, provider, data: (await chat.events()).filter(({ type }) => type === "data") };
  }

  test("reaches the log and the state, but no provider", async () => {
    const { chat, data, result, provider } = await charted((_, { data }) => data("chart", { points: [4711] }));
    expect(data).toMatchObject([{ name: "chart", value: { points: [4711] }, activityId: result.activities[0].id }]);
    expect((await chat.state()).turns[0].entries[1]).toMatchObject({ type: "marker", event: { type: "data" } });
    expect(JSON.stringify(provider.requests)).not.toContain("4711");
  });

  test("is screened by plugins, and redacted whatever its keys", async () => {
    const send = (_, { data }) => data("person", { mail: "ada@example.com", id: "Lovelace" });
    const { chat, data } = await charted(send, { plugins: [governance({ pii: "redact" })] });
    expect(data[0].value).toEqual({ mail: expect.not.stringContaining("ada@"), id: "Lovelace" });
    await chat.redact({ text: "Lovelace" });
    expect(JSON.stringify(await chat.events())).not.toContain("Lovelace");
  });

  test.each([
    ["no name", "", 1],
    ["too much", "chart", "x".repeat(1_000_001)],
  ])("fails the call for %s", async (_, name, value) => {
    const { data, result } = await charted((_, { data }) => data(name, value));
    expect([data, result.activities[0].status]).toEqual([[], "failed"]);
  });
});
