import { team } from "@turnwise/core/team";
import { fakeAgent } from "@turnwise/testing";
import { describe, expect, test } from "vitest";
import { call, open, setUp, tool } from "../core/support.ts";

/** An agent that keeps a list of the sessions that it still has. */
function agentNamed(id: string, script = () => "ok") {
  const agent = fakeAgent(script, { id });
  const sessions = new Set<string>(["users-own"]);
  return {
    ...agent,
    kept: sessions,
    async open(options, host) {
      const session = await agent.open(options, host);
      sessions.add(session.id);
      return session;
    },
    async erase({ sessionId }) {
      sessions.delete(sessionId);
      return [];
    },
    sessions: {
      list: async () => [],
      load: async (id) => ({ info: { id }, messages: [{ role: "user", parts: [{ type: "text", text: "Hi" }] }] }),
    },
  };
}

describe.each([
  ["delete", (chat) => chat.delete()],
  ["redact", (chat) => chat.redact({ text: "s3cret" })],
])("%s", (_, erase) => {
  test("erases every session that was made for it, replaced ones and workers' too", async () => {
    const [agent, worker] = [agentNamed("agent"), agentNamed("worker")];
    const crew = team({ id: "crew", planner: "fake", roles: { coder: { model: "worker", description: "Codes" } } });
    const { chat } = setUp([], { providers: [agent, worker, crew], tools: [tool("look", () => "")] });
    await chat.send("s3cret", { model: "agent" }).text();
    await chat.send("With other tools", { tools: [] }).text();
    await chat.send("Work", { model: "crew/coder" }).text();
    expect([agent.kept.size, worker.kept.size]).toEqual([3, 2]);
    expect(await erase(chat)).toEqual({ left: [] });
    expect([...agent.kept, ...worker.kept]).toEqual(["users-own", "users-own"]);
  });

  test("spares the user's own session and that of a fork's original, and names them", async () => {
    const agent = agentNamed("agent");
    const { app } = setUp([], { providers: [agent] });
    const original = await app.conversations.import({ provider: "agent", sessionId: "users-own" });
    await original.send("s3cret").text();
    const spared = [...agent.kept];
    const fork = await original.fork();
    await fork.send("More").text();
    expect(await erase(fork)).toEqual({
      left: spared.map((sessionId) => ({ provider: "agent", sessionId, reason: "copied" })),
    });
    expect([...agent.kept]).toEqual(spared);
  });

  test("names each session that it could not erase, and why", async () => {
    const providers = [
      { ...agentNamed("unable"), erase: undefined },
      { ...agentNamed("broken"), erase: () => Promise.reject(new Error("No luck")) },
      { ...agentNamed("partial"), erase: async () => ["/state.db"] },
    ];
    const { chat, store } = setUp([], { providers: [agentNamed("gone"), ...providers] });
    for (const model of ["gone", "unable", "broken", "partial"]) await chat.send("s3cret", { model }).text();
    expect((await erase(open({ store, providers }).conversation({ id: "c" }))).left).toMatchObject([
      { provider: "gone", reason: "not-configured" },
      { provider: "unable", reason: "unsupported" },
      { provider: "broken", reason: "failed", message: "No luck" },
      { provider: "partial", reason: "files-remain", files: ["/state.db"] },
    ]);
  });

  test("reaches the branches of a gateway's chat, and no fork of the host's", async () => {
    const agent = agentNamed("agent");
    const { app, chat } = setUp([], { providers: [agent] });
    await chat.send("s3cret", { model: "agent" }).text();
    const branch = await chat.fork({ metadata: { turnwiseGateway: { root: "c" } } });
    await chat.update({ metadata: { turnwiseGateway: { branches: [branch.id] } } });
    await chat.fork({ id: "mine" });
    await branch.send("Again").text();
    expect(await erase(branch)).toEqual({ left: [] });
    const holds = async (id) => JSON.stringify(await app.conversation({ id }).events()).includes("s3cret");
    expect(await Promise.all(["c", branch.id, "mine"].map(holds))).toEqual([false, false, true]);
    expect([...agent.kept]).toEqual(["users-own"]);
  });
});

test("a session that a redaction of its turn left is erased by a later delete", async () => {
  const agent = agentNamed("agent");
  const { chat, store } = setUp([], { providers: [agent] });
  const turn = chat.send("s3cret", { model: "agent" });
  await turn.text();
  await open({ store, providers: [] })
    .conversation({ id: "c" })
    .redact({ turnIds: [turn.id] });
  expect(agent.kept.size).toBe(2);
  await chat.delete();
  expect([...agent.kept]).toEqual(["users-own"]);
});

