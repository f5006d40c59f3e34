// Importing and one turn, on each wire. The Anthropic and Responses wires may cost 1.3 times chat completions.
import { measure } from "./report/compare.ts";
import { median } from "./report/figures.ts";
import { installPeers } from "./report/peers.ts";
import { subjects, type Wire } from "./workloads/index.ts";
import { startServer } from "./workloads/start-server.ts";

const rounds = Number(process.argv[2] ?? 5);
const target = 1.3;
/** Real names, so that the time includes looking up the model's price and window. */
const models: Record<Wire, string> = { chat: "gpt-6.1-sol", anthropic: "claude-sonnet-5-5", responses: "gpt-6.1-sol" };
const wires = Object.keys(models) as Wire[];

installPeers();
const runs = wires.flatMap((wire) =>
  subjects
    .filter(({ kind, lacks }) => (kind === "memory" || kind === "peer") && lacks !== wire)
    .map((subject) => ({ wire, subject, cpuMs: [] as number[] })),
);
const server = await startServer();
// They take turns, so that a slow minute of the machine falls on all of them.
for (let round = 0; round < rounds; round++) {
  for (const { wire, subject, cpuMs } of runs) {
    const workload = { name: wire, detail: "", script: "short", cold: true, wire, model: models[wire] };
    cpuMs.push((await measure(subject, workload, server.url)).cpuMs);
  }
}
server.close();

function figuresOn(wire: Wire): { name: string; ms: number }[] {
  return runs
    .filter((run) => run.wire === wire)
    .map(({ subject, cpuMs }) => ({ name: subject.name, ms: median(cpuMs) }));
}

console.log(`CPU time, median of ${rounds} fresh processes`);
const chatMs = figuresOn("chat")[0]?.ms ?? NaN;
for (const wire of wires) {
  const [{ ms } = { ms: NaN }, ...peers] = figuresOn(wire);
  const isMet = ms <= target * chatMs && peers.every((peer) => ms < peer.ms);
  const others = peers.map((peer) => `${peer.name} ${Math.round(peer.ms)}`).join(", ");
  console.log(
    `${wire.padEnd(10)} Turnwise ${Math.round(ms)} ms, ${(ms / chatMs).toFixed(2)} of chat: ${isMet ? "met" : "MISSED"}. ${others}`,
  );
}
