// Snapshots and undo in a large repository, against `git status` on the same files. An argument sets the number of files.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { lstatSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { checkpoints } from "@turnwise/files";
import { median, report } from "./report/figures.ts";

const count = Number(process.argv[2] ?? 50_000);
const rounds = 11;
const base = mkdtempSync(join(tmpdir(), "turnwise-bench-"));
const [root, dir] = [join(base, "project"), join(base, "data")];
const pathOf = (index: number): string => `part${index % 25}/module${index % 1000}/file${index}.ts`;
const textOf = (index: number): string => `export const value${index} = ${index};\n`.repeat(16);

function git(...args: string[]): string {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null" };
  return execFileSync("git", args, { cwd: root, env, encoding: "utf8" });
}

/** Of this process and of the programs that it has waited for. Linux counts the latter in hundredths of a second. */
function cpuMs(withOwn: boolean): number {
  const { user, system } = withOwn ? process.cpuUsage() : { user: 0, system: 0 };
  const fields = readFileSync("/proc/self/stat", "utf8").split(") ").at(-1)?.split(" ") ?? [];
  return (user + system) / 1000 + (Number(fields[13]) + Number(fields[14])) * 10;
}

const costs = new Map<string, { cpu: number; elapsed: number }[]>();
async function measure<Result>(name: string, work: () => Result | Promise<Result>): Promise<Result> {
  // What it costs Node to start `git status` is no part of the baseline.
  const withOwn = name !== "git status";
  const [cpu, started] = [cpuMs(withOwn), performance.now()];
  const result = await work();
  costs.set(name, [...(costs.get(name) ?? []), { cpu: cpuMs(withOwn) - cpu, elapsed: performance.now() - started }]);
  return result;
}

try {
  for (let index = 0; index < count; index++) {
    if (index < 1000) mkdirSync(dirname(join(root, pathOf(index))), { recursive: true });
    writeFileSync(join(root, pathOf(index)), textOf(index));
  }
  writeFileSync(join(root, ".gitignore"), "*.log\n");
  writeFileSync(join(root, "build.log"), "");
  // Git reads again any file that is as new as its index.
  await sleep(1100);
  git("init", "--quiet");
  git("-c", "core.bigFileThreshold=1", "add", ".");
  git(
    "-c",
    "user.name=Bench",
    "-c",
    "user.email=bench@example.com",
    "-c",
    "gc.auto=0",
    "commit",
    "--quiet",
    "--message=Start",
  );

  const files = checkpoints({ dir });
  const folder = { conversationId: "first", path: root };
  const start = await measure("first snapshot", () => files.snapshot(folder));
  const other = { conversationId: "second", path: root };
  assert.deepEqual(await measure("first snapshot of a second conversation", () => files.snapshot(other)), start);
  assert.deepEqual(await measure("snapshot after a restart", () => checkpoints({ dir }).snapshot(folder)), start);

  const everyFile = Array.from({ length: count }, (_, index) => join(root, pathOf(index))).sort();
  for (let round = 0; round < rounds; round++) {
    const edited = Array.from({ length: 10 }, (_, at) => (round * 977 + at * 4999) % count);
    for (const index of edited) writeFileSync(join(root, pathOf(index)), `${textOf(index)}// Round ${round}\n`);
    const paths = edited.map(pathOf).sort();
    // Without this option it would also rewrite its index, for the files that the last round put back.
    const status = await measure("git status", () => git("--no-optional-locks", "status", "--porcelain"));
    assert.equal(status, paths.map((path) => ` M ${path}\n`).join(""));
    await measure("a bare `lstat` of each file, which is the floor on one thread", () => {
      for (const path of everyFile) lstatSync(path);
    });
    const { id } = await measure("snapshot after ten changed files", () => files.snapshot(folder));
    const spans = [{ before: start.id, after: id }];
    const undone = await measure("undoing them", () => files.revert(folder, spans, { preview: false }));
    assert.deepEqual(undone.paths, paths);
    assert.deepEqual(await files.snapshot(folder), start);
  }
  await files.close();

  const targets: Record<string, number> = { "snapshot after ten changed files": 1.5, "undoing them": 3 };
  for (const [clock, label] of [
    ["cpu", "CPU time"],
    ["elapsed", "Elapsed time"],
  ] as const) {
    const msOf = (name: string): number => median(costs.get(name)?.map((cost) => cost[clock]) ?? []);
    console.log(`${label} on ${count} files, over that of git status (${Math.round(msOf("git status"))} ms)`);
    for (const name of costs.keys()) {
      if (name !== "git status") report(`  ${name}`, msOf(name) / msOf("git status"), "x", targets[name]);
    }
  }
} finally {
  rmSync(base, { recursive: true, force: true });
}
