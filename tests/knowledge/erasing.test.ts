import { join } from "node:path";
import { memoryStore } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { sqliteStore } from "@turnwise/core/sqlite";
import { knowledge, sqliteIndex } from "@turnwise/knowledge";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { describe, expect, test, vi } from "vitest";
import { call, nextRequest, open, tool, until } from "../core/support.ts";
import { library as alone, bytesIn, folder, topicEmbedder } from "./support.ts";

/** Notes each message that starts with "I" as a memory and a relation. One with "now" replaces what is known. */
function note({ prompt }) {
  const { message, known } = JSON.parse(prompt);
  const stated = message.startsWith("I") ? [message] : [];
  const replaces = message.includes("now") ? known?.map(({ id }) => id) : [];
  const entity = (name) => ({ name, type: "thing" });
  return JSON.stringify(
    known
      ? { facts: stated.map((text) => ({ text, replaces })) }
      : { relations: stated.map((text) => ({ subject: entity("pet"), predicate: "is", object: entity(text) })) },
  );
}

function setUp({ index = sqliteIndex(":memory:"), embedder, plugins = [], ...options } = {}) {
  const vectors = topicEmbedder();
  const library = knowledge({ index, embedder, memory: { model: "noter" }, graph: { model: "noter" } });
  const model = fakeModel(() => "Done.");
  const local = fakeModel(() => "Done.", { id: "local" });
  const agent = fakeAgent(() => "Done.");
  const noter = fakeModel(note, { id: "noter" });
  const remote = {
    ...fakeModel([], { id: "remote" }),
    embed: async ({ texts }) => ({ vectors: await vectors.embed(texts) }),
  };
  const app = open({ providers: [model, local, agent, noter, remote], plugins: [library, ...plugins], ...options });
  async function tell(text, conversation = {}) {
    const chat = app.conversation(conversation);
    const turn = chat.send(text);
    await turn.text();
    const hasIt = async (list) => JSON.stringify(await list).includes(text);
    await until(async () => (await hasIt(library.memories.list())) && (await hasIt(library.graph.list())));
    return { chat, turn };
  }
  return { app, library, index, model, local, agent, noter, vectors, tell };
}

const lastSent = (model) => JSON.stringify(model.requests.at(-1).messages);

