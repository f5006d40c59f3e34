// What the host sets holds on models and agents alike, and what must stay private reaches no event.
import { Orchestrator } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { defineAgent } from "@turnwise/providers";
import { fakeAgent } from "@turnwise/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { call, nextRequest, open, setUp, tool } from "./support.ts";

const KEY = "sk-made-up-0123456789";
const CARD = "4242 4242 4242 4242";
const allow = () => ({ decision: "allow" });

/** An agent that does what `act` does with its host. */
const agentThat = (act, more = {}) =>
  defineAgent({
    id: "custom",
    open: async (_, host) => ({
      id: "s",
      prompt: async () => (await act(host)) ?? {},
      cancel: async () => {},
      close: async () => {},
    }),
    ...more,
  });

describe("a key reaches no event", () => {
  test("from a tool's result or progress, and the model does not get it", async () => {
    vi.stubEnv("PAYMENTS_TOKEN", KEY);
    onTestFinished(() => void vi.unstubAllEnvs());
    function print(_, { progress }) {
      for (const letter of `key=${KEY};`) progress(letter);
      return { key: KEY };
    }
    const { chat, model } = setUp([call("print"), "Done"], { tools: [tool("print", print)] });
    const events = await Array.fromAsync(chat.send("Go"));
    expect(events.flatMap(({ field, text }) => (field === "output" ? text : [])).join("")).toBe("key=[redacted];");
    expect(model.requests[1].results[0].text).toBe('{"key":"[redacted]"}');
  });

  test("from an agent, however its text is split", async () => {
    function act({ emit }) {
      emit({
        type: "activity.upsert",
        activity: { id: "a", name: "bash", input: { echo: KEY }, output: KEY, status: "completed" },
      });
      for (const text of ["It is sk-ma", "de-up-01", "23456789, as", "k"])
        emit({ type: "content.delta", itemId: "i", text });
    }
    const turn = open({ providers: [agentThat(act, { secrets: () => [KEY] })] })
      .conversation()
      .send("Go");
    expect(JSON.stringify(await Array.fromAsync(turn))).not.toContain("sk-ma");
    expect(await turn.text()).toBe("It is [redacted], ask");
  });
});

