import { memoryStore, TurnwiseError } from "@turnwise/core";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { expect, test } from "vitest";
import { open, outline } from "./support.ts";

const user = (text) => ({ role: "user", parts: [{ type: "text", text }] });
const said = (text, calls = []) => ({ role: "assistant", text, calls });

async function setUp(options = {}) {
  const stored = { t1: [user("One"), said("1")] };
  const load = async (id) => ({ info: { id }, messages: await (stored[id] ?? []) });
  const agent = fakeAgent(() => "Ours.", { id: "agent" });
  const model = fakeModel(() => "Ours.", { id: "model" });
  const sessions = { list: async () => [], load, resumeArgs: (id) => ["my agent", "resume", id] };
  const app = open({ providers: [{ ...agent, sessions }, model], ...options });
  const chat = await app.conversations.import({ provider: "agent", sessionId: "t1" });
  const inputs = async (of = chat) => (await of.state()).turns.map(({ input }) => input[0]?.text);
  return { app, agent, model, chat, stored, inputs };
}

test("a message is preceded by the terminal's later turns, once each, and our model still sticks", async () => {
  const content = (parts) => parts.map((part) => ({ ...part, text: part.text.replace("Ann", "[name]") }));
  const { chat, model, stored, inputs } = await setUp({ plugins: [{ name: "names", content }] });
  await chat.send("Here", { model: "model" }).result;
  stored.t1.push(user("One"), said("1"), user("Ask Ann"), said("2"));
  await Promise.all([chat.send("Next").result, chat.send("Last").result]);
  expect(await inputs()).toEqual(["One", "Here", "One", "Ask [name]", "Next", "Last"]);
  expect(outline(model.requests[1].messages).slice(-3)).toEqual(["user: Ask [name]", "assistant: 2", "user: Next"]);
});

test("sync() waits for a turn's answer, survives a rewind, and brings nothing back that was redacted", async () => {
  const { app, chat, stored, inputs } = await setUp();
  const call = { id: "c", name: "shell", input: {} };
  stored.t1.push(user("Two"), said("", [call]));
  expect(await chat.sync()).toBe(0);
  stored.t1.push({ role: "tool", callId: "c", name: "shell", text: "ok", isError: false }, said("2"));
  expect([await chat.sync(), await chat.sync()]).toEqual([1, 0]);
  await chat.redact({ text: "Two" });
  expect(await chat.sync()).toBe(0);
  stored.t1.splice(2, 4, user("Other"), said("3"));
  await chat.sync();
  expect(await inputs()).toEqual(["One", "[redacted]", "Other"]);
  expect((await app.audit.list()).items).toEqual([]);
});

test.each([
  ["follows its terminal", {}, "One", ["One", "Two", "Three"]],
  ["of an owner follows nothing", { owner: "ann" }, "One", ["One"]],
  ["that names another's session follows nothing", {}, "Guess", ["Guess"]],
])("an import of version 0.1 %s", async (_behaviour, fields, first, expected) => {
  const store = memoryStore();
  const { app, stored, inputs } = await setUp({ store });
  const bodies = [
    { type: "turn.queued", input: user(first).parts, options: {} },
    { type: "turn.started", model: ["agent"], using: "agent" },
    { type: "session.bound", provider: "agent", sessionId: "t1", status: "stale", seen: 0, tools: "" },
    { type: "turn.completed", reason: "done", usage: {} },
  ];
  const envelope = { conversationId: "old", turnId: "turn", at: 1, copied: true };
  const events = bodies.map((body, index) => ({ ...body, ...envelope, seq: 2 * index + 2 }));
  await store.create(
    { id: "old", cwd: process.cwd(), ...fields },
    { events, summary: { status: "idle", requests: [] } },
  );
  const chat = app.conversation({ id: "old", ...fields });
  const fork = await chat.fork();
  for (const text of ["Two", "Three"]) {
    stored.t1.push(user(text), said("Done."));
    await chat.sync();
  }
  expect(await inputs(chat)).toEqual(expected);
  expect(await fork.sync()).toBe(0);
});

test("a fork and an imported export follow nothing", async () => {
  const { app, chat, stored } = await setUp();
  const copies = [await chat.fork(), await app.conversations.import(await chat.export())];
  stored.t1.push(user("Two"), said("2"));
  for (const copy of copies) {
    expect(await copy.sync()).toBe(0);
    await expect(copy.resumeCommand()).rejects.toMatchObject({ code: "unsupported" });
  }
});

test("continue() keeps the host's limits past a terminal's turn, and a session that cannot be read is a notice", async () => {
  const { chat, stored } = await setUp();
  await chat.send("Look", { model: "model", readOnly: true }).result;
  stored.t1.push(user("Two"), said("2"));
  await chat.sync();
  await chat.continue().result;
  expect((await chat.state()).turns.at(-1).options.readOnly).toBe(true);
  const damaged = new TurnwiseError({ code: "bad-response", problem: "It is damaged.", remedy: "Mend it." });
  Object.defineProperty(stored, "t1", { get: () => Promise.reject(damaged) });
  expect((await chat.send("Go").result).text).toBe("Ours.");
  expect((await chat.events()).filter(({ type }) => type === "notice")).toMatchObject([{ code: "session-unread" }]);
});

test("resumeCommand() hands our copy to the terminal, whose turns come back", async () => {
  const { chat, agent, stored, inputs } = await setUp();
  await chat.send("Here").result;
  const { sessionId, command, behind } = await chat.resumeCommand();
  expect([sessionId === "t1", behind]).toEqual([false, false]);
  expect(command).toMatch(/^["']my agent["'] resume /);
  stored[sessionId] = [user("There"), said("2")];
  await chat.sync();
  expect(await chat.resumeCommand()).toMatchObject({ sessionId, behind: false });
  await chat.send("Back").result;
  expect(await inputs()).toEqual(["One", "Here", "There", "Back"]);
  expect(outline(agent.requests.at(-1).messages)).toContain("user: There");
  await chat.send("Elsewhere", { model: "model" }).result;
  const next = await chat.resumeCommand();
  expect([next.sessionId === sessionId, next.behind]).toEqual([false, true]);
});
