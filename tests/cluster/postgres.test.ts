import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { copyStore, pgvectorIndex, postgresStore } from "@turnwise/cluster";
import { memoryStore, Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { fakeAgent, fakeModel, type Script, storeConformance } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import type { Store } from "@turnwise/transcript/store";
import { Client } from "pg";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { expectAnswersCostTheSame, expectMessagesCostTheSame } from "../core/long-lists.ts";
import { expectSpellingsFound, indexSuite, VERSION_1_ITEMS } from "../knowledge/index-suite.ts";
import { type Server, sql, startPostgres, until } from "./support/servers.ts";

let postgres: Server;
let schema: string;
let schemas = 0;

beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.close());
beforeEach(() => {
  schema = `test_${++schemas}`;
});

function open(url = postgres.address) {
  const store = postgresStore(url, { schema, outageMs: 300 });
  onTestFinished(() => store.close());
  return store;
}

const refundThenDone: Script = ({ results }) =>
  results.length > 0 ? "Refunded" : { calls: [{ name: "refund", input: {} }] };

function appOn(store: Store, script: Script = refundThenDone, execute = () => "ok") {
  const refund = defineTool({
    name: "refund",
    description: "Refund",
    input: z.object({}),
    needsApproval: true,
    execute,
  });
  const app = new Orchestrator({ providers: [fakeModel(script)], tools: [refund], store, approve: "inbox" });
  onTestFinished(() => app.close());
  return app;
}

storeConformance({
  test,
  name: "postgresStore",
  setup: () => ({ store: () => postgresStore(postgres.address, { schema }) }),
});

indexSuite("pgvector", () => pgvectorIndex(postgres.address, { schema }));
indexSuite("pgvector with HNSW", () => pgvectorIndex(postgres.address, { schema, hnswDimensions: 3 }));

test("a pgvector index of version 1 gets the keywords that it lacks", async () => {
  const old = pgvectorIndex(postgres.address, { schema });
  await old.put(VERSION_1_ITEMS);
  await old.close();
  await sql(postgres.address, `UPDATE ${schema}.versions SET version = 1`);
  const index = pgvectorIndex(postgres.address, { schema });
  onTestFinished(() => index.close());
  await expectSpellingsFound(index);
});

test("pgvector searches a large space through its HNSW index, and ranks rare words first", async () => {
  const index = pgvectorIndex(postgres.address, { schema, hnswDimensions: 2 });
  const at = (angle: number) => Float32Array.of(Math.cos(angle), Math.sin(angle));
  const chunks = Array.from({ length: 3000 }, (_, n) => ({
    text: n === 7 ? "rare.Otters" : "common common",
    keywords: "",
    vector: at(n / 1000),
  }));
  await index.put([{ entry: { space: "a", id: "1", tags: [], embedder: "m", data: {} }, chunks }]);
  await sql(postgres.address, `ANALYZE ${schema}.chunks`);
  const hits = await index.nearest({ spaces: ["a"], embedder: "m", vector: at(1.5), limit: 100 });
  expect(hits.filter(({ position }) => Math.abs(position - 1500) < 100)).toHaveLength(100);
  expect(await index.keyword({ spaces: ["a"], terms: ["common", "otter"], limit: 1 })).toMatchObject([{ position: 7 }]);
  await index.close();
  const used = `SELECT FROM pg_stat_user_indexes WHERE schemaname = '${schema}' AND indexrelname = 'chunks_hnsw_2' AND idx_scan > 0`;
  await until("the index to be counted as used", async () => (await sql(postgres.address, used)).length, 20_000);
});

test("a long conversation reopens from its saved fold", async () => {
  const messages = Array.from({ length: 600 }, (_, at) => ({ role: at % 2 ? "assistant" : "user", content: `${at}` }));
  const first = appOn(open(), () => "Fine");
  await (await first.conversations.import({ messages }, { id: "long" })).send("More").text();
  await first.close();

  const store = open();
  const read = vi.spyOn(store, "read");
  const second = appOn(store, (request) => `${request.messages.length} messages`);
  expect(await second.conversation({ id: "long" }).send("Count").text()).toBe("603 messages");
  expect(read.mock.calls.filter(([, range]) => (range?.after ?? 0) < 1000)).toEqual([]);
});

