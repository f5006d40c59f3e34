import { memoryStore } from "@turnwise/core";
import { team } from "@turnwise/core/team";
import { defineModel } from "@turnwise/providers";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { describe, expect, test, vi } from "vitest";
import { call, open, outline, tool } from "./support.ts";

const isSummary = ({ instructions }) => instructions.startsWith("Summarize");
const textOf = ({ messages }) => outline(messages).join("\n");
const factsIn = (request) => [...new Set(textOf(request).match(/FACT\d+/g))].sort();
/** Answers "ok", and summarizes by listing every fact that it was shown. */
const faithful = (request) => (isSummary(request) ? `Facts: ${factsIn(request).join(" ")}` : "ok");
const forgetful = (request) => (isSummary(request) ? "They talked." : "ok");
const steps = (model) => model.requests.filter((request) => !isSummary(request));
const last = (model) => steps(model).at(-1);
const eventsOf = async (chat, type) => (await chat.events()).filter((event) => event.type === type);
const noticesOf = async (chat) => (await eventsOf(chat, "notice")).map(({ code }) => code);
const overflow = { fault: { status: 400, code: "context_length_exceeded", message: "Too long" } };
const filler = (words) => "word ".repeat(words);
const withWindow = (agent, contextTokens) => ({ ...agent, contextTokens: async (model) => contextTokens(model) });

async function fill(chat, count, options = {}) {
  for (let index = 0; index < count; index++) await chat.send(`${filler(400)} FACT${index}`, options).text();
}

