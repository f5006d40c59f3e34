// How much later a delta reaches a caller through Turnwise, stored first, than through bare `fetch`.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { median, percentile, report } from "./report/figures.ts";
import * as floor from "./workloads/floor.mjs";
import { nowMicros, pieces, scripts } from "./workloads/scripts.mjs";
import { startServer } from "./workloads/start-server.ts";
import * as turnwise from "./workloads/turnwise.mjs";

type Connection = { send(prompt: string, onText: (text: string) => void): Promise<void> };

const WARM_UP_TURNS = 50;
const TURNS = 200;
const folder = mkdtempSync(join(tmpdir(), "turnwise-bench-"));
const server = await startServer();
const options = { url: server.url, wire: "chat" };
const ours = {
  "Memory store": await turnwise.connect(options),
  SQLite: await turnwise.connect({ ...options, database: join(folder, "bench.db") }),
};
const connections: Record<string, Connection> = { Floor: floor.connect(options), ...ours };

/** From the call that starts a new conversation to its first text. */
async function firstDeltaMs(connection: Connection): Promise<number> {
  const start = performance.now();
  let [firstAt, answer] = [0, ""];
  await connection.send("short", (text) => {
    firstAt ||= performance.now();
    answer += text;
  });
  assert.equal(answer, pieces(scripts.short.deltas).join(""));
  return firstAt - start;
}

/** From the server's write of each piece to its arrival, alone or merged with others. */
async function laterDeltasMs(connection: Connection, script: string): Promise<{ delays: number[]; events: number }> {
  const delays: number[] = [];
  let events = 0;
  await connection.send(script, (text) => {
    const now = nowMicros();
    events++;
    for (const stamp of text.trim().split(" ")) delays.push((now - Number(stamp)) / 1000);
  });
  assert.equal(delays.length, scripts[script].deltas);
  return { delays, events };
}

const firsts = new Map(Object.keys(connections).map((name) => [name, [] as number[]]));
for (let turn = -WARM_UP_TURNS; turn < TURNS; turn++) {
  for (const [name, connection] of Object.entries(connections)) {
    const ms = await firstDeltaMs(connection);
    if (turn >= 0) firsts.get(name)?.push(ms);
    // What is left of one turn's work must not count against the next.
    await sleep(2);
  }
}
const firstMs = (name: string): number => median(firsts.get(name) ?? []);
console.log(`From sending to the first delta, median of ${TURNS} turns`);
report("  Floor", firstMs("Floor"), " ms");
for (const name of Object.keys(ours)) report(`  ${name}, beyond the floor`, firstMs(name) - firstMs("Floor"), " ms", 2);

for (const script of ["stamped-fast", "stamped-slow"]) {
  const { deltas, gapMs } = scripts[script];
  console.log(`From the server's write to the caller, ${deltas} deltas ${gapMs} ms apart`);
  for (const [name, connection] of Object.entries(connections)) {
    const { delays, events } = await laterDeltasMs(connection, script);
    const measure = `  ${name}, in ${events} events: median ${median(delays).toFixed(2)} ms, p99`;
    report(measure, percentile(delays, 99), " ms", name in ours ? 15 : undefined);
  }
}

for (const connection of Object.values(ours)) await connection.close();
server.close();
rmSync(folder, { recursive: true });
