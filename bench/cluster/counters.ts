// Running totals of what a cluster has used. A benchmark reads them before and after.
import { readdirSync, readFileSync } from "node:fs";
import type { Cluster } from "../../tests/cluster/support/cluster.ts";
import { sql } from "../../tests/cluster/support/servers.ts";

/** Every transaction that wrote or notified, since each of those takes a transaction id. */
export async function commits({ postgres }: Cluster): Promise<number> {
  const [row] = await sql<{ id: string }>(postgres.address, "SELECT pg_snapshot_xmax(pg_current_snapshot()) AS id");
  return Number(row?.id);
}

/** Every request to Temporal's frontend, by its own count. */
export async function temporalCalls({ temporal }: Cluster): Promise<number> {
  const metrics = await (await fetch(temporal.metricsURL)).text();
  const counts = [...metrics.matchAll(/^service_requests\{.*service_name="frontend".*\} (\S+)$/gm)];
  return counts.length === 0 ? NaN : counts.reduce((sum, [, count]) => sum + Number(count), 0);
}

/** The CPU time of each part, with its child processes. Only Linux tells it. */
export function cpuMs({ postgres, temporal, workers }: Cluster): Record<string, number> {
  if (process.platform !== "linux") return {};
  const processes = readdirSync("/proc").flatMap(statusOf);
  const total = (pids: unknown[]): number =>
    processes.reduce((sum, { pid, parent, ms }) => sum + (pids.includes(pid) || pids.includes(parent) ? ms : 0), 0);
  const { user, system } = process.cpuUsage();
  return {
    Temporal: total([temporal.pid()]),
    Postgres: total([postgres.pid()]),
    workers: total([...workers].map(({ pid }) => pid)),
    "sender and scripted model": (user + system) / 1000,
  };
}

function statusOf(name: string): { pid: number; parent: number; ms: number }[] {
  try {
    const fields = readFileSync(`/proc/${name}/stat`, "utf8")
      .replace(/^.*\) /s, "")
      .split(" ")
      .map(Number);
    // User and system time, its own and that of its ended children, in hundredths of a second.
    const ticks = fields.slice(11, 15).reduce((sum, part) => sum + part);
    return [{ pid: Number(name), parent: Number(fields[1]), ms: ticks * 10 }];
  } catch {
    // It is no process, or has just ended.
    return [];
  }
}