describe("a summary", () => {
  test.each([
    ["is empty", { reasoning: "Hm." }],
    ["is cut", { text: "The user", finish: "length" }],
    ["is a refusal", { text: "I cannot help.", finish: "refusal" }],
    ["is longer than there is room for", filler(5000)],
    ["is refused by the service", { fault: { status: 400 } }],
  ])("that %s replaces nothing, and is asked for again", async (_, reply) => {
    const model = fakeModel(faithful, { contextTokens: 4000 });
    const writer = fakeModel(() => reply, { id: "writer" });
    const chat = open({ providers: [model, writer], summarizer: "writer" }).conversation();
    await fill(chat, 6);
    expect([factsIn(last(model)).length, await noticesOf(chat)]).toEqual([6, ["history-not-summarized"]]);
    await chat.send(`${filler(800)} FACT6`).text();
    expect((await eventsOf(chat, "context.compacted")).at(-1)).toMatchObject({ summarized: 0, dropped: 11 });
    writer.script(faithful);
    await chat.send("And?").text();
    expect(factsIn(last(model))).toHaveLength(7);
  });

  test("covers every message, the end of a long one and attached text, however many calls that takes", async () => {
    const small = fakeModel(faithful, { id: "small", contextTokens: 2000 });
    const chat = open({ providers: [fakeModel(() => "ok"), small] }).conversation();
    await fill(chat, 30);
    await chat.send(`${"😀".repeat(5001)} FACT30`).text();
    await chat.send([{ type: "file", mediaType: "text/plain", data: btoa(`${filler(5000)} FACT31`) }]).text();
    await chat.send("And?", { model: "small" }).text();
    expect(factsIn(last(small))).toHaveLength(32);
    expect(small.requests.every((request) => textOf(request).isWellFormed())).toBe(true);
    expect(Math.max(...small.requests.map((request) => Buffer.byteLength(textOf(request))))).toBeLessThan(7000);
  });

  test("has beside it the first message, short rules, a skill and the user's answers", async () => {
    const script = [call("skill_load"), call("skill_load", { file: "notes.md" }), call("ask_user")];
    const model = fakeModel((request) => (isSummary(request) ? "They talked." : (script.shift() ?? "ok")), {
      contextTokens: 4000,
    });
    const tools = [
      tool("skill_load", ({ file }) => (file ? filler(900) : `${filler(300)} FACT100`)),
      tool("ask_user", () => "FACT101"),
    ];
    const chat = open({ providers: [model], tools }).conversation();
    await chat.send([{ type: "text", text: `${filler(200)} FACT102` }]).text();
    await chat.send("Never do FACT103.").text();
    await fill(chat, 20);
    expect(textOf(last(model))).toContain("They talked.");
    expect(factsIn(last(model))).toEqual(expect.arrayContaining(["FACT100", "FACT101", "FACT102", "FACT103"]));
  });

  test("has the first message beside it again, after a message that left no room for it", async () => {
    const model = fakeModel(forgetful, { contextTokens: 4000 });
    const chat = open({ providers: [model] }).conversation();
    await chat.send(`${filler(900)} FACT100`).text();
    await chat.send(filler(2000)).text();
    expect(factsIn(last(model))).toEqual([]);
    await fill(chat, 1);
    expect(factsIn(last(model))).toEqual(["FACT0", "FACT100"]);
  });

  test("leaves out a message that the service has refused", async () => {
    const model = fakeModel(
      (request) => (textOf(request).includes("FACT100") ? { fault: { status: 400 } } : faithful(request)),
      {
        contextTokens: 4000,
      },
    );
    const chat = open({ providers: [model] }).conversation();
    await chat.send("FACT100").result;
    await fill(chat, 12);
    expect([factsIn(last(model)).length, await noticesOf(chat)]).toEqual([12, ["history-refused"]]);
  });

  test.each([{ fault: { status: 400 } }, { finish: "refusal" }])(
    "lacks only the message that its writer answers with %o",
    async (reply) => {
      const model = fakeModel(faithful, { contextTokens: 4000 });
      const writer = fakeModel((request) => (factsIn(request).includes("FACT2") ? reply : faithful(request)), {
        id: "writer",
      });
      const chat = open({ providers: [model, writer], summarizer: "writer" }).conversation();
      await fill(chat, 14);
      const facts = factsIn(last(model));
      expect([facts.length, facts.includes("FACT2"), await noticesOf(chat)]).toEqual([13, false, ["history-refused"]]);
    },
  );

  test("is used again after a restart, a fork or an import, and not after a redaction", async () => {
    const store = memoryStore();
    const model = fakeModel(faithful, { contextTokens: 4000 });
    await fill(open({ providers: [model], store }).conversation({ id: "c" }), 7);
    const [written, lead] = [model.requests.filter(isSummary).length, last(model).messages[0]];
    const app = open({ providers: [model], store });
    const chat = app.conversation({ id: "c" });
    for (const copy of [chat, await chat.fork(), await app.conversations.import(await chat.export(), { id: "d" })]) {
      await copy.send("And?").text();
      expect([model.requests.filter(isSummary).length, last(model).messages[0]]).toEqual([written, lead]);
    }
    await chat.redact({ text: "FACT0" });
    await chat.send("And?").text();
    expect(factsIn(last(model))).toEqual(["FACT1", "FACT2", "FACT3", "FACT4", "FACT5", "FACT6"]);
  });
});

