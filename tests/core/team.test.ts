import { memoryStore } from "@turnwise/core";
import { codingTeam, router, team } from "@turnwise/core/team";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { call, nextRequest, open, outline, tool, until } from "./support.ts";

const delegate = (...tasks) => ({ calls: tasks.map(([role, task]) => ({ name: "delegate", input: { role, task } })) });
const lead =
  (...tasks) =>
  ({ results }) =>
    results.length ? results.map(({ text }) => text).join(" + ") : delegate(...tasks);
const plan = (...tasks) =>
  JSON.stringify({ tasks: tasks.map(([id, ...dependsOn]) => ({ id, role: "writer", task: `do ${id}`, dependsOn })) });

function crew(plannerScript, workerScript, teamOptions = {}, options = {}) {
  const planner = fakeModel(plannerScript, { id: "lead" });
  const worker = fakeModel(workerScript, { id: "hand" });
  const agent = fakeAgent(({ results }) =>
    results.length ? `ran: ${results[0].text}` : { calls: [{ shell: "make" }] },
  );
  const roles = {
    writer: { model: "hand", description: "Writes", instructions: "Write." },
    builder: { model: "fake-agent", description: "Builds" },
  };
  const app = open({
    providers: [team({ id: "crew", planner: "lead", roles, ...teamOptions }), planner, worker, agent],
    ...options,
  });
  return { app, planner, worker, agent, chat: app.conversation({ id: "c" }) };
}

