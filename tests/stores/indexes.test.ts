// Scans and lists go by indexes. They must find what a look at everything would, without taking that look.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync, StatementSync } from "node:sqlite";
import { memoryStore } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { setUp, tool, until } from "../core/support.ts";

const summary = { status: "idle", requests: [] };
const types = ["turn.queued", "turn.started", "notice"];

function opened(store) {
  onTestFinished(() => store.close());
  return store;
}

function newPath() {
  const folder = mkdtempSync(join(tmpdir(), "turnwise-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, "chats.db");
}

/** Turns of three events each. */
function logOf(conversationId, turns, { after = 0, at = () => 1, actor = undefined } = {}) {
  return Array.from({ length: 3 * turns }, (_, index) => {
    const [seq, turnId] = [after + index + 1, `${conversationId}-${Math.floor((after + index) / 3)}`];
    return { type: types[index % 3], input: [], options: { actor }, conversationId, turnId, seq, at: at() };
  });
}

async function everything(read) {
  const items = [];
  let cursor: string | undefined;
  do {
    const page = await read({ limit: 97, cursor });
    items.push(...page.items);
    cursor = page.cursor;
  } while (cursor);
  return items;
}

test.each([
  // Enough to split the runs of its index.
  ["memory", memoryStore, 40],
  ["SQLite", () => sqliteStore(":memory:"), 8],
])("scans and lists stay right as logs grow, are rewritten and are deleted (%s)", async (_, open, turns) => {
  const store = opened(open());
  let seed = 7;
  const random = (below) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  const at = () => random(40);
  const ownerOf = (id) => `owner${Number(id) % 3}`;
  /** In the order of creation. */
  const logs = new Map();
  for (let round = 0; round < 60; round++) {
    const id = String(random(8));
    if (!logs.has(id)) await store.create({ id, owner: ownerOf(id) }).then(() => logs.set(id, []));
    const lease = await store.acquire(id, 60_000);
    const after = lease.conversation.lastSeq;
    const events = logOf(id, turns, { after, at, actor: `actor${random(4)}` });
    await store.append(lease, { after, events });
    logs.get(id).push(...events);
    if (round % 13 === 0) await store.rewrite(lease, { events: logs.set(id, events).get(id), blobs: [] });
    await store.release(lease);
    if (round % 17 === 0) await store.delete(id).then(() => logs.delete(id));
    if (round % 20 !== 19) continue;

    const order = [...logs.keys()];
    const place = ({ conversationId }) => order.indexOf(conversationId);
    const all = [...logs.values()].flat().sort((a, b) => b.at - a.at || place(b) - place(a) || b.seq - a.seq);
    const { conversationId, turnId } = all[0];
    const queries = [
      [{ types: ["notice"] }, () => true],
      [{ types, since: 5, until: 9 }, (event) => event.at >= 5 && event.at <= 9],
      [{ types, conversationId }, (event) => event.conversationId === conversationId],
      [{ types: types.slice(1), owner: "owner1" }, (event) => ownerOf(event.conversationId) === "owner1"],
      [{ types, turnId }, (event) => event.turnId === turnId],
      [{ types: ["turn.queued"], actor: "actor2" }, (event) => event.options.actor === "actor2"],
    ];
    const names = (events) => events.map((event) => `${event.conversationId}:${event.seq}`).join();
    for (const [query, matches] of queries) {
      const wanted = all.filter((event) => query.types.includes(event.type) && matches(event));
      expect(names(await everything((range) => store.scan({ ...query, ...range })))).toBe(names(wanted));
    }
    const listed = order.toSorted((a, b) => logs.get(a).at(-1).at - logs.get(b).at(-1).at).reverse();
    expect((await store.list()).items.map((info) => info.id)).toEqual(listed);
  }
});

const narrowScans = [
  { types, conversationId: "mine" },
  { types, owner: "ada" },
  { types, turnId: "mine-0" },
  { types, turnId: "missing" },
  { types, actor: "ada" },
  { types: ["session.bound"] },
];

test("the memory store looks at no event of others for a narrow scan", async () => {
  const store = memoryStore();
  let looks = 0;
  const counted = (event) => Object.defineProperty(event, "at", { get: () => ++looks && 2 });
  await store.create({ id: "mine", owner: "ada" }, { events: logOf("mine", 1, { actor: "ada" }), summary });
  await store.create({ id: "other" }, { events: logOf("other", 100).map(counted), summary });
  for (const query of narrowScans) await store.scan(query);
  looks = 0;
  for (const query of narrowScans) await store.scan(query);
  expect(looks).toBe(0);
  await store.scan({ types, limit: 2 });
  expect(looks).toBeLessThan(50);
});

test("SQLite runs no more statements for a narrow scan or list when the store is large", async () => {
  const store = opened(sqliteStore(":memory:"));
  await store.create({ id: "mine", owner: "ada" }, { events: logOf("mine", 1, { actor: "ada" }), summary });
  const spies = [vi.spyOn(StatementSync.prototype, "all"), vi.spyOn(StatementSync.prototype, "get")];
  onTestFinished(() => vi.restoreAllMocks());
  async function statements() {
    for (const spy of spies) spy.mockClear();
    for (const query of narrowScans) await store.scan(query);
    for (const query of [{ pending: true }, { hidden: "only" }]) await store.list(query);
    return spies.map(({ mock }) => mock.calls.length);
  }
  const alone = await statements();
  await store.create({ id: "other" }, { events: logOf("other", 1500, { at: () => 2 }), summary });
  await Promise.all(Array.from({ length: 2100 }, (_, index) => store.create({ id: `empty${index}` })));
  expect(await statements()).toEqual(alone);
});

test("SQLite finds commands by type or position, and one entry of a summary, without a pass over the rest", async () => {
  const path = newPath();
  const store = opened(sqliteStore(path));
  await store.create({ id: "chat" });
  const spies = [vi.spyOn(StatementSync.prototype, "all"), vi.spyOn(StatementSync.prototype, "get")];
  onTestFinished(() => vi.restoreAllMocks());
  const queries = [{ types: ["send"], only: "first" }, { types: ["answer", "steer"] }, { from: "a" }];
  for (const query of queries) await store.commands("chat", query);
  await store.get("chat", { lists: false, except: "a" });
  const statements = spies.flatMap(({ mock }) => mock.contexts.map(({ sourceSQL }) => sourceSQL));
  const database = opened(new DatabaseSync(path));
  const plans = statements.map((sql) =>
    database
      .prepare(`EXPLAIN QUERY PLAN ${sql}`)
      .all()
      .map(({ detail }) => detail)
      .join(),
  );
  expect(plans).toEqual([
    expect.stringMatching(/commands_by_type \(conversation=\? AND <expr>=\?\)$/),
    expect.stringContaining("commands_by_type (conversation=? AND <expr>=?)"),
    expect.stringContaining("commands_by_type (conversation=? AND <expr>=? AND rowid>?)"),
    expect.stringContaining("(conversation=? AND id=?)"),
  ]);
});

function backToVersion2(path) {
  const database = new DatabaseSync(path);
  database.exec(`UPDATE conversations SET summary = json_set(summary, '$.requests',
    json((SELECT json_group_array(json(body) ORDER BY position) FROM listed WHERE conversation = key)))`);
  const added =
    "SELECT type, name FROM sqlite_schema WHERE sql NOTNULL AND rowid > (SELECT rowid FROM sqlite_schema WHERE name = 'queued_turns')";
  for (const { type, name } of database.prepare(added).all()) database.exec(`DROP ${type} IF EXISTS ${name}`);
  database.exec("PRAGMA user_version = 2");
  database.close();
}

test("SQLite keeps the open requests that version 2 stored, as each is answered", async () => {
  const path = newPath();
  const options = { tools: [tool("pay", () => "Paid", { needsApproval: true })], approve: "inbox" };
  const first = setUp([{ calls: Array(3).fill({ name: "pay" }) }], { ...options, store: sqliteStore(path) });
  const { id } = first.chat.send("Pay");
  await until(async () => (await first.app.requests.list()).length === 3);
  const requests = await first.app.requests.list();
  await first.app.close();
  backToVersion2(path);
  const { app, chat } = setUp(["Done"], { ...options, store: sqliteStore(path) });
  for (; requests.length > 0; await app.advance(chat.id)) {
    expect(await app.requests.list()).toEqual(requests);
    await app.requests.answer(requests.shift().id, { decision: "allow" });
  }
  expect(await chat.turn(id).text()).toBe("Done");
});

test("SQLite finds an actor in a conversation that version 2 stored", async () => {
  const path = newPath();
  const first = sqliteStore(path);
  await first.create({ id: "old" }, { events: logOf("old", 1, { actor: "ada" }), summary });
  await first.close();
  backToVersion2(path);
  const store = opened(sqliteStore(path));
  expect((await store.scan({ types, actor: "ada" })).items).toHaveLength(1);
  expect((await store.scan({ types, actor: "eve" })).items).toHaveLength(0);
});

test("SQLite tells the earliest time that it has stored, and says when another process has written", async () => {
  const path = newPath();
  const [store, other] = [opened(sqliteStore(path)), opened(sqliteStore(path))];
  const arrivals = store.trackArrivals();
  expect([await arrivals.earliest(), await arrivals.earliest()]).toEqual([-Infinity, Infinity]);
  await store.create({ id: "a" }, { events: logOf("a", 1, { at: () => 5 }), summary });
  expect(await arrivals.earliest()).toBe(5);
  await other.create({ id: "b" }, { events: logOf("b", 1), summary });
  expect([await arrivals.earliest(), await arrivals.earliest()]).toEqual([-Infinity, Infinity]);
});