test("migrates once when many connections start together", async () => {
  const results = await Promise.all(Array.from({ length: 12 }, () => open().create({ id: "chat" })));
  expect(results.filter(({ created }) => created)).toHaveLength(1);
});

test("refuses a schema from a newer version, and one with another program's tables", async () => {
  await open().list();
  await sql(postgres.address, `UPDATE ${schema}.versions SET version = 99`);
  await expect(open().list()).rejects.toMatchObject({
    code: "store-incompatible",
    message: expect.stringContaining("newer"),
  });
  schema = "theirs";
  await sql(postgres.address, "CREATE SCHEMA theirs; CREATE TABLE theirs.events (a int)");
  await expect(open().list()).rejects.toMatchObject({ code: "store-incompatible" });
  expect(await sql(postgres.address, "SELECT tablename FROM pg_tables WHERE schemaname = 'theirs'")).toEqual([
    { tablename: "events" },
  ]);
});

test("names a wrong URL or user without repeating the password", async () => {
  const safe = expect.not.stringContaining("hunter2");
  expect(() => postgresStore("mysql://a:hunter2@127.0.0.1/db")).toThrow(
    expect.objectContaining({ code: "invalid-config", message: safe }),
  );
  expect(() => postgresStore(postgres.address, { schema: 'a"b' })).toThrow(
    expect.objectContaining({ code: "invalid-config" }),
  );
  const stranger = open(postgres.address.replace("turnwise@", "stranger:hunter2@"));
  await expect(stranger.list()).rejects.toMatchObject({
    code: "store-unavailable",
    message: safe,
    remedy: expect.stringContaining("user"),
  });
});

test("a change reaches another connection by NOTIFY, and without it when that is lost", async () => {
  const [writer, watcher] = [open(), open()];
  await writer.create({ id: "chat" });
  const heard = vi.fn();
  watcher.subscribe("chat", heard);
  await until("the first comparison", () => heard.mock.calls.length);
  await writer.post("chat", { id: "a", type: "cancel", turnId: "turn" });
  // Only a notification says what kind of change it was.
  await until("a notification", () => heard.mock.calls.some(([{ type }]) => type === "commands"));

  heard.mockClear();
  await sql(postgres.address, `UPDATE ${schema}.conversations SET changes = changes + 1`);
  await until("the silent change", () => heard.mock.calls.length);
});

test("without Temporal, one replica watches, answers and cancels another's turns", async () => {
  const execute = vi.fn(() => "ok");
  const script: Script = (request) =>
    request.prompt === "Hang" ? { text: "Wait", hold: true } : refundThenDone(request);
  const [first, second] = [appOn(open(), script, execute), appOn(open(), script, execute)];
  const turn = first.conversation({ id: "chat" }).send("Refund it");
  const { id } = await until("the request", async () => (await second.requests.list())[0]);
  const answers = await Promise.all([first, second].map((app) => app.requests.answer(id, { decision: "allow" })));
  expect(answers.sort()).toEqual([false, true]);
  expect(await turn.text()).toBe("Refunded");
  expect(execute).toHaveBeenCalledTimes(1);

  const hanging = first.conversation({ id: "chat" }).send("Hang");
  const remote = second.conversation({ id: "chat" });
  for await (const event of remote.watch()) if (event.type === "content.delta" && event.turnId === hanging.id) break;
  await remote.cancel();
  expect(await hanging.result).toMatchObject({ status: "cancelled" });
});

test("recover() waits out a dead lease to close an agent's request, and not a live one", async () => {
  const agentOn = (store: Store) => {
    const app = new Orchestrator({
      providers: [fakeAgent([{ calls: [{ shell: "deploy" }] }])],
      store,
      approve: "inbox",
    });
    onTestFinished(() => app.close());
    return app;
  };
  const [first, store] = [agentOn(open()), open()];
  first.conversation({ id: "chat" }).send("Go");
  const request = await until("the request", async () => (await first.requests.list())[0]);
  const beside = agentOn(open());
  await beside.recover();
  expect(await beside.requests.list()).toEqual([request]);
  await beside.close();

  await first.close();
  await store.acquire("chat", 700);
  const next = agentOn(store);
  await next.recover();
  expect(await next.requests.answer(request.id, { decision: "allow" })).toBe(false);
});

