import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStore } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { checkpoints } from "@turnwise/files";
import { knowledge, sqliteIndex } from "@turnwise/knowledge";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { desk, erasesEveryTrace, eventually, her, script } from "./erase-person.ts";
import { call, nextRequest, open, setUp, tool } from "./support.ts";

function folder() {
  const path = mkdtempSync(join(tmpdir(), "turnwise-erase-"));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

const filesIn = (path) =>
  readdirSync(path, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

/** SQLite compresses logs, so they are also read through the store. */
async function storedIn(store) {
  const { items } = await store.list({ hidden: true, limit: 500 });
  return JSON.stringify(
    await Promise.all(items.map(async (info) => [info, await store.read(info.id), await store.commands(info.id)])),
  );
}

test("nothing of her is in the store's or the knowledge index's files", async () => {
  const data = folder();
  const store = sqliteStore(join(data, "chats.db"));
  const library = knowledge({ index: sqliteIndex(join(data, "knowledge.db")) });
  const contents = async () => (await storedIn(store)) + filesIn(data).map((path) => readFileSync(path, "latin1"));
  await erasesEveryTrace({ store, plugins: [library] }, contents, async () => {
    await library.memories.add("She keeps a quokka", { owner: her });
    await library.memories.add("He keeps a cat", { owner: "bob" });
    await library.documents.ingest({ name: "care.md", data: "Feed the quokka" }, { owner: her });
  });
  expect(await library.memories.list({ owner: "bob" })).toHaveLength(1);
});

test("an open question that quotes her is erased in the list of requests too, and can still be answered", async () => {
  const data = folder();
  const said = "I keep a quokka in the attic";
  const check = tool("check", (_, { ask }) => ask([{ question: `Is it true? ${said}`, options: [] }]), {
    idempotent: true,
  });
  const options = () => ({ store: sqliteStore(join(data, "chats.db")), tools: [check], approve: "inbox" as const });
  const { app, chat } = setUp(["Noted", call("check")], options());
  await chat.send(said, { actor: her }).result;
  const turn = chat.send("Check that");
  const { id } = await nextRequest(app);
  await chat.send("Later", { at: new Date(Date.now() + 3_600_000) }).queued;
  await app.advance(chat.id);
  const { requests, revision, ...before } = await chat.info();
  await app.close();

  // It has no provider, so it leaves the turn as it is.
  const admin = open({ store: options().store, providers: [] });
  expect(await admin.erase({ owner: her })).toEqual({ left: [] });
  expect(await admin.conversations.get(chat.id)).toMatchObject({
    ...before,
    title: "[redacted]",
    requests: [{ id, questions: [{ question: "Is it true? [redacted]" }] }],
  });
  expect(filesIn(data).filter((path) => readFileSync(path).includes("quokka"))).toEqual([]);

  const next = setUp(["Checked"], options());
  await next.app.requests.answer(id, { decision: "allow", answers: [["Yes"]] });
  expect(await next.chat.turn(turn.id).text()).toBe("Checked");
});

test("her snapshots go, and so do agents' sessions that heard her, in others' conversations too", async () => {
  const [cwd, dir] = [folder(), folder()];
  const erasedSessions = [];
  const agent = {
    ...fakeAgent(script, { id: "agent" }),
    erase: async ({ sessionId }) => erasedSessions.push(sessionId) && [],
  };
  const write = defineTool({
    name: "write",
    description: "Writes",
    input: z.object({}),
    describe: () => ({ actions: [{ effect: "write", target: "a.txt" }] }),
    execute: () => writeFileSync(join(cwd, "a.txt"), "A quokka"),
  });
  const { app } = desk({
    providers: [fakeModel([{ calls: [{ name: "write", input: {} }] }, "Done"]), agent],
    tools: [write],
    policy: [{ effect: "write", decision: "allow" }],
    files: checkpoints({ dir }),
  });
  const own = app.conversation({ owner: her, cwd });
  await own.send("Write").result;
  expect(await own.changes()).toHaveLength(1);
  const withSnapshots = filesIn(dir);
  const [bobs, carols] = ["bob", "carol"].map((owner) => app.conversation({ owner, cwd: folder() }));
  const sessions = [];
  for (const [chat, actor] of [
    [own, her],
    [bobs, her],
    [carols, "carol"],
  ]) {
    await chat.send("Hello", { model: "agent", actor }).result;
    sessions.push((await chat.events()).find(({ type }) => type === "session.bound").sessionId);
  }
  await Promise.all([own.fork(), bobs.fork()]);
  expect(await app.erase({ owner: her })).toEqual({ left: [] });
  expect(erasedSessions).toEqual(sessions.slice(0, 2));
  const objects = withSnapshots.filter((path) => /objects/.test(path));
  expect([objects.length > 0, filesIn(dir).filter((path) => objects.includes(path))]).toEqual([true, []]);
});

test("a turn under way is not stopped: the erasure is reported, and done after its step", async () => {
  const store = memoryStore();
  const gate = Promise.withResolvers();
  const started = Promise.withResolvers();
  const slow = defineTool({
    name: "refund",
    description: "Slow",
    input: z.object({}),
    execute: () => started.resolve() ?? gate.promise,
  });
  const { app } = desk({ store, tools: [slow] });
  const chat = app.conversation({ id: "bobs", owner: "bob" });
  await chat.send("A quokka", { actor: her }).result;
  const turn = chat.send("refund");
  await started.promise;
  expect(await app.erase({ owner: her })).toEqual({ left: [{ reason: "running", conversationId: "bobs" }] });
  gate.resolve("Done");
  expect((await turn.result).status).toBe("completed");
  await eventually(async () => expect(await storedIn(store)).not.toContain("quokka"));
});

test("a failed erasure is finished by the next, and a longer or similar name is left alone", async () => {
  const store = memoryStore();
  let failures = 1;
  const flaky = { name: "flaky", eraseOwner: () => (failures-- > 0 ? Promise.reject(new Error("Down")) : undefined) };
  const { app, answered } = desk({ store, plugins: [flaky] });
  await answered(app.conversation({ owner: "customer-1" }), "refund", { decision: "allow", actor: "customer-1" });
  const other = app.conversation({ owner: "customer-10" });
  await answered(other, "refund customer-10", { decision: "allow", actor: "customer-1" }, { actor: "customer-10" });
  await expect(app.erase({ owner: "customer-1" })).rejects.toThrow("Down");
  await app.erase({ owner: "customer-1" });
  expect(await storedIn(store)).not.toMatch(/customer-1\b/);
  expect((await other.state()).turns).toMatchObject([
    { input: [{ text: "refund customer-10" }], options: { actor: "customer-10" } },
  ]);
});

test.each([
  ["mia", "refund for [redacted], not miami or miaž"],
  ["42", "refund for 42, not 42mi or 42ž"],
])("the short id %s is taken out of others' words only if it is a name", async (actor, kept) => {
  const { app, answered } = desk();
  const chat = app.conversation({ owner: "bob" });
  await answered(chat, `refund for ${actor}, not ${actor}mi or ${actor}ž`, { decision: "allow", actor });
  await app.erase({ owner: actor });
  expect((await chat.state()).turns[0].input).toMatchObject([{ text: kept }]);
});

test.each([[undefined], [{}], [{ owner: "" }], [{ owner: 7 }], [{ owner: "bob", organization: "acme" }]])(
  "erase(%j) is refused, and erases nothing",
  async (who) => {
    const { app } = desk();
    await app.conversation({ owner: "bob" }).send("Hi").result;
    await expect(app.erase(who)).rejects.toMatchObject({ code: "invalid-input" });
    expect((await app.conversations.list()).items).toHaveLength(1);
  },
);
