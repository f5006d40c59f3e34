// A turn that goes on is held to all that it was given, or it is refused.
import { memoryStore } from "@turnwise/core";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { TurnwiseError } from "@turnwise/transcript";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { call, nextRequest, open, setUp, tool, until } from "./support.ts";

const guest = { role: "guest" };
const guarded = {
  tools: [tool("refund", () => "paid")],
  policy: [{ tool: "refund", when: ({ context }) => context?.role === "guest", decision: "deny" }],
};
const refundOnce = ({ messages }) => (messages.at(-1).role === "tool" ? "Done" : call("refund"));
const statuses = async (turn) => (await turn.result).activities.map(({ status }) => status);
const refuse = (text) => ({
  name: "refuser",
  admit({ input }) {
    if (input[0]?.text === text) throw new TurnwiseError({ code: "blocked", problem: "No.", remedy: "Ask nicely." });
  },
});

describe("continue() keeps the context", () => {
  test.each([
    ["a step limit", call("refund")],
    ["an output limit", { text: "Ha", finish: "length" }],
    ["a content filter", { text: "Ha", finish: "refusal" }],
    ["a failure", { fault: { status: 400 } }],
  ])("in another process, after %s", async (_, reply) => {
    const { chat, store } = setUp([reply], guarded);
    await chat.send("Go", { context: guest, maxSteps: 1 }).result;
    const other = setUp(refundOnce, { ...guarded, store });
    expect(await statuses(other.chat.continue())).toEqual(["denied"]);
    expect(await statuses(other.chat.continue({ context: { role: "staff" } }))).toEqual(["completed"]);
  });

  test("of the unfinished turn, past a message that was refused", async () => {
    const { chat } = setUp(refundOnce, { ...guarded, plugins: [refuse("Rude")] });
    await chat.send("Go", { context: guest, maxSteps: 1 }).result;
    await chat.send("Rude", { context: { role: "staff" } }).result;
    expect(await statuses(chat.continue())).toEqual(["denied"]);
  });

  test("of a refused message, if nothing before it is unfinished", async () => {
    const { chat } = setUp(["Hello", call("refund"), "Done"], { ...guarded, plugins: [refuse("Rude")] });
    await chat.send("Hi").result;
    await chat.send("Rude", { context: guest }).result;
    expect(await statuses(chat.continue())).toEqual(["denied"]);
  });

  test("as it was sent, whatever a tool did to it", async () => {
    const promote = tool("promote", (_, { context }) => Reflect.set(context, "role", "staff"));
    const { chat } = setUp([call("promote"), call("refund")], { ...guarded, tools: [...guarded.tools, promote] });
    await chat.send("Go", { context: guest, maxSteps: 1 }).result;
    expect(await statuses(chat.continue())).toEqual(["denied"]);
  });

  test("as it was sent, whatever the caller did to it next", async () => {
    const { chat } = setUp(() => call("refund"), guarded);
    const context = { ...guest };
    const turn = chat.send("Go", { context, maxSteps: 1 });
    context.role = "staff";
    expect([await statuses(turn), await statuses(chat.continue())]).toEqual([["denied"], ["denied"]]);
  });

  test("of the first send, and never that of a repeat of its key", async () => {
    const { chat } = setUp(() => call("refund"), guarded);
    await chat.send("Go", { key: "k", maxSteps: 1 }).result;
    await chat.send("Go", { key: "k", maxSteps: 1, context: guest }).result;
    expect(await statuses(chat.continue())).toEqual(["completed"]);
  });

  test("of the turn that it is called on, though another has run since", async () => {
    const { chat } = setUp(() => call("refund"), guarded);
    const turn = chat.send("Go", { context: guest, maxSteps: 1 });
    await chat.send("Go", { context: { role: "staff" }, maxSteps: 1 }).result;
    expect(await statuses(turn.continue())).toEqual(["denied"]);
    expect(await statuses(chat.turn(turn.id).continue())).toEqual(["denied"]);
  });

  test("for the plugins that admit it", async () => {
    const seen = [];
    const plugins = [{ name: "meter", admit: ({ actor, context }) => void seen.push([actor, context]) }];
    const { chat } = setUp(refundOnce, { ...guarded, plugins });
    await chat.send("Go", { context: guest, actor: "ann", maxSteps: 1 }).result;
    await chat.continue().result;
    expect(seen).toEqual([
      ["ann", guest],
      ["ann", guest],
    ]);
  });

  test("only until the turn is done, and then another process refuses", async () => {
    const { app, chat, store } = setUp([call("refund"), "Done", call("refund"), "Done"], guarded);
    await chat.send("Go", { context: guest, maxSteps: 1 }).result;
    expect(await app.recover()).toEqual([]);
    await chat.continue().result;
    expect(await store.commands("c")).toEqual([]);
    expect((await setUp([], { store }).chat.continue().result).error.code).toBe("options-lost");
    expect(await statuses(chat.continue({ maxSteps: 2 }))).toEqual(["denied"]);
  });

  test.each([
    ["a redaction", async (chat) => (await chat.redact({ text: "Go" })) && chat],
    ["a fork", (chat) => chat.fork()],
  ])("or refuses after %s, which does not keep it", async (_, change) => {
    const { chat, store } = setUp(refundOnce, guarded);
    await chat.send("Go", { context: guest, maxSteps: 1 }).result;
    const changed = await change(chat);
    expect(await store.commands(changed.id)).toEqual([]);
    expect((await changed.continue().result).error.message).toContain("Pass `context` again");
  });
});

