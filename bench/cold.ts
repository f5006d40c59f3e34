// Importing and one turn, on each wire, as a ratio to the limit. With `--ours` it leaves out the peers.
import { parseArgs } from "node:util";
import { measure } from "./report/compare.ts";
import { median } from "./report/figures.ts";
import { installPeers } from "./report/peers.ts";
import { type Subject, subjects, type Wire, wires } from "./workloads/index.ts";
import { startServer } from "./workloads/start-server.ts";

const { values, positionals } = parseArgs({ options: { ours: { type: "boolean" } }, allowPositionals: true });
const rounds = Number(positionals[0] ?? 5);
const target = 1.3;
/** Real names, so that the time includes looking up the model's price and window. */
const models: Record<Wire, string> = { chat: "gpt-6.1-sol", anthropic: "claude-sonnet-5-5", responses: "gpt-6.1-sol" };
const storedLimit: Subject = { name: "Limit, SQLite", kind: "sqlite", client: "./stored-limit.mjs" };

if (!values.ours) installPeers();
const runs = wires.flatMap((wire) =>
  [storedLimit, ...subjects]
    .filter(({ kind, lacks }) => !(values.ours && kind === "peer") && lacks !== wire)
    .map((subject) => ({ wire, subject, cpuMs: [] as number[] })),
);
const server = await startServer();
// They take turns, so that a slow minute of the machine falls on all of them.
for (let round = 0; round < rounds; round++) {
  for (const { wire, subject, cpuMs } of runs) {
    const workload = { name: "Cold", detail: "", script: "short", cold: true, model: models[wire] };
    cpuMs.push((await measure(subject, workload, wire, server.url)).cpuMs);
  }
}
server.close();

console.log(`CPU time, median of ${rounds} fresh processes`);
for (const wire of wires) {
  const onWire = runs.filter((run) => run.wire === wire);
  const limitMs = median(onWire.find(({ subject }) => subject.kind === "limit")?.cpuMs ?? []);
  console.log(wire);
  for (const { subject, cpuMs } of onWire) {
    const ratio = median(cpuMs) / limitMs;
    const hasTarget = subject.kind === "sqlite" && subject !== storedLimit;
    const verdict = hasTarget ? ` (target: at most ${target}x, ${ratio <= target ? "met" : "MISSED"})` : "";
    console.log(`  ${subject.name}: ${Math.round(median(cpuMs))} ms, ${ratio.toFixed(2)}x${verdict}`);
  }
}
