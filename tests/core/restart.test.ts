/** A turn that a crash or close() cut off. */
import { memoryStore } from "@turnwise/core";
import { team } from "@turnwise/core/team";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { isDelta } from "@turnwise/transcript";
import { describe, expect, test, vi } from "vitest";
import { expectWellFormed } from "../continuity/support/invariants.ts";
import { call, never, nextRequest, open, outline, refund, refundTool, setUp, tool, until } from "./support.ts";

const allow = { decision: "allow" } as const;
const shell = (command: string) => ({ calls: [{ shell: command }] });
const commandsOf = (...hosts) => hosts.flatMap(({ agent }) => agent.performed.map((call) => call.shell));

/** One process, with a fake agent. */
function host(store, script, { perform = undefined, providers = [], ...options } = {}) {
  const agent = fakeAgent(script, { perform });
  const app = open({ approve: "inbox", ...options, store, providers: [...providers, agent] });
  return { app, agent, store, chat: app.conversation({ id: "c" }) };
}

/** Each ends a process, and gives the store that the next one finds. */
const endings = {
  async "a crash"({ store }) {
    const copy = memoryStore();
    const { status, requests, cwd } = await store.get("c");
    await copy.create({ id: "c", cwd }, { events: await store.read("c"), summary: { status, requests } });
    for (const command of await store.commands("c")) await copy.post("c", command);
    return copy;
  },
  async "close()"({ app, store }) {
    await app.close();
    return store;
  },
};

describe("a call that an agent had not reported at a crash", () => {
  /** Crashes at the approval of the second call, whose report is taken out of the log if it `isLost`. */
  async function crashed(isLost: boolean) {
    const first = host(memoryStore(), [shell("build"), shell("deploy")]);
    first.chat.send("Go", { key: "k" });
    await first.app.requests.answer((await nextRequest(first.app)).id, allow);
    await nextRequest(first.app);
    const events = await first.store.read("c");
    // The fake reports a call first, so each report is moved behind its action, as a late agent's would be.
    const [one, two] = events.filter(({ type }) => type === "step.completed");
    const rest = events.filter((event) => event !== one && event !== two);
    rest.splice(rest.findIndex(({ activity }) => activity?.status === "completed") + 1, 0, one);
    const late = [...rest, ...(isLost ? [] : [two])].map((event, index) => ({ ...event, seq: index + 1 }));
    return endings["a crash"]({
      store: { get: (id) => first.store.get(id), commands: (id) => first.store.commands(id), read: () => late },
    });
  }
  function lateHost(store) {
    const agent = fakeAgent(["Done"], { capabilities: { reportsAfter: "actions" } });
    const app = open({ approve: "inbox", store, providers: [agent] });
    const estimates = async () => (await store.read("c")).filter(({ estimated }) => estimated);
    return { app, store, estimates };
  }

  test("is estimated once, however often the turn is taken up", async () => {
    const second = lateHost(await crashed(true));
    await second.app.recover({ continue: true });
    await vi.waitFor(async () => expect(await second.estimates()).toHaveLength(1));
    const third = lateHost(await endings["a crash"](second));
    await third.app.recover({ continue: true });
    for (const { id } of await third.app.requests.list()) await third.app.requests.answer(id, { decision: "deny" });
    const { usage } = await third.app.conversation({ id: "c" }).send("Go", { key: "k" }).result;
    expect([usage.inputTokens, await third.estimates()]).toMatchObject([35, [{ usage: { inputTokens: 15 } }]]);
  });

  test.each([
    [true, 25],
    [false, 20],
  ])("is estimated in a turn that is given up, if it is lost: %s", async (isLost, inputTokens) => {
    const { app } = lateHost(await crashed(isLost));
    await app.recover();
    const result = await app.conversation({ id: "c" }).send("Go", { key: "k" }).result;
    expect(result).toMatchObject({ status: "failed", usage: { inputTokens } });
  });
});