describe("a rule on content", () => {
  const reading = () => fakeAgent([{ calls: [{ read: "orders.csv" }] }, "Done"], { perform: () => `1,${CARD}` });

  test("rewrites what an agent's own tool returns, for its model and for the log", async () => {
    const agent = reading();
    const chat = open({ providers: [agent], plugins: [governance({ pii: "redact" })] }).conversation();
    await chat.send("Count").result;
    expect(agent.requests[1].results[0].text).toMatch(/^1,\[redacted/);
    expect(await chat.export()).not.toContain(CARD);
  });

  test("that blocks fails the turn, and logs the call as completed", async () => {
    const app = open({ providers: [reading()], plugins: [governance({ pii: "block" })] });
    expect(await app.conversation().send("Count").result).toMatchObject({
      error: { code: "blocked" },
      activities: [{ status: "completed", output: expect.stringContaining("withheld") }],
    });
    expect((await app.audit.list({ withheld: true })).items).toMatchObject([{ status: "completed", withheld: true }]);
  });

  test("that only warns says when an agent cannot show its results", async () => {
    const codes = async (agent) => {
      const app = open({ providers: [agent], plugins: [governance({ pii: "warn" })] });
      const events = await Array.fromAsync(app.conversation().send("Go"));
      expect((await app.audit.list({ withheld: true })).items).toEqual([]);
      return [...new Set(events.flatMap(({ code }) => code ?? []))];
    };
    expect([await codes(agentThat(() => {})), await codes(reading())]).toEqual([["not-screened"], ["governance"]]);
  });

  test("refuses an agent that cannot show its results, unless that is accepted", async () => {
    const report = ({ emit }) =>
      emit({ type: "activity.upsert", activity: { id: "a", input: {}, output: CARD, status: "completed" } });
    const options = { providers: [agentThat(report)], plugins: [governance({ pii: "redact" })] };
    expect(open(options).policy.explain("custom").unenforced).toEqual([
      "the governance plugin's check of tool results",
    ]);
    await expect(open(options).chat("Go")).rejects.toMatchObject({ code: "policy-not-enforced" });
    const { activities } = await open({ ...options, allowUnenforced: ["custom"] })
      .conversation()
      .send("Go").result;
    expect(activities[0].output).toMatch(/^\[redacted/);
  });
});

test("an agent's diff of a file that may not be read is left out", async () => {
  const diffs = [".env", "notes.txt"].map((path) => ({ path, patch: "@@ -1 +1 @@\n-old\n+new\n" }));
  const report = ({ emit }) =>
    emit({ type: "activity.upsert", activity: { id: "a", input: {}, diffs, status: "completed" } });
  const { activities } = await open({ providers: [agentThat(report)] })
    .conversation()
    .send("Go").result;
  expect(activities[0].diffs).toEqual([diffs[1]]);
});

test("an agent may ask as it opens, and gets our tools for those that it switched off", async () => {
  const intent = { actions: [{ effect: "tool" }] };
  const opened = vi.fn();
  const agent = fakeAgent(["Hi"], { capabilities: { needsFetch: true, needsSearch: true } });
  async function openAfterAsking(options, host) {
    const { decision } = await host.authorize({
      id: "t",
      kind: "tool",
      name: "trust_project",
      input: undefined,
      intent,
    });
    opened(
      decision,
      options.tools.map(({ name }) => name),
    );
    return agent.open(options, host);
  }
  const app = open({ providers: [{ ...agent, open: openAfterAsking }], approve: allow });
  const chat = app.conversation();
  await chat.send("Go").result;
  expect((await (await app.conversations.import(await chat.export())).state()).turns).toHaveLength(1);
  expect(opened).toHaveBeenCalledWith("allow", ["web_fetch", "fs_search"]);
  expect(agent.requests[0].messages).toHaveLength(1);
});

test("a remembered pattern is listed, covers its kind, and asks again once revoked", async () => {
  const agent = fakeAgent(({ prompt, results }) => (results.length > 0 ? "Done" : { calls: [{ shell: prompt }] }));
  const app = open({ providers: [agent], approve: "inbox" });
  const chat = app.conversation();
  const first = chat.send("npm test a");
  const request = await nextRequest(app);
  expect(request.suggestions).toContain("npm test *");
  await expect(app.requests.answer(request.id, { decision: "allow", remember: { match: "rm *" } })).rejects.toThrow(
    "covers no",
  );
  await app.requests.answer(request.id, { decision: "allow", remember: { match: "npm test *" } });
  const grants = await chat.grants();
  expect(grants).toEqual([{ id: expect.any(String), effect: "command", match: "npm test *", pattern: true }]);
  await first.result;
  expect((await chat.send("npm test b").result).activities[0].verdict.by).toBe("grant");
  expect(await (await chat.fork()).grants()).toEqual([]);

  await chat.revoke(grants[0].id);
  await expect(chat.revoke(grants[0].id)).rejects.toMatchObject({ code: "not-found" });
  chat.send("npm test c");
  expect([(await nextRequest(app)).title, await chat.grants()]).toEqual(["npm test c", []]);
});

test.each([
  ["max_steps", ({ chat }) => chat.send("Go", { max_steps: 1 }).text()],
  ["maxTokens", ({ chat }) => chat.send("Go", { settings: { maxTokens: 1 } }).text()],
  ["readonly", ({ chat }) => chat.continue({ readonly: true }).text()],
  ["policies", () => new Orchestrator({ providers: [], policies: [] })],
  ["idleMs", () => new Orchestrator({ providers: [], sessions: { idleMs: 1 } })],
  ["user", ({ app }) => app.conversation({ user: "ann" })],
  ["userId", ({ app }) => app.requests.list({ userId: "ann" })],
  ["inputs", ({ app }) => app.requests.answer("r", { decision: "allow", inputs: {} })],
  ["tools", ({ app }) => app.models.chat("fake", "Hi", { tools: [] })],
  ["folder", ({ app }) => app.tools.execute("a", {}, { folder: "/" })],
])("the unknown option %s is an error that names it", async (name, act) => {
  const rig = setUp(() => "ok");
  await expect(async () => act(rig)).rejects.toThrow(`no option "${name}"`);
  expect(rig.model.requests).toEqual([]);
});

test.each(["length", "refusal"])("an answer that stops with %s does not pass for whole", async (finish) => {
  const { app } = setUp(() => ({ text: "The dose is 1", finish }));
  await expect(app.chat("Dose?")).rejects.toMatchObject({ code: "incomplete" });
  expect(await app.models.chat("fake", "Dose?")).toMatchObject({ text: "The dose is 1", reason: finish });
  await expect(app.models.chat("fake", "Dose?", { output: { type: "number" } })).rejects.toMatchObject({
    code: "incomplete",
  });
});