describe("a large window gets", () => {
  test.each([
    ["everything after a turn on a small one", 100_000],
    ["everything if its size is unknown", undefined],
    ["a summary of its own, and not the small one's", 6000],
  ])("%s", async (_, contextTokens) => {
    const big = fakeModel(faithful, { id: "big", contextTokens });
    const small = fakeModel(forgetful, { id: "small", contextTokens: 2000 });
    const chat = open({ providers: [big, small] }).conversation();
    await fill(chat, 12);
    await chat.send("Here?", { model: "small" }).text();
    await chat.send("Back.", { model: "big" }).text();
    expect([factsIn(last(small)).length < 12, factsIn(last(big)).length]).toEqual([true, 12]);
  });

  test("everything in a new session, on an agent whose last model was small", async () => {
    const agent = fakeAgent(() => "ok");
    const providers = [fakeModel(forgetful), withWindow(agent, (model) => (model === "small" ? 3000 : 100_000))];
    const chat = open({ providers }).conversation();
    await fill(chat, 12);
    for (const model of ["small", "small", "large"]) await chat.send("Go", { model: `fake-agent/${model}` }).text();
    expect(agent.requests.map((request) => factsIn(request).length === 12)).toEqual([false, false, true]);
    expect(new Set((await eventsOf(chat, "session.bound")).map(({ sessionId }) => sessionId)).size).toBe(2);
  });

  test("everything as a team's planner, whose worker compacts its own history", async () => {
    const planner = fakeModel([call("delegate", { role: "reader", task: "Read FACT99" }), "Done"], { id: "planner" });
    let reads = 0;
    const reader = fakeModel(
      (request) => (isSummary(request) ? "Read." : reads++ < 8 ? { text: filler(400), ...call("read") } : "ok"),
      { id: "reader", contextTokens: 3000 },
    );
    const crew = team({ id: "crew", planner: "planner", roles: { reader: { model: "reader", description: "Reads" } } });
    const app = open({ providers: [fakeModel(() => "ok"), planner, reader, crew], tools: [tool("read", () => "x")] });
    const chat = app.conversation();
    await fill(chat, 8);
    await chat.send("Go", { model: "crew" }).text();
    expect(textOf(last(reader))).toMatch(/^user: A summary.*FACT99/s);
    expect(factsIn(last(planner))).toHaveLength(8);
  });
});

describe("an agent with no summarizer", () => {
  test("gets a summary from the model that it takes over from", async () => {
    const agent = fakeAgent(() => "ok");
    const chat = open({ providers: [fakeModel(faithful), withWindow(agent, () => 3000)] }).conversation();
    await fill(chat, 12);
    await chat.send("Go", { model: "fake-agent" }).text();
    expect([factsIn(agent.requests[0]).length, await noticesOf(chat)]).toEqual([12, []]);
  });

  test("gets the user's rules if that model is down, and the turn says what is missing", async () => {
    const [agent, model] = [fakeAgent(() => "ok"), fakeModel(faithful)];
    const chat = open({ providers: [model, withWindow(agent, () => 3000)] }).conversation();
    await chat.send("Never do FACT100.").text();
    await fill(chat, 12);
    model.script(() => ({ fault: { status: 503 } }));
    await chat.send("Go", { model: ["fake", "fake-agent"] }).text();
    expect(factsIn(agent.requests[0])).toContain("FACT100");
    expect([model.requests.some(isSummary), await noticesOf(chat)]).toEqual([false, ["history-not-summarized"]]);
    expect(await eventsOf(chat, "provider.switched")).toMatchObject([{ summarized: 0, dropped: 21 }]);
    model.script(faithful);
    await chat.send("Back.", { model: "fake" }).text();
    expect(factsIn(last(model))).toHaveLength(13);
  });
});

describe("an overflow", () => {
  test.each([100_000, undefined])("that passes shortens one turn only (window: %s)", async (contextTokens) => {
    let refusals = 0;
    const reply = (request) => (!isSummary(request) && refusals-- > 0 ? overflow : forgetful(request));
    const model = fakeModel(reply, { contextTokens });
    const chat = open({ providers: [model] }).conversation();
    await fill(chat, 12);
    refusals = 1;
    await chat.send("Now").text();
    expect(textOf(last(model))).toContain("They talked.");
    await chat.send("Again").text();
    expect(factsIn(last(model))).toHaveLength(12);
  });

  test("that recurs is summarized once, and soon costs few requests", async () => {
    const model = fakeModel(() => "ok");
    const chat = open({ providers: [model] }).conversation();
    await fill(chat, 12);
    model.script((request) => (textOf(request).length > 20_000 ? overflow : faithful(request)));
    await chat.send("Now").text();
    const before = model.requests.length;
    for (let turn = 0; turn < 20; turn++) await chat.send("Again").text();
    expect(model.requests.slice(before).some(isSummary)).toBe(false);
    expect(model.requests.length - before).toBe(26);
  });

  test.each([32_000, undefined])("from the output limit lowers that limit (window: %s)", async (contextTokens) => {
    const model = fakeModel(() => "ok", { contextTokens });
    const limits = [];
    const step = (request, emit) => {
      limits.push(request.settings.maxOutputTokens);
      model.script(() => (limits.at(-1) > 28_000 ? overflow : "ok"));
      return model.step(request, emit);
    };
    const chat = open({ providers: [{ ...model, step }] }).conversation();
    await fill(chat, 8);
    await chat.send("List them", { settings: { maxOutputTokens: 32_000 } }).text();
    expect([factsIn(last(model)).length, await noticesOf(chat)]).toEqual([8, ["setting-ignored"]]);
    expect(limits.at(-1)).toBeGreaterThanOrEqual(8000);
  });
});

