import { mkdirSync, rmdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fakeAgent } from "@turnwise/testing";
import { defineTool, toolResult } from "@turnwise/tools";
import { expect, test } from "vitest";
import { z } from "zod";
import { answers, collect, eventually, following, linesOf, refundCall, start, temporaryFolder } from "./setup.ts";

const user = (content) => ({ role: "user", content });
const stream = "/api/acp/session/stream?agentId=fake&conversationId=c";

test.each(["fake", "agent"])("a completion on %s streams the turn's events in order", async (acpAgentId) => {
  const { call } = await start([{ text: ["Hel", "lo"] }]);
  const { frames, done } = collect(
    await call("/api/chat/completions", {
      body: { acpAgentId, conversationId: "c", messages: [user("Hi")], stream: true },
    }),
  );
  await done;
  const events = frames.map(({ event }) => event);
  expect(new Set(frames.flatMap(({ name, type }) => [name, type]))).toEqual(new Set(["native_event"]));
  expect(events.map(({ seq }) => seq)).toEqual([...new Set(events.map(({ seq }) => seq))].sort((a, b) => a - b));
  expect([events[0].type, events.at(-1).type]).toEqual(["turn.queued", "turn.completed"]);
  expect(events.find(({ type }) => type === "item.completed").text).toBe("Hello");
  expect(await (await call("/api/acp/session?conversationId=c")).json()).toMatchObject({
    agentId: acpAgentId,
    running: false,
    modes: acpAgentId === "agent" ? ["plan"] : [],
    history: { turns: [{ status: "completed" }] },
  });
});

test("earlier messages start a new conversation, and are ignored by one that exists", async () => {
  const { call, model } = await start(["B", "C"]);
  const history = [user("1"), { role: "assistant", content: "A" }, user("2")];
  const first = await (await call("/api/chat/completions", { body: { messages: history } })).json();
  expect(first).toMatchObject({ status: "completed", text: "B" });
  await call("/api/chat/completions", {
    body: { conversationId: first.conversationId, messages: [...history, user("3")] },
  });
  expect(linesOf(model.requests[1])).toEqual(["user: 1", "assistant: A", "user: 2", "assistant: B", "user: 3"]);
});

test("a turn outlives its client, any number follow it, and Stop stops it", async () => {
  const { call, model, client, clientOf, ended } = await start([{ text: "Half", hold: true }]);
  const leaving = new AbortController();
  await call("/api/chat/completions", {
    body: { conversationId: "c", messages: [user("Hi")], stream: true },
    signal: leaving.signal,
  });
  await model.waitForRequest(1);
  leaving.abort();
  const tabs = [1, 2, 3].map(() => following(clientOf("test-token"), "c"));
  await eventually(() => expect(tabs.map((view) => answers(view().state))).toEqual([["Half"], ["Half"], ["Half"]]));
  expect(await client.sessions.list("fake")).toMatchObject([
    { conversationId: "c", running: true, startedAt: expect.any(Number) },
  ]);
  await client.cancel("c");
  expect((await ended("c")).status).toBe("cancelled");
  await eventually(() => expect(tabs.map((view) => view().conversation.status)).toEqual(["idle", "idle", "idle"]));
});

test("Last-Event-ID replays what was missed, and a stale one gets a snapshot", async () => {
  const { call, client, ended } = await start(["One", "Two"]);
  await client.send("c", "1");
  await ended("c");
  const first = collect(await call(stream)).frames;
  await eventually(() => expect(answers(first[0].state)).toEqual(["One"]));
  await client.send("c", "2");
  await ended("c", 2);

  const resumed = collect(await call(stream, { headers: { "last-event-id": first[0].id } })).frames;
  await eventually(() => expect(resumed.at(-1).event.type).toBe("turn.completed"));
  expect(resumed[0].state).toBeUndefined();
  expect(resumed[1].event).toMatchObject({ type: "turn.queued", input: [{ text: "2" }] });
  for (const stale of ["other:1", "999999", "nonsense"]) {
    const { frames } = collect(await call(stream, { headers: { "last-event-id": stale } }));
    await eventually(() => expect(answers(frames[0].state)).toEqual(["One", "Two"]));
  }
});