describe("what was erased", () => {
  test.each([
    ["its conversation is deleted", ({ chat }) => chat.delete()],
    ["its turn is redacted", ({ chat, turn }) => chat.redact({ turnIds: [turn.id] })],
    ["its text is redacted", ({ chat }) => chat.redact({ text: "quokka" })],
    ["it is removed", (_, { memories, graph }) => memories.remove("all").then(() => graph.remove("all"))],
  ])("leaves each conversation that recalled it, forks too, when %s", async (_name, erase) => {
    const { app, library, model, tell } = setUp();
    const source = await tell("I keep a quokka");
    const chat = app.conversation();
    await chat.send("Which pet?").text();
    expect(lastSent(model).match(/quokka/g)).toHaveLength(2);
    const fork = await chat.fork();

    await erase(source, library);
    for (const reader of [chat, fork]) {
      expect(await reader.export()).not.toContain("quokka");
      await reader.send("And now?").text();
      expect(lastSent(model)).toContain("Which pet?");
      expect(lastSent(model)).not.toContain("quokka");
    }
  });

  test("goes though a newer memory had replaced it, and leaves other quotes alone", async () => {
    const { app, library, tell } = setUp();
    await library.memories.add("Likes tea");
    const source = await tell("I keep a quokka");
    const chat = app.conversation();
    await chat.send("Hello").text();
    await tell("I now keep a wombat");
    await until(async () => (await library.memories.list()).length === 2);
    await source.chat.delete();
    expect((await chat.export()).match(/quokka|Likes tea/g)).toEqual(["Likes tea"]);
  });

  test("leaves the redacted conversation too, in the words that it was noted in", async () => {
    const { library, noter, app } = setUp();
    noter.script(({ prompt }) =>
      JSON.stringify({
        facts: prompt.includes("I keep") ? [{ text: "Has a marsupial", replaces: [] }] : [],
        relations: [],
      }),
    );
    const chat = app.conversation();
    await chat.send("I keep a quokka").text();
    await until(async () => (await library.memories.list()).length === 1);
    await chat.send("Hello").text();
    expect(await chat.export()).toContain("marsupial");
    await chat.redact({ text: "quokka" });
    expect(await chat.export()).not.toContain("marsupial");
  });

  test("is not in an agent's next session", async () => {
    const { app, library, agent } = setUp();
    await library.memories.add("Keeps a quokka");
    const chat = app.conversation({ model: agent.id });
    await chat.send("Hello").text();
    const sessions = async () => new Set((await chat.events()).flatMap(({ sessionId }) => sessionId ?? []));
    const [before] = await sessions();
    await library.memories.remove("all");
    await chat.send("Again").text();
    expect([...(await sessions())]).toEqual([expect.not.stringMatching(`^${before}$`)]);
    expect(lastSent(agent).match(/quokka|Hello/g)).toEqual(["Hello"]);
  });

  test("is not in the next step of a turn whose tool removed it", async () => {
    const { app, library, model } = setUp();
    await library.memories.add("Keeps a quokka");
    model.script([call("forget"), "Forgotten."]);
    const chat = app.conversation();
    const tools = [tool("forget", () => library.memories.remove("all"))];
    expect(await chat.send("Forget it all", { tools }).text()).toBe("Forgotten.");
    expect(model.requests.map(({ messages }) => JSON.stringify(messages).includes("quokka"))).toEqual([true, false]);
  });

  test("leaves a turn that waits for an approval, which then goes on with its tools and context", async () => {
    const root = folder();
    const { app, library, model } = setUp({ approve: "inbox", store: sqliteStore(join(root, "chats.db")) });
    await library.memories.add("Keeps a quokka");
    model.script(({ results }) => results[0]?.text ?? call("pay"));
    const pay = tool("pay", (_, { context }) => context.card, { needsApproval: true });
    const turn = app.conversation().send("Pay", { tools: [pay], context: { card: "gold" } });
    const request = await nextRequest(app);
    await library.memories.remove("all");
    await app.requests.answer(request.id, { decision: "allow" });
    expect(await turn.text()).toBe("gold");
    expect(lastSent(model) + bytesIn(root)).not.toContain("quokka");
  });

  test("covers each version of a document, though a program with no orchestrator removed it", async () => {
    const path = join(folder(), "index.db");
    const { app, library, model, index } = setUp({ index: sqliteIndex(path) });
    const chat = app.conversation();
    for (const data of ["Refunds take a week", "Refunds take a month"]) {
      await library.documents.ingest({ name: "terms", data });
      await chat.send("Refunds?").text();
    }
    expect(lastSent(model).match(/week|month/g)).toEqual(["week", "month"]);
    await alone({ index: sqliteIndex(path) }).documents.remove("all");
    await chat.send("And now?").text();
    expect(lastSent(model)).not.toMatch(/week|month/);
    expect(await index.list({})).toEqual([]);
  });

  test("covers quotes that were logged without a key", async () => {
    const sections = (given) =>
      given.map((section) => ({ ...section, sources: section.sources.map(({ id, title }) => ({ id, title })) }));
    const { app, library } = setUp({ plugins: [{ name: "no keys", sections }] });
    await library.memories.add("Keeps a quokka");
    await library.documents.ingest({ name: "terms", data: "Refunds take a week" });
    const chat = app.conversation();
    await chat.send("Refunds?").text();
    expect((await chat.export()).match(/a week|quokka/g)).toHaveLength(2);
    await library.memories.remove("all");
    await library.documents.remove("all");
    expect(await chat.export()).not.toMatch(/a week|quokka/);
  });

  test("covers a quote that was logged just after the removal", async () => {
    const remove = { name: "remove", sections: async (given) => (await library.memories.remove("all")) && given };
    const { app, library } = setUp({ plugins: [remove] });
    await library.memories.add("Keeps a quokka");
    const chat = app.conversation();
    await chat.send("Hello").text();
    await expect.poll(() => chat.export()).not.toContain("quokka");
  });
});

