// `stopOn`, `prepareStep` and `partials()`.
import { memoryStore } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { emptyState, partialOutput, reduce } from "@turnwise/transcript";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, nextRequest, open, outline, refund, refundTool, setUp, tool, until } from "./support.ts";

const tools = [tool("look", () => "Seen"), refundTool({ needsApproval: false }).tool];
const preparing = (prepareStep) => [{ name: "steps", prepareStep }];
const down = { fault: { status: 503 } };

describe.each([
  ["a model", fakeModel],
  ["an agent", fakeAgent],
])("on %s", (_, fake) => {
  const start = (script, options = {}) => {
    const provider = fake(script);
    return { provider, chat: open({ providers: [provider], tools, ...options }).conversation() };
  };

  test("stopOn completes the turn at the first call that succeeds, and the next turn knows its result", async () => {
    const { chat, provider } = start([call("look"), refund("all"), refund(5), "Next"]);
    const { reason, activities } = await chat.send("Go", { stopOn: ["refund"] }).result;
    expect([reason, ...activities.map(({ status }) => status)]).toEqual(["done", "completed", "failed", "completed"]);
    expect(provider.requests).toHaveLength(3);
    expect(await chat.send("And?").text()).toBe("Next");
    expect(outline(provider.requests[3].messages).join()).toContain("Refunded 5");
  });

  test("prepareStep narrows tools and adds instructions", async () => {
    const plugins = preparing(() => ({ tools: ["look"], instructions: "Be brief." }));
    const { chat, provider } = start([refund(), "Done"], { plugins, instructions: "Be kind." });
    expect((await chat.send("Go").result).activities[0].output).toContain('no tool named "refund"');
    expect(provider.requests[0].instructions).toBe("Be kind.\n\nBe brief.");
  });

  test("prepareStep sees each step's calls, moves to other tools, and stops", async () => {
    const seen = [];
    const changes = [{ tools: ["look"] }, { tools: ["look"] }, { tools: ["refund"] }, { stop: true }];
    const plugins = preparing(({ number, activities }) => {
      seen.push(activities.map(({ output }) => output));
      return changes[number];
    });
    const { chat, provider } = start([call("look"), call("look"), refund(), "Never"], { plugins });
    expect((await chat.send("Go").result).reason).toBe("done");
    expect(seen).toEqual([[], ["Seen"], ["Seen"], ["Refunded 5"]]);
    expect(provider.requests.map(({ tools }) => tools.filter((name) => /look|refund/.test(name)).join())).toEqual([
      "look",
      "look",
      "refund",
    ]);
  });

  test("prepareStep can stop a turn before its first step", async () => {
    const { chat, provider } = start([], { plugins: preparing(() => ({ stop: true })) });
    expect([(await chat.send("Go").result).reason, provider.requests]).toEqual(["done", []]);
  });

  test("partials grow, start again at a repair, and end with the output", async () => {
    const pieces = (...text) => ({ text, delayMs: 15 });
    const { chat } = start([pieces('{"name":"A', 'da"}'), pieces('{"name":"B', 'ob","age":4', "2}")]);
    const turn = chat.send("Who?", { output: z.object({ name: z.string(), age: z.number() }) });
    const seen = await Array.fromAsync(turn.partials());
    const all = [{ name: "A" }, { name: "Ada" }, {}, { name: "B" }, { name: "Bob" }, { name: "Bob", age: 42 }];
    // Under load, pieces merge.
    expect(seen).toEqual(all.filter((one) => seen.some((other) => JSON.stringify(other) === JSON.stringify(one))));
    expect(seen).toEqual(expect.arrayContaining([all[1], all[2], (await turn.result).output]));
  });
});

test("partials and partialOutput show a piece while the model is still writing, and drop it on a failover", async () => {
  const shown = Promise.withResolvers();
  const failing = fakeModel([down], { id: "first" });
  const step = async (request, emit) => {
    emit({ type: "content.delta", text: '{"city":"Os' });
    await shown.promise;
    return failing.step(request, emit);
  };
  const { chat } = setUp(['{"city":"Rome"}'], { providers: [{ ...failing, step }] });
  const seen = [];
  const output = z.object({ city: z.string() });
  for await (const partial of chat.send("Where?", { model: ["first", "fake"], output }).partials()) {
    if (seen.push(partial) === 1) expect(partialOutput((await chat.state()).turns[0])).toEqual(partial);
    shown.resolve();
  }
  expect(seen).toEqual([{ city: "Os" }, {}, { city: "Rome" }]);
  expect(partialOutput(reduce(emptyState(), await chat.events()).turns[0])).toEqual({ city: "Rome" });
});

