import { emptyState, reduce } from "@turnwise/transcript";
import { expect, test } from "vitest";
import { createClient } from "./client.ts";
import { savedConversation } from "./saved.ts";

function mapCache() {
  const entries = new Map();
  const cache = {
    turnsWritten: 0,
    get: async (key) => structuredClone(entries.get(key)),
    async set(key, value) {
      cache.turnsWritten += value.state.turns.length;
      entries.set(key, value);
    },
    delete: async (key) => void entries.delete(key),
  };
  return { cache, entries };
}

function withTurns({ state }, count, revision = "r") {
  const events = Array.from({ length: count }, (_, index) => state.cursor + index + 1).map((seq) => ({
    ...{ type: "turn.queued", conversationId: "c", turnId: `t${seq}`, seq, at: seq },
    ...{ input: [], options: {} },
  }));
  return { conversation: { revision }, state: reduce(state, events) };
}

test("a turn of a long conversation writes a small part of it, and each save loads whole", async () => {
  const { cache, entries } = mapCache();
  const saved = savedConversation(cache, "c");
  let copy = withTurns({ state: emptyState() }, 500);
  await saved.save(copy);
  cache.turnsWritten = 0;
  for (let turn = 0; turn < 40; turn++) {
    copy = withTurns(copy, 1);
    await saved.save(copy);
    expect(await savedConversation(cache, "c").load()).toEqual(copy);
  }
  expect(cache.turnsWritten / 40).toBeLessThan(40);
  await saved.delete();
  expect(entries.size).toBe(0);
});

test("changes to a copy that another tab has replaced are ignored", async () => {
  const { cache } = mapCache();
  const [one, other] = [savedConversation(cache, "c"), savedConversation(cache, "c")];
  const [old, redacted] = ["old", "new"].map((revision) => withTurns({ state: emptyState() }, 100, revision));
  await one.save(old);
  await other.save(redacted);
  await one.save(withTurns(old, 1, "old"));
  expect(await savedConversation(cache, "c").load()).toEqual(redacted);
});

test("a client forgets views that nobody subscribed to, and keeps those in use", () => {
  const client = createClient({ fetch: () => new Promise(() => {}) });
  const [used, unused] = [client.follow("used"), client.follow("unused")];
  const unsubscribe = used.subscribe(() => {});
  expect(client.follow("unused")).toBe(unused);
  for (let index = 0; index < 1000; index++) client.follow(`${index}`);
  expect([client.follow("used") === used, client.follow("unused") === unused]).toEqual([true, false]);
  unsubscribe();
});
