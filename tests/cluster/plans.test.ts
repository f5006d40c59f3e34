import { postgresStore } from "@turnwise/cluster";
import type { Lease } from "@turnwise/transcript/store";
import { Client } from "pg";
import { expect, onTestFinished, test, vi } from "vitest";
import { sql, startPostgres } from "./support/servers.ts";

/** Later conversations of other people, each with a turn, a kept context and a file. `mine` gets a longer log and inbox. */
const grow = (from: number, to: number) => `SET search_path = turnwise;
  INSERT INTO conversations (id, owner, cwd, status, created_at, updated_at, last_seq, changes, summary)
    SELECT 'c' || n, 'o' || n / 5, '/p' || n / 5, 'idle', n, 2e12 + n, 5, 0, '{}' FROM generate_series(${from}, ${to}) n;
  CREATE TEMP TABLE added AS SELECT key, id, updated_at FROM conversations WHERE created_at BETWEEN ${from} AND ${to};
  INSERT INTO events SELECT key, seq, updated_at, type, id, '{}' FROM added,
    unnest('{turn.queued,turn.started,item.completed,step.completed,turn.completed}'::text[]) WITH ORDINALITY e (type, seq);
  INSERT INTO deltas SELECT key, 6, id, '{}' FROM added;
  INSERT INTO commands (conversation, id, body) SELECT key, id, '{"type":"context"}' FROM added;
  INSERT INTO blobs SELECT key, 'file', '' FROM added;
  INSERT INTO words SELECT key, 1, 'hello' FROM added;
  INSERT INTO events SELECT 1, n, n, CASE WHEN n = 1 THEN 'session.bound' ELSE 'step.completed' END, 't' || n / 5, '{}'
    FROM generate_series(${from}, ${to}) n;
  INSERT INTO commands (conversation, id, body) SELECT 2, 's' || n, '{"type":"send"}' FROM generate_series(${from}, ${to}) n;
  INSERT INTO listed (conversation, id, body) SELECT 2, 's' || n, '{"until":1}' FROM generate_series(${from}, ${to}) n;
  ANALYZE`;

test("no statement reads more pages at ten times the rows", async () => {
  const postgres = await startPostgres();
  const store = postgresStore(postgres.address);
  const explainer = new Client(postgres.address);
  await explainer.connect();
  onTestFinished(async () => {
    await Promise.all([store.close(), explainer.end()]);
    await postgres.close();
  });
  await store.create({ id: "mine", owner: "me", cwd: "/mine" });
  await store.create({ id: "queue" });

  let pages = 0;
  const query = Client.prototype.query;
  const spy = vi.spyOn(Client.prototype, "query").mockImplementation(async function (text, values) {
    if (values && text.includes('"turnwise".')) {
      await query.call(explainer, "BEGIN");
      const { rows } = await query.call(explainer, `EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ${text}`, values);
      await query.call(explainer, "ROLLBACK");
      const [{ Plan }] = rows[0]["QUERY PLAN"];
      pages += Plan["Shared Hit Blocks"] + Plan["Shared Read Blocks"];
    }
    return query.call(this, text, values);
  });
  onTestFinished(() => spy.mockRestore());

  async function pagesRead(size: number) {
    const id = `new-${size}`;
    const ending = { type: "turn.completed", conversationId: id, turnId: "t", seq: 1, at: 1 };
    let lease: Lease;
    const calls = {
      create: () => store.create({ id }),
      get: () => store.get("mine"),
      update: () => store.update(id, { title: "Title" }),
      post: () => store.post(id, { type: "cancel", id: "t", turnId: "t" }),
      acquire: async () => (lease = await store.acquire(id, 60_000)),
      renew: () => store.renew(lease, 60_000),
      append: () => store.append(lease, { after: 0, events: [ending], consumed: ["t"] }),
      putFold: () => store.putFold(lease, 0, new Uint8Array(1)),
      getFold: () => store.getFold(id, 0, 1),
      release: () => store.release(lease),
      putBlob: () => store.putBlob(id, "file", new Uint8Array(1)),
      getBlob: () => store.getBlob(id, "file"),
      delete: () => store.delete(id),
      "first page of a log": () => store.read("mine", { limit: 20 }),
      "end of a log": () => store.read("mine", { after: size - 20 }),
      inbox: () => store.commands("mine"),
      "end of an inbox": () => store.commands("queue", { from: `s${size}` }),
      "one command": () => store.commands("queue", { id: `s${size}` }),
      "last send": () => store.commands("queue", { types: ["send"], only: "last" }),
      "all but sends": () => store.commands("queue", { types: ["answer", "steer"] }),
      "one entry of a summary": () => store.get("queue", { lists: false, except: `s${size}` }),
      "an edit of a summary": async () => {
        const held = await store.acquire("queue", 60_000, { lists: false });
        const summary = { status: "idle", requests: [], waitingTurns: [{ turnId: id, until: 1 }], removed: ["s1"] };
        await store.append(held, { after: 0, events: [], summary });
        await store.release(held);
      },
      "list hidden": () => store.list({ hidden: "only" }),
      list: () => store.list(),
      "list by owner": () => store.list({ owner: "me" }),
      "list by folder": () => store.list({ cwd: "/mine" }),
      "list running": () => store.list({ status: "running" }),
      "list waiting": () => store.list({ status: "waiting" }),
      "scan a common type": () => store.scan({ types: ["turn.queued", "turn.started"] }),
      "scan a rare type": () => store.scan({ types: ["session.bound", "turn.failed"] }),
      "scan a conversation": () => store.scan({ types: ["step.completed"], conversationId: "mine", limit: 1 }),
      "scan it for a rare type": () => store.scan({ types: ["session.bound"], conversationId: "mine" }),
      "scan it for another's type": () => store.scan({ types: ["turn.queued"], conversationId: "mine", limit: 1 }),
      "scan its turn": () => store.scan({ types: ["step.completed"], conversationId: "mine", turnId: "t1", limit: 1 }),
      "scan an owner": () => store.scan({ types: ["turn.queued"], owner: "o1" }),
      "scan a turn": () => store.scan({ types: ["turn.queued"], turnId: "c1", limit: 1 }),
      overdue: () => store.dispatch.claimOverdue(60_000),
      "list pending": async () => {
        await sql(postgres.address, "DELETE FROM turnwise.commands WHERE conversation = 2");
        await sql(postgres.address, "VACUUM ANALYZE turnwise.commands");
        await store.list({ pending: true });
      },
    };
    const counts: Record<string, number> = {};
    for (const [name, call] of Object.entries(calls)) {
      pages = 0;
      await call();
      counts[name] = pages;
    }
    return counts;
  }

  await sql(postgres.address, grow(1, 1500));
  const few = await pagesRead(1500);
  await sql(postgres.address, grow(1501, 15_000));
  const many = await pagesRead(15_000);
  expect(Object.keys(few).filter((name) => few[name] + many[name] === 0)).toEqual([]);
  // An index grows a level deeper.
  const grown = Object.keys(few).filter((name) => many[name] > few[name] * 1.5 + 10);
  expect(grown.map((name) => `${name}: ${few[name]}, then ${many[name]}`)).toEqual([]);
});
