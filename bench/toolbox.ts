/** Memory for huge output and huge files, and search against `rg` itself. `SCALE=0.1` makes a smaller run. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileTools } from "@turnwise/tools/fs";
import { terminalTools } from "@turnwise/tools/terminal";
import { call } from "../tests/toolbox/support/call.ts";

const { SCALE = "1" } = process.env;
const MEGABYTES = Math.round(1000 * Number(SCALE));
const FILES = MEGABYTES * 100;
const MAX_GROWTH_MB = 32;
const MAX_SEARCH_RATIO = 1.5;

const root = mkdtempSync(join(tmpdir(), "turnwise-bench-"));

function report(line: string, isMet: boolean): void {
  console.log(`${isMet ? "ok  " : "MISS"} ${line}`);
}

async function peakDuring(work: () => Promise<void>): Promise<number> {
  let peak = 0;
  const sample = (): void => {
    peak = Math.max(peak, process.memoryUsage.rss() / 1e6);
  };
  const timer = setInterval(sample, 10);
  await work().finally(() => clearInterval(timer));
  sample();
  return Math.round(peak);
}

/** Memory is flat if five times the work needs about the same. */
async function measureMemory(name: string, work: (megabytes: number) => Promise<void>): Promise<void> {
  const part = Math.round(MEGABYTES / 5);
  const small = await peakDuring(() => work(part));
  const start = performance.now();
  const large = await peakDuring(() => work(MEGABYTES));
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  const figures = `peak ${small} MB for ${part} MB, ${large} MB for ${MEGABYTES} MB (${seconds} s)`;
  report(`${name}: ${figures}; target: grows by at most ${MAX_GROWTH_MB} MB`, large - small <= MAX_GROWTH_MB);
}

async function commandOutput(): Promise<void> {
  await measureMemory("terminal_run", async (megabytes) => {
    const command = `echo first; yes 'a line of output' | head -c ${megabytes * 1e6}; echo last`;
    const { output } = await call(terminalTools({ root }), "terminal_run", { command });
    assert.match(output, /^first\n.*characters left out.*last$/s);
  });
}

async function rangedRead(): Promise<void> {
  const lineOf = (megabyte: number): string => String(megabyte).padEnd(99, ".");
  for (let megabyte = 1; megabyte <= MEGABYTES; megabyte++) {
    appendFileSync(join(root, "huge.log"), `${lineOf(megabyte)}\n`.repeat(10_000));
  }
  await measureMemory("fs_read of the last lines", async (megabytes) => {
    const { output } = await call(fileTools({ root }), "fs_read", {
      path: "huge.log",
      offset: megabytes * 10_000,
      limit: 1,
    });
    assert.equal(output.split("\n")[0], lineOf(megabytes));
  });
  rmSync(join(root, "huge.log"));
}

async function search(): Promise<void> {
  const installed = join(import.meta.dirname, "../.toolchain/ripgrep/bin/rg");
  const ripgrep = existsSync(installed) ? installed : "rg";
  const filler = "export const value = compute(first, second);\n".repeat(40);
  for (let index = 0; index < FILES; index++) {
    const folder = join(root, `folder-${Math.floor(index / 100)}`);
    if (index % 100 === 0) mkdirSync(folder);
    writeFileSync(join(folder, `${index}.ts`), index % 1000 === 0 ? `${filler}needle_${index}\n` : filler);
  }
  const pattern = String.raw`needle_\d+`;
  const timed = async (work: () => string | Promise<string>): Promise<number> => {
    const start = performance.now();
    assert.equal((await work()).trim().split("\n").length, Math.ceil(FILES / 1000));
    return performance.now() - start;
  };
  const withTool = async (engine: string | false): Promise<string> =>
    (await call(fileTools({ ripgrep: engine }), "fs_search", { pattern }, { cwd: root })).output;

  const ours: number[] = [];
  const theirs: number[] = [];
  for (let round = 0; round < 7; round++) {
    theirs.push(await timed(() => execFileSync(ripgrep, ["-n", pattern, "."], { cwd: root, encoding: "utf8" })));
    ours.push(await timed(() => withTool(ripgrep)));
  }
  const median = (times: number[]): number => Math.round(times.toSorted((first, second) => first - second)[3] ?? 0);
  const ratio = median(ours) / median(theirs);
  const figures = `${median(ours)} ms against ${median(theirs)} ms for rg, ${ratio.toFixed(2)}x`;
  report(`fs_search of ${FILES} files: ${figures}; target: ${MAX_SEARCH_RATIO}x`, ratio <= MAX_SEARCH_RATIO);
  console.log(`     without ripgrep: ${Math.round(await timed(() => withTool(false)))} ms; no target`);
}

try {
  await commandOutput();
  await rangedRead();
  await search();
} finally {
  rmSync(root, { recursive: true, force: true });
}
