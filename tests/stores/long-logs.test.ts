// A long log is read a page at a time, and what changes it between two pages must not go unnoticed.
import { memoryStore } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { fakeModel } from "@turnwise/testing";
import { emptyState, reduce } from "@turnwise/transcript";
import { expect, test, vi } from "vitest";
import { open } from "../core/support.ts";

async function long(store = memoryStore()) {
  const app = open({ store, providers: [fakeModel(() => "Hi")] });
  const messages = Array.from({ length: 1200 }, (_, at) => ({
    role: at % 2 ? "assistant" : "user",
    content: "secret",
  }));
  const chat = await app.conversations.import({ messages });
  const events = await chat.events();
  expect(events.length).toBeGreaterThan(2000);
  return { app, chat, store, events };
}

test.each([
  ["memory", memoryStore],
  ["SQLite", () => sqliteStore(":memory:")],
])("a state, an export and a delete hold one page at a time, and miss no event (%s)", async (_, openStore) => {
  const { chat, store, events } = await long(openStore());
  const read = vi.spyOn(store, "read");
  expect(await chat.state()).toEqual(reduce(emptyState(), events));
  const lines = (await chat.export()).trimEnd().split("\n");
  expect(lines.slice(1).map((line) => JSON.parse(line))).toEqual([...events, { end: true, lines: lines.length }]);
  await chat.delete();
  expect(Math.max(...read.mock.settledResults.map(({ value }) => value.length))).toBe(1000);
});

test("erasing a person reads the whole log at once only to rewrite it, and copies only the events that change", async () => {
  const { app, chat, store, events } = await long();
  await chat.send("My own words", { actor: "eve" }).text();
  const read = vi.spyOn(store, "read");
  await app.erase({ owner: "eve" });
  expect(read.mock.calls.filter(([, range]) => !range?.limit)).toHaveLength(1);
  const after = await chat.events();
  expect(events.filter((event, index) => event !== after[index])).toEqual([]);
  expect(JSON.stringify(after)).not.toContain("My own words");
});

test("a redaction between two pages starts a state again, and ends an export", async () => {
  const { chat, store } = await long();
  const stream = chat.exportStream();
  await stream.next();
  const { read } = store;
  vi.spyOn(store, "read").mockImplementationOnce(async (...given) => {
    const page = await read(...given);
    await chat.redact({ text: "secret" });
    return page;
  });
  expect(JSON.stringify(await chat.state())).not.toContain("secret");
  await expect(Array.fromAsync(stream)).rejects.toMatchObject({ code: "conflict" });
});
