import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { governance } from "@turnwise/core/governance";
import { createGateway } from "@turnwise/server";
import { TurnwiseError } from "@turnwise/transcript";
import { expect, onTestFinished, test } from "vitest";
import { openApiDocument } from "../../packages/server/src/gateway.ts";
import { eventually, following, orchestrator, refundCall, start, temporaryFolder, token } from "./setup.ts";

const operations = Object.entries(openApiDocument().paths).flatMap(([path, methods]) =>
  Object.keys(methods).map((method) => [method.toUpperCase(), path]),
);
const authorization = `Bearer ${token}`;
const outcome = async (response) => [response.status, (await response.json()).error?.code];

test.each([
  [{}],
  [{ token: "" }],
  [{ token: undefined }],
  [{ token: " \n" }],
  [{ token, authenticate: () => "a" }],
  [{ token, origins: ["*"] }],
  [{ token, limits: { bodyBytes: "1mb" } }],
  [{ token, limits: { bodySize: 1000 } }],
])("a gateway refuses the options %j", (options) => {
  expect(() => createGateway(orchestrator([]).app, options)).toThrow(
    expect.objectContaining({ code: "invalid-config" }),
  );
});

test("every route but /health needs the token", async () => {
  const { call, url } = await start();
  expect(operations.length).toBeGreaterThan(25);
  for (const [method, path] of operations.filter(([, path]) => path !== "/health"))
    expect([path, ...(await outcome(await call(path, { method, as: "wrong" })))]).toEqual([path, 401, "unauthorized"]);
  expect((await fetch(`${url}/api/conversations?token=${token}`)).status).toBe(401);
  expect(await (await fetch(`${url}/health`)).json()).toEqual({ status: "ok" });
});

test.each([
  [{ host: "localhost:8082" }, 200],
  [{ host: "[::1]:8082" }, 200],
  [{ host: "CHAT.example.test" }, 200],
  [{ host: "other.test:8082" }, 403],
  [{ host: "localhost.other.test" }, 403],
  [{ host: "localhost:8082", origin: "http://localhost:8082" }, 200],
  [{ host: "localhost:8082", origin: "http://localhost:3000" }, 403],
  [{ host: "localhost:8082", origin: "null" }, 403],
  [{ host: "localhost:8082", origin: "https://app.example.test" }, 200],
  [{ host: "localhost:8082", origin: "tauri://localhost" }, 200],
])("a request with %j gets %i", async (headers, status) => {
  const options = {
    token: `${token}\r\n`,
    hosts: ["https://chat.example.test:443/"],
    origins: ["https://app.example.test/", "tauri://localhost"],
  };
  const gateway = createGateway(orchestrator([]).app, options);
  expect(
    (await gateway.fetch(new Request("http://localhost/api/roots", { headers: { authorization, ...headers } }))).status,
  ).toBe(status);
});

test("a listed origin gets CORS headers, on a preflight and on an error", async () => {
  const origin = "https://app.example.test";
  const { gateway } = await start([], { origins: [origin] });
  for (const [method, status] of [
    ["OPTIONS", 204],
    ["GET", 401],
  ]) {
    const response = await gateway.fetch(new Request("http://localhost/api/roots", { method, headers: { origin } }));
    expect([response.status, response.headers.get("access-control-allow-origin")]).toEqual([status, origin]);
  }
});

