import { TurnwiseError } from "@turnwise/core";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { call, outline, setUp, tool, until } from "./support.ts";

const blocked = new TurnwiseError({ code: "blocked", problem: "No.", remedy: "Rephrase." });

test("`content` rewrites input and results before they are stored, and no streamed output slips past it", async () => {
  const content = (parts) => parts.map((part) => ({ ...part, text: part.text.replaceAll("4111", "****") }));
  const card = tool("card", (_, { progress }) => progress("4111") ?? "card 4111");
  const { chat, model } = setUp([call("card"), "ok"], { tools: [card], plugins: [{ name: "mask", content }] });
  const events = await Array.fromAsync(chat.send("mine is 4111"));
  expect(JSON.stringify([events.map(({ seq, at, ...event }) => event), (await chat.info()).title])).not.toContain(
    "4111",
  );
  expect(outline(model.requests[1].messages)).toEqual(["user: mine is ****", "assistant: card()", "tool: card ****"]);
});

test("input that a plugin refuses fails its turn and is kept nowhere", async () => {
  const { chat, model } = setUp([], { plugins: [{ name: "guard", content: () => Promise.reject(blocked) }] });
  expect((await chat.send("forbidden").result).error.code).toBe("blocked");
  expect(JSON.stringify([await chat.events(), await chat.info(), model.requests])).not.toContain("forbidden");
});

test("sections reach models and agents, are logged when they change, and can be previewed", async () => {
  const sections = (given, { input }) => [
    ...given,
    { name: "rules", placement: "instructions", text: "Be brief." },
    { name: "docs", placement: "turn", text: `About ${input[0].text}` },
  ];
  const agent = fakeAgent(["ok"]);
  const { chat, model } = setUp(["ok"], {
    providers: [agent],
    instructions: "Base.",
    plugins: [{ name: "p", sections }],
  });
  expect((await chat.preview("x")).instructions).toBe("Base.\n\nBe brief.");
  await chat.send("cats", { instructions: "Now." }).result;
  await chat.send("dogs", { model: "fake-agent" }).result;
  expect([model.requests[0].instructions, agent.requests[0].instructions]).toEqual([
    "Base.\n\nBe brief.\n\nNow.",
    "Base.\n\nBe brief.",
  ]);
  expect(outline(agent.requests[0].messages).at(-1)).toBe("user: About dogs | dogs");
  const logged = (await chat.events()).filter(({ type }) => type === "context.added");
  expect(logged.map((event) => event.sections.map(({ name }) => name))).toEqual([["rules", "docs"], ["docs"]]);
});

test("a route is logged and does not stick, and `beforeStep` sees fallbacks too", async () => {
  const plugin = {
    name: "p",
    route: ({ input }) => (input[0].text === "hard" ? { model: ["down", "cloud"], reason: "It is hard." } : undefined),
    beforeStep: (model) => (model === "cloud" ? Promise.reject(blocked) : undefined),
  };
  const cloud = fakeModel([], { id: "cloud" });
  const { chat } = setUp(["local"], {
    providers: [fakeModel([{ fault: { status: 500 } }], { id: "down" }), cloud],
    plugins: [plugin],
  });
  expect((await chat.send("hard").result).error.code).toBe("blocked");
  expect(cloud.requests).toEqual([]);
  expect((await chat.events())[1].route).toEqual({ by: "p", reason: "It is hard." });
  expect(await chat.send("easy").text()).toBe("local");
});

test("a failing `afterTurn`, `event` hook or listener never fails the turn", async () => {
  const fail = () => {
    throw new Error("Oops");
  };
  const { app, chat } = setUp(["ok"], {
    plugins: [
      { name: "late", afterTurn: fail },
      { name: "each", event: fail },
    ],
  });
  const errors = [];
  app.on("error", (error) => errors.push(error.message));
  app.on("turn.completed", async () => Promise.reject(new Error("Listener")));
  expect(await chat.send("Hi").text()).toBe("ok");
  const notices = async () =>
    (await chat.events()).filter(({ type }) => type === "notice").map(({ message }) => message);
  await until(async () => (await notices()).length === 2);
  expect((await notices()).sort()).toEqual(['The plugin "each" failed: Oops', 'The plugin "late" failed: Oops']);
  expect(errors).toContain("Listener");
});

test("app.models.chat keeps nothing, and app.health runs a canary", async () => {
  const { app, model } = setUp(['{"n":1}', "OK"], {
    providers: [fakeAgent(["From the agent"])],
    tools: [tool("a", () => "")],
  });
  const messages = [
    { role: "system", content: "Count." },
    { role: "user", content: "One" },
  ];
  expect(await app.models.chat("fake", messages, { output: z.object({ n: z.number() }) })).toMatchObject({
    output: { n: 1 },
  });
  expect(model.requests[0]).toMatchObject({ instructions: expect.stringMatching(/^Count\./), tools: [] });
  expect((await app.models.chat("fake-agent", messages)).text).toBe("From the agent");
  expect(await app.health({ canary: "fake" })).toMatchObject({
    ok: true,
    tools: ["a"],
    canary: { ok: true },
    providers: [{ id: "fake" }, { id: "fake-agent" }],
  });
  expect((await app.conversations.list()).items).toEqual([]);
  expect((await app.health({ canary: "fake" })).ok).toBe(false);
});
