// Three workers on real Postgres and Temporal, which `npm run test:cluster` installs.
// `full` runs 2,000 turns under kills and parks 10,000. The default is 600 and 1,000.
// To run only some parts, name them: delay, writes, rate, streams, kills, parked.
import assert from "node:assert/strict";
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { Orchestrator } from "@turnwise/core";
import { openaiCompatible } from "@turnwise/providers/openai";
import { scriptedServer } from "@turnwise/testing";
import { isDelta, isTurnEnd, type TurnwiseEvent } from "@turnwise/transcript";
import { startCluster } from "../tests/cluster/support/cluster.ts";
import { end, sql, until } from "../tests/cluster/support/servers.ts";
import { commits, cpuMs, temporalCalls } from "./cluster/counters.ts";
import { report, verdict } from "./report/figures.ts";
import { pieces } from "./workloads/scripts.mjs";

const words = process.argv.slice(2);
const isFull = words.includes("full");
/**
 * Three times the rate, and a tenth of the commits, that two cores gave with a workflow for each turn and a commit for
 * each batch of deltas. The rates mean little on another machine.
 */
const TARGETS = { rate: 66, rateUnderKills: 38, manyStreams: 22, oneFastStream: 128, oneSlowStream: 41 };
const FIRST_KILL_MS = 1000;
const KILL_EVERY_MS = 4000;

const model = await scriptedServer(({ prompt, results }) => {
  // The server keeps every request for tests to look at.
  model.requests.length = 0;
  const [, deltas, delayMs] = /^stream (\d+) (\d+)$/.exec(prompt) ?? [];
  if (deltas) return { text: pieces(Number(deltas)), delayMs: Number(delayMs) };
  return prompt === "plain" || results.length > 0 ? "Done" : { calls: [{ name: prompt, input: {} }] };
});
const cluster = await startCluster({ modelURL: model.baseURL, leaseMs: 4000, durable: false });
const { app, store, postgres, workers } = cluster;

async function inParallel(count: number, width: number, work: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const lane = async (): Promise<void> => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: width }, lane));
}

function reportRate(measure: string, value: number, target: number): void {
  console.log(`${measure}: ${value.toFixed(1)} (target: at least ${target}, ${verdict(value >= target)})`);
}

async function medianFirstDeltaMs(orchestrator: Orchestrator): Promise<number> {
  const times: number[] = [];
  for (let round = 0; round < 41; round++) {
    const start = performance.now();
    for await (const { type } of orchestrator.conversation().send("plain")) {
      if (type === "content.delta") times[round] ??= performance.now() - start;
    }
    await setTimeout(50);
  }
  return times.sort((a, b) => a - b)[20] as number;
}

async function firstDelta(): Promise<void> {
  const embedded = new Orchestrator({
    providers: [openaiCompatible({ id: "local", baseURL: model.baseURL, model: "m1" })],
  });
  const added = (await medianFirstDeltaMs(app)) - (await medianFirstDeltaMs(embedded));
  await embedded.close();
  report("delay added to the first delta, p50", added, " ms", 150);
}

async function writesPerTurn(): Promise<void> {
  const counters = async (): Promise<Record<string, number>> => {
    // Each connection reports its statistics at most once a second.
    await setTimeout(1500);
    const [row] = await sql<Record<string, number>>(
      postgres.address,
      `SELECT pg_snapshot_xmax(pg_current_snapshot())::text::float8 AS "Postgres transactions that write or notify",
         pg_wal_lsn_diff(pg_current_wal_insert_lsn(), '0/0')::float8 / 1000 AS "kB of WAL",
         (SELECT count(*) FROM turnwise.events)::float8 AS "events kept",
         pg_total_relation_size('turnwise.events')::float8 / 1000 AS "kB kept"`,
    );
    return row ?? {};
  };
  const before = await counters();
  for (let turn = 0; turn < 50; turn++) await app.chat("quick");
  for (const [name, value] of Object.entries(await counters()))
    report(`${name}, per turn with one tool`, (value - (before[name] ?? 0)) / 50, "");
}

async function rate(): Promise<void> {
  const run = (count: number): Promise<void> =>
    inParallel(count, 30, async () => {
      const turn = app.conversation().send("quick");
      for await (const _event of turn);
      assert.equal(await turn.text(), "Done");
    });
  const count = 400;
  await run(count / 2);
  const [callsBefore, commitsBefore] = [await temporalCalls(cluster), await commits(cluster)];
  const cpuBefore = cpuMs(cluster);
  const start = performance.now();
  await run(count);
  reportRate("turns a second, 30 at once", count / ((performance.now() - start) / 1000), TARGETS.rate);
  for (const [name, ms] of Object.entries(cpuMs(cluster)))
    report(`  CPU per turn, ${name}`, (ms - (cpuBefore[name] ?? 0)) / count, " ms");
  report("  calls to Temporal per turn", ((await temporalCalls(cluster)) - callsBefore) / count, "");
  report("  commits per turn", ((await commits(cluster)) - commitsBefore) / count, "");
}

