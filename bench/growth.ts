// How the orchestrator's costs grow with the job. An argument scales the work: 0.1 makes a quick run.
// Further ones choose among its parts: `reopening`, `memory` and `scaling`.
// The model runs in this process, so that a request, which must repeat the whole history, is no part of the figures.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { defineModel } from "@turnwise/providers";
import { defineTool } from "@turnwise/tools";
import { median, report } from "./report/figures.ts";
import { piece, resultOf, tool } from "./workloads/scripts.mjs";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc") as () => void;
const question = "Which of the orders from last week are still waiting to ship?";
const answer = "Those that wait for parts. ".repeat(8);

/** How many messages the `history` job was last sent. */
let historySent = 0;

/** Its reference is a job and a size, as in `deltas:1000`. */
const model = defineModel({
  id: "bench",
  async step({ model = "", messages }, emit) {
    const [job, size] = [model.split(":")[0], Number(model.split(":")[1])];
    if (job === "steps" && messages.length < 2 * size) return { calls: [{ name: tool.name, input: {} }] };
    if (job === "history") historySent = messages.length;
    for (let index = 0; job === "deltas" && index < size; index++) {
      emit({ type: "content.delta", text: piece(index) });
      // About as many as one read of a socket brings.
      if (index % 300 === 0) await setImmediate();
    }
    emit({ type: "content.delta", text: answer });
    return {};
  },
});

function open(database?: string): Orchestrator {
  const note = defineTool({ ...tool, input: { type: "object" }, execute: () => resultOf(0) });
  const store = database === undefined ? undefined : sqliteStore(database);
  return new Orchestrator({ providers: [model], tools: [note], store, maxSteps: Infinity });
}

async function ask(app: Orchestrator, job: string, id?: string): Promise<{ text: string; calls: number }> {
  const { status, text, activities } = await app.conversation({ id, model: `bench/${job}` }).send(question).result;
  assert.ok(status === "completed" && text.endsWith(answer));
  return { text, calls: activities.filter((activity) => activity.status === "completed").length };
}

const jobs: Record<string, [size: number, run: (app: Orchestrator, size: number) => Promise<unknown>]> = {
  "deltas in one answer": [
    100_000,
    async (app, size) => assert.equal((await ask(app, `deltas:${size}`)).text.length, 4 * size + answer.length),
  ],
  "tool steps in one turn": [300, async (app, size) => assert.equal((await ask(app, `steps:${size}`)).calls, size)],
  "turns at once": [300, (app, size) => Promise.all(Array.from({ length: size }, () => ask(app, "answer")))],
  "turns in one conversation": [300, converse],
};

async function converse(app: Orchestrator, turns: number): Promise<void> {
  for (let turn = 0; turn < turns; turn++) await ask(app, "history", "chat");
  assert.equal(historySent, 2 * turns - 1);
}

async function scaling(scale: number, newFile: () => string): Promise<void> {
  console.log("CPU for ten times the size");
  for (const [name, [fullSize, run]] of Object.entries(jobs)) {
    const size = Math.ceil(fullSize * scale);
    for (const store of ["memory store", "SQLite"]) {
      // The small job runs ten times, so that both sides pay alike for collecting their garbage.
      const cpuOf = async (sizes: number[]): Promise<number> => {
        const apps = sizes.map(() => open(store === "SQLite" ? newFile() : undefined));
        for (const app of apps) await app.conversations.list();
        collect();
        const start = process.cpuUsage();
        for (const [index, app] of apps.entries()) await run(app, sizes[index] as number);
        const { user, system } = process.cpuUsage(start);
        for (const app of apps) await app.close();
        return (user + system) / sizes.length;
      };
      await cpuOf([3 * size]);
      const small = await cpuOf(Array(10).fill(size));
      report(`  ${size} to ${10 * size} ${name}, ${store}`, (await cpuOf([10 * size])) / small, "x", 11);
    }
  }
}

async function reopening(turns: number, newFile: () => string): Promise<void> {
  const files = [turns / 10, turns].map((size) => ({ size, database: newFile(), times: [] as number[] }));
  for (const { size, database } of files) {
    const app = open(database);
    await converse(app, size);
    await app.close();
  }
  for (let more = 0; more < 7; more++) {
    for (const { size, database, times } of files) {
      const words = [...process.execArgv, import.meta.filename, "reopen", database, String(size + more)];
      times.push(Number(execFileSync(process.execPath, words)));
    }
  }
  console.log("From opening a file to the next turn's first delta, in a fresh process (median of 7)");
  for (const { size, times } of files) report(`  after ${size} turns`, median(times), " ms", 200);
  const [short = NaN, long = NaN] = files.map(({ times }) => median(times));
  report("  the longer over the shorter", long / short, "x");
}

async function reopen(database: string, turns: number): Promise<void> {
  const start = performance.now();
  const app = open(database);
  const turn = app.conversation({ id: "chat" }).send(question);
  for await (const { type } of turn) if (type === "content.delta") console.log(performance.now() - start);
  assert.equal(await turn.text(), answer);
  assert.equal(historySent, 2 * turns + 1);
  await app.close();
}

async function memory(turns: number, database: string): Promise<void> {
  const app = open(database);
  const heaps: number[] = [];
  for (let done = 0; done < turns; ) {
    // A hundred conversations at a time, of ten turns each.
    await Promise.all(
      Array.from({ length: 100 }, async (_, index) => {
        for (let turn = 0; turn < 10; turn++) await ask(app, "answer", `chat-${done}-${index}`);
      }),
    );
    done += 1000;
    if (done < turns / 10 || (heaps.length > 0 && done < turns)) continue;
    // Dead buffers are freed some time after the collection that finds them.
    collect();
    await sleep(200);
    collect();
    const { heapUsed, external } = process.memoryUsage();
    heaps.push((heapUsed + external) / 2 ** 20);
  }
  await app.close();
  const [early = NaN, late = NaN] = heaps;
  report(
    `Growth of the heap from ${early.toFixed(1)} MiB, over the last nine tenths of ${turns} turns on SQLite`,
    late - early,
    " MiB",
    1,
  );
}

const [first = "1", ...rest] = process.argv.slice(2);
if (first === "reopen") await reopen(rest[0] ?? "", Number(rest[1]));
else {
  const scale = Number(first);
  const folder = mkdtempSync(join(tmpdir(), "turnwise-bench-"));
  let files = 0;
  const newFile = (): string => join(folder, `${files++}.db`);
  const runs = (part: string): boolean => rest.length === 0 || rest.includes(part);
  if (runs("reopening")) await reopening(10_000 * scale, newFile);
  if (runs("memory")) await memory(100_000 * scale, newFile());
  if (runs("scaling")) await scaling(scale, newFile);
  rmSync(folder, { recursive: true });
}
