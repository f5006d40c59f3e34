// Runs each route, front door, command and the React client at a size and at ten times it, on SQLite.
// Arguments narrow the run to the rows whose "axis: call" contains them all.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, createClient } from "@turnwise/react/client";
import { servePort } from "@turnwise/server";
import { type Asking, ask, called, command, editorOf, gatewayOf, perWorld } from "./routes/clients.ts";
import { type Axis, type Call, job, known, sweep } from "./sweep/measure.ts";
import { toolNamed, type World } from "./sweep/world.ts";

type Calls = Axis["calls"];
type Answer = ReturnType<typeof JSON.parse>;
type Run = Call["run"];

const [model, conversationId, chat, session] = ["bench", "chat", "/api/conversations/chat", "/api/acp/session"];
const times = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index));
const json = async (world: World, route: string, body?: object): Promise<Answer> =>
  JSON.parse(await ask(world, route, { body }));
const user = (content: string = randomUUID()): object => ({ id: randomUUID(), role: "user", content });
const uiUser = (text = "Hello"): object => ({ id: randomUUID(), role: "user", parts: [{ type: "text", text }] });
const lastSeq = async (world: World): Promise<number> => Number((await world.chat.info())?.lastSeq);
const jobs = (calls: Record<string, Run>): Calls =>
  Object.fromEntries(Object.entries(calls).map(([name, run]) => [name, job(run)]));

/** Rows that are one request each. "TURN" stands for the turn that wrote a file. A note may follow the path. */
function requests(
  ...rows: (string | [string, Asking | ((world: World) => Asking | Promise<Asking>)])[]
): Record<string, Run> {
  const runs = rows.map((row): [string, Run] => {
    const [name, asking] = typeof row === "string" ? [row] : row;
    const route = (world: World): string => name.split(",")[0]?.replace("TURN", String(world.turnIds[0])) ?? "";
    return [name, async (world) => ask(world, route(world), asking instanceof Function ? await asking(world) : asking)];
  });
  return Object.fromEntries(runs);
}

/** About one turn, one page, or no conversation at all. */
const lookups: Calls = requests(
  ...["/health", "/api/acp/agents", "/api/models", "/v1/models", "/v1/models/bench", "/api/roots"].map(
    (path) => `GET ${path}`,
  ),
  ...["conversations?limit=1", "tasks?limit=3", "tasks/TURN", "audit?limit=3", "audit?turnId=TURN"].map(
    (path) => `GET /api/${path}`,
  ),
  ...["", "/grants", "/versions", "/commands", "/events?limit=10"].map((path) => `GET ${chat}${path}`),
  ...["", "/standing", "/file-steps", "/in-force", "/skills", "/turn"].map(
    (path) => `GET /api/workspace${path}?conversationId=chat&turnId=TURN`,
  ),
  "GET /api/requests?conversationId=chat",
  [`GET ${chat}/blobs/none`, { status: 404 }],
  [`POST ${chat}/resume-command`, { status: 400 }],
  `POST ${chat}/sync`,
  [`PATCH ${chat}`, { body: { title: "Orders" } }],
  [`POST ${session}/config`, { body: { conversationId, model } }],
  [`POST ${session}/open`, { body: { agentId: model, sessionId: conversationId } }],
  ["POST /api/workspace/choices", { body: { conversationId } }],
  ["POST /api/chat/claim", { body: { requestId: "none", claimant: "page" } }],
  [
    `GET ${session}/stream?conversationId=chat, from a cursor`,
    async (world) => ({ headers: { "last-event-id": `${(await lastSeq(world)) - 1}` }, until: "native_event" }),
  ],
);

/** A long conversation with an id that an OpenAI response can hold. */
const responsesChat = perWorld(async (world) => {
  const id = randomUUID();
  await world.addTurns(id, "ada", (await world.chat.state()).turns.length);
  return world.app.conversation({ id });
});