test("deleting leaves one audit entry, with no content, that says who deleted how many", async () => {
  const look = call("look", { what: "s3cret" });
  const { app } = setUp([look, look, "ok"], { tools: [tool("look", () => "s3cret")] });
  const chat = app.conversation({ id: "c", owner: "ada" });
  await chat.send("s3cret", { actor: "ada" }).text();
  await chat.delete({ actor: "admin" });
  await chat.delete({ actor: "admin" });
  const entry = {
    conversationId: "c",
    owner: "ada",
    actor: "admin",
    tool: "conversation.delete",
    input: { entries: 2 },
  };
  for (const query of [{}, { conversationId: "c" }, { owner: "ada" }, { actor: "admin" }])
    expect((await app.audit.list(query)).items).toMatchObject([entry]);
  expect(JSON.stringify(await app.audit.list())).not.toContain("s3cret");
  for (const empty of [app.audit.list({ owner: "bob" }), app.conversations.list(), app.tasks.list()])
    expect((await empty).items).toEqual([]);
});

describe("redacting text reaches", () => {
  const LINES = "user=first-half\npass=second-half";

  test.each([
    ["a diff", "ab\ncd", "@@ -1,2 +1,2 @@\n ab\n-cd\n+ef\n", "[redacted]"],
    ["a diff, by a pattern for whole lines", /^pin=.*$/m, "@@ -0,0 +1 @@\n+pin=1\n", "[redacted]"],
    ["only the match, in a diff", "cd", "@@ -1 +1 @@\n-cd\n+ef\n", "@@ -1 +1 @@\n-[redacted]\n+ef\n"],
    ["numbered lines", LINES, "1\tuser=first-half\r\n2\tpass=second-half", "1\t[redacted]\r\n2\t[redacted]"],
    ["JSON inside text", 'a"b\nc', JSON.stringify(['a"b\nc']), '["[redacted]"]'],
    ["keys and numbers", "4417", { 4417: 4417, id: "4417" }, { "[redacted]": "[redacted]", id: "[redacted]" }],
  ])("%s", async (_, text, output, expected) => {
    const { chat } = setUp([call("look"), "ok"], { tools: [tool("look", () => output)] });
    await chat.send("Go").text();
    await chat.redact({ text });
    expect((await chat.state()).turns[0].entries[0].activity.output).toEqual(expected);
  });

  test.each([
    ["of an unknown type", Buffer.from("é=sécret"), "é=[redacted]"],
    ["in UTF-16", Buffer.from("\uFEFFé=sécret", "utf16le"), "é=[redacted]"],
    ["in Latin-1", Buffer.from("é=sécret", "latin1"), "é=[redacted]"],
    ["that is large", Buffer.from("sécret ".repeat(5000)), "[redacted] ".repeat(5000)],
    ["that is binary, by removing it", Buffer.from("\0\0sécret\0"), "[redacted]"],
  ])("a file %s", async (_, bytes, expected) => {
    const { chat } = setUp(["ok"]);
    await chat.send([{ type: "file", mediaType: "application/octet-stream", data: bytes.toString("base64") }]).result;
    expect(await chat.redact({ text: "sécret" })).toEqual({ left: [] });
    const [{ data, blob }] = (await chat.state()).turns[0].input;
    expect(Buffer.from(blob ? await chat.blob(blob) : Buffer.from(data, "base64")).toString()).toBe(expected);
  });

  test("no image, which it names", async () => {
    const { chat } = setUp(["ok"]);
    const image = { type: "image", mediaType: "image/png", name: "scan.png", data: btoa("\0PNG") };
    const turn = chat.send([image]);
    await turn.text();
    expect(await chat.redact({ text: /PNG/ })).toEqual({
      left: [{ reason: "not-text", turnId: turn.id, files: ["scan.png"] }],
    });
    expect((await chat.state()).turns[0].input[0].data).toBe(image.data);
  });

  test("metadata and citations, but not the gateway's ids", async () => {
    const section = { name: "docs", text: "A", placement: "turn", sources: [{ id: "4417.txt", title: "4417" }] };
    const { app } = setUp(["ok"], { plugins: [{ name: "docs", sections: () => [section] }] });
    const turnwiseGateway = { head: "a4417", config: { instructions: "4417" } };
    const chat = app.conversation({ metadata: { subject: ["Key 4417"], turnwiseGateway } });
    await chat.send("Go").text();
    await chat.redact({ text: "4417" });
    expect((await chat.info()).metadata).toEqual({
      subject: ["Key [redacted]"],
      turnwiseGateway: { head: "a4417", config: { instructions: "[redacted]" } },
    });
    expect((await chat.events()).find(({ type }) => type === "context.added").sections[0].sources).toEqual([
      { id: "[redacted].txt", title: "[redacted]" },
    ]);
  });
});