test("owners cannot see or touch each other's conversations and requests", async () => {
  const { call, clientOf, asked, ended, refunds } = await start([{ calls: [refundCall()] }, "Done"], { owners: true });
  const [ann, bob] = [clientOf("ann"), clientOf("bob")];
  const early = following(bob, "c");
  await eventually(() => expect(early().connection).toBe("live"));
  await ann.send("c", "Refund it");
  const request = await asked();

  const body = { conversationId: "c" };
  const messages = [{ id: "m", role: "user", content: "Hi", parts: [{ type: "text", text: "Hi" }] }];
  const attempts = [
    ...["", "/events", "/blobs/key", "/artifact?path=a"].map((rest) => [`/api/conversations/c${rest}`]),
    ["/api/conversations/c", { method: "DELETE" }],
    ["/api/conversations/c", { method: "PATCH", body: { title: "Mine" } }],
    ["/api/conversations/c/fork", { body: {} }],
    ...["", "/stream"].map((rest) => [`/api/acp/session${rest}?conversationId=c`]),
    ...["cancel", "continue", "config"].map((verb) => [`/api/acp/session/${verb}`, { body }]),
    ...["prompt", "steer"].map((verb) => [`/api/acp/session/${verb}`, { body: { ...body, input: "Hi" } }]),
    ["/api/acp/session/open", { body: { agentId: "fake", sessionId: "c" } }],
    ["/api/chat/completions", { body: { ...body, messages } }],
    ["/api/ai-sdk/chat", { body: { id: "c", messages } }],
    ["/api/ai-sdk/chat/c/stream"],
    ["/api/ag-ui", { body: { threadId: "c", runId: "r", messages } }],
    [`/api/tasks/${request.turnId}`],
  ];
  for (const [path, init] of attempts)
    expect([path, ...(await outcome(await call(path, { ...init, as: "bob" })))]).toEqual([path, 404, "not-found"]);
  expect(await bob.requests.answer(request.id, { decision: "allow" })).toBe(false);
  expect([await bob.requests.list(), await bob.sessions.list("fake")]).toEqual([[], []]);
  expect(await bob.request("/api/requests?conversationId=c")).toEqual({ requests: [] });
  await eventually(() => expect(early()).toMatchObject({ connection: "refused", state: { turns: [] } }));
  expect(refunds).toEqual([]);

  await ann.requests.answer(request.id, { decision: "allow" });
  expect((await ended("c")).entries[0].activity.verdict).toMatchObject({ decision: "allow", actor: "ann" });
  const lists = (client) =>
    Promise.all([client.conversations.list(), client.tasks(), client.audit(), client.audit({ conversationId: "c" })]);
  expect((await lists(ann)).map(({ items }) => items.length > 0)).toEqual([true, true, true, true]);
  expect((await lists(bob)).flatMap(({ items }) => items)).toEqual([]);
  await expect(bob.request("/api/conversations?owner=ann")).rejects.toMatchObject({ code: "invalid-input" });
  expect((await ann.conversations.fork("c")).owner).toBe("ann");
});

test("a follower sees nothing of a conversation that another owner makes under a deleted one's id", async () => {
  const { app, clientOf, ended } = await start(() => "Hi", { owners: true });
  await clientOf("ann").send("c", "Mine");
  await ended("c");
  const live = clientOf("ann").follow("c");
  const seen = [];
  onTestFinished(live.subscribe(() => seen.push(JSON.stringify(live.getSnapshot()))));
  await eventually(() => expect(seen.join()).toContain("Mine"));
  await app.conversation({ id: "c" }).delete();
  const messages = Array.from({ length: 10 }, () => ({ role: "user", content: "Private" }));
  await app.conversations.import({ messages }, { id: "c", owner: "bob" });
  await eventually(() => expect(live.getSnapshot().connection).toBe("refused"));
  expect(seen.join()).not.toContain("Private");
});

test("a request that is not the caller's to answer is neither listed nor answered", async () => {
  const { client, asked, refunds } = await start([{ calls: [refundCall()] }], {
    mayAnswer: ({ kind }) => kind === "question",
  });
  await client.send("c", "Refund it");
  const { id } = await asked();
  expect([await client.requests.list(), await client.requests.answer(id, { decision: "allow" }), refunds]).toEqual([
    [],
    false,
    [],
  ]);
});

test("a request that the host's hook is deciding is not the owner's to answer", async () => {
  const decision = Promise.withResolvers();
  const app = { approve: () => decision.promise };
  const { clientOf, asked, ended, refunds } = await start([{ calls: [refundCall()] }, "Done"], { owners: true, app });
  const { requests, send } = clientOf("ann");
  await send("c", "Refund it");
  const { id } = await asked();
  expect([await requests.list(), await requests.answer(id, { decision: "allow" })]).toEqual([[], false]);
  decision.resolve({ decision: "deny" });
  expect([(await ended("c")).entries[0].activity.verdict.by, refunds]).toEqual(["hook", []]);
});

