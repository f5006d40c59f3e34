import { memoryStore } from "@turnwise/core";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { TurnwiseError } from "@turnwise/transcript";
import { describe, expect, test } from "vitest";
import { pdfPage } from "../toolbox/support/documents.ts";
import { open } from "./support.ts";

const image = (name: string) => ({ type: "image", mediaType: "image/png", name, data: btoa(name) }) as const;
const refusal = { fault: { status: 400, message: "Not acceptable." } };

function setUp(script, capabilities = {}) {
  const agent = fakeAgent(script, { capabilities });
  const chat = open({ providers: [agent], approve: () => ({ decision: "allow" }) }).conversation();
  return { agent, chat, last: () => JSON.stringify(agent.requests.at(-1)?.messages) };
}

test.each([true, false])("an agent (seed: %s) goes on without the one refused image of three", async (seed) => {
  const script = ({ messages }) => (JSON.stringify(messages).includes(btoa("bad")) ? refusal : "Fine.");
  const { agent, chat, last } = setUp(script, { seed });
  await chat.send([image("one")]).text();
  expect(await chat.send([image("bad"), image("two")]).text()).toBe("Fine.");
  const before = agent.requests.length;
  expect(await chat.send("Hello").text()).toBe("Fine.");
  expect(agent.requests.length - before).toBe(1);
  expect(["one", "bad", "two"].map((name) => last().includes(btoa(name)))).toEqual([true, false, true]);
});

test("a session that is only asked whether the history passes can run nothing", async () => {
  const { agent, chat } = setUp(({ messages, prompt }) => {
    if (JSON.stringify(messages).includes(btoa("bad"))) return refusal;
    return prompt.includes("only a test") && messages.at(-1).role === "user" ? { calls: [{ shell: "ls" }] } : "Fine.";
  });
  expect(await chat.send([image("bad")]).text()).toBe("Fine.");
  expect(agent.requests.some(({ messages }) => messages.at(-1)?.role === "tool")).toBe(true);
  expect(agent.performed).toEqual([]);
});

test("an agent's error that is not about the history costs one more request, and shortens nothing", async () => {
  const { agent, chat, last } = setUp(["Fine.", refusal, refusal, "Fine."]);
  await chat.send([image("one")]).text();
  expect((await chat.send("Hello").result).error?.code).toBe("bad-request");
  expect(agent.requests).toHaveLength(3);
  await chat.send("Again").text();
  expect(last()).toContain(btoa("one"));
});

const sentText = ({ messages }) => JSON.stringify(messages);
const codesOf = async (chat) => (await chat.events()).flatMap((event) => (event.type === "notice" ? event.code : []));

test("the log names a session before it is asked whether the history passes, so that a crash cannot hide it", async () => {
  const agent = fakeAgent((request) => (sentText(request).includes(btoa("bad")) ? refusal : "Fine."));
  const named = [];
  const openSession = async (options, host) => {
    const session = await agent.open(options, host);
    const prompt = session.prompt.bind(session);
    session.prompt = async (request) => {
      named.push((await store.read("c")).some(({ sessionId }) => sessionId === session.id));
      return prompt(request);
    };
    return session;
  };
  const store = memoryStore();
  const chat = open({ providers: [{ ...agent, open: openSession }], store }).conversation({ id: "c" });
  await chat.send([image("bad")]).text();
  expect(named).toEqual([true, true, true, true]);
  expect(await chat.delete()).toEqual({ left: [] });
});

test("an agent that declines in words is not asked again", async () => {
  const { agent, chat } = setUp(({ prompt }) => {
    if (prompt.includes("only a test")) return "OK";
    return agent.requests.length === 1 ? refusal : { text: "I will not.", finish: "refusal" };
  });
  await chat.send("One").result;
  expect(await chat.send("Two").result).toMatchObject({ reason: "refusal", text: "I will not." });
  expect(agent.requests).toHaveLength(2);
});

test.each([1, 2, 3])("a limit of %i requests holds while a refused part is looked for", async (limit) => {
  const model = fakeModel((request) => (sentText(request).includes(btoa("bad")) ? refusal : "Fine."));
  const beforeStep = () => {
    if (model.requests.length >= limit)
      throw new TurnwiseError({ code: "budget-exceeded", problem: "No.", remedy: "" });
  };
  const chat = open({ providers: [model], plugins: [{ name: "limit", beforeStep }] }).conversation();
  const { error } = await chat.send([image("bad")]).result;
  expect([error?.code, model.requests.length]).toEqual(["budget-exceeded", limit]);
});

describe.each([fakeModel, fakeAgent])("a PDF that %o refuses", (make) => {
  const data = Buffer.from(pdfPage("BT /F1 9 Tf 10 100 Td (Rent is 900) Tj ET")).toString("base64");
  const pdf = { type: "file", mediaType: "application/pdf", name: "a.pdf", data } as const;

  test.each([
    ["goes as its text", [data], true],
    ["is left out if its text is refused too", [data, "Rent is"], false],
  ])("%s", async (_, refused, hasText) => {
    const script = (request) => (refused.some((each) => sentText(request).includes(each)) ? refusal : "Fine.");
    const provider = make(script, { capabilities: { files: true } });
    const chat = open({ providers: [provider] }).conversation();
    await chat.send([{ type: "text", text: "Read this" }, pdf]).text();
    const before = provider.requests.length;
    await chat.send("And?").text();
    expect(provider.requests.slice(before).map((each) => sentText(each).includes("Rent is 900"))).toEqual([hasText]);
    expect(await codesOf(chat)).toHaveLength(1);
  });
});

describe("a refused message that is kept beside a summary", () => {
  const isSummary = ({ instructions }) => instructions.startsWith("Summarize");
  const lenient = (request) => (isSummary(request) ? "They talked." : "ok");
  const strict = (request) => (sentText(request).includes("POISON") ? refusal : lenient(request));
  const fill = async (chat, model) => {
    for (let index = 0; index < 12; index++) await chat.send(`${"word ".repeat(400)}${index}`, { model }).text();
  };

  test.each(["before", "after"])("goes alone and for one model, if it is refused %s the summary", async (when) => {
    const models = Object.entries({ lenient, strict }).map(([id, script]) =>
      fakeModel(script, { id, contextTokens: 4000 }),
    );
    const chat = open({ providers: models }).conversation();
    await chat.send("Never use tabs.").text();
    await chat.send("POISON").text();
    if (when === "before") await chat.send("Hello", { model: "strict" }).text();
    await fill(chat, "lenient");
    const holds = (model) =>
      ["They talked.", "Never use tabs.", "POISON"].map((text) => sentText(model.requests.at(-1)).includes(text));
    await chat.send("And?", { model: "strict" }).text();
    expect(holds(models[1])).toEqual([true, true, false]);
    await fill(chat, "strict");
    await chat.send("And?", { model: "lenient" }).text();
    expect(holds(models[0])).toEqual([true, true, true]);
    expect(await codesOf(chat)).toEqual(["history-refused"]);
  });
});

test("an attachment that cannot be read is reported once, also after a restart, and again if it is sent again", async () => {
  const store = memoryStore();
  const start = () =>
    open({ providers: [fakeModel(() => "ok", { capabilities: { images: false } })], store }).conversation({ id: "c" });
  const counts = [];
  for (const input of [[image("one")], "Hello", [image("two")], [image("one")]]) {
    const chat = start();
    await chat.send(input).text();
    counts.push((await codesOf(chat)).length);
  }
  expect(counts).toEqual([1, 1, 2, 3]);
});