describe("delegation", () => {
  test("runs models and agents under one inbox, nests their events and rolls up their usage", async () => {
    const { app, chat } = crew(lead(["writer", "docs"], ["builder", "build"]), ["Written"], {}, { approve: "inbox" });
    const turn = chat.send("Ship it");
    const request = await nextRequest(app);
    expect(request).toMatchObject({ agent: "builder", actions: [{ target: "make" }] });
    expect((await app.tasks.get(turn.id)).status).toBe("waiting");
    await app.requests.answer(request.id, { decision: "allow" });

    expect(await turn.result).toMatchObject({ text: "Written + ran: Done.", usage: { inputTokens: 50 } });
    expect(
      (await Array.fromAsync(turn))
        .filter(({ type }) => type === "content.delta")
        .map(({ text }) => text)
        .join(""),
    ).toBe("Written + ran: Done.");
    expect((await app.tasks.list()).items).toMatchObject([
      {
        text: "Ship it",
        status: "completed",
        model: "crew",
        children: [
          { name: "writer", text: "docs", model: "hand" },
          { name: "builder", usage: { inputTokens: 20 } },
        ],
      },
    ]);
    expect((await app.audit.list({ tool: "bash" })).items).toMatchObject([{ nested: true, decision: "allow" }]);
  });

  test("gives the planner a worker's failure as a result", async () => {
    const { chat } = crew(lead(["writer", "a"]), [{ fault: { status: 401 } }]);
    expect(await chat.send("Go").text()).toMatch(/^writer failed: /);
  });

  test("holds workers to its concurrency, and cancel stops them all", async () => {
    const { chat, worker } = crew(
      lead(...["a", "b", "c", "d", "e"].map((task) => ["writer", task])),
      () => ({ text: "x", hold: true }),
      { concurrency: 2 },
    );
    const turn = chat.send("Go");
    await worker.waitForRequest(2);
    await until(
      async () => (await chat.state()).turns[0].entries.filter(({ trail }) => trail?.entries.length).length === 2,
    );
    await turn.cancel();
    expect((await turn.result).activities.map(({ status }) => status)).toEqual(Array(5).fill("cancelled"));
    expect(worker.requests.map(({ signal }) => signal.aborted)).toEqual([true, true]);
  });

  test.each([
    ["workers", { limits: { workers: 1 } }, /^ok \+ writer was not started: the limit/],
    ["tokens", { limits: { tokens: 20 } }, /^ok \+ writer failed: The team has spent its 20 tokens/],
  ])("stops at its limit on %s and still answers", async (_, limits, answer) => {
    const { chat } = crew(lead(["writer", "a"], ["writer", "b"]), () => "ok", { concurrency: 1, ...limits });
    expect(await chat.send("Go").text()).toMatch(answer);
  });

  test("starts no worker once memory is low, and answers with what is finished", async () => {
    const memory = vi.spyOn(process, "availableMemory").mockReturnValue(2 ** 33);
    onTestFinished(() => memory.mockRestore());
    const { chat } = crew(lead(["writer", "a"], ["writer", "b"]), () => memory.mockReturnValue(1000) && "ok", {
      concurrency: 1,
    });
    expect(await chat.send("Go").text()).toMatch(
      /^ok \+ writer was not started, because this machine is low on memory/,
    );
  });

  test("ends a team that has itself as a role", async () => {
    const { chat } = crew(lead(["again", "x"]), [], { roles: { again: { model: "crew", description: "Recurses" } } });
    expect(await chat.send("Go").text()).toContain("nested 4 deep");
  });

  test("answers with the reports if the planner is lost after they are in", async () => {
    const { chat } = crew([delegate(["writer", "a"]), { fault: { status: 401 } }], ["The report"]);
    expect(await chat.send("Go").text()).toBe("**writer**\n\nThe report");
  });

  test("answers with the reports alone if the planner is cut off in mid-sentence", async () => {
    const { chat } = crew([delegate(["writer", "a"]), { text: "In sum", fault: "cut" }], ["The report"]);
    expect(await chat.send("Go").text()).toBe("**writer**\n\nThe report");
  });

  test("mends an answer's shape without doing the work again", async () => {
    const script = [delegate(["writer", "a"]), { fault: { status: 401 } }, '{"done":true}'];
    const { chat, planner, worker } = crew(script, ["The report"]);
    expect((await chat.send("Go", { output: { type: "object" } }).result).output).toEqual({ done: true });
    expect([planner.requests[2].tools, worker.requests.length]).toEqual([[], 1]);
  });

  test("hands a steering message to the planner, and not to a worker", async () => {
    const { chat, planner, worker } = crew([delegate(["writer", "a"]), "Done"], [{ text: "ok", hold: true }]);
    const turn = chat.send("Go");
    await worker.waitForRequest();
    await turn.steer("Be brief");
    worker.release();
    expect([await turn.text(), planner.requests[1].prompt, worker.requests.length]).toEqual(["Done", "Be brief", 1]);
  });

  test("works with an agent as the planner, over several turns", async () => {
    const boss = fakeAgent(lead(["writer", "a"]), { id: "boss" });
    const roles = { writer: { model: "fake", description: "Writes" } };
    const chat = open({
      providers: [team({ id: "crew", planner: "boss", roles }), boss, fakeModel(["One", "Two"])],
    }).conversation();
    expect([await chat.send("first").text(), await chat.send("second").text()]).toEqual(["One", "Two"]);
    expect(outline(boss.requests[2].messages)).toEqual([
      "user: first",
      "assistant: delegate()",
      "tool: One",
      "assistant: One",
      "user: second",
    ]);
  });

  test("lists its roles, which can be talked to", async () => {
    const { app, worker } = crew([], () => "Hello");
    expect((await app.models.list()).filter(({ kind }) => kind === "role").map(({ reference }) => reference)).toEqual([
      "crew/planner",
      "crew/writer",
      "crew/builder",
    ]);
    expect((await app.models.chat("writer", "Hi")).text).toBe("Hello");
    expect(await app.chat("Hi", { model: "crew/writer" })).toBe("Hello");
    expect(worker.requests.map(({ instructions }) => instructions)).toEqual(["Write.", "Write."]);
  });
});

