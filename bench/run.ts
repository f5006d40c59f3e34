// `npm run bench`: the comparison with the peers, or the benchmarks that are named, on the built packages.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { chartOf } from "./report/chart.ts";
import { compare } from "./report/compare.ts";
import { hardware, writeChart, writeComparison } from "./report/page.ts";
import { installPeers, peerVersions } from "./report/peers.ts";
import { tableOf } from "./report/table.ts";

const programs = readdirSync(import.meta.dirname).filter((file) => file.endsWith(".ts") && file !== "run.ts");
const names = ["peers", ...programs.map((file) => file.slice(0, -".ts".length))];
const usage = `Usage: npm run bench -- [name…|all] [--write] [--rounds N] [-- arguments for the benchmark]

Names: ${names.join(", ")}. Default: peers.
  --write     Put the comparison with the peers in docs/performance.md.
  --rounds N  Run every library N times on each of the peers' workloads.`;

function refuse(problem: string): never {
  console.error(`${problem}\n\n${usage}`);
  process.exit(2);
}

function readArguments(): { chosen: string[]; write?: boolean; rounds?: number; passed: string[] } {
  const words = process.argv.slice(2);
  const split = words.includes("--") ? words.indexOf("--") : words.length;
  try {
    const { values, positionals } = parseArgs({
      args: words.slice(0, split),
      allowPositionals: true,
      options: { write: { type: "boolean" }, rounds: { type: "string" } },
    });
    const unknown = positionals.find((name) => name !== "all" && !names.includes(name));
    if (unknown) refuse(`There is no benchmark "${unknown}".`);
    if (values.rounds !== undefined && !/^[1-9]\d*$/.test(values.rounds)) refuse("--rounds takes a number from 1.");
    return {
      chosen: positionals.includes("all") ? names : positionals.length > 0 ? positionals : ["peers"],
      write: values.write,
      rounds: values.rounds === undefined ? undefined : Number(values.rounds),
      passed: words.slice(split + 1),
    };
  } catch (error) {
    refuse((error as Error).message);
  }
}

const { chosen, write, rounds, passed } = readArguments();

async function runPeers(): Promise<void> {
  installPeers();
  const rows = await compare({ ours: rounds ?? 3, peers: rounds ?? 1 });
  const runs = rounds
    ? `Runs for each figure: ${rounds}.`
    : "Each figure is the median of 3 runs, but the peers run only once, except for Cold.";
  const markdown = `${tableOf(rows)}\n\nMeasured on ${hardware()}. ${runs} Peers: ${peerVersions()}.`;
  console.log(markdown);
  if (!write) return;
  writeComparison(markdown);
  writeChart(chartOf(rows));
}

async function runProgram(name: string): Promise<void> {
  const program = join(import.meta.dirname, `${name}.ts`);
  const [code, signal] = await once(spawn(process.execPath, [program, ...passed], { stdio: "inherit" }), "close");
  if (code !== 0) throw new Error(`It ended with ${code ?? signal}, so its figures do not count.`);
}

for (const name of chosen) {
  console.error(`\n> ${name}`);
  const start = performance.now();
  try {
    await (name === "peers" ? runPeers() : runProgram(name));
    console.error(`> ${name} took ${Math.round((performance.now() - start) / 1000)} s`);
  } catch (error) {
    console.error(`> ${name} failed. ${(error as Error).message}`);
    process.exitCode = 1;
  }
}
