// Measures a table of calls at two sizes, and names those that grow.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStore } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import type { Store } from "@turnwise/transcript/store";
import { World } from "./world.ts";

export interface Call {
  run(world: World): unknown;
  /** Set if ten times the size is ten times its job. */
  growsWithJob?: boolean;
  /** For a call that is known to grow: the reason. */
  why?: string;
}

export interface Axis {
  size: number;
  extra?: "plugins" | "files";
  /** Set if the store plays no part, so that one is enough. */
  isStoreless?: boolean;
  grow?(world: World): unknown;
  calls: Record<string, Call | Call["run"]>;
}

export const job = (run: Call["run"], why?: string): Call => ({ run, growsWithJob: true, why });
export const known = (why: string, run: Call["run"]): Call => ({ run, why });

/** A call grows if it costs this many times as much, and so much more that noise cannot be the cause. */
const MOST = { ratio: 3, moreMs: 0.5, moreRows: 20 };
const ROUNDS = 5;

interface Cost {
  ms: number;
  /** The events, conversations and commands that the store handed over. */
  rows: number;
}

/** The cheapest of several rounds, since noise only adds. The first also fills caches and indexes. */
async function costOf(world: World, { run, growsWithJob }: Call): Promise<Cost> {
  const least = { ms: Infinity, rows: Infinity };
  for (let round = 0; round < (growsWithJob ? 2 : ROUNDS); round++) {
    const [cpu, rows] = [process.cpuUsage(), world.rows];
    await run(world);
    const { user, system } = process.cpuUsage(cpu);
    least.ms = Math.min(least.ms, (user + system) / 1000);
    least.rows = Math.min(least.rows, world.rows - rows);
  }
  return least;
}

const stores: Record<string, (folder: string) => Store> = {
  memory: memoryStore,
  SQLite: (folder) => sqliteStore(join(folder, "chats.db")),
};

export async function sweep(axes: Record<string, Axis>): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "turnwise-bench-"));
  const filters = process.argv.slice(2);
  const grown: string[] = [];
  let measured = 0;

  for (const [axis, { size, extra, isStoreless, grow, calls }] of Object.entries(axes)) {
    for (const [store, open] of Object.entries(stores).slice(isStoreless ? 1 : 0)) {
      const nameOf = (call: string): string => `${axis}: ${call}${isStoreless ? "" : `, ${store}`}`;
      const chosen = Object.entries(calls).filter(([call]) => filters.every((text) => nameOf(call).includes(text)));
      if (chosen.length === 0) continue;
      const worlds: World[] = [];
      for (const count of [size, 10 * size]) {
        const own = mkdtempSync(join(folder, "world-"));
        const world = new World(open(own), own, count, extra);
        await world.start();
        await grow?.(world);
        worlds.push(world);
      }
      const [small, large] = worlds as [World, World];
      for (const [name, given] of chosen) {
        const call = typeof given === "function" ? { run: given } : given;
        // The large one goes first, so that it does not gain from code that the small one has warmed up.
        const [after, before] = [await costOf(large, call), await costOf(small, call)];
        const job = call.growsWithJob ? 10 : 1;
        const grows = (figure: keyof Cost, more: number): boolean =>
          after[figure] > MOST.ratio * job * before[figure] && after[figure] - job * before[figure] > more;
        const figures = `${before.ms.toFixed(2)} to ${after.ms.toFixed(2)} ms, ${before.rows} to ${after.rows} rows`;
        const line = `${nameOf(name)}: ${figures}`;
        measured++;
        if (grows("ms", MOST.moreMs) || grows("rows", MOST.moreRows))
          grown.push(call.why ? `${line}. ${call.why}` : `${line} (MISSED)`);
        if (filters.length > 0) console.log(line);
      }
      for (const world of worlds) await world.app.close();
    }
  }
  rmSync(folder, { recursive: true });
  assert.ok(measured > 0, "No row matches.");
  console.log(`${grown.length} of ${measured} rows grow over ${MOST.ratio} times as fast as their job:`);
  for (const line of grown) console.log(`  ${line}`);
}
