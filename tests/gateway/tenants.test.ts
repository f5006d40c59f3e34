// Who may see and do what, on every route of the gateway.
import { checkpoints } from "@turnwise/files";
import { expect, test } from "vitest";
import { openApiDocument } from "../../packages/server/src/gateway.ts";
import { answers, eventually, following, refundCall, start, temporaryFolder } from "./setup.ts";

/** A bearer token is `owner organization role…`. */
function authenticate(request) {
  const [owner, organization, ...roles] = request.headers.get("authorization").split(" ").slice(1);
  return { owner, organization, roles };
}

/** An owner may do anything. Within an organization, a role is the name of the action that it allows. */
const may = (action, { caller, conversation }) =>
  caller.owner === conversation.owner ||
  (caller.organization === conversation.metadata.organization && caller.roles.includes(action));

const id = "00000000-0000-4000-8000-000000000000";
const at = `/api/conversations/${id}`;
const body = { conversationId: id };
const messages = [{ id: "m", role: "user", content: "Hi", parts: [{ type: "text", text: "Hi" }] }];
const script = ({ prompt, messages }) =>
  prompt === "Refund it" && messages.at(-1).role === "user" ? { calls: [refundCall()] } : "Done";

/**
 * For each route: the action that it needs, and requests that name the conversation or could list it. `starts` marks a
 * route that takes a free id for a new conversation, and so must say that this one is taken.
 */
const routes = ({ turnId, id: requestId, seq }) => ({
  health: ["nothing"],
  openapi: ["nothing"],
  listAgents: ["nothing"],
  listModels: ["nothing"],
  listTools: ["nothing"],
  listRoots: ["nothing"],
  openaiModels: ["nothing"],
  openaiModel: ["nothing"],
  openaiChat: ["nothing"],
  listTasks: ["view", ["/api/tasks"], [`/api/tasks?conversationId=${id}&limit=1`]],
  getTask: ["view", [`/api/tasks/${turnId}`]],
  listAudit: ["view", ["/api/audit?limit=1"], [`/api/audit?conversationId=${id}`], ["/api/audit?actor=ann"]],
  listSessions: ["view", ["/api/acp/sessions?agentId=fake"]],
  openSession: ["view", ["/api/acp/session/open", { body: { agentId: "fake", sessionId: id } }]],
  getSession: ["view starts", [`/api/acp/session?conversationId=${id}`]],
  followSession: ["view starts", [`/api/acp/session/stream?conversationId=${id}`]],
  followConversations: ["view starts", ["/api/stream", { body: { conversations: [{ id }] } }]],
  prompt: ["send starts", ["/api/acp/session/prompt", { body: { ...body, input: "Hi" } }]],
  steer: ["send", ["/api/acp/session/steer", { body: { ...body, input: "Hi" } }]],
  cancel: ["send", ["/api/acp/session/cancel", { body }]],
  continue: ["send", ["/api/acp/session/continue", { body }]],
  configure: ["configure starts", ["/api/acp/session/config", { body }]],
  complete: ["send starts", ["/api/chat/completions", { body: { ...body, messages } }]],
  answer: ["answer", ["/api/chat/permission", { body: { requestId, decision: "allow" } }]],
  claim: ["none", ["/api/chat/claim", { body: { requestId, claimant: "tab" } }]],
  listRequests: ["answer", ["/api/requests"], [`/api/requests?conversationId=${id}`]],
  listConversations: ["view", ["/api/conversations?limit=1"], ["/api/conversations?search=Time&status=waiting"]],
  getConversation: ["view", [at]],
  renameConversation: ["configure", [at, { method: "PATCH", body: { title: "Mine" } }]],
  deleteConversation: ["delete", [at, { method: "DELETE" }]],
  exportConversation: ["view", [`${at}/export`]],
  listGrants: ["view", [`${at}/grants`]],
  revokeGrant: ["configure", [`${at}/grants/key`, { method: "DELETE" }]],
  listVersions: ["view", [`${at}/versions`]],
  addVersion: ["send", [`${at}/versions`, { body: { key: "k" } }]],
  forkConversation: ["send", [`${at}/fork`, { body: {} }]],
  listEvents: ["view", [`${at}/events`]],
  getBlob: ["view", [`${at}/blobs/key`]],
  getArtifact: ["view", [`${at}/artifact?path=a`]],
  listChanges: ["view", [`${at}/changes`]],
  undo: ["send", [`${at}/undo`, { body: { turnId } }]],
  redo: ["send", [`${at}/redo`, { body: {} }]],
  merge: ["send", [`${at}/merge`, { body: {} }]],
  compare: ["send starts", [`${at}/compare`, { body: { input: "Hi", models: ["fake"] } }]],
  listCommands: ["send starts", [`${at}/commands`]],
  compactConversation: ["send", [`${at}/compact`, { body: {} }]],
  syncConversation: ["send", [`${at}/sync`, { body: {} }]],
  resumeInTerminal: ["none", [`${at}/resume-command`, { body: {} }]],
  openaiResponse: [
    "send",
    ["/v1/responses", { body: { model: "fake", input: "Hi", previous_response_id: `resp_${id}_${turnId}` } }],
  ],
  aiSdkChat: ["send starts", ["/api/ai-sdk/chat", { body: { id, messages } }]],
  aiSdkResume: ["view starts", [`/api/ai-sdk/chat/${id}/stream`]],
  agUiRun: ["send starts", ["/api/ag-ui", { body: { threadId: id, runId: "r", messages } }]],
  // Other ways through the routes above.
  "openaiResponse, by reference": [
    "none",
    ["/v1/responses", { body: { model: "fake", input: [{ id: `msg_${id}_${turnId}` }, ...messages] } }],
  ],
  "agUiRun, resuming": [
    "none",
    [
      "/api/ag-ui",
      {
        body: {
          threadId: id,
          runId: "r",
          messages: [],
          resume: [{ interruptId: `${requestId}@${seq}`, status: "cancelled" }],
        },
      },
    ],
  ],
});

