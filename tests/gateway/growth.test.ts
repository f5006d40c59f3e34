import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { memoryStore } from "@turnwise/core";
import { checkpoints } from "@turnwise/files";
import { createGateway } from "@turnwise/server";
import { defineTool, toolResult } from "@turnwise/tools";
import { expect, onTestFinished, test, vi } from "vitest";
import { eventually, orchestrator, refundCall, temporaryFolder, token } from "./setup.ts";

const id = "00000000-0000-4000-8000-000000000000";
const model = "fake";
const user = (content) => ({ id: content, role: "user", content, parts: [{ type: "text", text: content }] });

function script({ prompt, messages }) {
  if (messages.at(-1).role !== "user") return "Done";
  if (prompt === "Hold") return { text: "Working", hold: true };
  if (prompt === "Refund") return { calls: [refundCall()] };
  if (prompt === "Refund many") return { calls: Array.from({ length: 20 }, (_, index) => refundCall(index)) };
  return prompt === "pick" || prompt === "write" ? { calls: [{ name: prompt }] } : "Done";
}

/** A gateway whose store counts the events and conversations that it hands over. */
function counted(options = {}, more = {}) {
  const [store, cwd] = [memoryStore(), temporaryFolder()];
  let rows = 0;
  const counting = ["read", "list", "get"].map((name) => [
    name,
    async (...given) => {
      const result = await store[name](...given);
      rows += (result?.items ?? result)?.length ?? 1;
      return result;
    },
  ]);
  function write() {
    writeFileSync(join(cwd, "a.txt"), "A");
    return toolResult({ output: "Made", artifacts: [{ path: "a.txt" }] });
  }
  const tools = [
    defineTool({ name: "pick", description: "Picks", client: true }),
    defineTool({ name: "write", description: "Writes", execute: write }),
  ];
  const { app } = orchestrator(script, { ...more, tools, store: { ...store, ...Object.fromEntries(counting) } });
  const through = (gateway) => async (path, body) => {
    const init = { method: body && "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(body) };
    const response = await gateway.fetch(new Request(`http://localhost${path}`, init));
    const text = await response.text();
    expect(response.ok, text).toBe(true);
    return { text, conversationId: response.headers.get("x-turnwise-conversation") };
  };
  const another = () => through(createGateway(app, { token, ...options }));
  async function rowsFor(work) {
    const before = rows;
    await work();
    return rows - before;
  }
  return { app, store, cwd, call: another(), another, rowsFor };
}

const resume = `/api/ai-sdk/chat/${id}/stream`;
const asked = (app) => eventually(async () => expect(await app.requests.list()).not.toEqual([]));

async function answerPause({ app, chat, call }, prompt, partFor) {
  chat.send(prompt);
  await asked(app);
  const messages = [{ id: "m", role: "assistant", parts: [partFor((await call(resume)).text)] }];
  expect((await call("/api/ai-sdk/chat", { id, messages })).text).toContain("Done");
}

const inLongChats = {
  async "a keyed message, sent twice"({ call }) {
    const body = { conversationId: id, messages: [user("Hi")], key: "key", stream: true };
    for (const _ of [1, 2]) expect((await call("/api/chat/completions", body)).text).toContain("turn.completed");
  },
  "a resume with nothing running": ({ call }) => call(resume),
  "a resume and its approval": (world) =>
    answerPause(world, "Refund", (text) => {
      const approval = { id: /"approvalId":"(.+?)"/.exec(text)[1], approved: true };
      return { type: "tool-refund", state: "approval-responded", approval };
    }),
  "a client tool's result": (world) =>
    answerPause(world, "pick", (text) => {
      const toolCallId = /"toolCallId":"(.+?)"/.exec(text)[1];
      return { type: "tool-pick", state: "output-available", toolCallId, output: "A" };
    }),
  "a client that sends only its last message": ({ call }) => call("/api/ai-sdk/chat", { id, messages: [user("Next")] }),
  async previous_response_id({ chat, call }) {
    const turn = chat.send("Hi");
    await turn.result;
    const body = { model, input: "Next", previous_response_id: `resp_${id}_${turn.id}` };
    expect((await call("/v1/responses", body)).conversationId).toBe(id);
  },
  async "a file that it has just written"({ chat, call }) {
    await chat.send("write").result;
    expect((await call(`/api/conversations/${id}/artifact?path=a.txt`)).text).toBe("A");
  },
  async "a summary's size"({ call }) {
    expect((await call(`/api/conversations/${id}/compact`, {})).text).toContain("tokens");
  },
  async "messages that are queued, with a turn hook"({ chat, call }) {
    for (const input of ["Hold", "One", "Two"]) {
      await call("/api/acp/session/prompt", { conversationId: id, input });
      await eventually(async () => expect((await chat.info()).status).toBe("running"));
    }
  },
};

test.each(Object.entries(inLongChats))("%s reads a small part of a long log", async (_name, run) => {
  const world = counted({ lastMessageOnly: true, turn: () => ({}) });
  const messages = Array.from({ length: 1000 }, (_, n) => ({ role: n % 2 ? "assistant" : "user", content: "Text" }));
  const chat = await world.app.conversations.import({ messages }, { id, cwd: world.cwd });
  await world.call("/api/ai-sdk/chat", { id, messages: [user("First")] });
  expect((await chat.events()).length).toBeGreaterThan(1500);
  expect(await world.rowsFor(() => run({ ...world, chat }))).toBeLessThan(400);
});

async function converse(call, text, again = call) {
  const messages = [user(text)];
  const first = await call("/v1/chat/completions", { model, messages });
  messages.push({ role: "assistant", content: "Done" }, user("More"));
  const second = await again("/v1/chat/completions", { model, messages });
  expect(second.conversationId).toBe(first.conversationId);
}

function fakeClock() {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
}

test("an OpenAI request does not read the caller's other conversations again", async () => {
  fakeClock();
  const { app, call, rowsFor } = counted();
  for (let index = 0; index < 300; index++) await app.conversations.import({ messages: [] });
  vi.advanceTimersByTime(60_000);
  await converse(call, "One");
  vi.advanceTimersByTime(60_000);
  expect(await rowsFor(() => converse(call, "Two"))).toBeLessThan(150);
});

test("a gateway recognizes a history that another has answered since it last looked", async () => {
  const { call, another } = counted();
  const other = another();
  await converse(other, "One");
  await converse(call, "Two", other);
});

test("a mark is found that was written after its conversation was listed", async () => {
  fakeClock();
  const { app, call, another } = counted();
  const other = another();
  await converse(call, "One", async (path, body) => {
    const [{ id, metadata }] = (await app.conversations.list()).items;
    await app.conversation({ id }).update({ metadata: {} });
    for (let index = 0; index < 10; index++) {
      vi.advanceTimersByTime(10);
      await other(path, { model, messages: [user(`Other ${index}`)] });
    }
    await app.conversation({ id }).update({ metadata });
    return other(path, body);
  });
});

test("listing the requests of one conversation reads it a few times, not once for each", async () => {
  const { app, call, rowsFor } = counted();
  app.conversation().send("Refund many");
  await eventually(async () => expect(await app.requests.list()).toHaveLength(20));
  expect(await rowsFor(() => call("/api/requests"))).toBeLessThan(10);
});

test("a file as an old turn left it is found without the log since", async () => {
  const { app, store, cwd, call, rowsFor } = counted({}, { files: checkpoints({ dir: temporaryFolder() }) });
  const turn = app.conversation({ id, cwd }).send("write");
  await turn.text();
  writeFileSync(join(cwd, "a.txt"), "Changed since");
  const lease = await vi.waitUntil(() => store.acquire(id, 60_000));
  const after = lease.conversation.lastSeq;
  const notice = { type: "notice", code: "filler", level: "info", message: "", conversationId: id, at: Date.now() };
  const events = Array.from({ length: 5000 }, (_, index) => ({ ...notice, seq: after + index + 1 }));
  await store.append(lease, { after, events });
  await store.release(lease);
  await app.advance(id);
  const path = `/api/conversations/${id}/artifact?path=a.txt&turnId=${turn.id}`;
  expect(await rowsFor(async () => expect((await call(path)).text).toBe("A"))).toBeLessThan(2500);
});

test("an answer does not read the conversation's other open requests", async () => {
  const { app, store, call } = counted({}, { approve: "inbox" });
  const chat = app.conversation();
  chat.send("Refund many");
  await eventually(async () => expect(await app.requests.list()).toHaveLength(20));
  const [{ id: requestId }] = await app.requests.list();
  const get = vi.spyOn(store, "get");
  const { text } = await call("/api/chat/permission", { requestId, decision: "deny" });
  expect(JSON.parse(text)).toEqual({ answered: true });
  expect(get.mock.settledResults.flatMap(({ value }) => value?.requests ?? []).length).toBeLessThan(5);
});
