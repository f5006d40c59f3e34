/** Runs every subject on every workload and wire, each time in a fresh process. */
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { type Subject, subjects, type Wire, type Workload, wires, workloads } from "../workloads/index.ts";
import { startServer } from "../workloads/start-server.ts";
import { median } from "./figures.ts";

interface Sample {
  cpuMs: number;
  peakMiB: number;
}

/** One workload on one wire. */
export interface Row {
  name: string;
  detail: string;
  wire: Wire;
  unit: "ms" | "MiB";
  target: number | undefined;
  limit: number;
  /** To the limit. A subject that was not run on the wire is absent, and one that failed is `NaN`. */
  ratios: Map<Subject, number>;
}

export interface Rounds {
  ours: number;
  /** For the workloads that are not `quick`. */
  peers: number;
}

export async function compare(rounds: Rounds): Promise<Row[]> {
  const server = await startServer();
  const rows: Row[] = [];
  try {
    for (const workload of workloads) {
      for (const wire of wires) {
        for (const row of rowsOf(workload, wire, await sample(workload, wire, server.url, rounds))) {
          rows.push(row);
          const ratios = [...row.ratios].map(([{ name }, ratio]) => `${name} ${ratio.toFixed(2)}`);
          console.error(`${row.name}, ${wire}: limit ${Math.round(row.limit)} ${row.unit}; ${ratios.join("; ")}`);
        }
      }
    }
  } finally {
    server.close();
  }
  return rows;
}

/** Subjects take turns, so that a slow minute of the machine falls on all of them. */
async function sample(workload: Workload, wire: Wire, url: string, rounds: Rounds): Promise<Map<Subject, Sample[]>> {
  const samples = new Map<Subject, Sample[]>();
  for (let round = 0; round < rounds.ours; round++) {
    for (const subject of subjects) {
      // The memory store is shown only on chat completions.
      if (subject.lacks === wire || (subject.kind === "memory" && wire !== "chat")) continue;
      if (subject.kind === "peer" && !workload.quick && round >= rounds.peers) continue;
      samples.set(subject, [...(samples.get(subject) ?? []), await measure(subject, workload, wire, url)]);
    }
  }
  return samples;
}

export async function measure(
  { name, client, kind }: Subject,
  workload: Workload,
  wire: Wire,
  url: string,
): Promise<Sample> {
  const { script, turns, cold, model } = workload;
  const folder = mkdtempSync(join(tmpdir(), "turnwise-bench-"));
  const database = kind === "sqlite" ? join(folder, "bench.db") : undefined;
  const program = join(import.meta.dirname, "..", "workloads", "measure.mjs");
  const job = JSON.stringify({ client, script, wire, turns, cold, model, url, database });
  try {
    // With no environment, no library finds a key, a proxy or a flag.
    const { stdout } = await promisify(execFile)(process.execPath, [program, job], { env: {} });
    return JSON.parse(stdout.slice(stdout.lastIndexOf("{")));
  } catch (error) {
    // The other figures are still worth having.
    console.error(`${name} failed on ${workload.name}, ${wire}. ${(error as Error).message}`);
    process.exitCode = 1;
    return { cpuMs: NaN, peakMiB: NaN };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function rowsOf({ name, detail, target, memory }: Workload, wire: Wire, samples: Map<Subject, Sample[]>): Row[] {
  function figures(field: keyof Sample): Pick<Row, "limit" | "ratios"> {
    const medians = [...samples].map(([subject, all]) => [subject, median(all.map((one) => one[field]))] as const);
    const limit = medians.find(([{ kind }]) => kind === "limit")?.[1] ?? NaN;
    const others = medians.filter(([{ kind }]) => kind !== "limit");
    return { limit, ratios: new Map(others.map(([subject, value]) => [subject, value / limit])) };
  }
  const cpu: Row = { name, detail, wire, target, unit: "ms", ...figures("cpuMs") };
  if (!memory) return [cpu];
  return [
    cpu,
    { name: `${name}, memory`, detail: "peak RSS", wire, target: undefined, unit: "MiB", ...figures("peakMiB") },
  ];
}
