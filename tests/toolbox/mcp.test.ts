import { join } from "node:path";
import { json } from "node:stream/consumers";
import { Orchestrator } from "@turnwise/core";
import { defineTool } from "@turnwise/tools";
import { MCPHost, type MCPHostOptions } from "@turnwise/tools/mcp";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { toolName } from "../../packages/tools/src/mcp/names.ts";
import { secretsOfTarget } from "../../packages/tools/src/mcp/secrets.ts";
import { call, isRunning, serve } from "./support/harness.ts";
import { type Message, scriptedMCP } from "./support/mcp-server.ts";
import { PNG } from "./support/samples.ts";

const program = {
  command: process.execPath,
  args: [join(import.meta.dirname, "support/mcp-server.ts")],
  env: { TOKEN: "very-secret-token" },
};
const shared = new MCPHost();
const use = (name: string, input = {}, options = {}, host = shared) =>
  call(host.getTools(), `s__${name}`, input, options);

beforeAll(async () => {
  vi.stubEnv("HOST_API_KEY", "the host's own");
  await shared.connect(program, "s");
  vi.unstubAllEnvs();
}, 60_000);
afterAll(() => shared.close());

function newHost(options?: MCPHostOptions) {
  const host = new MCPHost(options);
  onTestFinished(() => host.close());
  return host;
}

/** The scripted server over streamable HTTP. */
async function remote() {
  const { handle, seen } = scriptedMCP();
  let session = 1;
  const server = await serve(async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const message = (await json(request)) as Message;
    const isKnown = message.method === "initialize" || request.headers["mcp-session-id"] === String(session);
    if (!isKnown) return void response.writeHead(404).end();
    const isRequest = message.method && message.id !== undefined;
    response.writeHead(isRequest ? 200 : 202, { "content-type": "text/event-stream", "mcp-session-id": session });
    await handle(message, (answer) => response.write(`data: ${JSON.stringify(answer)}\n\n`));
    response.end();
  });
  return { ...server, seen, restart: () => session++ };
}

test("follows pages, stops at a repeated cursor, and leaves out only the bad tool", () => {
  const [status] = shared.servers();
  expect(status).toMatchObject({
    status: "connected",
    skipped: ['"broken": its inputSchema does not describe an object'],
  });
  expect(status.tools).toHaveLength(9);
});

test("names are legal, distinct and independent of other servers", () => {
  const pairs = [
    ["a-b", "x"],
    ["a_b", "x"],
    ["a.b", "x"],
    ["a b", "x"],
    ["a", "b__c"],
    ["a__b", "c"],
    ["a_", "b"],
    ["a", "_b"],
    ["1st", "x"],
    ["日本", "語"],
    ["s", `${"x".repeat(70)}1`],
    ["s", `${"x".repeat(70)}2`],
  ];
  const names = pairs.map(([server, tool]) => toolName(server, tool));
  expect(new Set(names).size).toBe(pairs.length);
  for (const name of names) expect(name).toMatch(/^[A-Za-z][\w-]{0,63}$/);
  expect(names[0]).toBe("a-b__x");
});

test("a call asks first; an image is an attachment; a schema we cannot follow is left to the server", async () => {
  expect(await use("picture", { a: "x" })).toMatchObject({
    asked: { tool: "s__picture" },
    attachments: [{ type: "image", mediaType: "image/png", data: PNG.toString("base64") }],
  });
});

