import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStore } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { open } from "../core/support.ts";

/** How often the event loop turns during `work`, on a clock that gains a tenth of a millisecond at each look. */
async function turnsDuring(work: () => Promise<unknown>): Promise<number> {
  let seconds = process.uptime();
  const clock = vi.spyOn(process, "uptime").mockImplementation(() => {
    seconds += 0.0001;
    return seconds;
  });
  let turns = 0;
  const count = () => {
    turns++;
    next = setImmediate(count);
  };
  let next = setImmediate(count);
  await work().finally(() => {
    clearImmediate(next);
    clock.mockRestore();
  });
  return turns;
}

test.each([
  ["export", (chat) => chat.export()],
  ["export as Markdown", (chat) => chat.export("markdown")],
  ["fork", (chat) => chat.fork()],
  ["delete", (chat) => chat.delete()],
])("lets the event loop turn during a long log's %s, though the store never waits", async (_, work) => {
  const messages = Array.from({ length: 300 }, (_, at) => ({ role: at % 2 ? "assistant" : "user", content: `${at}` }));
  const chat = await open({ store: memoryStore(), providers: [] }).conversations.import({ messages });
  await work(await chat.fork());
  expect(await turnsDuring(() => work(chat))).toBeGreaterThan(10);
});

test("lets the event loop turn between one read of SQLite and the next", async () => {
  const store = sqliteStore(":memory:");
  onTestFinished(() => store.close());
  const turns = await turnsDuring(async () => {
    for (let count = 0; count < 1000; count++) await store.get("chat");
  });
  expect(turns).toBeGreaterThan(10);
});

test("closes after a large write, also twice at once, and leaves only its file", async () => {
  const folder = mkdtempSync(join(tmpdir(), "turnwise-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const store = sqliteStore(join(folder, "chats.db"));
  await store.create({ id: "chat" });
  await store.putBlob("chat", "large", new Uint8Array(2 * 2 ** 20));
  await Promise.all([store.close(), store.close()]);
  await store.close();
  expect(readdirSync(folder)).toEqual(["chats.db"]);
});

test("a scan decodes a segment once, however few of its events match", async () => {
  const store = sqliteStore(":memory:");
  onTestFinished(() => store.close());
  const events = Array.from({ length: 100 }, (_, index) => {
    const envelope = { conversationId: "chat", turnId: `${index}`, seq: index + 1, at: index };
    return { type: "turn.queued", input: [], options: { actor: index === 0 ? "ann" : "bob" }, ...envelope };
  });
  await store.create({ id: "chat" }, { events, summary: { status: "idle", requests: [] } });
  const parse = vi.spyOn(JSON, "parse");
  onTestFinished(() => parse.mockRestore());
  expect((await store.scan({ types: ["turn.queued"], actor: "ann" })).items).toEqual([events[0]]);
  expect(parse.mock.calls.filter(([text]) => text.includes("bob"))).toHaveLength(1);
});
