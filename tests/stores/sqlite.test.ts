import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout } from "node:timers/promises";
import { sqliteStore } from "@turnwise/core/sqlite";
import type { TurnwiseEvent } from "@turnwise/transcript";
import type { Lease } from "@turnwise/transcript/store";
import * as fc from "fast-check";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { memoryStore } from "../../packages/core/src/stores/memory.ts";
import { Database } from "../../packages/core/src/stores/sqlite/database.ts";
import { call, setUp, tool } from "../core/support.ts";
import { noteAt } from "./support.ts";

const IDLE = { status: "idle" as const, requests: [] };
let folder: string;
let path: string;

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "turnwise-"));
  path = join(folder, "chats.db");
  onTestFinished(() => rmSync(folder, { recursive: true }));
});

function open(at = path) {
  const store = sqliteStore(at);
  onTestFinished(() => store.close());
  return store;
}

function start(job: string) {
  const args = ["--conditions=@turnwise/source", join(import.meta.dirname, "process.ts"), job, path];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const run = { child, output: "", closed: once(child, "close") };
  child.stdout.on("data", (chunk) => {
    run.output += chunk;
  });
  return run;
}

function sql(statements: string) {
  const connection = new DatabaseSync(path);
  connection.exec(statements);
  connection.close();
}

test("makes folders and private files on first use, and leaves one file when closed", async () => {
  const store = open(join(folder, "a", "b", "chats.db"));
  expect(readdirSync(folder)).toEqual([]);
  await store.create({ id: "chat" });
  await store.acquire("chat", 1000);
  await store.delete("other");
  const files = () => readdirSync(join(folder, "a", "b"));
  expect(files().map((file) => statSync(join(folder, "a", "b", file)).mode & 0o777)).toEqual([
    0o600, 0o600, 0o600, 0o600,
  ]);
  await store.close();
  expect(files()).toEqual(["chats.db"]);
  await expect(store.get("chat")).rejects.toMatchObject({ code: "closed" });
  await expect(store.create({ id: "late" })).rejects.toMatchObject({ code: "closed" });
});

test.each<[string, () => unknown, string]>([
  ["text", () => writeFileSync(path, "Dear diary, ".repeat(500)), "not a Turnwise database"],
  ["a short file", () => writeFileSync(path, "{}\n"), "not a Turnwise database"],
  ["one byte", () => writeFileSync(path, "\n"), "not a Turnwise database"],
  ["another program's database", () => sql("CREATE TABLE theirs (a)"), "not a Turnwise database"],
  ["a newer version", () => sql("PRAGMA application_id = 0x54524e57; PRAGMA user_version = 99"), "newer Turnwise"],
])("refuses %s and leaves it untouched", async (_what, make, message) => {
  make();
  const before = readFileSync(path);
  const refusal = { code: "store-incompatible", message: expect.stringContaining(message) };
  const store = open();
  await expect(store.create({ id: "chat" })).rejects.toMatchObject(refusal);
  await expect(store.list()).rejects.toMatchObject(refusal);
  expect(readFileSync(path).equals(before)).toBe(true);
  expect(readdirSync(folder)).toEqual(["chats.db"]);
});