test.each([
  ["an error", { content: [{ type: "text", text: "No" }], isError: true }, { status: "failed", output: "No" }],
  ["structured content alone", { structuredContent: { a: 1 } }, { output: '{"a":1}' }],
  [
    "a summary and structured content",
    { content: [{ type: "text", text: "1 ticket" }], structuredContent: { ids: ["T-1"] } },
    { output: '1 ticket\n{"ids":["T-1"]}' },
  ],
  [
    "given twice",
    { content: [{ type: "text", text: '{ "a": 1 }' }], structuredContent: { a: 1 } },
    { output: '{ "a": 1 }' },
  ],
  [
    "given twice, once wrapped",
    { content: [{ type: "text", text: "Hi" }], structuredContent: { result: "Hi" } },
    { output: "Hi" },
  ],
  ["a resource", { content: [{ type: "resource", resource: { uri: "a:b", text: "Hi" } }] }, { output: "Hi" }],
  [
    "audio",
    { content: [{ type: "audio", mimeType: "audio/wav", data: "AAAA" }] },
    { output: "[Content (audio/wav, 3 bytes) cannot be shown to a model.]" },
  ],
  [
    "a flood",
    { content: [{ type: "text", text: "x".repeat(3e6) }] },
    { output: expect.stringMatching(/^x{100000}\n\[Cut: /) },
  ],
])("reads a result that is %s", async (_case, result, expected) => {
  expect(await use("reply", result)).toMatchObject(expected);
});

test("a server gets its own variables and none of the host's secrets", async () => {
  const env = JSON.parse((await use("environment")).output);
  expect([env.TOKEN, env.HOST_API_KEY]).toEqual(["[redacted]", undefined]);
});

test("progress is streamed, and a cancel reaches the server", async () => {
  const controller = new AbortController();
  const progress = vi.fn(() => controller.abort(new Error("Cancelled")));
  await expect(use("hang", {}, { signal: controller.signal, progress })).rejects.toThrow("Cancelled");
  expect(progress).toHaveBeenCalledWith("1/2\n");
  expect((await use("seen")).output).toContain("notifications/cancelled");
});

const form = {
  message: "Book a table",
  requestedSchema: {
    type: "object",
    properties: {
      guests: { type: "integer", maximum: 8 },
      outside: { type: "boolean" },
      menu: { type: "string", oneOf: [{ const: "v", title: "Vegan" }] },
      name: { type: "string", default: "Guest" },
    },
    required: ["guests"],
  },
};

test("a form becomes questions, is asked again if an answer does not fit, and stops the clock", async () => {
  const host = newHost({ callTimeoutMs: 1000 });
  await host.connect((await remote()).url, "s");
  const slowly = () => new Promise((resolve) => setTimeout(resolve, 1200, [["4"], ["no"], ["Vegan"], []]));
  const ask = vi
    .fn()
    .mockResolvedValueOnce([["20"]])
    .mockImplementationOnce(slowly);
  const { output } = await use("ask", form, { ask }, host);
  expect(JSON.parse(output)).toEqual({
    action: "accept",
    content: { guests: 4, outside: false, menu: "v", name: "Guest" },
  });
  expect(ask.mock.calls[0][0][0]).toEqual({ text: "s asks: Book a table\nguests" });
  expect(ask.mock.calls[1][0][0].text).toContain("did not fit");
});

const confirmation = (message: string) => ({ message, requestedSchema: { type: "object", properties: {} } });

test("over HTTP, questions that are open at once each reach their own conversation", async () => {
  const host = newHost();
  await host.connect((await remote()).url, "s");
  const asked: string[] = [];
  const both = Promise.withResolvers<string[][]>();
  const calls = ["ann", "bob"].map((conversationId) => {
    const ask = ([question]) => {
      if (asked.push(`${conversationId}: ${question.text}`) === 2) both.resolve([["Accept"]]);
      return both.promise;
    };
    return use("ask", confirmation(`For ${conversationId}`), { conversationId, ask }, host);
  });
  await Promise.all(calls);
  expect(asked.sort()).toEqual(["ann: s asks: For ann", "bob: s asks: For bob"]);
});

test.each([
  ["ends", "accept"],
  ["is cancelled, and so may have asked", "cancel"],
])("on stdio, a question waits until another conversation's call %s", async (_, action) => {
  const controller = new AbortController();
  const started = Promise.withResolvers();
  const [ask, askOther] = [vi.fn(async () => [["Accept"]]), vi.fn()];
  const options = { conversationId: "other", signal: controller.signal, progress: started.resolve, ask: askOther };
  const other = use("hang", {}, options).catch(() => {});
  await started.promise;
  const asking = use("ask", confirmation("Sure?"), { ask });
  // The server answers in order, so after two round trips its question has arrived.
  for (const _trip of [1, 2]) await use("reply");
  expect(ask).not.toHaveBeenCalled();
  if (action === "accept") await use("reply", { release: true });
  else controller.abort();
  expect(JSON.parse((await asking).output).action).toBe(action);
  expect(askOther).not.toHaveBeenCalled();
  await other;
});

test("a silent call times out", async () => {
  const host = newHost({ callTimeoutMs: 100 });
  await host.connect((await remote()).url, "s");
  expect((await use("hang", {}, {}, host)).output).toMatch(/may have partly run.*callTimeoutMs/);
});

test("a server that dies fails its call without its secrets, starts again, and is ended with its children", async () => {
  const host = newHost();
  await host.connect(program, "s");
  const { status, output } = await use("die", {}, {}, host);
  expect([status, output]).toEqual(["failed", expect.stringMatching(/Bad token \[redacted\].*code 7/s)]);
  expect(host.servers()[0].status).toBe("down");

  const child = Number((await use("spawn", {}, {}, host)).output);
  expect(isRunning(child)).toBe(true);
  await host.close();
  await vi.waitFor(() => expect(isRunning(child)).toBe(false), 20_000);
});

test("bad servers are reported, and the rest work", async () => {
  const locked = await serve((_request, response) => response.writeHead(401).end());
  const statuses = await newHost().connectAll({
    good: (await remote()).url,
    missing: { command: "no-such-mcp-server" },
    exits: `"${process.execPath}" -e 'process.exit(1)'`,
    locked: locked.url,
    nonsense: {} as never,
  });
  expect(statuses.map(({ name, error }) => [name, error?.code])).toEqual([
    ["good", undefined],
    ["missing", "cli-not-found"],
    ["exits", "mcp-unavailable"],
    ["locked", "not-signed-in"],
    ["nonsense", "invalid-config"],
  ]);
});

test("a server that hangs at its start times out, or is ended by close", async () => {
  const silent = { command: process.execPath, args: ["-e", "setTimeout(() => {}, 300_000)"] };
  await expect(newHost({ connectTimeoutMs: 200 }).connect(silent, "s")).rejects.toMatchObject({ code: "timeout" });
  const host = newHost({ connectTimeoutMs: 300_000 });
  const { url, paths } = await serve(() => {});
  const connecting = expect(host.connect(url, "s")).rejects.toMatchObject({ code: "closed" });
  await vi.waitFor(() => expect(paths).toHaveLength(1), 20_000);
  await host.close();
  await connecting;
});

test("after a restart, calls get a new session and each runs once", async () => {
  const [host, server] = [newHost(), await remote()];
  await host.connect(server.url, "s");
  server.restart();
  const results = await Promise.all([1, 2, 3].map(() => use("reply", {}, {}, host)));
  expect(results.map(({ status }) => status)).toEqual(["completed", "completed", "completed"]);
  const count = (method: string) => server.seen.filter((message) => message.method === method).length;
  expect([count("initialize"), count("tools/call")]).toEqual([2, 3]);
});

test("a remote server that dies fails its call at once", async () => {
  const [host, server] = [newHost(), await remote()];
  await host.connect(server.url, "s");
  expect((await use("hang", {}, { progress: server.stop }, host)).output).toContain("may have partly run");
});

test("a name is used once", async () => {
  await expect(shared.connect(program, "s")).rejects.toMatchObject({ code: "invalid-config" });
});

test.each([
  [{ command: "a", env: { GITHUB_PAT: "ghp_madeUp0123456789", MODE: "read-only-mode" } }, ["ghp_madeUp0123456789"]],
  [
    { command: "a", args: ["--api-key", "made-up-1", "--token=made-up-2", "--name", "my-project"] },
    ["made-up-1", "made-up-2"],
  ],
  [
    { command: "a", args: ["postgres://ada:made-up-3@db/x", "--header", "X-Key: made-up-4"] },
    ["made-up-3", "made-up-4"],
  ],
  [
    { url: new URL("http://a.test/?key=made-up-5"), headers: { Authorization: "Bearer made-up-6" } },
    ["made-up-5", "made-up-6"],
  ],
])("knows the keys of %j", (target, expected) => {
  expect([...new Set(secretsOfTarget(target))].sort()).toEqual(expected);
});

test("a server's key reaches no event, even from another tool", async () => {
  const host = newHost();
  await host.connect({ url: (await remote()).url, headers: { "X-API-Key": "made-up-key-7" } }, "s");
  const tool = defineTool({ name: "config", description: "", execute: () => "key: made-up-key-7" });
  const app = new Orchestrator({ providers: [], tools: [tool], plugins: [host] });
  onTestFinished(() => app.close());
  expect((await app.tools.execute("config", {})).output).toBe("key: [redacted]");
});