/** Ann's conversation has an audited call, and then waits for an approval. */
async function desk(options = { may }) {
  const steps = (request) =>
    request.prompt === "Time" && request.messages.at(-1).role === "user"
      ? { calls: [{ name: "clock", input: {} }] }
      : script(request);
  const app = { files: checkpoints({ dir: temporaryFolder() }) };
  const gateway = await start(steps, { app, owners: true, authenticate, roots: [temporaryFolder()], ...options });
  const ann = gateway.clientOf("ann acme");
  await ann.send(id, "Time");
  await gateway.ended(id);
  await ann.send(id, "Refund it");
  const request = await gateway.asked();
  const chat = gateway.app.conversation({ id });
  const { seq } = (await chat.events()).find(({ type }) => type === "request.opened");
  const rows = Object.entries(routes({ ...request, seq })).flatMap(([name, [needs, ...requests]]) =>
    requests.map(([path, init]) => ({
      name,
      needs: needs.split(" ")[0],
      starts: needs.endsWith("starts"),
      path,
      init,
    })),
  );
  /** Of a stream, only what comes up to its first frame. */
  async function outcome({ path, init }, as) {
    const response = await gateway.call(path, { ...init, as });
    let text = "";
    for await (const piece of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
      text += piece;
      if (text.includes("data: ")) break;
    }
    return `${response.status} ${text}`;
  }
  return { ...gateway, ann, chat, request, rows, outcome };
}

test("every route has a row here", () => {
  const documented = Object.values(openApiDocument().paths).flatMap((path) => Object.values(path));
  expect(Object.keys(routes({}))).toEqual(expect.arrayContaining(documented.map(({ operationId }) => operationId)));
});

