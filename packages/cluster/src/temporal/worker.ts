import { setMaxListeners } from "node:events";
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
import { advance } from "./activity.ts";
import { takeOffers } from "./offers.ts";
import type { Activities, Outcome } from "./protocol.ts";
import {
  DEFAULT_LEASE_MS,
  DEFAULT_TASK_QUEUE,
  notInstalled,
  TEMPORAL_OPTIONS,
  type TemporalOptions,
  temporalScheduler,
  topicOf,
  unavailable,
} from "./scheduler.ts";
import { Slots } from "./slots.ts";
import { advanceAt, type Station } from "./station.ts";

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

const TURNS_AT_ONCE = 500;
/** Only Temporal can enforce these, so a worker that has one takes no offers and gets every turn as an activity. */
const ACTIVITY_CONTROLS = [
  "tuner",
  "interceptors",
  "maxActivitiesPerSecond",
  "maxTaskQueueActivitiesPerSecond",
] as const;
/** The longest pause between two searches for work that nobody attends. */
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
  const { leaseMs = DEFAULT_LEASE_MS, worker: { workflowBundle, ...tuning } = {} } = options;
  const { dispatch } = store;
  const scheduler = temporalScheduler({ address, namespace, taskQueue, tls, apiKey, leaseMs });
  const [{ NativeConnection, Runtime, Worker }, { Context }] = await Promise.all([
    import("@temporalio/worker"),
    import("@temporalio/activity"),
  ]).catch(notInstalled);

  const host = options.host && (await describeHost(app, options.host));
  if (host) await dispatch.advertise(host, HOST_TTL_MS);
  const drain = new AbortController();
  const queueOf = (name: string): string => `${taskQueue}@${name}`;
  const turnsAtOnce = tuning.maxConcurrentActivityTaskExecutions ?? TURNS_AT_ONCE;
  const slots = new Slots(tuning.tuner ? Infinity : turnsAtOnce);
  const station: Station = { app, dispatch, slots, hostName: host?.name, queueOf, drain: drain.signal };
  const activities: Activities = { turnwiseAdvance: (input) => advance(station, Context.current(), input) };

  const connection = await NativeConnection.connect({ address, tls, apiKey }).catch((error) => {
    throw unavailable(address, error);
  });
  const limit = tuning.tuner ? {} : { maxConcurrentActivityTaskExecutions: turnsAtOnce };
  // Temporal offers a workflow's next task to the worker that had its last, for 10 s by default even if that is dead.
  const defaults = { ...limit, stickyQueueScheduleToStartTimeout: 1000 };
  const common = { ...defaults, ...tuning, connection, namespace, activities, shutdownGraceTime: drainMs };
  const workers: Worker[] = [];
  const runs: Promise<void>[] = [];
  const taken = new Set<Promise<void>>();
  /** Stops the offers that are still running `drainMs` into a shutdown. */
  const outOfTime = new AbortController();
  setMaxListeners(0, outOfTime.signal);

  /** Runs an offered conversation. A workflow sees to whatever is left: a time to wait for, another host, a retry. */
  async function run(conversationId: string, onTaken: () => void): Promise<void> {
    const { status, wakeAt } = await advanceAt(
      station,
      { conversationId, leaseMs },
      { signal: outOfTime.signal, onTaken },
    ).catch((error): Outcome => {
      Runtime.instance().logger.warn("Advancing a conversation failed", { error });
      return { status: "busy" };
    });
    if (status === "busy" || wakeAt !== undefined) await scheduler.wake(conversationId);
  }

  function take(conversationId: string, onTaken: () => void): void {
    const running = run(conversationId, onTaken)
      .catch((error) =>
        Runtime.instance().logger.warn("Turnwise could not hand a turn on, and will try again", { error }),
      )
      .finally(() => taken.delete(running));
    taken.add(running);
  }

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
    const timer = globalThis.setTimeout(() => outOfTime.abort(), drainMs);
    await Promise.allSettled([...runs, ...taken]);
    clearTimeout(timer);
    await Promise.all([scheduler.close(), connection.close()]);
    await Promise.all(runs);
  }

  async function upkeep(): Promise<void> {
    while (!drain.signal.aborted) {
      try {
        if (host) await dispatch.advertise(host, HOST_TTL_MS);
        await Promise.all((await dispatch.claimOverdue(OVERDUE_MS)).map((id) => scheduler.wake(id, store)));
      } catch (error) {
        Runtime.instance().logger.warn("Turnwise could not look for lost wake-ups, and will try again", { error });
      }
      await setTimeout(Math.min(leaseMs / 8, UPKEEP_MS), undefined, { signal: drain.signal }).catch(() => {});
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
  const taker = { hasRoom: (id?: string) => slots.hasRoom(id), take, until: drain.signal };
  const takesOffers = ACTIVITY_CONTROLS.every((name) => tuning[name] === undefined);
  const stopAnswering = takesOffers ? await takeOffers(dispatch, topicOf(options), taker) : undefined;
  // Temporal begins a shutdown by itself on SIGTERM, and has no event for it.
  const watch = setInterval(() => workers.some((worker) => worker.getState() !== "RUNNING") && shutDown(), 100);
  const stopped = upkeep()
    .then(() => clearInterval(watch))
    .then(finish)
    .finally(stopAnswering);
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
  const statuses = await Promise.all(agents.map((agent) => answerInTime(agent, "status").catch(() => undefined)));
  return {
    name,
    agents: agents.filter((_, index) => statuses[index]?.available).map(({ id }) => id),
    folders: folders.map((folder) => resolve(folder)),
  };
}