test("with the database down, send fails clearly, and works again once it is back", async () => {
  const app = appOn(open(), () => "Hello");
  const chat = app.conversation({ id: "chat" });
  await chat.send("First").text();
  await postgres.crash();
  const refused = chat.send("Lost");
  await expect(refused.queued).rejects.toMatchObject({ code: "store-unavailable" });
  expect(await refused.result).toMatchObject({ status: "failed", error: { code: "store-unavailable" } });
  await postgres.start();
  expect(await app.chat("Again")).toBe("Hello");
  expect((await chat.state()).turns.map(({ id }) => id)).not.toContain(refused.id);
});

async function filledFile() {
  const folder = mkdtempSync(join(tmpdir(), "turnwise-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, "chats.db");
  const app = appOn(sqliteStore(path), (request) =>
    request.prompt === "Refund it" ? refundThenDone(request) : "Hi \0\ud83d",
  );
  const image = { type: "image", mediaType: "image/png", data: Buffer.alloc(50_000, 7).toString("base64") } as const;
  await app
    .conversation({ id: "picture", owner: "ada", metadata: { a: 1 } })
    .send([image])
    .text();
  for (let count = 0; count < 10; count++) await app.chat("Hello");
  await app.conversation({ id: "picture" }).send("Later", { at: new Date(Date.now() + 3_600_000) }).queued;
  app.conversation({ id: "parked" }).send("Refund it");
  await until("the request", async () => (await app.requests.list())[0]);
  await app.close();
  return path;
}

test("a copy of a SQLite store is verified, can be repeated, and goes on where the file stopped", async () => {
  const source = sqliteStore(await filledFile());
  onTestFinished(() => source.close());
  const report = await copyStore(source, open());
  expect(report).toMatchObject({ conversations: 12, blobs: 1, problems: [] });
  expect(await copyStore(source, open())).toEqual(report);

  const app = appOn(open());
  const request = await until("the request", async () => (await app.requests.list())[0]);
  await app.requests.answer(request.id, { decision: "allow" });
  expect(await app.conversation({ id: "parked" }).turn(request.turnId).text()).toBe("Refunded");

  await source.acquire("picture", 60_000);
  const { problems } = await copyStore(source, open());
  expect(Object.fromEntries(problems.map(({ conversationId, problem }) => [conversationId, problem]))).toEqual({
    picture: expect.stringContaining("running a turn"),
    parked: expect.stringContaining("holds something else"),
  });
});

test("an answer neither reads nor writes the other open requests", () => expectAnswersCostTheSame(open));

test("a message neither reads nor writes the timed ones", () => expectMessagesCostTheSame(open));

test("a damaged row spoils only its own conversation, which can be deleted", async () => {
  const app = appOn(open(), () => "Hi");
  for (const id of ["bad", "good"]) await app.conversation({ id }).send("Hello").text();
  await sql(postgres.address, `UPDATE ${schema}.events SET body = '{' WHERE conversation = 1`);
  const bad = app.conversation({ id: "bad" });
  await expect(bad.state()).rejects.toMatchObject({ code: "store-damaged" });
  expect((await app.tasks.list()).items).toMatchObject([{ conversationId: "good" }]);
  expect(await copyStore(open(), memoryStore())).toMatchObject({
    conversations: 1,
    problems: [{ conversationId: "bad" }],
  });
  expect(await bad.delete()).toEqual({ left: [{ reason: "damaged" }] });
});

test("turnwise migrate leaves no half copy, reports a verified one, and refuses a file that is not there", async () => {
  const path = await filledFile();
  const migrate = (store: string) => {
    const bin = join(import.meta.dirname, "../../packages/cli/src/bin.ts");
    const args = ["--conditions=@turnwise/source", bin, "migrate", "--store", store, "--schema", schema];
    return spawnSync(process.execPath, args, { env: { DATABASE_URL: postgres.address }, encoding: "utf8" });
  };
  await open().list();
  await sql(postgres.address, `ALTER TABLE ${schema}.blobs ADD CONSTRAINT refuse CHECK (false)`);
  expect([migrate(path).status, await open().get("picture")]).toEqual([1, undefined]);
  await sql(postgres.address, `ALTER TABLE ${schema}.blobs DROP CONSTRAINT refuse`);
  expect(migrate(path)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/conversations 12, events \d+, attachments 1/),
  });
  expect((await open().list()).items).toHaveLength(12);
  expect(migrate(`${path}x`)).toMatchObject({ status: 1, stderr: expect.stringContaining("not-found") });
});