test.each([
  ["in the log", 2000],
  ["as a blob", 4000],
])("attached text that is stored %s is weighed by its size", async (_, words) => {
  const model = fakeModel(forgetful, { contextTokens: 16_000 });
  const store = memoryStore();
  for (let turn = 0; turn < 8; turn++) {
    const chat = open({ providers: [model], store }).conversation({ id: "c" });
    await chat.send([{ type: "file", mediaType: "text/plain", data: btoa(filler(words)) }]).text();
  }
  expect(Math.max(...model.requests.map((request) => textOf(request).length))).toBeLessThan(16_000 * 3.5);
});

test("compactions that name no model add up, and give way to a window with room", async () => {
  const model = fakeModel(({ results }) => (results.length > 0 ? "ok" : call("read")));
  const big = fakeModel(() => "ok", { id: "big", contextTokens: 100_000 });
  const app = open({ providers: [model, big], tools: [tool("read", () => "result")] });
  const chat = app.conversation();
  for (const text of ["one", "two", "three"]) await chat.send(text).text();
  const ends = await eventsOf(chat, "turn.completed");
  const changes = [{ through: ends[0].seq, summary: "Short." }, { clearedThrough: ends[1].seq }];
  const lines = (await chat.export())
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const { conversationId, turnId, seq, at } = ends[2];
  const common = { type: "context.compacted", conversationId, turnId, at, summarized: 0, dropped: 0, cleared: 0 };
  const added = changes.map((change, index) => ({ ...common, ...change, seq: seq + index }));
  const log = lines.flatMap((line) => (line.seq === seq ? [...added, { ...line, seq: seq + 2 }] : line));
  log.at(-1).lines += added.length;
  const copy = await app.conversations.import(log.map((line) => JSON.stringify(line)).join("\n"), { id: "copy" });
  await copy.send("four").text();
  expect(outline(last(model).messages).slice(0, 8)).toEqual([
    "user: A summary of the conversation so far:\n\nShort.",
    "user: two",
    "assistant: read()",
    "tool: [This result was cleared to make room.]",
    "assistant: ok",
    "user: three",
    "assistant: read()",
    "tool: result",
  ]);
  await copy.send("five", { model: "big" }).text();
  expect(outline(last(big).messages).slice(0, 3)).toEqual(["user: one", "assistant: read()", "tool: result"]);
});

test("long histories that are idle leave memory, oldest first, and are read again for their next turn", async () => {
  const store = memoryStore();
  const app = open({ providers: [defineModel({ id: "m", step: async () => ({}) })], store });
  // Each counts as 9 MB, and 96 MiB are kept.
  const long = filler(900_000);
  for (let id = 0; id < 12; id++) await app.conversation({ id: `c${id}` }).send(long).result;
  const read = vi.spyOn(store, "read");
  const isReadAgain = async (id) => {
    read.mockClear();
    await app.conversation({ id }).send("Hello").result;
    return read.mock.calls.some(([, options]) => options?.after === 0);
  };
  expect([await isReadAgain("c10"), await isReadAgain("c0")]).toEqual([false, true]);
}, 30_000);
