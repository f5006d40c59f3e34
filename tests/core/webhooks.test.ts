import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { memoryStore } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { webhooks } from "@turnwise/core/webhooks";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test, vi } from "vitest";
import { never, refund, refundTool, setUp, until } from "./support.ts";

const secret = `whsec_${Buffer.from("a key that is only for this test").toString("base64")}`;

/** `answer` gives the status for each verified event. */
async function receiver(answer = (_event): unknown => 204) {
  const [tried, taken] = [[], []];
  const server = createServer(async (request, response) => {
    const event = new Webhook(secret).verify(await text(request), request.headers as never) as object;
    const post = { id: request.headers["webhook-id"], ...event };
    tried.push(post);
    const status = Number(await hook.answer(event));
    if (status < 300) taken.push(post);
    response.writeHead(status, { location: "/elsewhere" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/hook?token=hidden`;
  const hook = { url, tried, taken, answer, plugins: (more = {}) => [webhooks({ url, secret, ...more })] };
  return hook;
}

test("posts a request and each ending, signed, and the request can be answered from the post", async () => {
  const hook = await receiver();
  const { tool, runs } = refundTool();
  const { app, chat } = setUp([refund(), "Done."], { tools: [tool], approve: "inbox", plugins: hook.plugins() });
  const turn = chat.send("Refund");
  await app.requests.answer((await until(() => hook.taken[0])).request.id, { decision: "allow" });
  await turn.result;
  await chat.fork();
  await app.close();
  expect(runs).toEqual([5]);
  expect(hook.taken.map(({ type, turnId }) => [type, turnId])).toEqual([
    ["request.opened", turn.id],
    ["turn.completed", turn.id],
  ]);
});

test("a receiver that hangs delays no turn", async () => {
  const hook = await receiver(never);
  const { chat } = setUp(["One.", "Two."], { plugins: hook.plugins() });
  await chat.send("1").text();
  await until(() => hook.tried.length > 0);
  expect(await chat.send("2").text()).toBe("Two.");
  hook.answer = () => 204;
});

test("what a receiver missed comes after a restart, in order and under the same ids, and only once", async () => {
  const folder = mkdtempSync(join(tmpdir(), "webhooks-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const hook = await receiver(() => 503);
  const start = (plugins = hook.plugins()) => setUp(() => "OK.", { store: sqliteStore(join(folder, "db")), plugins });
  const before = start([]);
  await before.chat.send("From before there was a webhook").text();
  await before.app.close();

  const first = start();
  const errors = [];
  first.app.on("error", (error) => errors.push(error));
  const turns = [first.chat.send("1"), first.chat.send("2")];
  await turns[1].result;
  await first.app.conversation({ id: "erased" }).send("3").result;
  await first.app.conversation({ id: "erased" }).delete();
  await first.app.close();
  expect(errors[0]).toMatchObject({ code: "webhook-failed", message: expect.not.stringContaining("hidden") });

  hook.answer = () => 200;
  vi.setSystemTime(Date.now() + 86_400_000);
  onTestFinished(() => void vi.useRealTimers());
  await start().app.close();
  await start().app.close();
  expect(hook.taken.map(({ turnId }) => turnId)).toEqual(turns.map(({ id }) => id));
  expect(hook.taken[0].id).toBe(hook.tried[0].id);
});

test("two processes on a store send each event once", async () => {
  const hook = await receiver();
  const store = memoryStore();
  const both = [0, 1].map(() => setUp(() => "OK.", { store, plugins: hook.plugins({ events: ["turn.started"] }) }));
  await Promise.all(both.map(({ app }) => app.chat("Hi")));
  await until(() => hook.taken.length >= 2);
  for (const { app } of both) await app.close();
  expect(hook.tried.map(({ type }) => type)).toEqual(["turn.started", "turn.started"]);
});

test("an event that is always refused holds up no other for long, and is not lost", async () => {
  const hook = await receiver(({ conversationId }) => (conversationId === "c" ? 307 : 200));
  const { app, chat, store } = setUp(() => "OK.", { plugins: hook.plugins() });
  await chat.send("Refused").text();
  await app.conversation({ id: "other" }).send("Taken").text();
  await until(() => hook.taken.length > 0);
  await app.close();
  hook.answer = () => 200;
  await setUp([], { store, plugins: hook.plugins() }).app.close();
  expect(hook.taken.map(({ conversationId }) => conversationId)).toEqual(["other", "c"]);
});

test.each([
  [{ url: "example.com/hook" }, "`url`"],
  [{ url: "https://me:word@example.com" }, "`url`"],
  [{ secret: undefined }, "`secret`"],
  [{ secret: "not base64!" }, "`secret`"],
  [{ events: ["turn.done"] }, "turn.completed"],
  [{ events: ["content.delta"] }, "`events`"],
])("refuses %j", (options, words) => {
  expect(() => webhooks({ url: "https://example.com", secret, ...options } as never)).toThrow(words);
});
