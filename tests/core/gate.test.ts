import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStore, Orchestrator, TurnwiseError } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { askUser, defineTool, toolResult } from "@turnwise/tools";
import { fileTools } from "@turnwise/tools/fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { call, never, nextRequest, open, refund, refundTool, setUp, tool, until } from "./support.ts";

const allow = () => ({ decision: "allow" });

describe("the gate", () => {
  test.each([
    ["runs what the hook allows", { approve: allow }, 5, [5], "Refunded 5"],
    [
      "passes on the reason for a denial",
      { approve: () => ({ decision: "deny", reason: "Too soon" }) },
      5,
      [],
      /denied by the user.*Too soon/,
    ],
    ["denies with no hook", {}, 5, [], /nobody could be asked/],
    [
      "denies when the hook throws",
      { approve: () => Promise.reject(new Error("down")) },
      5,
      [],
      /nobody could be asked/,
    ],
    ["denies when the hook answers nonsense", { approve: () => true }, 5, [], /nobody could be asked/],
    ["denies at the timeout", { approve: never, approvalTimeoutMs: 20 }, 5, [], /in time/],
    ["denies at the inbox's timeout", { approve: "inbox", approvalTimeoutMs: 20 }, 5, [], /in time/],
    ["validates before it asks", { approve: allow }, 5000, [], /Invalid arguments for refund: amount: Too big/],
    ["runs edited input", { approve: () => ({ decision: "allow", input: { amount: 1 } }) }, 5, [1], "Refunded 1"],
    [
      "validates edited input",
      { approve: () => ({ decision: "allow", input: { amount: 5000 } }) },
      5,
      [],
      /changed the input. Invalid/,
    ],
    [
      "decides edited input again",
      {
        approve: () => ({ decision: "allow", input: { amount: 99 } }),
        policy: [{ tool: "refund", when: ({ input }) => input.amount > 50, decision: "deny", name: "big" }],
      },
      5,
      [],
      /rule "big"/,
    ],
    ["lets a rule allow", { policy: [{ tool: "refund", decision: "allow" }] }, 5, [5], "Refunded 5"],
  ])("%s", async (_, options, amount, ran, told) => {
    const { tool, runs } = refundTool();
    const { chat, model } = setUp([refund(amount), "ok"], { tools: [tool], ...options });
    expect((await chat.send("Go").result).status).toBe("completed");
    expect(runs).toEqual(ran);
    expect(model.requests[1].results[0].text).toMatch(told);
    expect((await chat.state()).requests).toEqual([]);
  });

  test("names the remedy when nobody can be asked", async () => {
    const { chat } = setUp([refund(), "ok"], { tools: [refundTool().tool] });
    await chat.send("Go").result;
    expect((await chat.events()).find(({ type }) => type === "notice").message).toContain('approve: "inbox"');
  });

  test("remembers a grant for its conversation alone, and not in a fork", async () => {
    let asked = 0;
    const approve = () => ({ decision: "allow", remember: ++asked > 0 });
    const { app, chat } = setUp(({ results }) => (results.length ? "ok" : refund()), {
      tools: [refundTool().tool],
      approve,
    });
    await chat.send("One").result;
    expect((await chat.send("Two").result).activities[0].verdict.by).toBe("grant");
    await app.chat("Elsewhere");
    await (await chat.fork()).send("Forked").result;
    expect(asked).toBe(3);
  });

  test("has `running` in the store before a tool starts", async () => {
    const store = memoryStore();
    const look = tool("look", async () => (await store.read("c")).at(-1).activity.status);
    const { chat } = setUp([call("look"), "ok"], { store, tools: [look] });
    expect((await chat.send("Go").result).activities[0].output).toBe("running");
  });

  test.each([
    ["an unknown tool", call("nope"), /no tool named "nope". The tools are: boom/],
    ["arguments that are not JSON", call("boom", '{"a":'), /not a valid JSON object/],
    ["a thrown error", call("boom"), /^Bang$/],
    ["a timeout", call("slow"), /stopped after 20 ms/],
    ["a result that is not JSON", call("cyclic"), /circular/],
    ["arguments that miss a JSON Schema", call("typed", { n: "1" }), /n: .*number/],
  ])("gives the model %s as a result", async (_, reply, told) => {
    const loop = {};
    loop.loop = loop;
    const tools = [
      tool("boom", () => Promise.reject(new Error("Bang"))),
      tool("slow", never, { timeoutMs: 20 }),
      tool("cyclic", () => loop),
      tool("typed", never, { input: { type: "object", properties: { n: { type: "number" } } } }),
    ];
    const { chat, model } = setUp([reply, "ok"], { tools });
    expect(await chat.send("Go").text()).toBe("ok");
    expect(model.requests[1].results).toMatchObject([{ isError: true, text: expect.stringMatching(told) }]);
  });

  test("runs a step's calls side by side, with progress and images, and reports them in the calls' order", async () => {
    const { promise, resolve } = Promise.withResolvers();
    const image = { type: "image", mediaType: "image/png", data: "AAAA" };
    const tools = [
      tool("first", () => promise),
      tool("second", (_, { progress }) => {
        progress("50%");
        setTimeout(resolve, 5, "one");
        return toolResult({ output: "two", attachments: [image] });
      }),
    ];
    const { chat, model } = setUp([{ calls: [{ name: "first" }, { name: "second" }] }, "ok"], { tools });
    const events = await Array.fromAsync(chat.send("Go"));
    expect(events).toContainEqual(expect.objectContaining({ type: "activity.delta", field: "output", text: "50%" }));
    expect(model.requests[1].results).toMatchObject([{ text: "one" }, { text: "two", attachments: [image] }]);
  });

  test("cuts a huge result and says so", async () => {
    const { chat, model } = setUp([call("dump"), "ok"], { tools: [tool("dump", () => "x".repeat(5_000_000))] });
    await chat.send("Go").result;
    expect(model.requests[1].results[0].text).toMatch(/^x{400000}\n\[Cut: the result had 5000000/);
  });

  test.each([
    [{ name: "two words" }, /name that models refuse/],
    [{ input: { type: "string" } }, /does not take an object/],
    [{ input: { "~standard": { version: 1, vendor: "old", validate: (value) => ({ value }) } } }, /inputSchema/],
  ])("defineTool refuses %o", (change, message) => {
    expect(() => defineTool({ name: "a", description: "", execute: never, ...change })).toThrow(message);
  });
});

function folderWith(files: Record<string, string>) {
  const cwd = mkdtempSync(join(tmpdir(), "gate-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  return cwd;
}

describe("what the gate keeps out", () => {
  test.each(["deny", "ask"])(
    "the diff of a file whose reading is ruled %s, though the edit goes ahead",
    async (decision) => {
      const cwd = folderWith({ "plan.txt": "HIDDEN\n", "open.txt": "SHOWN\n" });
      const calls = ["plan.txt", "open.txt"].map((path) => call("fs_write", { path, content: "new\n" }));
      const policy = [{ effect: "read", match: "plan.txt", decision }];
      const { app } = setUp([...calls, "ok"], { tools: fileTools(), approve: allow, policy });
      const chat = app.conversation({ cwd });
      await chat.send("Go").result;
      expect((await chat.export()).match(/HIDDEN|SHOWN/g)).toEqual(expect.arrayContaining(["SHOWN"]));
      expect(await chat.export()).not.toContain("HIDDEN");
      expect(readFileSync(join(cwd, "plan.txt"), "utf8")).toBe("new\n");
    },
  );

  const before = "version 1\nauthor ann@example.com\n";
  const writes = [
    ["in the value's place", "version 2\nauthor [redacted email]\n", "failed"],
    ["on a line that changed too", "version 1\nby [redacted email]\n", "failed"],
    ["of a masked key", "version 1\nauthor [redacted]\n", "failed"],
    ["as new text", "version 2\nauthor ann@example.com\nWe print [redacted email] there.\n", "completed"],
  ];
  test.each(writes)("a placeholder %s, from a host tool and from an agent", async (_, content, status) => {
    const cwd = folderWith({ "a.txt": before });
    const shell = `cat > a.txt <<'END'\n${content}END`;
    const providers = [
      fakeAgent([{ calls: [{ write: "a.txt", content }] }, { calls: [{ shell }] }, "ok"]),
      fakeModel([call("fs_write", { path: "a.txt", content }), "ok"]),
    ];
    const app = open({ providers, tools: fileTools(), plugins: [governance({ pii: "redact" })], approve: allow });
    const statuses = [];
    for (const { id: model } of providers) {
      const { activities } = await app.conversation({ cwd, model }).send("Go").result;
      statuses.push(...activities.map((activity) => activity.status));
    }
    expect(statuses).toEqual([status, status, status]);
    expect(readFileSync(join(cwd, "a.txt"), "utf8")).toBe(status === "failed" ? before : content);
  });

  test("a blocked result, of a call that is still logged as completed", async () => {
    const tools = [tool("look", () => "ann@example.com")];
    const { chat } = setUp([call("look"), "ok"], { tools, plugins: [governance({ pii: "block" })] });
    const { status, error, activities } = await chat.send("Go").result;
    expect([status, error.code]).toEqual(["failed", "blocked"]);
    expect(activities).toMatchObject([
      { status: "completed", withheld: true, output: expect.stringMatching(/withheld.*rule "email"/) },
    ]);
    expect(await chat.export()).not.toContain("ann@");
  });

  test("a secret file, and says how to open it", async () => {
    const agent = fakeAgent([{ calls: [{ read: ".env" }] }, "ok"]);
    const { activities } = await open({ providers: [agent], policy: [{ decision: "allow" }] })
      .conversation()
      .send("Go").result;
    expect(activities).toMatchObject([
      { status: "denied", verdict: { rule: "secret files" }, output: expect.stringContaining("rule that names it") },
    ]);
  });
});

describe("a tool's limits", () => {
  test.each([Infinity, 2 ** 31, 2 ** 53, 5000.5])("a timeout of %d ms lets it finish", async (timeoutMs) => {
    const slow = tool("slow", () => new Promise((resolve) => setTimeout(resolve, 20, "done")), { timeoutMs });
    const { activities } = await setUp([call("slow"), "ok"], { tools: [slow] }).chat.send("Go").result;
    expect(activities).toMatchObject([{ status: "completed", output: "done" }]);
  });

  test.each([Number.NaN, -1, "5"])("a timeout of %j is refused", (timeoutMs) => {
    expect(() => tool("slow", never, { timeoutMs })).toThrow(expect.objectContaining({ code: "invalid-config" }));
  });

  test.each([
    [200, "object"],
    [201, "string"],
    [100_000, "string"],
  ])("a result %d deep is kept as %s, and can be imported", async (depth, type) => {
    const deep = tool("deep", () => JSON.parse(`${"[".repeat(depth)}1${"]".repeat(depth)}`));
    const { app, chat } = setUp([call("deep"), "ok"], { tools: [deep] });
    const { activities } = await chat.send("Go").result;
    expect(typeof activities[0].output).toBe(type);
    await expect(app.conversations.import(await chat.export())).resolves.toBeDefined();
  });

  test.each([
    ["allow", true],
    ["deny", false],
  ])("an action that comes up while it runs is put to the approver: %s", async (decision, isAllowed) => {
    const action = { effect: "network", target: "localhost", private: true };
    const twice = async (_, { authorize }) => [await authorize(action), isAllowed && (await authorize(action))];
    const approve = vi.fn(() => ({ decision }));
    const { chat } = setUp([call("get"), "ok"], {
      tools: [tool("get", twice)],
      approve,
      policy: [{ decision: "allow" }],
    });
    expect((await chat.send("Go").result).activities[0].output).toEqual([isAllowed, isAllowed]);
    expect(approve.mock.calls.map(([request]) => request.actions)).toEqual([[action]]);
  });
});

describe("the inbox", () => {
  test("holds a turn without a lease, across close(), until any process answers, once", async () => {
    const store = memoryStore();
    const { tool, runs } = refundTool();
    const options = { store, tools: [tool], approve: "inbox" };
    const first = new Orchestrator({ ...options, providers: [fakeModel([refund()])] });
    const turn = first.conversation({ id: "c", owner: "ada" }).send("Go");
    const request = await nextRequest(first);
    await store.release(await until(() => store.acquire("c", 1000)));
    await first.close();
    expect((await turn.result).error.code).toBe("closed");

    const second = open({ ...options, providers: [fakeModel(["Done"])] });
    expect(await second.requests.list({ owner: "bob" })).toEqual([]);
    expect(await second.requests.list({ owner: "ada" })).toMatchObject([
      { id: request.id, tool: "refund", input: { amount: 5 } },
    ]);
    const answers = [
      second.requests.answer(request.id, { decision: "allow", actor: "ada" }),
      second.requests.answer(request.id, { decision: "deny" }),
    ];
    expect(await Promise.all(answers)).toEqual([true, false]);
    expect(await second.conversation({ id: "c" }).turn(turn.id).text()).toBe("Done");
    expect(runs).toEqual([5]);
    expect(await second.requests.answer("nonsense", { decision: "allow" })).toBe(false);
  });

  test("lets a process with no providers answer, and the sender goes on", async () => {
    const { chat, store } = setUp([refund(), "Done"], { tools: [refundTool().tool], approve: "inbox" });
    const turn = chat.send("Go");
    const desk = open({ providers: [], store });
    await desk.requests.answer((await nextRequest(desk)).id, { decision: "allow" });
    expect(await turn.result).toMatchObject({ text: "Done", activities: [{ status: "completed" }] });
  });

  test("answers parallel calls one by one, running each once", async () => {
    const { tool, runs } = refundTool();
    const { app, chat } = setUp([{ calls: [1, 2, 3].flatMap((amount) => refund(amount).calls) }, "Done"], {
      tools: [tool],
      approve: "inbox",
    });
    const turn = chat.send("Go");
    await until(async () => (await app.requests.list()).length === 3);
    for (const { id, input } of await app.requests.list())
      await app.requests.answer(id, { decision: input.amount === 2 ? "deny" : "allow" });
    await turn.result;
    expect(runs).toEqual([1, 3]);
    expect((await chat.events()).filter(({ type }) => type === "request.opened")).toHaveLength(3);
  });

  test("withdraws a request when its turn is cancelled", async () => {
    const { app, chat } = setUp([refund()], { tools: [refundTool().tool], approve: "inbox" });
    const turn = chat.send("Go");
    const { id } = await nextRequest(app);
    await chat.cancel();
    expect(await turn.result).toMatchObject({ status: "cancelled", activities: [{ status: "cancelled" }] });
    expect([await app.requests.list(), await app.requests.answer(id, { decision: "allow" })]).toEqual([[], false]);
  });

  test("carries ask_user's question and its answer", async () => {
    const { app, chat, model } = setUp([call("ask_user", { question: "Which?", options: ["A", "B"] }), "ok"], {
      tools: [askUser()],
      approve: "inbox",
    });
    const turn = chat.send("Go");
    const request = await nextRequest(app);
    expect(request.questions).toEqual([{ text: "Which?", options: [{ label: "A" }, { label: "B" }] }]);
    await app.requests.answer(request.id, { decision: "allow", answers: [["B"]] });
    await turn.result;
    expect(model.requests[1].results[0].text).toBe("B");
  });
});

describe("app.tools and app.audit", () => {
  test("a direct call takes the same gate, and every call is audited", async () => {
    const { tool: refunds, runs } = refundTool();
    const approve = ({ input }) => ({ decision: input.amount > 5 ? "deny" : "allow", actor: "boss" });
    const { app, chat } = setUp([refund(1), "ok"], {
      tools: [refunds, tool("other", never)],
      toolSets: { billing: ["refund"] },
      approve,
    });
    expect(app.tools.schema("billing")).toMatchObject([{ name: "refund", inputSchema: { required: ["amount"] } }]);
    await chat.send("Go", { actor: "ada" }).result;
    await chat.fork();
    expect(await app.tools.execute("refund", { amount: 9 }, { actor: "bob" })).toMatchObject({ status: "denied" });
    expect(await app.tools.execute("refund", { amount: 2 })).toMatchObject({
      status: "completed",
      output: "Refunded 2",
    });
    expect(await app.tools.execute("refund", { amount: 5000 })).toMatchObject({ status: "failed" });
    expect(runs).toEqual([1, 2]);
    expect((await app.conversations.list()).items).toHaveLength(2);

    expect((await app.audit.list({ actor: "ada" })).items).toMatchObject([
      {
        tool: "refund",
        input: { amount: 1 },
        decision: "allow",
        by: "hook",
        approver: "boss",
        status: "completed",
        durationMs: expect.any(Number),
      },
    ]);
    expect((await app.audit.list({ decision: "deny" })).items).toMatchObject([{ actor: "bob" }]);
    const first = await app.audit.list({ limit: 3 });
    expect([first.items.length, (await app.audit.list({ cursor: first.cursor })).items.length]).toEqual([3, 1]);
    expect((await Array.fromAsync(app.audit.export())).map((line) => JSON.parse(line).input.amount).sort()).toEqual([
      1, 2, 5000, 9,
    ]);
  });
});

test("a turn that was answered during an outage of the store goes on once it is back", async () => {
  const store = memoryStore();
  const { tool, runs } = refundTool();
  const options = { store, tools: [tool], approve: "inbox" };
  const first = open({ ...options, providers: [fakeModel([refund()])] });
  first.conversation({ id: "c" }).send("Go");
  const { id } = await nextRequest(first);
  await first.close();

  vi.spyOn(store, "acquire").mockRejectedValueOnce(
    new TurnwiseError({ code: "store-unavailable", problem: "Down.", remedy: "Wait." }),
  );
  await open({ ...options, providers: [fakeModel(["Done"])] }).requests.answer(id, { decision: "allow" });
  await until(async () => (await store.get("c")).status === "idle");
  expect(runs).toEqual([5]);
});