test("mayAnswer judges the edited input, and the answer itself", async () => {
  const mayAnswer = ({ input }, _caller, answer) => input.amount <= 10 && !answer?.remember;
  const { client, asked, ended, refunds } = await start([{ calls: [refundCall(5)] }, "Done"], { mayAnswer });
  await client.send("c", "Refund it");
  const { id } = await asked();
  for (const extra of [{ input: { amount: 500 } }, { remember: true }])
    await expect(client.requests.answer(id, { decision: "allow", ...extra })).rejects.toMatchObject({
      code: "forbidden",
    });
  await client.requests.answer(id, { decision: "allow", input: { amount: 7 } });
  await ended("c");
  expect(refunds).toEqual([7]);
});

test("the host's metadata makes an organization's limit hold, however a conversation starts", async () => {
  const plugins = [governance({ limits: [{ per: "organization", windowMs: 600_000, requests: 1 }] })];
  const metadata = () => ({ organization: "acme" });
  const { clientOf, ended } = await start(() => "Hi", { owners: true, metadata, app: { plugins } });
  await clientOf("ann").send("a", "Hi");
  expect((await ended("a")).status).toBe("completed");
  await clientOf("bob").configure("b", { tools: [] });
  await clientOf("bob").send("b", "Hi");
  expect((await ended("b")).error.message).toContain("limits.organization.requests");
});

test("changes to metadata at the same moment all last", async () => {
  const { app, client, gateway } = await start();
  await client.configure("c", {});
  const body = JSON.stringify({ conversationId: "c", tools: ["clock"] });
  const configured = gateway.fetch(
    new Request("http://localhost/api/acp/session/config", { method: "POST", headers: { authorization }, body }),
  );
  const count = ({ n = 0, ...rest }) => ({ ...rest, n: n + 1 });
  await Promise.all([
    configured,
    ...Array.from({ length: 200 }, () => app.conversation({ id: "c" }).update({ metadata: count })),
  ]);
  expect((await app.conversations.get("c")).metadata).toMatchObject({
    n: 200,
    turnwiseGateway: { config: { tools: ["clock"] } },
  });
});

test("a caller with no roots does not get the server's own folder", async () => {
  const { client } = await start([], { roots: () => [] });
  await expect(client.send("c", "Hi")).rejects.toMatchObject({ code: "forbidden" });
});

test("continuing keeps the settings of the turn before", async () => {
  const { app, client, ended } = await start(() => "Hi");
  await client.send("c", "Hi", { model: "agent", settings: { mode: "plan" } });
  await ended("c");
  await client.continue("c");
  await ended("c", 2);
  expect((await app.conversation({ id: "c" }).state()).turns[1].options.settings).toEqual({ mode: "plan" });
});

test("a conversation's folder must be inside a root", async () => {
  const [parent, outside] = [temporaryFolder(), temporaryFolder()];
  const root = join(parent, "root");
  for (const folder of [join(root, "project"), `${root}-other`]) mkdirSync(folder, { recursive: true });
  symlinkSync(outside, join(root, "link"));
  const { client } = await start(() => "Hi", { roots: [root] });
  for (const cwd of [outside, `${root}/..`, `${root}-other`, join(root, "link"), join(root, "missing"), "project"])
    await expect(client.send("c", "Hi", { cwd })).rejects.toMatchObject({ code: "forbidden" });
  await client.send("c", "Hi", { cwd: `${root}/project/` });
  await client.send("default", "Hi");
  expect([(await client.conversations.get("c")).cwd, (await client.conversations.get("default")).cwd]).toEqual([
    join(root, "project"),
    root,
  ]);
  await expect(client.send("c", "Hi", { cwd: root })).rejects.toMatchObject({ code: "conflict" });
  await expect((await start()).client.send("c", "Hi", { cwd: root })).rejects.toMatchObject({ code: "forbidden" });
});