async function streamed(turns: number, deltas: number, gapMs: number, target: number): Promise<void> {
  const before = await commits(cluster);
  const start = performance.now();
  await inParallel(turns, turns, async () => {
    let shown = "";
    for await (const event of app.conversation().send(`stream ${deltas} ${gapMs}`))
      if (event.type === "content.delta") shown += event.text;
    assert.equal(shown, pieces(deltas).join(""));
  });
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  const measure = `commits per turn of ${deltas} deltas, ${turns} at once, in ${seconds} s`;
  report(measure, ((await commits(cluster)) - before) / turns, "", target);
}

async function streams(): Promise<void> {
  await streamed(30, 200, 25, TARGETS.manyStreams);
  await streamed(1, 1000, 5, TARGETS.oneFastStream);
  await streamed(1, 200, 25, TARGETS.oneSlowStream);
}

async function underKills(count: number): Promise<void> {
  let kills = 0;
  let interrupted = 0;
  const done = new AbortController();
  const killing = (async () => {
    while (
      await setTimeout(kills === 0 ? FIRST_KILL_MS : KILL_EVERY_MS, true, { signal: done.signal }).catch(() => false)
    ) {
      await end([...workers][0] as ChildProcess, "SIGKILL");
      kills++;
      await cluster.startWorker();
    }
  })();

  const start = performance.now();
  let seconds = 0;
  const outcomes = new Map<string, string | undefined>();
  await inParallel(count, 30, async (index) => {
    const id = `killed-${index}`;
    const turn = app.conversation({ id }).send("quick");
    const shown: TurnwiseEvent[] = [];
    for await (const event of turn) if (!isDelta(event)) shown.push(event);
    assert.deepEqual(await store.read(id), shown);
    const { text, error, activities } = await turn.result;
    assert.deepEqual({ text, error }, { text: "Done", error: undefined });
    outcomes.set(id, activities.at(-1)?.status);
    seconds = (performance.now() - start) / 1000;
  }).finally(() => {
    done.abort();
    return killing;
  });

  assert.ok(kills > 0, "The turns ended before any worker was killed.");
  const runs = Map.groupBy(cluster.runs(), ({ conversationId }) => conversationId);
  for (const [id, status] of outcomes) {
    assert.equal((await store.read(id)).filter(isTurnEnd).length, 1, `${id} ended once`);
    const ran = runs.get(id)?.length ?? 0;
    assert.ok(status === "completed" ? ran === 1 : ran <= 1, `${id} ran its tool ${ran} times, and it is ${status}`);
    if (status !== "completed") interrupted++;
  }
  console.log(`${outcomes.size} of ${count} turns ended once, with no event lost and no tool doubled`);
  console.log(`workers killed meanwhile: ${kills}; tool calls that a kill interrupted: ${interrupted}`);
  reportRate("turns a second under kills, 30 at once", count / seconds, TARGETS.rateUnderKills);
}

async function workerMemory(): Promise<{ heapUsed: number; rss: number }> {
  const total = { heapUsed: 0, rss: 0 };
  for (const worker of workers) {
    worker.send("memory");
    const [{ heapUsed, rss }] = await once(worker, "message");
    total.heapUsed += heapUsed / 2 ** 20 / workers.size;
    total.rss += rss / 2 ** 20 / workers.size;
  }
  return total;
}

async function parked(count: number): Promise<void> {
  const park = (turns: number): Promise<void> =>
    inParallel(turns, 30, async () => {
      const chat = app.conversation();
      await chat.send("guarded").queued;
      for await (const { type } of chat.watch()) if (type === "request.opened") break;
    });
  // Enough to fill each worker's bounded caches first.
  const warmUp = 400;
  await park(warmUp);
  const before = await workerMemory();
  await park(count);
  const leased = "SELECT FROM turnwise.conversations WHERE status = 'waiting' AND lease_token IS NOT NULL";
  await until("the last lease to be released", async () => (await sql(postgres.address, leased)).length === 0);
  assert.equal(
    (await sql(postgres.address, "SELECT FROM turnwise.conversations WHERE status = 'waiting'")).length,
    warmUp + count,
  );
  const after = await workerMemory();
  report(`growth of a worker's heap for ${count} parked turns`, after.heapUsed - before.heapUsed, " MiB", 1);
  report("growth of its resident memory", after.rss - before.rss, " MiB");
}

const parts = {
  delay: firstDelta,
  writes: writesPerTurn,
  rate,
  streams,
  kills: () => underKills(isFull ? 2000 : 600),
  parked: () => parked(isFull ? 10_000 : 1000),
};
const named = Object.entries(parts).filter(([name]) => words.includes(name));

try {
  await Promise.all([cluster.startWorker(), cluster.startWorker(), cluster.startWorker()]);
  for (const [, part] of named.length > 0 ? named : Object.entries(parts)) await part();
} finally {
  await cluster.close();
  await model.close();
}