/** A page that follows the chat through a port, with a cache that copies as a browser's does. */
const pageOf = perWorld((world): Client => {
  const { port1, port2 } = new MessageChannel();
  servePort(gatewayOf(world), port1, { token: "bench" });
  const set = async (_: string, value: unknown): Promise<void> => void structuredClone(value);
  const page = createClient({ port: port2, cache: { set, get: async () => undefined, delete: async () => {} } });
  page.follow(conversationId).subscribe(() => {});
  return page;
});

/** Each runs one turn in the chat. */
const sends: Calls = {
  ...requests(
    ["POST /api/chat/completions", { body: { conversationId, messages: [user("note")] } }],
    [
      "POST /api/chat/completions, streamed with a key",
      () => ({ body: { conversationId, messages: [user()], stream: true, key: randomUUID() } }),
    ],
    [
      "POST /api/ai-sdk/chat, with lastMessageOnly",
      () => ({ body: { id: conversationId, messages: [uiUser()] }, lastMessageOnly: true }),
    ],
    [
      "POST /api/ag-ui, with lastMessageOnly",
      () => ({ body: { threadId: conversationId, runId: "run", messages: [user()] }, lastMessageOnly: true }),
    ],
    ["GET /api/ai-sdk/chat/chat/stream, while idle", { status: 204 }],
  ),
  "POST /api/acp/session/continue": async (world) =>
    world.chat.turn((await json(world, `POST ${session}/continue`, { conversationId })).turnId).result,
  async "GET /api/ai-sdk/chat/chat/stream, and an approval"(world) {
    for (const grant of await world.chat.grants()) await world.chat.revoke(grant.id);
    const turn = world.chat.send("pay");
    await world.requestIn(world.chat);
    const [, id] = /"approvalId":"(.+?)"/.exec(await ask(world, "GET /api/ai-sdk/chat/chat/stream")) ?? [];
    const parts = [{ type: "tool-pay", state: "approval-responded", approval: { id, approved: true } }];
    await ask(world, "POST /api/ai-sdk/chat", { body: { id: "chat", messages: [{ id, role: "assistant", parts }] } });
    await turn.text();
  },
  async "POST /v1/responses, with previous_response_id"(world) {
    const long = await responsesChat(world);
    const previous = `resp_${long.id}_${await world.say(long)}`;
    await json(world, "POST /v1/responses", { model, input: "Hello", previous_response_id: previous });
  },
  "ACP session/prompt": async (world) =>
    (await editorOf(world)).request("session/prompt", { sessionId: "chat", prompt: [{ type: "text", text: "Hello" }] }),
  async "React client: a turn in a followed, cached chat"(world) {
    const page = pageOf(world);
    const { turnId } = await page.send(conversationId, "Hello");
    const latest = () => page.follow(conversationId).getSnapshot().state.turns.at(-1);
    while (latest()?.id !== turnId || !latest()?.endedAt) await sleep(2);
  },
};

/** Each starts a chat of its own. */
const newChats: Calls = {
  async "POST /v1/chat/completions, and again with the answer"(world) {
    const messages = [user()];
    messages.push((await json(world, "POST /v1/chat/completions", { model, messages })).choices[0].message, user());
    await ask(world, "POST /v1/chat/completions", { body: { model, messages, stream: true } });
  },
  ...requests(
    ["POST /v1/responses", { body: { model, input: "Hello" } }],
    ["POST /api/ai-sdk/chat", () => ({ body: { id: randomUUID(), messages: [uiUser()] } })],
    ["POST /api/ag-ui", () => ({ body: { threadId: randomUUID(), runId: "run", messages: [user()] } })],
  ),
  async "POST /api/chat/permission"(world) {
    const { conversationId: id, turnId } = await json(world, `POST ${session}/prompt`, { input: "pay" });
    const own = world.app.conversation({ id });
    const body = { requestId: (await world.requestIn(own)).id, decision: "allow", remember: true };
    assert.ok((await json(world, "POST /api/chat/permission", body)).answered);
    await own.turn(turnId).result;
    const [grant] = await own.grants();
    await ask(world, `DELETE /api/conversations/${id}/grants/${encodeURIComponent(String(grant?.id))}`);
  },
};