test("followers see a conversation begin, be renamed, be redacted and be deleted", async () => {
  const { app, client, ended } = await start(["Secret"]);
  const view = following(client, "c");
  await eventually(() => expect(view().connection).toBe("live"));
  await client.send("c", "Hi");
  const turn = await ended("c");
  await client.conversations.rename("c", " Plans ");
  await eventually(() => expect([view().conversation.title, answers(view().state)]).toEqual(["Plans", ["Secret"]]));
  expect((await client.conversations.list({ search: "plan" })).items).toMatchObject([{ id: "c" }]);
  expect((await client.conversations.list({ search: "other" })).items).toEqual([]);
  await app.conversation({ id: "c" }).redact({ turnIds: [turn.id] });
  await eventually(() => expect(JSON.stringify(view().state)).not.toContain("Secret"));
  await client.conversations.delete("c");
  await eventually(() => expect([view().conversation, view().state.turns]).toEqual([undefined, []]));
});

test("an approval is listed, answered once, and recorded", async () => {
  const { client, refunds, asked, ended } = await start([{ calls: [refundCall()] }, "Done"]);
  await client.send("c", "Refund it");
  const request = await asked();
  expect(await client.requests.list()).toEqual([request]);
  expect(await client.requests.answer(request.id, { decision: "allow", input: { amount: 3 } })).toBe(true);
  expect(await client.requests.answer(request.id, { decision: "deny" })).toBe(false);
  await ended("c");
  expect(refunds).toEqual([3]);
  expect(JSON.stringify((await client.audit()).items)).toContain("refund");
  expect((await client.tasks()).items).toMatchObject([{ conversationId: "c", status: "completed" }]);
});

test("steering, a step limit, and continue with the host's options", async () => {
  const script = [{ calls: [{ name: "clock" }], hold: true }, { calls: [{ name: "clock" }] }];
  const { client, model, ended } = await start(script, {
    turn: () => ({ maxSteps: 1, context: { time: "dawn" }, tools: ["clock"] }),
  });
  await client.send("c", "Time?");
  await model.waitForRequest(1);
  await client.steer("c", "Quickly");
  model.release();
  expect((await ended("c")).reason).toBe("step-limit");
  await client.continue("c");
  expect((await ended("c", 2)).entries.find(({ activity }) => activity).activity.output).toBe("dawn");
  expect(linesOf(model.requests[1])).toContain("user: Quickly");
  expect(model.requests[1].tools).toEqual(["clock"]);
});

test("a config sticks, and a turn may override it", async () => {
  const { client, agent, model, ended } = await start(() => "Hi");
  await client.configure("c", { model: "agent", settings: { mode: "plan" }, tools: [] });
  await client.send("c", "1");
  await ended("c");
  expect(agent.requests).toMatchObject([{ tools: [], raw: { body: { settings: { mode: "plan" } } } }]);
  await client.send("c", "2", { model: "fake" });
  await client.send("c", "3");
  await ended("c", 3);
  expect(model.requests.map(({ prompt }) => prompt)).toEqual(["2", "3"]);
  expect((await client.conversations.get("c")).title).toBe("1");
  await expect(client.configure("c", { model: "nobody" })).rejects.toMatchObject({ code: "unknown-model" });
  await expect(client.send("new", "Hi", { model: "nobody" })).rejects.toMatchObject({ code: "unknown-model" });
  await expect(client.conversations.get("new")).rejects.toMatchObject({ code: "not-found" });
});

test("a key makes a retry safe", async () => {
  const { client, model, ended } = await start(["Once"]);
  const first = await client.send("c", "Hi", { key: "k" });
  await ended("c");
  expect(await client.send("c", "Hi", { key: "k" })).toEqual(first);
  expect(model.requests).toHaveLength(1);
});

test("an upload can be read back, and goes along when its turn is edited", async () => {
  const { client, model, ended } = await start(["A cat", "A dog"]);
  const bytes = new Uint8Array(300_000).map((_, index) => index);
  await client.send("c", ["What is it?", new File([bytes], "a.png", { type: "image/png" })]);
  const turn = await ended("c");
  expect(Buffer.compare(await (await client.blob("c", turn.input[1].blob)).bytes(), bytes)).toBe(0);
  await ended((await client.resend("c", turn, { text: "Look again" })).conversationId);
  expect(linesOf(model.requests[1])).toEqual(["user: Look again,image"]);
});