test("partials need an output, and stopOn takes none", async () => {
  const { chat } = setUp(() => "Hi");
  await expect(Array.fromAsync(chat.send("Go").partials())).rejects.toMatchObject({ code: "invalid-input" });
  for (const options of [{ stopOn: "refund" }, { stopOn: ["refund"], output: z.object({}) }])
    expect((await chat.send("Go", options).result).error.code).toBe("invalid-input");
});

test("stopOn and prepareStep hold in the process that takes a waiting turn up", async () => {
  const steps = [];
  const options = {
    tools: [tools[0], refundTool().tool],
    approve: "inbox",
    store: { ...memoryStore(), close: async () => {} },
    plugins: preparing(
      ({ number, activities }) => void steps.push([number, ...activities.map(({ output }) => output)]),
    ),
  };
  const first = setUp([refund()], options);
  const { id } = first.chat.send("Go", { stopOn: ["look"] });
  const request = await nextRequest(first.app);
  await first.app.close();
  const { app, chat, model } = setUp([call("look"), "Never"], options);
  await app.requests.answer(request.id, { decision: "allow" });
  expect((await chat.turn(id).result).reason).toBe("done");
  expect([steps, model.requests.length]).toEqual([[[0], [1, "Refunded 5"]], 1]);
});

test("prepareStep chooses one step's model and forces its call, and the conversation's model stays", async () => {
  const usage = { inputTokens: 10, outputTokens: 1 };
  const big = fakeModel([{ ...refund(), usage }], { id: "big" });
  const seen = [];
  const changes = [undefined, { model: "big", settings: { toolChoice: "required" } }, undefined, { stop: true }];
  const plugins = preparing((step) => seen.push(step) && changes[step.number]);
  const { chat, model } = setUp(() => ({ ...call("look"), usage }), { providers: [big], tools, plugins });
  expect((await chat.send("Go").result).reason).toBe("done");
  expect(seen.map(({ activities, usage }) => [activities.map(({ name }) => name), usage.inputTokens])).toEqual([
    [[], undefined],
    [["look"], 10],
    [["refund"], 20],
    [["look"], 30],
  ]);
  const steps = (await chat.events()).filter(({ type }) => type === "step.completed");
  expect([steps.map(({ model }) => model), (await chat.info()).model]).toEqual([["fake", "big", "fake"], ["fake"]]);
  expect([big.requests[0].raw.body.settings, model.requests[1].raw.body.settings]).toEqual([
    { toolChoice: "required" },
    {},
  ]);
});

test("a prepared step still fails over, and the switch is logged once", async () => {
  const plugins = preparing(() => ({ instructions: "Be brief." }));
  const { chat } = setUp([call("look"), "Done"], { providers: [fakeModel([down], { id: "first" })], tools, plugins });
  expect(await chat.send("Go", { model: ["first", "fake"] }).text()).toBe("Done");
  expect((await chat.events()).filter(({ type }) => type === "provider.switched")).toMatchObject([{ to: "fake" }]);
});

test.each([
  [{ model: "big" }, "blocked"],
  [{ model: "agent" }, "unsupported"],
  [{ activeTools: [] }, "invalid-config"],
  [{ tools: "look" }, "invalid-config"],
])("a step that is changed to %j fails as %s", async (changes, code) => {
  const { chat } = setUp([], {
    providers: [fakeModel([], { id: "big" }), fakeAgent([], { id: "agent" })],
    plugins: [...preparing(() => changes), governance({ models: ["fake"] })],
  });
  expect((await chat.send("Go").result).error.code).toBe(code);
});

test("a call of a tool that prepareStep hid does not run after a crash at the step's end", async () => {
  const { tool, runs } = refundTool({ needsApproval: false });
  const options = { tools: [tools[0], tool], plugins: preparing(() => ({ tools: ["look"] })) };
  const store = { ...memoryStore(), close: async () => {} };
  let isDead = false;
  const died = () => Promise.reject(new Error("The process has died."));
  const post = (id, command) => (isDead ? died() : store.post(id, command));
  function append(lease, batch) {
    if (isDead) return died();
    isDead = batch.events.some(({ type }) => type === "step.completed");
    return store.append(lease, batch);
  }
  const first = setUp([refund(), "Never"], { ...options, store: { ...store, append, post } });
  const turn = first.chat.send("Go");
  await until(() => isDead);
  await first.app.close();

  const { app, chat } = setUp(["Done"], { ...options, store });
  await app.recover();
  const { text, activities } = await chat.turn(turn.id).result;
  expect([text, activities[0].output, runs]).toEqual(["Done", expect.stringContaining("no tool named"), []]);
});