const wholeLog: Record<string, Run> = {
  ...requests(
    `GET ${session}?conversationId=chat`,
    `GET ${chat}/export`,
    `GET ${chat}/export?format=markdown`,
    `POST ${chat}/fork`,
    [`POST ${chat}/versions`, () => ({ body: { key: randomUUID() } })],
    ["POST /api/stream", { body: { conversations: [{ id: conversationId }] }, until: "snapshot" }],
  ),
  "ACP session/load": async (world) =>
    (await editorOf(world)).request("session/load", { sessionId: "chat", cwd: "/", mcpServers: [] }),
  "turnwise show": (world) => command(world, "show", "chat"),
  "turnwise show --json": (world) => command(world, "show", "chat", "--json"),
  "turnwise export": (world) => command(world, "export", "chat"),
};

const files: Calls = requests(
  `GET ${chat}/changes?turnId=TURN`,
  [`POST ${chat}/undo`, ({ turnIds }) => ({ body: { turnId: turnIds[0], preview: true } })],
  [`POST ${chat}/redo`, { status: 404 }],
  [`POST ${chat}/merge`, { status: 400 }],
);

const LISTS = ["conversations?limit=3", "tasks?limit=3", "audit?limit=3"];

const moreConversations = (world: World): Promise<unknown> =>
  Promise.all(times(world.size, (index) => world.addTurns(`other-${index}`, `user-${index % 50}`, 1)));
const moreTurns = (world: World): Promise<void> => world.addTurns("chat", "ada", world.size);

/** A chat of `size` rounds that the gateway has not seen, and then its next message. */
const history = (route: string, bodyOf: (messages: object[], id: string) => object): Call =>
  job(async (world) => {
    const say = (role: string, content = "It ships today."): object => ({
      ...{ id: randomUUID(), role, content },
      parts: [{ type: "text", text: content }],
    });
    const id = randomUUID();
    const messages = times(world.size, () => [say("user", id), say("assistant")]).flat();
    for (const added of [[say("user")], [say("assistant"), say("user")]])
      await ask(world, route, { body: bodyOf(messages.push(...added) ? messages : [], id) });
  });

/** The gateway's routes, each of which must have a row. */
let described: Record<string, object> = {};

