// Many watchers of many turns, over real sockets and SQLite, and then a client that never reads.
// Arguments: turns, watchers of each turn, seconds.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { get, type IncomingMessage } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createHistogram } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { createParser } from "eventsource-parser";

const token = "bench";
const deltaEveryMs = 50;
/** The monotonic clock is the machine's, so both processes read the same one. */
const nowMicros = (): number => Number(process.hrtime.bigint() / 1000n);

async function runServer(folder: string): Promise<void> {
  const { serve } = await import("@hono/node-server");
  const { Orchestrator } = await import("@turnwise/core");
  const { sqliteStore } = await import("@turnwise/core/sqlite");
  const { defineModel } = await import("@turnwise/providers");
  const { createGateway } = await import("@turnwise/server");

  // Each delta holds its number and the time at which the model gave it. The reference says how many to give.
  const paced = defineModel({
    id: "paced",
    async step({ model }, emit) {
      await sleep(Math.random() * deltaEveryMs);
      for (let index = 0; index < Number(model); index++) {
        emit({ type: "content.delta", text: `${index}@${nowMicros()} ` });
        await sleep(deltaEveryMs);
      }
      return {};
    },
  });
  const flood = defineModel({
    id: "flood",
    async step({ model }, emit) {
      for (let index = 0; index < Number(model) * 16; index++) {
        emit({ type: "notice", code: "filler", message: `${index}`.padEnd(65_536, "x") });
        await sleep(1);
      }
      emit({ type: "content.delta", text: "Done" });
      return {};
    },
  });
  const app = new Orchestrator({ providers: [paced, flood], store: sqliteStore(join(folder, "bench.db")) });
  const gateway = createGateway(app, { token, limits: { streams: 100_000, requestsPerMinute: 100_000 } });
  serve({ fetch: gateway.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => process.send?.(port));
  process.on("disconnect", () => process.exit());
  process.on("message", async (figure) => {
    if (figure === "cpu") return process.send?.(process.cpuUsage().user + process.cpuUsage().system);
    globalThis.gc?.();
    await sleep(200);
    globalThis.gc?.();
    const { heapUsed, external } = process.memoryUsage();
    process.send?.(heapUsed + external);
  });
}

async function runClients(turns = 100, watchersPerTurn = 10, seconds = 20): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "turnwise-bench-"));
  const server = fork(import.meta.filename, ["server", folder], { execArgv: [...process.execArgv, "--expose-gc"] });
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const url = `http://127.0.0.1:${(await once(server, "message"))[0]}`;
  const headers = { authorization: `Bearer ${token}` };

  const connect = (id: string): Promise<IncomingMessage> =>
    new Promise((resolve, reject) =>
      get(`${url}/api/acp/session/stream?conversationId=${id}`, { headers, agent: false }, resolve).on("error", reject),
    );
  async function run(conversationId: string, model: string): Promise<void> {
    const body = JSON.stringify({ conversationId, model, messages: [{ role: "user", content: "Go" }] });
    const result = await (await fetch(`${url}/api/chat/completions`, { method: "POST", headers, body })).json();
    assert.equal(result.status, "completed", JSON.stringify(result.error));
  }
  async function measure(figure: "memory" | "cpu"): Promise<number> {
    server.send(figure);
    return (await once(server, "message"))[0];
  }

  const deltas = (seconds * 1000) / deltaEveryMs;
  const delays = createHistogram();
  /** Resolves at the turn's end, having checked that each delta came once and in order. */
  function watch(response: IncomingMessage): Promise<void> {
    return new Promise((resolve, reject) => {
      let [seq, next] = [0, 0];
      const parser = createParser({
        onEvent({ data }) {
          const { event } = JSON.parse(data);
          if (!event) return;
          assert.ok(event.seq > seq, "An event came twice or out of order");
          seq = event.seq;
          for (const [, index, at] of event.type === "content.delta" ? event.text.matchAll(/(\d+)@(\d+) /g) : []) {
            assert.equal(Number(index), next++, "A delta was lost or repeated");
            delays.record(Math.max(1, nowMicros() - Number(at)));
          }
          if (event.type !== "turn.completed") return;
          assert.equal(next, deltas, "The last deltas were lost");
          resolve();
          response.destroy();
        },
      });
      response
        .setEncoding("utf8")
        .on("data", parser.feed)
        .on("close", () => reject(new Error("A stream ended early")));
    });
  }

  const ids = Array.from({ length: turns }, (_, index) => `turn-${index}`);
  const watchers: Promise<void>[] = [];
  async function prepare(id: string): Promise<void> {
    await run(id, "paced/1");
    watchers.push(...(await Promise.all(Array.from({ length: watchersPerTurn }, () => connect(id)))).map(watch));
  }
  // In a hundred rounds at most, since each takes as long as a turn.
  for (const round of Map.groupBy(ids, (_, index) => index % 100).values()) await Promise.all(round.map(prepare));
  const cpuBefore = await measure("cpu");
  await Promise.all([...ids.map((id) => run(id, `paced/${deltas}`)), ...watchers]);
  const [p50, p99] = [50, 99].map((percent) => delays.percentile(percent) / 1000) as [number, number];
  console.log(
    `${watchers.length} watchers on ${turns} turns, a delta every ${deltaEveryMs} ms: ${delays.count} delivered, none lost or repeated`,
  );
  console.log(
    `Delay from model to watcher: p50 ${p50.toFixed(1)} ms, p99 ${p99.toFixed(1)} ms (target: under 50) ${p99 < 50 ? "ok" : "MISSED"}`,
  );
  const cpu = (await measure("cpu")) - cpuBefore;
  console.log(`Server CPU: ${(cpu / delays.count).toFixed(1)} µs for each delta delivered, model and store included`);

  // What such a client costs is what the server gets back when it goes.
  for (const mebibytes of [16, 64]) {
    const id = `stalled-${mebibytes}`;
    await run(id, "paced/1");
    const stalled = await connect(id);
    await run(id, `flood/${mebibytes}`);
    // The gateway gives such a client five seconds.
    await sleep(5000);
    const before = await measure("memory");
    stalled.destroy();
    await sleep(200);
    const held = Math.max(0, before - (await measure("memory"))) / 2 ** 20;
    console.log(
      `A client that never reads ${mebibytes} MiB holds ${held.toFixed(1)} MiB (target: under 4) ${held < 4 ? "ok" : "MISSED"}`,
    );
  }
  server.disconnect();
  await once(server, "exit");
}

const [first, ...rest] = process.argv.slice(2);
await (first === "server" ? runServer(rest[0] ?? "") : runClients(...process.argv.slice(2).map(Number)));
