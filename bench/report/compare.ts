/** Runs every subject on every workload, each time in a fresh process. */
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { type Subject, subjects, type Workload, workloads } from "../workloads/index.ts";
import { startServer } from "../workloads/start-server.ts";
import { median } from "./figures.ts";

interface Sample {
  cpuMs: number;
  peakMiB: number;
}

/** One line of the table, and one group of bars in the chart. */
export interface Row {
  name: string;
  detail: string;
  unit: "ms" | "MiB";
  target: number | undefined;
  limit: number;
  /** To the limit. A subject that lacks the wire is absent, and one that failed is `NaN`. */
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
      for (const row of rowsOf(workload, await sample(workload, server.url, rounds))) {
        rows.push(row);
        const ratios = [...row.ratios].map(([{ name }, ratio]) => `${name} ${ratio.toFixed(2)}`);
        console.error(`${row.name}: limit ${Math.round(row.limit)} ${row.unit}; ${ratios.join("; ")}`);
      }
    }
  } finally {
    server.close();
  }
  return rows;
}

/** Subjects take turns, so that a slow minute of the machine falls on all of them. */
async function sample(workload: Workload, url: string, rounds: Rounds): Promise<Map<Subject, Sample[]>> {
  const samples = new Map<Subject, Sample[]>();
  for (let round = 0; round < rounds.ours; round++) {
    for (const subject of subjects) {
      if (subject.lacks && subject.lacks === workload.wire) continue;
      if (subject.kind === "peer" && !workload.quick && round >= rounds.peers) continue;
      samples.set(subject, [...(samples.get(subject) ?? []), await measure(subject, workload, url)]);
    }
  }
  return samples;
}

export async function measure({ name, client, kind }: Subject, workload: Workload, url: string): Promise<Sample> {
  const { script, wire = "chat", turns, cold, model } = workload;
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
    console.error(`${name} failed on ${workload.name}. ${(error as Error).message}`);
    process.exitCode = 1;
    return { cpuMs: NaN, peakMiB: NaN };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function rowsOf({ name, detail, target, memory }: Workload, samples: Map<Subject, Sample[]>): Row[] {
  function figures(field: keyof Sample): Pick<Row, "limit" | "ratios"> {
    const medians = [...samples].map(([subject, all]) => [subject, median(all.map((one) => one[field]))] as const);
    const limit = medians.find(([{ kind }]) => kind === "limit")?.[1] ?? NaN;
    const others = medians.filter(([{ kind }]) => kind !== "limit");
    return { limit, ratios: new Map(others.map(([subject, value]) => [subject, value / limit])) };
  }
  const cpu: Row = { name, detail, target, unit: "ms", ...figures("cpuMs") };
  if (!memory) return [cpu];
  return [cpu, { name: `${name}, memory`, detail: "peak RSS", target: undefined, unit: "MiB", ...figures("peakMiB") }];
}