test("makes a file private that others could read, and declares each file that holds text", async () => {
  const first = open();
  await first.create({ id: "chat" });
  await first.close();
  chmodSync(path, 0o644);
  symlinkSync(path, join(folder, "link.db"));
  const store = open(join(folder, "link.db"));
  await store.update("chat", { title: "A" });
  expect(store.dataPaths).toEqual(["", "-wal", "-shm", "-journal", "-spare"].map((suffix) => path + suffix));
  expect(store.dataPaths.slice(0, 3).map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
});

test("a damaged segment spoils only its own conversation, which can be deleted", async () => {
  const look = tool("look", () => "seen");
  const script = ({ results }) => (results.length > 0 ? "x".repeat(600_000) : call("look"));
  const { app } = setUp(script, { store: open(), tools: [look] });
  for (const id of ["bad", "bad", "good"]) await app.conversation({ id }).send("Go").result;
  sql("UPDATE segments SET body = zeroblob(40) WHERE rowid = (SELECT min(rowid) FROM segments)");
  const bad = app.conversation({ id: "bad" });
  await expect(bad.state()).rejects.toMatchObject({ code: "store-damaged" });
  const audited = async () =>
    (await app.audit.list()).items.map(({ conversationId, tool }) => `${conversationId} ${tool}`);
  expect(await audited()).toEqual(["good look", "bad look"]);
  expect(await bad.delete()).toEqual({ left: [{ reason: "damaged" }] });
  expect(await audited()).toEqual(["bad conversation.delete", "good look"]);
  const database = new DatabaseSync(path);
  onTestFinished(() => database.close());
  expect(database.prepare("SELECT seq FROM marks WHERE conversation = 1").all()).toEqual([]);
});

test("a process that is killed while it copies leaves only whole copies", async () => {
  const writer = start("copies");
  await vi.waitUntil(() => writer.output.length > 4, { timeout: 50_000, interval: 7 });
  writer.child.kill("SIGKILL");
  await writer.closed;
  const store = open();
  const { items } = await store.list({ owner: "copier" });
  expect(items.length).toBeGreaterThan(2);
  for (const { id } of items) expect((await store.getBlob(id, "c"))?.length).toBe(2 ** 20);
});

test("names a path that cannot be a database", async () => {
  mkdirSync(path);
  await expect(open().list()).rejects.toMatchObject({
    code: "store-unavailable",
    message: expect.stringContaining(path),
  });
  expect(() => sqliteStore("")).toThrow(expect.objectContaining({ code: "invalid-config" }));
});

test("a full disk fails only the write that does not fit, and loses nothing", async () => {
  const database = new Database(path);
  onTestFinished(() => database.close());
  const put = (part: number, bytes: number) =>
    database.write(() => database.run("INSERT INTO blobs VALUES (1, 'key', ?, zeroblob(?))", part, bytes));
  await put(0, 10);
  // SQLite reports this limit exactly as it does a full disk.
  await database.write(() => database.get("PRAGMA max_page_count = 100"));
  expect(await Promise.allSettled([put(1, 10), put(2, 2 ** 20), put(3, 10)])).toMatchObject([
    { status: "fulfilled" },
    { reason: { code: "store-full" } },
    { status: "fulfilled" },
  ]);
  expect(await database.read(() => database.all("SELECT part FROM blobs"))).toEqual([
    { part: 0 },
    { part: 1 },
    { part: 3 },
  ]);
});

test("waits for another connection's lock with the event loop free", async () => {
  const store = open();
  await store.create({ id: "chat" });
  const rival = new DatabaseSync(path);
  rival.exec("BEGIN IMMEDIATE");
  const update = store.update("chat", { title: "Late" });
  await setTimeout(50);
  expect(await store.get("chat")).not.toHaveProperty("title");
  rival.close();
  await update;
  expect(await store.get("chat")).toHaveProperty("title", "Late");
});

test("delete and rewrite leave no trace in the file or its log, while others stay open", async () => {
  const [store, bystander] = [open(), open()];
  const ids = Array.from({ length: 60 }, (_, index) => `c${index}`);
  const leases = new Map<string, Lease>();
  for (const id of ids) {
    await store.create({ id });
    leases.set(id, (await store.acquire(id, 600_000)) as Lease);
    await store.putBlob(id, "key", Buffer.from(`secret-${id}-`));
  }
  // Interleaved deltas of uneven sizes make SQLite move rows between pages, which leaves copies behind.
  for (let seq = 1; seq <= 40; seq++) {
    const appends = ids.map((id, index) => {
      const text = `secret-${id}-`.repeat(1 + ((seq * 7 + index * 13) % 40));
      const delta = { ...noteAt(seq, "", id), type: "content.delta" as const, itemId: "item", step: 1, text };
      return store.append(leases.get(id) as Lease, {
        after: seq - 1,
        events: [seq % 5 ? delta : noteAt(seq, text, id)],
      });
    });
    await Promise.all(appends);
  }
  await bystander.list();
  await Promise.all(
    ids
      .slice(1)
      .map((id, index) =>
        index % 2 ? store.delete(id) : store.rewrite(leases.get(id) as Lease, { events: [], blobs: [] }),
      ),
  );
  const disk = [path, `${path}-wal`].map((file) => readFileSync(file, "latin1")).join("");
  expect(ids.filter((id) => disk.includes(`secret-${id}-`))).toEqual(["c0"]);
});

test("a killed process loses nothing it acknowledged, and its lease is free at once", async () => {
  const store = open();
  await store.create({ id: "chat" });
  const heard = vi.fn();
  onTestFinished(store.subscribe("chat", heard));
  const writer = start("stream");
  await vi.waitUntil(() => writer.output.length > 300 && heard.mock.calls.length > 0, 50_000);
  expect(await store.acquire("chat", 1000)).toBeUndefined();
  writer.child.kill("SIGKILL");
  await writer.closed;

  // This store already holds a slot, so it has to probe the dead one.
  const lease = await store.acquire("chat", 1000);
  const seqs = (await store.read("chat")).map(({ seq }) => seq);
  expect(seqs).toEqual(seqs.map((_, index) => index + 1));
  expect(seqs.length).toBeGreaterThanOrEqual(writer.output.trim().split("\n").length);
  expect(lease?.conversation.lastSeq).toBe(seqs.length);
});

test("a store that takes over a dead process's slot does not inherit its leases", async () => {
  const writer = start("stream");
  await vi.waitUntil(() => writer.output, 50_000);
  writer.child.kill("SIGKILL");
  await writer.closed;
  expect(await open().acquire("chat", 1000)).toBeDefined();
});

test("a holder is seen to live through a link to the file", async () => {
  const store = open();
  await store.create({ id: "chat" });
  await store.acquire("chat", 600_000);
  symlinkSync(path, join(folder, "link.db"));
  expect(await open(join(folder, "link.db")).acquire("chat", 1000)).toBeUndefined();
});

test("processes that create the file together take turns and never interleave", async () => {
  const runs = [start("pairs"), start("pairs"), start("pairs"), start("pairs")];
  expect(await Promise.all(runs.map(async ({ closed }) => (await closed)[0]))).toEqual([0, 0, 0, 0]);
  const texts = ((await open().read("chat")) as TurnwiseEvent<"notice">[]).map(({ message }) => message);
  expect(texts).toHaveLength(160);
  expect(texts).toEqual([...new Set(texts)].flatMap((text) => [text, text]));
});

test("an idle store that was never closed lets its process exit", async () => {
  expect(await start("leave").closed).toEqual([0, null]);
});

test("lists and scans past the size of one search window", async () => {
  const store = open();
  const creates = Array.from({ length: 4500 }, (_, index) => {
    const id = `c${index}`;
    const events = [{ ...noteAt(1, "", id), at: index >> 1, turnId: `t${index % 2001}` }];
    return store.create({ id, title: `t${index % 2001}.` }, { events, summary: IDLE });
  });
  await Promise.all(creates);
  const expected = ["c4499", "c2498", "c497"];
  expect((await store.list({ search: "t497." })).items.map(({ id }) => id)).toEqual(expected);
  expect((await store.scan({ types: ["notice"], turnId: "t497" })).items.map((event) => event.conversationId)).toEqual(
    expected,
  );
  expect(new Set((await store.list({ limit: 5000 })).items.map(({ id }) => id)).size).toBe(4500);
  expect(
    new Set((await store.scan({ types: ["notice"], limit: 5000 })).items.map((event) => event.conversationId)).size,
  ).toBe(4500);
});

test("reads back any mix of appends as the memory store does", async () => {
  const run = fc.record({
    type: fc.constantFrom("content.delta", "notice", "turn.completed"),
    turnId: fc.constantFrom("a", "b"),
    size: fc.constantFrom(1, 300, 9000),
    count: fc.constantFrom(1, 1, 20, 600),
  });
  const property = fc.asyncProperty(
    fc.array(run, { maxLength: 40, size: "max" }),
    fc.nat(2000),
    fc.nat(1500),
    async (runs, after, limit) => {
      const results = [];
      for (const store of [memoryStore(), sqliteStore(":memory:")]) {
        await store.create({ id: "chat" });
        const lease = (await store.acquire("chat", 600_000)) as Lease;
        let seq = 0;
        for (const { size, count, ...fields } of runs) {
          const start = seq;
          const length = fields.type === "turn.completed" ? 1 : count;
          const events = Array.from({ length }, () => ({
            ...noteAt(++seq, "x".repeat(length > 20 ? 1 : size)),
            ...fields,
          }));
          await store.append(lease, { after: start, events: events as TurnwiseEvent[] });
        }
        const reads = [
          store.read("chat"),
          store.read("chat", { after, limit }),
          store.scan({ types: ["notice"], limit }),
        ];
        results.push(JSON.stringify(await Promise.all(reads)));
        await store.close();
      }
      return results[0] === results[1];
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

test("among many watched conversations, another connection's write is told only to its own", async () => {
  const [watching, writing] = [sqliteStore(path), sqliteStore(path)];
  onTestFinished(async () => void (await Promise.all([watching.close(), writing.close()])));
  const ids = Array.from({ length: 600 }, (_, index) => `"chat\0${index}`);
  await Promise.all(ids.map((id) => writing.create({ id })));
  const told: string[] = [];
  for (const id of ids) watching.subscribe(id, () => told.push(id));
  // The first look has nothing to compare with, so it tells everyone.
  await vi.waitFor(() => expect(told).toEqual(ids), { timeout: 20_000 });

  told.length = 0;
  await writing.update(ids[7], { title: "Changed" });
  await writing.delete(ids[555]);
  await vi.waitFor(() => expect(told).toEqual([ids[7], ids[555]]), { timeout: 20_000 });
});

test("deltas move `updatedAt` once a second, and any other event moves it at once", async () => {
  const store = sqliteStore(":memory:");
  onTestFinished(() => store.close());
  const { createdAt } = (await store.create({ id: "chat" })).conversation;
  const lease = (await store.acquire("chat", 600_000)) as Lease;
  const steps = [
    ["content.delta", 999, 0],
    ["content.delta", 1000, 1000],
    ["content.delta", 1001, 1000],
    ["notice", 1002, 1002],
  ] as const;
  for (const [after, [type, at, updatedAt]] of steps.entries()) {
    const event = { ...noteAt(after + 1, "x"), type, at: createdAt + at } as TurnwiseEvent;
    await store.append(lease, { after, events: [event] });
    expect(await store.get("chat")).toMatchObject({ lastSeq: after + 1, updatedAt: createdAt + updatedAt });
  }
});

test("deltas are committed without waiting for another round of the event loop", async () => {
  const store = sqliteStore(":memory:");
  onTestFinished(() => store.close());
  await store.create({ id: "chat" });
  const lease = (await store.acquire("chat", 600_000)) as Lease;
  await new Promise((resolve) => setImmediate(resolve));
  const order: string[] = [];
  setImmediate(() => order.push("next round"));
  await store.append(lease, { after: 0, events: [{ ...noteAt(1, "x"), type: "content.delta" } as TurnwiseEvent] });
  expect(order).toEqual([]);
});

test("a checkpoint cuts the write-ahead log back, so that later commits do not each wait for one", async () => {
  const store = sqliteStore(path);
  onTestFinished(() => store.close());
  await store.create({ id: "chat" });
  await store.putBlob("chat", "large", new Uint8Array(12 * 2 ** 20));
  await store.update("chat", { title: "During the checkpoint" });
  await expect.poll(() => statSync(`${path}-wal`).size, { timeout: 30_000 }).toBeLessThanOrEqual(8 * 2 ** 20);
});
