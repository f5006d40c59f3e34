// The SQLite store against its targets. An argument scales the work: 0.2 makes a quick run.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { sqliteStore } from "@turnwise/core/sqlite";
import type { EventBody, TurnwiseEvent } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { report } from "./report/figures.ts";
import { reportStall } from "./report/stalls.ts";

const scale = Number(process.argv[2] ?? 1);
const folder = mkdtempSync(join(tmpdir(), "turnwise-bench-"));
setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc") as () => void;

// Words drawn at random from the docs never repeat as phrases, so they compress worse than real prose.
const docs = join(import.meta.dirname, "..", "docs");
const words = readdirSync(docs)
  .filter((name) => name.endsWith(".md"))
  .flatMap((name) => readFileSync(join(docs, name), "utf8").match(/[a-z]+/gi) ?? []);
let seed = 1;
let contentBytes = 0;

function content(length: number): string {
  let text = "";
  while (text.length < length) {
    seed = (seed * 48271) % 2147483647;
    text += `${words[seed % words.length]} `;
  }
  contentBytes += length;
  return text.slice(0, length);
}

/** The commits of one turn, in the shape that core makes them. */
function commitsOfTurn(answerLength: number, toolInputLength = 0): EventBody[][] {
  const usage = { inputTokens: seed % 9000, outputTokens: seed % 700 };
  const item = { itemId: randomUUID(), step: 1 };
  const question: EventBody = { type: "turn.queued", input: [{ type: "text", text: content(60) }], options: {} };
  const commits: EventBody[][] = [[question, { type: "turn.started", model: ["local/model"] }]];
  if (toolInputLength > 0) {
    const call = { id: randomUUID(), kind: "tool", name: "write", input: { text: content(toolInputLength) } };
    for (const status of ["pending", "waiting", "running", "completed"] as const) {
      commits.push([{ type: "activity.upsert", step: 1, activity: { ...call, status } }]);
    }
  }
  const text = content(answerLength);
  commits.push([{ type: "content.delta", ...item, text }]);
  commits.push([
    { type: "item.completed", ...item, kind: "content", text, startSeq: 3 },
    { type: "step.completed", step: 1, model: "local/model", reason: "done", usage },
    { type: "turn.completed", reason: "done", usage },
  ]);
  return commits;
}

async function runTurn(store: Store, conversationId: string, commits: EventBody[][]): Promise<void> {
  const lease = await store.acquire(conversationId, 60_000);
  assert.ok(lease);
  const turnId = randomUUID();
  let seq = lease.conversation.lastSeq;
  for (const bodies of commits) {
    const after = seq;
    const events = bodies.map(
      (body): TurnwiseEvent => ({ ...body, conversationId, turnId, seq: ++seq, at: Date.now() }),
    );
    await store.append(lease, { after, events });
  }
  await store.release(lease);
}

async function fastestMs(work: () => Promise<unknown>): Promise<number> {
  let fastest = Infinity;
  for (let round = 0; round < 3; round++) {
    await setImmediate();
    const start = performance.now();
    await work();
    fastest = Math.min(fastest, performance.now() - start);
  }
  return fastest;
}

/** Runs `work` on a store of its own, and reports the longest that the event loop was held meanwhile. */
async function withStore(name: string, work: (store: Store, skip: () => void) => Promise<void>): Promise<void> {
  const store = sqliteStore(join(folder, name));
  await store.list();
  await reportStall(name, (skip) => work(store, skip).then(() => store.close()));
}

async function diskUse(name: string, turns: number, commits: () => EventBody[][]): Promise<void> {
  contentBytes = 0;
  await withStore(name, async (store) => {
    await store.create({ id: "chat" });
    for (let turn = 0; turn < turns; turn++) await runTurn(store, "chat", commits());
  });
  report(`${name}: file size over content`, statSync(join(folder, name)).size / contentBytes, "x", 3);
}

const turns = 10_000 * scale;
await diskUse("short turns", turns, () => commitsOfTurn(200));
await diskUse("tool turns", turns / 10, () => commitsOfTurn(500, 2000));
await diskUse("100 kB tool inputs", turns / 100, () => commitsOfTurn(200, 100_000));

const reopenMs = await fastestMs(async () => {
  const store = sqliteStore(join(folder, "short turns"));
  assert.equal((await store.read("chat")).length, turns * 5);
  await store.close();
});
report(`open and read ${turns} turns`, reopenMs, " ms", 200);

await withStore("many conversations", async (store, skip) => {
  const count = 100_000 * scale;
  const heaps: number[] = [];
  const start = performance.now();
  for (let first = 0; first < count; first += 100) {
    const crowd = Array.from({ length: 100 }, async (_, offset) => {
      const id = randomUUID();
      await store.create({ id, owner: `user-${offset}`, title: content(30) });
      await runTurn(store, id, commitsOfTurn(200));
    });
    await Promise.all(crowd);
    if (first === count / 10 || first === count - 100) {
      // This collection is ours, not the store's. The wait gives it a gap of its own to be left out.
      await sleep(2);
      collect();
      heaps.push(process.memoryUsage().heapUsed);
      skip();
    }
  }
  report("turns a second, 100 at once", (count * 1000) / (performance.now() - start), "");
  report(`heap growth over ${count} turns`, ((heaps[1] ?? NaN) - (heaps[0] ?? NaN)) / 2 ** 20, " MiB", 1);

  const { cursor = "" } = await store.list({ limit: 2000 });
  const queries = { first: {}, later: { cursor }, "one owner's": { owner: "user-7" } };
  for (const [name, query] of Object.entries(queries)) {
    const pageMs = await fastestMs(async () => assert.equal((await store.list(query)).items.length, 50));
    report(`${name} page of ${count} conversations`, pageMs, " ms", 10);
  }
  report("search that finds nothing", await fastestMs(() => store.list({ search: "0" })), " ms");
  report("page of a scan", await fastestMs(() => store.scan({ types: ["turn.completed"] })), " ms");
  report(
    "scan for a turn that is not there",
    await fastestMs(() => store.scan({ types: ["turn.queued"], turnId: "" })),
    " ms",
  );
});

rmSync(folder, { recursive: true });