describe.each(Object.entries(endings))("after %s", (_, end) => {
  /** Ends a process while its agent waits for the approval of `deploy`. */
  async function cutAtApproval(options = {}, sendOptions = {}) {
    const first = host(memoryStore(), [shell("deploy")], options);
    const { id: turnId } = first.chat.send("Go", sendOptions);
    const request = await nextRequest(first.app);
    return { turnId, request, store: await end(first) };
  }

  test("the approval stays open, and is good for that call once", async () => {
    const sendOptions = { key: "k", context: { role: "guest" }, instructions: "Be brief." };
    const { turnId, request, store } = await cutAtApproval({}, sendOptions);
    const contexts = [];
    const plugins = [{ name: "spy", beforeStep: (_step, { context }) => void contexts.push(context) }];
    const { app, chat, agent } = host(store, [shell("deploy"), shell("deploy"), "Done"], { plugins });
    expect(await app.recover({ continue: true })).toEqual(["c"]);
    const turn = chat.send("Go", sendOptions);
    expect([turn.id, await app.requests.list(), agent.requests]).toEqual([turnId, [request], []]);

    expect(await app.requests.answer(request.id, { ...allow, actor: "ada" })).toBe(true);
    const again = await nextRequest(app);
    expect(commandsOf({ agent })).toEqual(["deploy"]);
    await app.requests.answer(again.id, { decision: "deny" });
    const { text, activities, usage } = await turn.result;
    expect([text, activities.map(({ status }) => status)]).toEqual(["Done", ["interrupted", "completed", "denied"]]);
    expect(activities[1].verdict).toMatchObject({ by: "user", actor: "ada", requestId: request.id });
    expect(usage.inputTokens).toBe(40);
    expect(outline(agent.requests[0].messages).slice(2)).toEqual([
      expect.stringMatching(/^tool: \[This call was approved, but a restart/),
      expect.stringMatching(/^user: The program that runs you was restarted/),
    ]);
    expect([contexts[0], agent.requests[0].instructions]).toEqual([{ role: "guest" }, "Be brief."]);
    expectWellFormed(await chat.events());
    expect(await store.commands("c")).toEqual([]);
  });

  test("another call has to ask", async () => {
    const { request, store } = await cutAtApproval();
    const second = host(store, [shell("deploy --force")]);
    await second.app.recover({ continue: true });
    await second.app.requests.answer(request.id, allow);
    expect([(await nextRequest(second.app)).title, commandsOf(second)]).toEqual(["deploy --force", []]);
  });

  test("a rule that now denies the call outranks its approval", async () => {
    const { turnId, request, store } = await cutAtApproval();
    const second = host(store, [shell("deploy"), "Done"], { policy: [{ effect: "command", decision: "deny" }] });
    await second.app.recover({ continue: true });
    await second.app.requests.answer(request.id, allow);
    expect([await second.chat.turn(turnId).text(), commandsOf(second)]).toEqual(["Done", []]);
  });

  test("a denial reaches the agent, with its reason", async () => {
    const { turnId, request, store } = await cutAtApproval();
    const { app, chat, agent } = host(store, ["Done"]);
    await app.recover({ continue: true });
    await app.requests.answer(request.id, { decision: "deny", reason: "Not today." });
    await chat.turn(turnId).text();
    expect(outline(agent.requests[0].messages)[2]).toMatch(/denied by the user.*Not today/);
  });

  test("an approval outlasts more restarts, and is not good for two runs", async () => {
    const { turnId, request, store } = await cutAtApproval();
    const second = host(store, [{ hold: true }]);
    await second.app.recover({ continue: true });
    await second.app.requests.answer(request.id, allow);
    await second.agent.waitForRequest();
    const third = host(await end(second), [shell("deploy")], { perform: never });
    await third.app.recover({ continue: true });
    await until(() => third.agent.performed.length > 0);
    const fourth = host(await end(third), [shell("deploy")]);
    await fourth.app.recover({ continue: true });
    expect(await nextRequest(fourth.app)).toMatchObject({ turnId, title: "deploy" });
    expect(outline(fourth.agent.requests[0].messages).at(-2)).toMatch(/may have partly run/);
    expect(commandsOf(second, third, fourth)).toEqual(["deploy"]);
  });

  test("an answer that comes before recover() is not in vain", async () => {
    const { turnId, request, store } = await cutAtApproval();
    const screen = open({ providers: [], store });
    expect(await screen.requests.answer(request.id, allow)).toBe(true);
    await screen.close();
    const second = host(store, [shell("deploy"), "Done"]);
    await second.app.recover();
    expect([await second.chat.turn(turnId).text(), commandsOf(second)]).toEqual(["Done", ["deploy"]]);
  });

  test("without `continue` the turn has failed when recover() resolves, and nobody refused anything", async () => {
    const { request, store } = await cutAtApproval();
    const { app, chat, agent } = host(store, ["Done"]);
    await app.recover();
    expect((await store.read("c")).at(-1)).toMatchObject({ type: "turn.failed", error: { code: "interrupted" } });
    expect(await app.requests.answer(request.id, allow)).toBe(false);
    await chat.continue().text();
    expect(outline(agent.requests[0].messages)[2]).toMatch(/interrupted by a restart before it could start/);
    expect((await chat.events()).filter(({ type }) => type === "notice")).toEqual([]);
  });

  test("a turn that waits can be cancelled", async () => {
    const { turnId, store } = await cutAtApproval();
    const { app, chat } = host(store, []);
    await app.recover({ continue: true });
    await chat.cancel();
    expect([(await chat.turn(turnId).result).status, await app.requests.list()]).toEqual(["cancelled", []]);
  });

  test("an approver's hook is asked again, for the same request", async () => {
    const { turnId, request, store } = await cutAtApproval({ approve: never });
    const approve = vi.fn(() => allow);
    const second = host(store, [shell("deploy"), "Done"], { approve });
    await second.app.recover({ continue: true });
    await second.chat.turn(turnId).text();
    expect([approve.mock.calls.map(([{ id }]) => id), commandsOf(second)]).toEqual([[request.id], ["deploy"]]);
  });

  test("a host tool runs as soon as it is allowed, with the approver's input", async () => {
    const { tool, runs } = refundTool();
    const first = host(memoryStore(), [{ calls: [{ tool: "refund", input: { amount: 9 } }] }], { tools: [tool] });
    const { id } = first.chat.send("Go");
    const request = await nextRequest(first.app);
    const { app, chat, agent } = host(await end(first), ["Done"], { tools: [tool] });
    await app.recover({ continue: true });
    await app.requests.answer(request.id, { ...allow, input: { amount: 3 } });
    await chat.turn(id).text();
    expect([runs, outline(agent.requests[0].messages)[2]]).toEqual([[3], "tool: Refunded 3"]);
  });

  test("a read-only turn stays read-only, and a message behind it runs next", async () => {
    const first = host(memoryStore(), [{ text: "Half", hold: true }]);
    const turns = [first.chat.send("Go", { readOnly: true }), first.chat.send("Next")];
    await Promise.all([first.agent.waitForRequest(), turns[1].queued]);
    const second = host(await end(first), [shell("deploy"), "One", "Two"], { approve: () => allow });
    await second.app.recover({ continue: true });
    expect(await Promise.all(turns.map(({ id }) => second.chat.turn(id).text()))).toEqual(["One", "Two"]);
    expect(commandsOf(second)).toEqual([]);
  });

  test.each(["plan", "delegate"])("a team's worker goes on where it stopped, by %s", async (strategy) => {
    const task = { role: "coder", task: "Ship it" };
    const lead = ({ prompt, messages }) => {
      if (prompt.startsWith("Split")) return JSON.stringify({ tasks: [{ id: "a", ...task }] });
      const isDone = messages.some(({ role, text }) => role === "tool" && text === "Shipped");
      return isDone ? "Done" : { calls: [{ name: "delegate", input: task }] };
    };
    const work = ({ messages }) => {
      const next = ["build", "deploy"][messages.filter(({ role, isError }) => role === "tool" && !isError).length];
      return next ? shell(next) : "Shipped";
    };
    const options = () => ({
      providers: [
        team({
          id: "crew",
          strategy,
          planner: "fake",
          roles: { coder: { model: "fake-agent", description: "Codes" } },
        }),
        fakeModel(lead),
      ],
      policy: [{ effect: "command", match: "build", decision: "allow" }],
    });
    const first = host(memoryStore(), work, options());
    const { id } = first.chat.send("Go");
    const request = await nextRequest(first.app);
    const second = host(await end(first), work, options());
    await second.app.recover({ continue: true });
    expect(await second.app.requests.answer(request.id, allow)).toBe(true);
    expect([await second.chat.turn(id).text(), commandsOf(first, second)]).toEqual(["Done", ["build", "deploy"]]);
    expectWellFormed(await second.chat.events());
  });

  test("a check that was cut off runs again, and the agent is not asked again", async () => {
    const first = host(memoryStore(), ["Done"]);
    const command = "sleep 0.3";
    const turn = first.chat.send("Go", { check: { command } });
    await until(async () => (await first.chat.events()).some(({ activity }) => activity?.status === "running"));
    const second = host(await end(first), []);
    await second.app.recover({ continue: true });
    expect(await second.chat.turn(turn.id).result).toMatchObject({ text: "Done", check: { exitCode: 0 } });
  });
});

test("close() tells an agent's caller of an interruption", async () => {
  const { app, chat, agent } = host(memoryStore(), [{ hold: true }]);
  const turn = chat.send("Go");
  await agent.waitForRequest();
  await app.close();
  expect(await turn.result).toMatchObject({ status: "failed", error: { code: "interrupted" } });
});

test.each([
  ["writes", { text: "Let me", hold: true }, []],
  ["runs a tool", call("slow"), ["interrupted"]],
  ["waits for an approver", refund(), ["completed"]],
])("close() leaves a model's turn that %s, and the one behind it, for the next process", async (_, reply, statuses) => {
  const slow = vi.fn(never);
  const approve = vi.fn(never);
  const tools = [tool("slow", slow), refundTool().tool];
  const first = setUp([reply], { tools, approve });
  const turns = ["Go", "Next"].map((key) => first.chat.send(key, { key }));
  await until(async () => slow.mock.lastCall ?? approve.mock.lastCall ?? (await first.chat.events()).some(isDelta));
  await first.app.close();
  expect(await Promise.all(turns.map(async ({ result }) => (await result).error?.code))).toEqual([
    "interrupted",
    "closed",
  ]);

  const { app, chat } = setUp(({ prompt }) => `Did ${prompt}`, { store: first.store, tools, approve: () => allow });
  await app.recover();
  const [go, next] = await Promise.all(["Go", "Next"].map((key) => chat.send(key, { key }).result));
  expect([go.text, go.activities.map(({ status }) => status), next.text]).toEqual(["Did Go", statuses, "Did Next"]);
  expect(slow.mock.calls.length).toBeLessThan(2);
  expectWellFormed(await chat.events());
});

test("with no store, close() cancels a model's turn", async () => {
  const model = fakeModel([{ hold: true }]);
  const app = open({ providers: [model] });
  const turn = app.conversation().send("Go");
  await model.waitForRequest();
  await app.close();
  expect((await turn.result).status).toBe("cancelled");
});

test("recover() waits out a dead lease to close its requests, and does not wait for a live one", async () => {
  const first = host(memoryStore(), [shell("deploy")]);
  first.chat.send("Go");
  const request = await nextRequest(first.app);
  const beside = host(first.store, []);
  await beside.app.recover();
  expect(await beside.app.requests.list()).toEqual([request]);

  const store = await endings["a crash"](first);
  await store.acquire("c", 200);
  const { app } = host(store, []);
  await app.recover();
  expect(await app.requests.answer(request.id, allow)).toBe(false);
});

test("a turn that is cut off again and again fails in the end", async () => {
  const store = memoryStore();
  let turnId: string | undefined;
  for (let life = 0; life <= 10; life++) {
    const { app, chat, agent } = host(store, [{ hold: true }]);
    turnId ??= chat.send("Go").id;
    await Promise.all([app.recover({ continue: true }), agent.waitForRequest()]);
    await app.close();
  }
  const { app, chat } = host(store, []);
  await app.recover({ continue: true });
  expect((await chat.turn(turnId).result).error.code).toBe("interrupted");
});

test.each([{ continue: "yes" }, { resume: true }])("recover(%j) is refused", async (options) => {
  await expect(host(memoryStore(), []).app.recover(options)).rejects.toMatchObject({ code: "invalid-input" });
});

test("a timeout's cancel says that it was one, whether the turn ran, was queued or was not yet sent", async () => {
  const { chat, agent } = host(memoryStore(), [{ hold: true }]);
  const timedOut = new DOMException("Too slow", "TimeoutError");
  const stops = [new AbortController(), new AbortController()];
  const turns = [...stops.map(({ signal }) => signal), AbortSignal.abort(timedOut), AbortSignal.abort()].map((signal) =>
    chat.send("Go", { signal }),
  );
  await Promise.all([agent.waitForRequest(), turns[1].queued]);
  stops[1].abort(timedOut);
  await turns[1].result;
  stops[0].abort(timedOut);
  for (const turn of turns.slice(0, 3)) await expect(turn.text()).rejects.toThrow("timed out");
  const results = await Promise.all(turns.map(({ id }) => chat.turn(id).result));
  expect(results.map(({ reason }) => reason)).toEqual(["timeout", "timeout", "timeout", "cancelled"]);
});
