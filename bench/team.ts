// Eight independent tasks at concurrency 4, each one model call of 500 ms. The ideal is two rounds: 1,000 ms.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { team } from "@turnwise/core/team";
import { openaiCompatible } from "@turnwise/providers/openai";
import { type Script, scriptedServer } from "@turnwise/testing";

const [TASKS, CONCURRENCY, TASK_MS, RUNS] = [8, 4, 500, 5];
const tasks = Array.from({ length: TASKS }, (_, index) => ({ id: `t${index}`, role: "worker", task: `Task ${index}` }));
const script: Script = ({ model, results, tools }) => {
  if (model === "worker") return sleep(TASK_MS, "done");
  if (results.length > 0) return "All done";
  return tools.includes("delegate")
    ? { calls: tasks.map(({ role, task }) => ({ name: "delegate", input: { role, task } })) }
    : JSON.stringify({ tasks });
};

const server = await scriptedServer(script, { models: ["planner", "worker"] });
const folder = mkdtempSync(join(tmpdir(), "turnwise-bench-"));
for (const strategy of ["delegate", "plan"] as const) {
  const crew = team({
    id: "crew",
    planner: "local/planner",
    roles: { worker: { model: "local/worker", description: "Works" } },
    concurrency: CONCURRENCY,
    strategy,
  });
  const app = new Orchestrator({
    providers: [crew, openaiCompatible({ id: "local", baseURL: server.baseURL })],
    store: sqliteStore(join(folder, `${strategy}.db`)),
  });
  const times: number[] = [];
  for (let run = 0; run < RUNS; run++) {
    const started = performance.now();
    const { text, activities } = await app.conversation().send("Go").result;
    times.push(performance.now() - started);
    assert.deepEqual([text, activities.filter(({ output }) => output === "done").length], ["All done", TASKS]);
  }
  await app.close();
  const median = times.sort((a, b) => a - b)[RUNS >> 1] as number;
  console.log(
    `${strategy}: ${median.toFixed(0)} ms, ${(median / ((TASKS / CONCURRENCY) * TASK_MS)).toFixed(2)}x the ideal (median of ${RUNS}; target 1.1x)`,
  );
}
await server.close();
rmSync(folder, { recursive: true });