test("a post is overdue only once nobody holds the conversation", async () => {
  const store = open();
  await store.create({ id: "c" });
  const lease = await store.acquire("c", 60_000);
  await store.post("c", { type: "record", id: "r", events: [] });
  expect(await store.dispatch.claimOverdue(0)).toEqual([]);
  await store.release(lease);
  expect(await store.dispatch.claimOverdue(0)).toEqual(["c"]);
});

test("a lease that has run out goes to one caller at once", async () => {
  const store = open();
  for (const id of ["dead", "alive", "done"]) await store.create({ id });
  await store.acquire("dead", 0);
  await store.post("alive", { type: "record", id: "r", events: [] });
  await store.acquire("alive", 60_000);
  await store.release(await store.acquire("done", 0));
  expect(await store.dispatch.claimOverdue(60_000)).toEqual(["dead"]);
  expect(await store.dispatch.claimOverdue(60_000)).toEqual([]);
});

test("a turn that waits for a time is found then, though nobody told a scheduler", async () => {
  const store = open();
  const app = new Orchestrator({ providers: [fakeModel(() => "Hi")], store, scheduler: { wake: async () => {} } });
  onTestFinished(() => app.close());
  await app.conversation({ id: "later" }).send("Hello", { at: new Date(Date.now() + 3_600_000) }).queued;
  await app.conversation({ id: "declined" }).send("Hello").queued;
  await app.conversation({ id: "done" }).send("Hello").queued;
  for (const id of ["later", "declined", "done"]) await app.advance(id, { accept: () => id !== "declined" });
  expect(await store.dispatch.claimOverdue(-1000)).toEqual(["declined"]);
  expect((await store.dispatch.claimOverdue(-3_700_000)).sort()).toEqual(["declined", "later"]);
});

async function leased(store: Store, ids: string[]) {
  for (const id of ids) await store.create({ id });
  const leases = await Promise.all(ids.map((id) => store.acquire(id, 60_000)));
  return leases.map((lease) => (message = "Hi", after = 0) => {
    const conversationId = lease.conversation.id;
    const event = {
      type: "notice",
      level: "info",
      code: "test",
      message,
      conversationId,
      seq: after + 1,
      at: 1,
    } as const;
    return store.append(lease, { after, events: [event] });
  });
}

test("appends to many conversations share one commit, and each reader gets its own", async () => {
  const store = open();
  const ids = Array.from({ length: 20 }, (_, index) => `chat-${index}`);
  await Promise.all((await leased(store, ids)).map((append, index) => append(ids[index])));
  expect(await sql(postgres.address, `SELECT DISTINCT xmin::text FROM ${schema}.events`)).toHaveLength(1);
  expect(await Promise.all(ids.map((id) => store.read(id, { limit: 10 })))).toMatchObject(
    ids.map((message) => [{ message }]),
  );
});

test("an append that is refused, stale, doubled or locked out affects no other in its group", async () => {
  const store = open();
  const [good, refused, stale, doubled, locked] = await leased(store, [
    "good",
    "refused",
    "stale",
    "doubled",
    "locked",
  ]);
  const codes = (appends: Promise<void>[]) =>
    Promise.all(
      appends.map((append) =>
        append.then(
          () => "ok",
          ({ code }) => code,
        ),
      ),
    );
  await sql(postgres.address, `ALTER TABLE ${schema}.events ADD CHECK (body NOT LIKE '%poison%')`);
  expect(await codes([good(), refused("poison")])).toEqual(["ok", "store-unavailable"]);

  const holder = new Client(postgres.address);
  await holder.connect();
  onTestFinished(() => holder.end());
  await holder.query(`BEGIN; SELECT FROM ${schema}.conversations WHERE id = 'locked' FOR UPDATE`);
  const waiting = locked();
  const [ofGood, ofStale, ...ofDoubled] = await codes([good("Hi", 1), stale("Hi", 7), doubled(), doubled()]);
  expect([ofGood, ofStale, ofDoubled.sort()]).toEqual(["ok", "lease-lost", ["lease-lost", "ok"]]);
  await holder.query("COMMIT");
  await waiting;
  const logs = await Promise.all(["good", "refused", "stale", "doubled", "locked"].map((id) => store.read(id)));
  expect(logs.map(({ length }) => length)).toEqual([2, 0, 0, 1, 1]);
});