describe("what came from a conversation with an allowlist", () => {
  const LOCAL = ["local", "noter"];
  const rules = () =>
    governance({ models: ({ metadata, context }) => (metadata.private || context?.private ? LOCAL : undefined) });
  const secret = { model: "local", metadata: { private: true } };

  test("is recalled under that allowlist, and reaches no other model, noter or embedder", async () => {
    const { app, library, model, local, noter, vectors, tell } = setUp({
      plugins: [rules()],
      embedder: "remote/small",
    });
    await tell("I keep a quokka", secret);
    await app.conversation(secret).send("Which pet?").text();
    expect(lastSent(local).match(/quokka/g)).toHaveLength(2);

    await tell("I want a pet");
    await app
      .conversation()
      .send("Which pet?", { model: ["local", "fake"] })
      .text();
    await library.reindex();
    const noted = noter.requests.map(({ prompt }) => prompt).filter((prompt) => prompt.includes("I want"));
    expect(lastSent(local)).toContain("I want a pet");
    expect(lastSent(local) + lastSent(model) + noted + vectors.seen).not.toContain("quokka");
  });

  test("leaves the history of a fork that may use more models", async () => {
    const { app, model, tell } = setUp({ plugins: [rules()] });
    await tell("I keep a quokka", secret);
    const chat = app.conversation(secret);
    await chat.send("Which pet?").text();
    await (await chat.fork({ metadata: {} })).send("And now?", { model: "fake" }).text();
    expect(lastSent(model).match(/quokka|Which pet/g)).toEqual(["Which pet"]);
    expect(await chat.export()).toContain("quokka");
  });

  test("keeps a limit that came from a turn's context", async () => {
    const { app, library, model } = setUp({ plugins: [rules()] });
    await app
      .conversation()
      .send("I keep a quokka", { model: "local", context: { private: true } })
      .text();
    await until(async () => (await library.memories.list()).length === 1);
    await app.chat("Hello");
    expect(lastSent(model)).not.toContain("quokka");
  });

  test.each([
    ["a rule is added later", [], [rules()], false],
    ["another program has no rules", [governance({ models: LOCAL })], [], false],
    [
      "the list for all conversations grows",
      [governance({ models: LOCAL })],
      [governance({ models: [...LOCAL, "fake"] })],
      true,
    ],
  ])("follows its source when %s", async (_name, before, after, isRecalled) => {
    const shared = { store: memoryStore(), index: sqliteIndex(":memory:") };
    await setUp({ ...shared, plugins: before }).tell("I keep a quokka", secret);
    const { app, model } = setUp({ ...shared, plugins: after });
    await app.chat("Hello");
    expect(lastSent(model).includes("quokka")).toBe(isRecalled);
  });
});

test("a summary that was cut short is not stored", async () => {
  const library = knowledge({ summaries: { model: "fake" } });
  open({ providers: [fakeModel([{ text: "It says that", finish: "length" }])], plugins: [library] });
  expect(await library.documents.ingest({ name: "a", data: "Text" })).toMatchObject([
    { error: { code: "incomplete" } },
  ]);
  expect((await library.documents.list())[0].summary).toBeUndefined();
});

test("a misspelt option is refused by name", async () => {
  expect(() => knowledge({ memories: {} })).toThrow('"memories"');
  await expect(alone().memories.remove("all", { user: "ada" })).rejects.toThrow('"user"');
});

test("while the index is down, a history with quotes is not sent, and any other is", async () => {
  const { app, library, index, model } = setUp();
  await library.memories.add("Keeps a quokka");
  const chat = app.conversation();
  await chat.send("Which pet?").text();
  const list = vi.spyOn(index, "list").mockRejectedValue(new Error("Down."));
  expect((await chat.send("And now?").result).error?.code).toBe("store-unavailable");
  expect(model.requests).toHaveLength(1);
  expect(await app.chat("Hello")).toBe("Done.");
  list.mockRestore();
  expect(await chat.send("And now?").text()).toBe("Done.");
});

test("an attachment that is stored but not yet posted outlasts the erasure of a quote", async () => {
  const store = memoryStore();
  const { app, library } = setUp({ store });
  await library.memories.add("Keeps a quokka");
  const chat = app.conversation();
  await chat.send("Which pet?").text();
  const { putBlob } = store;
  vi.spyOn(store, "putBlob").mockImplementationOnce(async (...args) => {
    await putBlob(...args);
    await library.memories.remove("all");
  });
  const file = { type: "file", mediaType: "text/plain", data: btoa("word ".repeat(5000)) };
  expect(await chat.send([file]).text()).toBe("Done.");
  expect(await chat.export()).not.toContain("quokka");
});