describe("planning first", () => {
  const planned = { strategy: "plan" };

  test("runs tasks after those that they depend on, then answers from the reports", async () => {
    const { chat, worker, planner } = crew(
      [plan(["c", "a", "b"], ["a"], ["b"]), "All done"],
      ({ prompt }) => `did ${prompt[3]}`,
      planned,
    );
    expect(await chat.send("Go").text()).toBe("All done");
    expect(worker.requests[2].prompt).toBe('do c\n\nResult of the task "a":\ndid a\n\nResult of the task "b":\ndid b');
    expect(outline(planner.requests[0].messages)[0]).toBe("user: Go");
    expect(outline(planner.requests[1].messages)).toContain("tool: did c");
    expect((await chat.state()).plan.map(({ status }) => status)).toEqual(["completed", "completed", "completed"]);
  });

  test("takes a plan with fields that nobody asked for", async () => {
    const { chat, worker } = crew([plan(["a"]).replace("{", '{"status":"ok",'), "Team"], ["ok"], planned);
    expect([await chat.send("Go").text(), worker.requests.length]).toEqual(["Team", 1]);
  });

  test("gives a worker three rounds of tools, then asks what it has", async () => {
    let rounds = 0;
    const { chat, planner } = crew([plan(["a"]), "ok"], () => ({ text: `after ${rounds}`, ...call("dig") }), planned, {
      tools: [tool("dig", () => ++rounds)],
    });
    await chat.send("Go").result;
    expect([rounds, planner.requests[1].results.at(-1).text]).toEqual([
      3,
      "[Unfinished: writer was stopped at the step limit.]\nafter 3",
    ]);
  });

  test.each([
    ["malformed", "Sure! First we", /not JSON/],
    ["cyclic", plan(["a", "b"], ["b", "a"]), /cycle: a, b/],
    ["for an unknown role", plan(["a"]).replace("writer", "wizard"), /role/],
  ])("repairs a plan that is %s once, then lets one agent work", async (_, bad, complaint) => {
    const mended = crew([bad, plan(["a"]), "Team"], ["ok"], planned);
    expect(await mended.chat.send("Go").text()).toBe("Team");
    expect(mended.planner.requests[1].prompt).toMatch(complaint);
    expect(
      await crew([bad, bad], ["Alone"], { ...planned, solo: "writer" })
        .chat.send("Go")
        .text(),
    ).toBe("Alone");
  });

  test("after a crash, runs only the workers that had not finished", async () => {
    const store = memoryStore();
    const first = crew([plan(["a"], ["b", "a"])], ["did a", { hold: true }], planned, { store });
    first.chat.send("Go");
    await first.worker.waitForRequest(2);
    const copy = memoryStore();
    await copy.create({ id: "c" }, { events: await store.read("c"), summary: { status: "running", requests: [] } });
    for (const command of await store.commands("c")) await copy.post("c", command);

    const second = crew(["Done"], ["did b"], planned, { store: copy });
    expect(await second.app.recover()).toEqual(["c"]);
    expect(await second.chat.continue().text()).toBe("Done");
    expect((await second.chat.state()).turns[0].error.code).toBe("interrupted");
    expect(second.worker.requests.map(({ prompt }) => prompt.slice(0, 4))).toEqual(["do b"]);
  });
});

test("the preset's planner and architect cannot write, and its vision role gets the images", async () => {
  const writer = fakeAgent(({ results }) =>
    results.length ? results[0].text : { calls: [{ write: "a.txt", content: "x" }] },
  );
  const eyes = fakeModel(({ images }) => `${images} image`, { id: "eyes" });
  const planner = fakeModel(lead(["architect", "a"], ["coder", "b"], ["vision", "c"]), {
    capabilities: { images: false },
  });
  const preset = codingTeam({
    id: "crew",
    planner: "fake",
    architect: "fake-agent",
    coder: "fake-agent",
    vision: "eyes",
  });
  const app = open({
    providers: [preset, planner, writer, eyes],
    tools: [tool("fs_read", () => ""), tool("fs_write", () => "")],
    approve: () => ({ decision: "allow" }),
  });
  expect(await app.chat([{ type: "image", mediaType: "image/png", data: "AAAA" }])).toMatch(
    /read-only role.* \+ Done\. \+ 1 image$/,
  );
  expect([planner.requests[0].tools, writer.performed.length]).toEqual([["fs_read", "delegate"], 1]);
});