test("a client can set nothing that is the host's", async () => {
  const turn = ({ model }) => {
    if (model === "agent")
      throw new TurnwiseError({ code: "forbidden", problem: "Not on this plan.", remedy: "Upgrade." });
    return { tools: ["clock"], instructions: "Be brief." };
  };
  const { app, call, client, model, ended } = await start(() => "Hi", { turn });
  for (const extra of [
    { command: "sh" },
    { context: {} },
    { owner: "ann" },
    { metadata: {} },
    { actor: "ann" },
    { maxSteps: 9 },
  ])
    expect(await outcome(await call("/api/acp/session/prompt", { body: { input: "Hi", ...extra } }))).toEqual([
      400,
      "invalid-input",
    ]);
  await expect(client.send("c", "Hi", { model: "agent" })).rejects.toMatchObject({ code: "forbidden" });
  await expect(client.configure("c", { model: "agent", settings: { mode: "yolo" } })).rejects.toMatchObject({
    code: "invalid-input",
  });
  await app.conversation({ id: "c", model: "fake", metadata: { plan: "internal" } }).send("Hi").result;
  await client.send("c", "Hi", { tools: ["refund", "clock"] });
  await ended("c", 2);
  expect(model.requests[1]).toMatchObject({ tools: ["clock"], instructions: expect.stringContaining("Be brief.") });
  await client.configure("c", { tools: [] });
  expect(JSON.stringify(await client.conversations.list())).not.toContain("internal");
  expect((await app.conversations.get("c")).metadata.plan).toBe("internal");
});

test.each([
  ["too large", JSON.stringify({ input: "x".repeat(5000) }), [413, "too-large"]],
  ["too deep", "[".repeat(100), [400, "invalid-input"]],
  ["not JSON", "{input", [400, "invalid-input"]],
  ["not an object", "null", [400, "invalid-input"]],
  ["full of brackets in a string", JSON.stringify({ input: `\\"${"[".repeat(100)}` }), [200, undefined]],
  ["saved with a BOM", `\uFEFF{"input":"Hi"}\r\n`, [200, undefined]],
])("a body that is %s", async (_name, body, expected) => {
  const { call } = await start(["Hi"], { limits: { bodyBytes: 1000 } });
  expect(await outcome(await call("/api/acp/session/prompt", { body }))).toEqual(expected);
});

test("a body of unknown length is not read past the limit", async () => {
  const { gateway } = await start([], { limits: { bodyBytes: 1000 } });
  let pulls = 0;
  const body = new ReadableStream({ pull: (controller) => ++pulls && controller.enqueue(new Uint8Array(600)) });
  const request = new Request("http://localhost/api/acp/session/prompt", {
    method: "POST",
    headers: { authorization },
    body,
    duplex: "half",
  });
  expect((await gateway.fetch(request)).status).toBe(413);
  expect(pulls).toBeLessThan(5);
});

test("rate and streams are limited for each owner", async () => {
  const { call } = await start([], { owners: true, limits: { requestsPerMinute: 2 } });
  for (const status of [200, 200, 429]) expect((await call("/api/roots", { as: "ann" })).status).toBe(status);
  expect(Number((await call("/api/roots", { as: "ann" })).headers.get("retry-after"))).toBeGreaterThan(0);
  expect((await call("/api/roots", { as: "bob" })).status).toBe(200);

  const few = await start([], { limits: { streams: 1 } });
  const open = () => few.call("/api/acp/session/stream?conversationId=c");
  const first = await open();
  expect(await outcome(await open())).toEqual([429, "rate-limited"]);
  await first.body.cancel();
  await eventually(async () => expect((await open()).status).toBe(200));
});

test("the host's routes are guarded, and its failures stay private", async () => {
  const heard = [];
  const routes = async (request) => {
    if (request.url.endsWith("/echo")) return Response.json(await request.json());
    if (request.url.endsWith("/fail")) throw new Error("password=hunter2");
  };
  const { call, client } = await start([], { routes, onError: (error) => heard.push(error.message) });
  expect(await client.request("/echo", { body: { a: 1 } })).toEqual({ a: 1 });
  expect([(await call("/echo", { as: "wrong" })).status, (await call("/other")).status]).toEqual([401, 404]);
  const failed = await call("/fail");
  expect([failed.status, (await failed.text()).includes("hunter2"), heard]).toEqual([500, false, ["password=hunter2"]]);
});
