// What a call asks of the store must not grow with other work. These count calls and rows, and never time them.
import { memoryStore } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { expect, test, vi } from "vitest";
import { setUp, tool } from "./support.ts";

test.each([
  ["memory", memoryStore],
  ["SQLite", () => sqliteStore(":memory:")],
])("a message that is queued does not read those before it again (%s)", async (_, open) => {
  const store = open();
  const commands = vi.spyOn(store, "commands");
  const { app } = setUp([{ text: "Working", hold: true }], { store });
  const chat = app.conversation();
  for (let count = 0; count < 100; count++) await chat.send(`Alert ${count}`).queued;
  expect(commands.mock.settledResults.flatMap(({ value }) => value).length).toBeLessThan(500);
});

test("a request is found by its id without a look at other conversations", async () => {
  const store = memoryStore();
  const tools = [tool("pay", () => "Paid", { needsApproval: true })];
  const { app } = setUp(() => ({ calls: [{ name: "pay" }] }), { store, tools, approve: "inbox" });
  for (const id of ["a", "b"]) app.conversation({ id }).send("Pay");
  await vi.waitUntil(async () => (await app.requests.list()).length === 2);
  const [request] = await app.requests.list({ conversationId: "b" });
  const list = vi.spyOn(store, "list");
  expect(await app.requests.list({ id: request.id })).toEqual([request]);
  expect(await app.requests.list({ id: request.id, conversationId: "a" })).toEqual([]);
  expect(list).not.toHaveBeenCalled();
});