const axes: Record<string, Axis> = {
  conversations: {
    size: 100,
    grow: moreConversations,
    calls: {
      ...lookups,
      ...newChats,
      ...sends,
      ...wholeLog,
      ...requests("GET /api/requests"),
      async "GET /api/openapi.json"(world) {
        described = (await json(world, "GET /api/openapi.json")).paths;
      },
      ...jobs(requests("GET /api/acp/sessions?agentId=bench")),
      "ACP session/list": async (world) => (await editorOf(world)).request("session/list", {}),
      "GET /api/workspace/standing, of a comparison": known(
        "Its attempts are sought among the conversations of its folder that were active since.",
        async (world) => {
          const id = "other-0";
          await world.app.conversation({ id }).update({ metadata: { workspace: { comparison: { id } } } });
          await ask(world, `GET /api/workspace/standing?conversationId=${id}`);
        },
      ),
      ...requests(...LISTS.map((path): [string, Asking] => [`GET /api/${path}, under may`, { lists: "own" }])),
      ...Object.fromEntries(
        LISTS.map((path) => [
          `GET /api/${path}, under may, with listsOthers`,
          known("Only `may` can tell which of everyone's entries to show.", (world) =>
            ask(world, `GET /api/${path}`, { lists: "others" }),
          ),
        ]),
      ),
      "turnwise list": (world) => command(world, "list"),
      "DELETE /api/conversations/ID": known("Erasing rebuilds a SQLite file of up to 64 MB.", async (world) =>
        ask(world, `DELETE /api/conversations/${(await world.another()).id}`),
      ),
    },
  },
  turns: {
    size: 200,
    grow: moreTurns,
    calls: {
      ...lookups,
      ...sends,
      ...jobs(wholeLog),
      ...jobs(requests(`POST ${chat}/compact`)),
    },
  },
  "turns, with files": {
    size: 200,
    extra: "files",
    async grow(world) {
      execFileSync("git", ["init", "--quiet", join(world.folder, "project")]);
      await moreTurns(world);
    },
    calls: {
      ...files,
      "GET /api/conversations/chat/artifact, of a file that it never wrote": known(
        "It reads back to the turn that wrote the file, so here it reads all.",
        (world) => ask(world, `GET ${chat}/artifact?path=none`, { status: 404 }),
      ),
      ...jobs(requests([`POST ${chat}/compare`, { body: { input: "Hello", models: [model] } }])),
    },
  },
  "open requests": {
    size: 30,
    async grow(world) {
      const chats = times(world.size, () => world.app.conversation());
      for (const each of chats) each.send("pay");
      for (const each of chats) await world.requestIn(each);
    },
    calls: { ...newChats, ...jobs(requests("GET /api/requests")) },
  },
  "queued messages": {
    size: 50,
    async grow(world) {
      for (const input of ["hold", ...times(world.size, () => "Hello")])
        await json(world, `POST ${session}/prompt`, { conversationId, input });
    },
    calls: {
      ...requests(
        [`POST ${session}/prompt`, { body: { conversationId, input: "Hello" } }],
        [`POST ${session}/steer`, { body: { conversationId, input: "Be brief" } }],
        `GET ${chat}`,
        "GET /api/workspace/standing?conversationId=chat",
      ),
      async "POST /api/acp/session/cancel, of the last"(world) {
        const { turnId } = await json(world, `POST ${session}/prompt`, { conversationId, input: "Hello" });
        await ask(world, `POST ${session}/cancel`, { body: { conversationId, turnId } });
      },
    },
  },
  ids: {
    size: 100,
    grow: moreConversations,
    calls: {
      "POST /v1/chat/completions": history("POST /v1/chat/completions", (messages) => ({ model, messages })),
      "POST /v1/responses": history("POST /v1/responses", (input) => ({ model, input })),
      "POST /api/ai-sdk/chat": history("POST /api/ai-sdk/chat", (messages, id) => ({ id, messages })),
      "POST /api/ag-ui": history("POST /api/ag-ui", (messages, threadId) => ({ threadId, runId: "run", messages })),
      ...jobs(
        requests([
          "POST /api/stream",
          ({ size }) => ({
            body: { conversations: times(size, (index) => ({ id: `other-${index}` })) },
            until: `"other-${size - 1}"`,
          }),
        ]),
      ),
    },
  },
  tools: {
    size: 500,
    grow: ({ app, size }) => times(size, (index) => app.tools.add(toolNamed(`tool${index}`))),
    calls: jobs(
      requests("GET /api/tools", "GET /api/workspace/tools?conversationId=chat", [
        "POST /api/chat/completions, naming each",
        ({ app }) => ({
          body: {
            messages: [user()],
            tools: app.tools
              .list()
              .map(({ name }) => name)
              .slice(-1000),
          },
        }),
      ]),
    ),
  },
};

await sweep(Object.fromEntries(Object.entries(axes).map(([name, axis]) => [name, { ...axis, isStoreless: true }])));

for (const [path, methods] of Object.entries(process.argv.length > 2 ? {} : described))
  for (const method of Object.keys(methods)) {
    const pattern = new RegExp(`^${method} ${path.replace(/{\w+}/g, "[^/]+")}$`, "i");
    assert.ok(
      [...called].some((route) => pattern.test(route)),
      `No row calls ${method} ${path}.`,
    );
  }
// The pages still hold their ports.
process.exit();