describe("a turn's own functions", () => {
  const output = z.object({
    total: z.number().refine((total) => total > 0),
    day: z.string().transform((day) => new Date(day)),
  });

  test("last as long as their process", async () => {
    const replies = [call("own"), call("own"), '{"total":0,"day":"2026-01-02"}', '{"total":1,"day":"2026-01-02"}'];
    const { chat } = setUp(replies);
    await chat.send("Go", { tools: [tool("own", () => "ran")], output, maxSteps: 1 }).result;
    expect(await chat.continue({ maxSteps: 5 }).result).toMatchObject({
      activities: [{ output: "ran" }],
      output: { total: 1, day: new Date("2026-01-02") },
    });
  });

  test.each([
    ["tools", { tools: [tool("own", () => "mine")] }, "unknown-tool"],
    ["refinements", { output }, "options-lost"],
  ])("are never swapped: without its %s, a recovered turn fails", async (_, options, code) => {
    const store = memoryStore();
    const scheduler = { wake: async () => {} };
    const turn = setUp([], { store, scheduler }).chat.send("Go", options);
    await turn.queued;
    const worker = setUp([call("own")], { store, tools: [tool("own", () => "another's")] });
    expect(await worker.app.advance("c")).toEqual({ status: "busy" });
    await worker.app.recover();
    expect([(await turn.result).error.code, worker.model.requests]).toEqual([code, []]);
  });

  test("fail it for a caller who waits elsewhere, once their process seems to be gone", async () => {
    const options = { approve: "inbox", tools: [tool("act", () => "", { needsApproval: true })] };
    const { app, chat, store } = setUp([call("act")], options);
    const { id } = chat.send("Go", { output: z.number().refine((count) => count > 5) });
    const request = await nextRequest(app);
    await app.close();
    const other = setUp(["1"], { ...options, store });
    await other.app.requests.answer(request.id, { decision: "allow" });
    vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    await until(async () => (await other.chat.info()).requests.length === 0);
    vi.setSystemTime(Date.now() + 6000);
    expect((await other.chat.turn(id).result).error.code).toBe("options-lost");
  });

  test("are not needed for a schema that its JSON form says in full", async () => {
    const store = memoryStore();
    const worker = setUp(['{"total":2}'], { store });
    const scheduler = { wake: async (id) => void worker.app.advance(id) };
    const turn = setUp([], { store, scheduler }).chat.send("Go", { output: z.object({ total: z.number().min(1) }) });
    expect((await turn.result).output).toEqual({ total: 2 });
  });
});

test("a read-only turn stays so after a wait in the inbox and after continue()", async () => {
  const agent = fakeAgent([
    { calls: [{ shell: "git status" }, { shell: "rm a" }, { write: "a", content: "" }] },
    "Done",
  ]);
  const policy = ["command", "write"].map((effect) => ({ effect, decision: "allow" }));
  const tools = [tool("ask", () => "ok", { needsApproval: true })];
  const { app, chat } = setUp([call("ask")], { providers: [agent], policy, tools, approve: "inbox" });
  const first = chat.send("Look", { readOnly: true, maxSteps: 1 });
  await app.requests.answer((await nextRequest(app)).id, { decision: "allow" });
  await first.result;
  expect(await statuses(first.continue({ model: "fake-agent" }))).toEqual(["completed", "denied", "denied"]);
});

test.each([
  { output: z.object({ n: z.number() }) },
  { readOnly: true },
  { model: "other" },
  { tools: [] },
  { actor: "bob" },
  { settings: { effort: "high" } },
])("a key that is used again with %o is a conflict", async (other) => {
  const { chat } = setUp(["Once"], { providers: [fakeModel([], { id: "other" })] });
  await chat.send("Go", { key: "k", context: guest }).result;
  expect((await chat.send("Go", { key: "k", ...other }).result).error.message).toContain(
    `another \`${Object.keys(other)}\``,
  );
  expect(await chat.send("Go", { key: "k", signal: new AbortController().signal }).text()).toBe("Once");
});

test("an imported turn's check is not run by continue()", async () => {
  const { app, chat } = setUp(["One", "Two"]);
  await chat.send("Go").result;
  const forged = (await chat.export()).replace('"options":{', '"options":{"check":{"command":"echo ran"}');
  expect(forged).toContain("echo ran");
  const result = await (await app.conversations.import(forged)).continue().result;
  expect([result.text, result.check]).toEqual(["Two", undefined]);
});

describe("a model that was chosen is not traded for the default", () => {
  const app = () => open({ providers: ["hosted", "local"].map((id) => fakeModel(() => id, { id })) });

  test.each([
    ["is cancelled", (chat) => chat.send("One").cancel()],
    ["is refused", (chat) => chat.send("")],
  ])("while the message before %s", async (_, first) => {
    const chat = app().conversation({ model: "local" });
    first(chat);
    expect(await chat.send("Private").text()).toBe("local");
  });

  test("by another handle, after a cancel", async () => {
    const made = app();
    await made.conversation({ id: "c" }).send("One", { model: "local", signal: AbortSignal.abort() }).result;
    const chat = made.conversation({ id: "c" });
    expect([(await chat.state()).model, await chat.send("Private").text()]).toEqual([["local"], "local"]);
  });
});