test.each([{ strategy: "plan-first" }, { limits: { cost: 1 } }, { limits: { tokens: Number.NaN } }])(
  "a team refuses %o",
  (options) => {
    expect(() => crew([], [], options)).toThrow(expect.objectContaining({ code: "invalid-config" }));
  },
);

describe("the router", () => {
  const unsure = "I would like to understand what our options are for the launch next spring, given the budget";
  test.each([
    ["Fix the bug in parser.ts, and compare each of the options", [], "hand", /edit code/],
    ["Compare Postgres and SQLite", [], "crew", /independent parts/],
    ["Hello", [], "hand", /short/],
    [unsure, ['{"team":true,"reason":"Broad."}'], "crew", /classifier said: Broad/],
    ["请比较这些方案".repeat(30), ['{"team":true,"reason":"Broad."}'], "crew", /classifier said/],
    [unsure, ["?", "?"], "hand", /classifier failed/],
  ])("sends %j to the right place, and logs why", async (text, verdicts, using, reason) => {
    const judge = fakeModel(verdicts, { id: "judge" });
    const roles = { writer: { model: "hand", description: "Writes" } };
    const providers = [team({ id: "crew", planner: "hand", roles }), fakeModel(() => "ok", { id: "hand" }), judge];
    const chat = open({
      providers,
      plugins: [router({ team: "crew", single: "hand", classifier: "judge" })],
    }).conversation();
    await chat.send(text, { model: "crew" }).result;
    await chat.continue().result;
    const starts = (await chat.events()).filter(({ type }) => type === "turn.started");
    expect(starts).toMatchObject([{ using, route: { reason: expect.stringMatching(reason) } }, { using }]);
    expect(judge.requests).toHaveLength(verdicts.length);
  });
});

describe.each([
  ["step-limit", () => ({ text: "Half", ...call("work") })],
  ["length", () => ({ text: "Half", finish: "length" })],
])("a worker that is stopped with %s", (reason, script) => {
  const roles = { writer: { model: "hand", description: "Writes", maxSteps: 3 } };
  test.each([
    ["delegate", lead(["writer", "a"])],
    ["plan", [plan(["a"]), "Sorry"]],
  ])("is unfinished under %s: for the planner, in its activity and in the ending", async (strategy, planning) => {
    const { chat, planner } = crew(planning, script, { strategy, roles }, { tools: [tool("work", () => "ok")] });
    expect(await chat.send("Go").result).toMatchObject({ status: "completed", reason });
    expect(JSON.stringify(planner.requests.at(-1).messages)).toMatch(/Unfinished: writer was stopped at the .*Half/);
    const { activity } = (await chat.events()).findLast(({ type }) => type === "activity.upsert");
    expect(activity).toMatchObject({ status: "failed", output: expect.stringContaining("Unfinished") });
  });
});

test("a turn is done once the planner has had unfinished work finished", async () => {
  const planning = [delegate(["writer", "a"]), delegate(["writer", "the rest"]), "All done"];
  const { chat } = crew(planning, [{ text: "Half", finish: "length" }, "Rest"]);
  expect(await chat.send("Go").text()).toBe("All done");
});

test.each([
  ["readonly", () => team({ id: "a", planner: "b", roles: { c: { model: "d", description: "e", readonly: true } } })],
  ["limit", () => team({ id: "a", planner: "b", roles: {}, limit: {} })],
  ["coders", () => codingTeam({ id: "a", planner: "b", coders: "c" })],
  ["classify", () => router({ team: "a", single: "b", classify: "c" })],
])("the unknown option %s is refused by name", (name, make) => {
  expect(make).toThrow(`"${name}"`);
});
