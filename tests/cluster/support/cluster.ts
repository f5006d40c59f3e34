import assert from "node:assert/strict";
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { postgresStore } from "@turnwise/cluster";
import { type TemporalOptions, temporalScheduler, workflowsPath } from "@turnwise/cluster/temporal";
import { Orchestrator } from "@turnwise/core";
import { openaiCompatible } from "@turnwise/providers/openai";
import { end, startPostgres, startTemporal } from "./servers.ts";

export interface WorkerSetup {
  database: string;
  schema: string;
  temporal: TemporalOptions;
  modelURL: string;
  folder: string;
  host?: { name: string; folders: string[] };
  tuning?: { maxConcurrentActivityTaskExecutions?: number; maxActivitiesPerSecond?: number };
}

/** Real Postgres and Temporal, an orchestrator that only sends and watches, and a way to start worker processes. */
export async function startCluster(options: { modelURL: string; leaseMs: number; durable?: boolean }) {
  const { modelURL, leaseMs } = options;
  const folder = mkdtempSync(join(tmpdir(), "turnwise-cluster-"));
  const [postgres, temporal, { code }] = await Promise.all([
    startPostgres(),
    startTemporal(options),
    bundleWorkflowCode({ workflowsPath: workflowsPath(), logger: new DefaultLogger("ERROR") }),
  ]);
  writeFileSync(join(folder, "workflows.js"), code);
  writeFileSync(join(folder, "runs"), "");
  const setup: WorkerSetup = {
    database: postgres.address,
    schema: "turnwise",
    temporal: { address: temporal.address, leaseMs },
    modelURL,
    folder,
  };
  const store = postgresStore(setup.database);
  const providers = [openaiCompatible({ id: "local", baseURL: modelURL, model: "m1" })];
  const app = new Orchestrator({ providers, approve: "inbox", store, scheduler: temporalScheduler(setup.temporal) });
  const workers = new Set<ChildProcess>();

  return {
    postgres,
    temporal,
    store,
    app,
    folder,
    workers,
    async startWorker(host?: WorkerSetup["host"], changes?: Partial<WorkerSetup>): Promise<ChildProcess> {
      const execArgv = ["--conditions=@turnwise/source", "--expose-gc"];
      const child = fork(join(import.meta.dirname, "worker.ts"), [JSON.stringify({ ...setup, host, ...changes })], {
        execArgv,
        env: {},
      });
      workers.add(child);
      child.once("exit", () => workers.delete(child));
      const [word] = await Promise.race([once(child, "message"), once(child, "exit")]);
      assert.equal(word, "ready");
      return child;
    },
    /** Every run of a tool so far. */
    runs(): { conversationId: string; tool: string; pid: number }[] {
      const lines = readFileSync(join(folder, "runs"), "utf8").matchAll(/^(\S+) (\S+) (\d+)$/gm);
      return [...lines].map(([, conversationId = "", tool = "", pid]) => ({ conversationId, tool, pid: Number(pid) }));
    },
    async close(): Promise<void> {
      await Promise.all([...workers].map((worker) => end(worker, "SIGKILL")));
      await app.close();
      await Promise.all([postgres.close(), temporal.close()]);
      rmSync(folder, { recursive: true });
    },
  };
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;