test.each([
  ["another owner, by default", {}, "bob acme view send"],
  ["a colleague with every action but `view`", { may, mayAnswer: () => true }, "bob acme send configure delete"],
  ["another organization's manager", { may, mayAnswer: () => true }, "eve globex view send configure delete"],
])("%s gets from every route what they would if the conversation did not exist", async (_, options, as) => {
  const { rows, outcome, chat, refunds } = await desk(options);
  const before = await chat.info();
  const seen = new Map();
  for (const row of rows) seen.set(row, await outcome(row, as));
  expect([await chat.info(), refunds]).toEqual([before, []]);

  await chat.delete();
  for (const row of rows) {
    const onlyTaken = /^(404 {|200 [^{]*{"type":"error","conversationId":"[\w-]+",)"error":{"code":"not-found"/;
    if (row.starts) expect(seen.get(row), row.name).toMatch(onlyTaken);
    else expect(seen.get(row), row.name).toBe(await outcome(row, as));
  }
});

test("each route needs its own action, and no other will do", async () => {
  const { rows, outcome, chat, refunds, app, gateway } = await desk();
  const before = await chat.info();
  for (const row of rows.filter(({ needs }) => ["send", "configure", "delete"].includes(needs))) {
    const others = ["view", "send", "configure", "delete"].filter((action) => action !== row.needs);
    expect(await outcome(row, `bob acme ${others.join(" ")}`), row.name).toMatch(/^403 .*"forbidden"/);
  }
  for (const row of rows.filter(({ needs }) => needs === "view")) {
    // A viewer gets something else than an outsider, even where that is only another "not found".
    const [viewer, outsider] = [await outcome(row, "bob acme view"), await outcome(row, "eve globex view")];
    expect(viewer, row.name).not.toBe(outsider);
    expect(viewer, row.name).toMatch(/^(getBlob|getArtifact)$/.test(row.name) ? /^404/ : /^200/);
  }
  for (const row of rows.filter(({ needs }) => needs === "answer"))
    expect(await outcome(row, "bob acme view"), row.name).toMatch(/^200 {"(answered":false|requests":\[\])}$/);
  // A viewer cannot answer through a door, and leaving it stops nothing.
  const { path, init } = rows.at(-1);
  const headers = { authorization: "Bearer bob acme view" };
  const request = new Request(`http://localhost${path}`, { method: "POST", headers, body: JSON.stringify(init.body) });
  const resumed = await gateway.fetch(request);
  expect(resumed.status).toBe(200);
  await resumed.body.cancel();
  await outcome(rows[0], "bob acme view");
  expect([await chat.info(), refunds, (await app.conversations.list()).items.length]).toEqual([before, [], 1]);
});

test("a manager answers and sends under their own name, and the conversation stays its owner's", async () => {
  const mayAnswer = (_, { roles }) => roles.includes("approve");
  const { clientOf, ann, request, ended, app, chat } = await desk({
    may,
    mayAnswer,
    metadata: () => ({ organization: "x", plan: "pro" }),
  });
  const mia = clientOf("mia acme view send approve");
  expect([await ann.requests.list(), await ann.requests.answer(request.id, { decision: "allow" })]).toEqual([
    [],
    false,
  ]);
  expect(await mia.requests.list()).toEqual([request]);
  expect(await mia.requests.answer(request.id, { decision: "allow" })).toBe(true);
  await mia.send(id, "Anything else?");
  expect((await ended(id, 3)).options.actor).toBe("mia");
  expect((await app.audit.list({ tool: "refund" })).items).toMatchObject([{ owner: "ann", approver: "mia" }]);
  expect(await chat.info()).toMatchObject({ owner: "ann", metadata: { organization: "acme", plan: "pro" } });
  expect(await mia.conversations.fork(id)).toMatchObject({ owner: "ann" });

  await ann.configure(id, { model: "fake" });
  await expect(mia.send(id, "Hi", { model: "agent" })).rejects.toMatchObject({ code: "forbidden" });
});

test("pages are full, and no cursor tells of what lies between or beyond them", async () => {
  const { app, clientOf } = await start([], {
    owners: true,
    authenticate,
    may,
    listsOthers: ({ owner }) => owner !== "bob",
  });
  const ours = [];
  for (let index = 0; index < 700; index++) {
    const organization = index % 110 === 100 ? "acme" : "globex";
    await app.conversations.import({ messages: [] }, { id: `c${index}`, owner: "ann", metadata: { organization } });
    if (organization === "acme") ours.unshift(`c${index}`);
  }
  const mia = clientOf("mia acme view");
  const first = await mia.conversations.list({ limit: 3 });
  const second = await mia.conversations.list({ limit: 3, cursor: first.cursor });
  expect([[...first.items, ...second.items].map(({ id }) => id), second.cursor]).toEqual([ours, undefined]);
  const upToLastShown = 700 - Number(ours[2].slice(1));
  expect(first.cursor).toBe((await app.conversations.list({ limit: upToLastShown })).cursor);

  const bob = clientOf("bob acme view");
  expect([(await bob.conversations.list()).items, (await bob.conversations.get(ours[0])).id]).toEqual([[], ours[0]]);
});

test("a stream ends before the next message once `may` changes its mind, and the page's others go on", async () => {
  const { app, clientOf, ended } = await start(() => "Done", { owners: true, authenticate, may });
  const [ann, mia] = [clientOf("ann acme"), clientOf("mia acme view")];
  for (const each of ["a", "b"]) await ann.send(each, "Hi");
  const [a, b] = [following(mia, "a"), following(mia, "b")];
  await eventually(() => expect([answers(a().state), answers(b().state)]).toEqual([["Done"], ["Done"]]));
  const shown = [];
  const unsubscribe = mia.follow("a").subscribe(() => shown.push(JSON.stringify(a())));
  await app.conversation({ id: "a" }).update({ metadata: { organization: "globex" } });
  for (const each of ["a", "b"]) await ann.send(each, "Private");
  await ended("a", 2);
  await eventually(() => expect([a().connection, answers(b().state)]).toEqual(["refused", ["Done", "Done"]]));
  unsubscribe();
  expect(shown.join()).not.toContain("Private");
});

test("`may` also decides who starts a conversation", async () => {
  const { app, clientOf } = await start([], { owners: true, authenticate, may: (action) => action === "view" });
  const ann = clientOf("ann acme");
  for (const starting of [ann.send("c", "Hi"), ann.configure("c", {})].map((call) => call.catch(({ code }) => code)))
    expect(await starting).toBe("forbidden");
  expect((await app.conversations.list()).items).toEqual([]);
});

test.each([
  [{ organization: "acme" }, "unauthorized"],
  [{ owner: "" }, "unauthorized"],
  [{ owner: "ann", roles: "not-manager" }, "invalid-config"],
  [{ owner: "ann", organization: 7 }, "invalid-config"],
  [{ owner: "ann", organisation: "acme" }, "invalid-config"],
])("the identity %j is refused as %s", async (identity, code) => {
  const { client } = await start([], { owners: true, authenticate: () => identity });
  await expect(client.conversations.list()).rejects.toMatchObject({ code });
});
