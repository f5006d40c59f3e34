import { createRequire } from "node:module";
import { hostname } from "node:os";
import { resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Worker, WorkerOptions } from "@temporalio/worker";
import type { Orchestrator } from "@turnwise/core";
import { answerInTime } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Host } from "../postgres/dispatch.ts";
import type { PostgresStore } from "../postgres/store.ts";
import { advance, type Station } from "./activity.ts";
import type { Activities } from "./protocol.ts";
import {
  DEFAULT_TASK_QUEUE,
  notInstalled,
  TEMPORAL_OPTIONS,
  type TemporalOptions,
  temporalScheduler,
  unavailable,
} from "./scheduler.ts";

/** `store` must be the one that `app` was made with. */
export interface TemporalWorkerOptions extends TemporalOptions {
  /** Has the providers, tools and policy that turns run with. Give it a `temporalScheduler` too. */
  app: Orchestrator;
  /** The store that `app` uses. */
  store: PostgresStore;
  /**
   * Offers this machine for agent turns whose `cwd` is in one of `folders`, with those of the app's agents that are
   * available at start. Workers that share a `name`, by default the machine's, share the work.
   */
  host?: { folders: string[]; name?: string | undefined } | undefined;
  /** How long a shutdown waits for the step or agent turn in progress, before another goes on. Default 30 s. */
  drainMs?: number | undefined;
  /** Passed to Temporal's worker: `maxConcurrentActivityTaskExecutions` (turns at once; 500), `workflowBundle`… */
  worker?: Partial<WorkerOptions> | undefined;
}

/** Stopping it leaves the orchestrator open: close that afterwards. */
export interface TemporalWorker {
  /** Settles when the worker has stopped: after `close()`, on one of Temporal's shutdown signals, or on a fatal error. */
  readonly stopped: Promise<void>;
  /** Takes no new work, and hands each model turn on at the end of its step. Close the app afterwards. */
  close(): Promise<void>;
}

const UPKEEP_MS = 2000;
/** How long a posted command may go unattended before a worker repeats its wake-up. */
const OVERDUE_MS = 15_000;
/** How long a silent host's turns wait for it to come back. */
const HOST_TTL_MS = 60_000;

/** Starts running the turns that any process with a `temporalScheduler` sends. */
export async function temporalWorker(options: TemporalWorkerOptions): Promise<TemporalWorker> {
  checkOptionNames("temporalWorker()", options, {
    ...TEMPORAL_OPTIONS,
    app: true,
    store: true,
    host: true,
    drainMs: true,
    worker: true,
  });
  checkOptionNames("`host`", options.host, { folders: true, name: true });
  const { app, store, address, tls, apiKey, namespace, taskQueue = DEFAULT_TASK_QUEUE, drainMs = 30_000 } = options;
  const scheduler = temporalScheduler({ address, namespace, taskQueue, tls, apiKey, leaseMs: options.leaseMs });
  const [{ NativeConnection, Runtime, Worker }, { Context }] = await Promise.all([
    import("@temporalio/worker"),
    import("@temporalio/activity"),
  ]).catch(notInstalled);

  const host = options.host && (await describeHost(app, options.host));
  if (host) await store.dispatch.advertise(host, HOST_TTL_MS);
  const drain = new AbortController();
  const queueOf = (name: string): string => `${taskQueue}@${name}`;
  const station: Station = { app, dispatch: store.dispatch, hostName: host?.name, queueOf, drain: drain.signal };
  const activities: Activities = { turnwiseAdvance: (input) => advance(station, Context.current(), input) };

  const connection = await NativeConnection.connect({ address, tls, apiKey }).catch((error) => {
    throw unavailable(address, error);
  });
  const { workflowBundle, ...tuning } = options.worker ?? {};
  const slots = tuning.tuner ? {} : { maxConcurrentActivityTaskExecutions: 500 };
  // Temporal offers a workflow's next task to the worker that had its last, for 10 s by default even if that is dead.
  const defaults = { ...slots, stickyQueueScheduleToStartTimeout: 1000 };
  const common = { ...defaults, ...tuning, connection, namespace, activities, shutdownGraceTime: drainMs };
  const workers: Worker[] = [];
  const runs: Promise<void>[] = [];

  function shutDown(): void {
    drain.abort();
    for (const worker of workers) if (worker.getState() === "RUNNING") worker.shutdown();
  }

  async function start(queue: Pick<WorkerOptions, "taskQueue" | "workflowBundle" | "workflowsPath">): Promise<void> {
    const worker = await Worker.create({ ...common, ...queue });
    workers.push(worker);
    runs.push(worker.run().finally(shutDown));
  }

  async function finish(): Promise<void> {
    await Promise.allSettled(runs);
    await Promise.all([scheduler.close(), connection.close()]);
    await Promise.all(runs);
  }

  async function upkeep(): Promise<void> {
    while (!drain.signal.aborted) {
      try {
        if (host) await store.dispatch.advertise(host, HOST_TTL_MS);
        await Promise.all((await store.dispatch.claimOverdue(OVERDUE_MS)).map((id) => scheduler.wake(id)));
      } catch (error) {
        Runtime.instance().logger.warn("Turnwise could not look for lost wake-ups, and will try again", { error });
      }
      await setTimeout(UPKEEP_MS, undefined, { signal: drain.signal }).catch(() => {});
    }
  }

  try {
    await start(workflowBundle ? { taskQueue, workflowBundle } : { taskQueue, workflowsPath: workflowsPath() });
    if (host) await start({ taskQueue: queueOf(host.name) });
  } catch (error) {
    shutDown();
    await finish();
    throw unavailable(address, error);
  }
  // Temporal begins a shutdown by itself on SIGTERM, and has no event for it.
  const watch = setInterval(() => workers.some((worker) => worker.getState() !== "RUNNING") && shutDown(), 100);
  const stopped = upkeep()
    .then(() => clearInterval(watch))
    .then(finish);
  return {
    stopped,
    close() {
      shutDown();
      return stopped;
    },
  };
}

/** The file to give Temporal's `bundleWorkflowCode`, for a worker that should start without bundling. */
export function workflowsPath(): string {
  return createRequire(import.meta.url).resolve("@turnwise/cluster/workflows");
}

async function describeHost(
  app: Orchestrator,
  { name = hostname(), folders }: { name?: string; folders: string[] },
): Promise<Host> {
  const agents = app.providers.filter(({ kind }) => kind === "agent");
  const statuses = await Promise.all(agents.map((agent) => answerInTime(agent, agent.status()).catch(() => undefined)));
  return {
    name,
    agents: agents.filter((_, index) => statuses[index]?.available).map(({ id }) => id),
    folders: folders.map((folder) => resolve(folder)),
  };
}