test("only files that the conversation wrote in its folder can be read", async () => {
  const [root, outside] = [temporaryFolder(), temporaryFolder()];
  for (const file of [join(root, "page.html"), join(root, "private.txt"), join(outside, "far.txt")])
    writeFileSync(file, "<b>Hi</b>");
  symlinkSync(join(outside, "far.txt"), join(root, "link.txt"));
  const artifacts = ["page.html", "link.txt", join(outside, "far.txt")].map((path) => ({ path }));
  const make = defineTool({
    name: "make",
    description: "Makes",
    input: z.object({}),
    execute: () => toolResult({ output: "Made", artifacts }),
  });
  const { client, call, ended } = await start([{ calls: [{ name: "make" }] }, "Done"], {
    roots: [root],
    app: { tools: [make] },
  });
  await client.send("c", "Make it");
  await ended("c");
  const response = await call("/api/conversations/c/artifact?path=page.html");
  expect([response.headers.get("content-type"), await response.text()]).toEqual([
    "application/octet-stream",
    "<b>Hi</b>",
  ]);
  for (const path of ["private.txt", "link.txt", join(outside, "far.txt")])
    await expect(client.artifact("c", path)).rejects.toMatchObject({ code: "not-found" });
});

test("providers are described even when one is broken", async () => {
  const broken = { ...fakeAgent([], { id: "broken" }), status: () => Promise.reject(new Error("It crashed.")) };
  const { client } = await start([], { app: { providers: [broken] } });
  expect(await client.providers()).toMatchObject([
    { id: "fake", kind: "model", available: true },
    { id: "agent", kind: "agent", available: true, modes: ["plan"] },
    { id: "broken", available: false, detail: "It crashed." },
  ]);
  expect((await client.tools()).map(({ name }) => name)).toContain("refund");
});

function withSessions(root) {
  mkdirSync(join(root, "project"));
  const sessions = [
    { id: "inside", title: "Fix it", cwd: join(root, "project"), updatedAt: 2 },
    { id: "outside", cwd: temporaryFolder(), updatedAt: 1 },
  ];
  const messages = [
    { role: "user", parts: [{ type: "text", text: "Fix it" }] },
    { role: "assistant", text: "Fixed", calls: [] },
  ];
  const load = async (wanted) => ({ info: sessions.find(({ id }) => id === wanted), messages });
  return { ...fakeAgent(() => "More", { id: "cli" }), sessions: { list: async () => sessions, load } };
}

test("an agent's own sessions are listed and opened once, inside the roots only", async () => {
  const root = temporaryFolder();
  const { app, client } = await start([], { roots: [root], app: { providers: [withSessions(root)] } });
  expect(await client.sessions.list("cli")).toEqual([
    { agentId: "cli", sessionId: "inside", title: "Fix it", cwd: join(root, "project"), running: false, updatedAt: 2 },
  ]);
  const [opened, again] = await Promise.all([
    client.sessions.open("cli", "inside"),
    client.sessions.open("cli", "inside"),
  ]);
  expect([again.id, (await client.sessions.open("cli", opened.id)).id]).toEqual([opened.id, opened.id]);
  expect(answers(await app.conversation({ id: opened.id }).state())).toEqual(["Fixed"]);
  expect(await client.sessions.list("cli")).toMatchObject([{ sessionId: "inside", conversationId: opened.id }]);
  await expect(client.sessions.open("cli", "outside")).rejects.toMatchObject({ code: "forbidden" });
});

test("a session whose folder is gone is still listed and read", async () => {
  const root = temporaryFolder();
  const { client } = await start([], { roots: [root], app: { providers: [withSessions(root)] } });
  rmdirSync(join(root, "project"));
  expect(await client.sessions.list("cli")).toMatchObject([{ sessionId: "inside" }]);
  expect(await client.sessions.open("cli", "inside")).toMatchObject({ cwd: join(root, "project"), title: "Fix it" });
});

test("a session that a conversation began leads back to that conversation", async () => {
  const { client, ended } = await start(["Hi"]);
  await client.send("c", "Hi", { model: "agent" });
  await ended("c");
  const [{ sessionId }] = await client.sessions.list("agent");
  expect((await client.sessions.open("agent", sessionId)).id).toBe("c");
});

test("the machine's own sessions belong to no owner", async () => {
  const root = temporaryFolder();
  const { clientOf } = await start([], { owners: true, roots: [root], app: { providers: [withSessions(root)] } });
  expect(await clientOf("ann").sessions.list("cli")).toEqual([]);
  await expect(clientOf("ann").sessions.open("cli", "inside")).rejects.toMatchObject({ code: "not-found" });
});
