/** The threads that read documents, and the limits that they are held to. */
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import type { Worker } from "node:worker_threads";
import { messageOf, TurnwiseError } from "@turnwise/transcript";
import { untilAborted } from "../gate/abort.ts";
import { OverLimit } from "./over-limit.ts";
import type { Format, Input, Output, Reply } from "./worker.ts";

export interface ReadLimits {
  signal?: AbortSignal | undefined;
  /** Two minutes by default. The wait for a free thread is not counted. */
  timeoutMs?: number | undefined;
}

const MAX_THREADS = 2;
/** A buffer that doubles holds its old and new copies at once, so the peak is higher, but within 1 GB. */
const MAX_MEMORY_MB = 500;
const MEMORY_CHECK_MS = 20;
/** Loading the libraries takes longer than reading most documents, so a thread waits a while for the next one. */
const IDLE_MS = 5000;
const MAX_IDLE_MEMORY_MB = 150;

const START = `
  const { parentPort, workerData } = require("node:worker_threads");
  import(workerData).then(({ serve }) => serve(parentPort));
`;

/** Shared by the whole process, since it is the process's memory that they protect. */
const idle = new Map<Worker, NodeJS.Timeout>();
const waiting = new Set<() => void>();
let busy = 0;

export async function readOnThread<F extends Format>(
  format: F,
  input: Input<F>,
  { signal = new AbortController().signal, timeoutMs = 120_000 }: ReadLimits,
): Promise<Output<F>> {
  await takePlace(signal);
  const deadline = AbortSignal.timeout(timeoutMs);
  const stop = AbortSignal.any([signal, deadline]);
  try {
    const entry = findEntry();
    if (entry) return (await ask(takeThread(entry), { format, input }, stop)) as Output<F>;
    return await untilAborted(stop, (await import("./worker.ts")).read(format, input));
  } catch (cause) {
    signal.throwIfAborted();
    const why = deadline.aborted ? `it takes over ${timeoutMs} ms` : messageOf(cause);
    const isTooLarge = deadline.aborted || cause instanceof OverLimit;
    const remedy = isTooLarge ? "Split it, or use a shorter document." : "Use a whole copy with no password.";
    throw new TurnwiseError({
      code: "invalid-input",
      problem: `The ${format} cannot be read (${why}).`,
      remedy,
      cause,
    });
  } finally {
    leavePlace();
  }
}

async function takePlace(signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  if (busy < MAX_THREADS) return void busy++;
  await new Promise<void>((resolve, reject) => {
    const enter = (): void => {
      signal.removeEventListener("abort", giveUp);
      resolve();
    };
    const giveUp = (): void => {
      waiting.delete(enter);
      reject(signal.reason);
    };
    waiting.add(enter);
    signal.addEventListener("abort", giveUp, { once: true });
  });
}

function leavePlace(): void {
  const [next] = waiting;
  if (!next) return void busy--;
  waiting.delete(next);
  next();
}

/** A host's bundle that is shipped without this package has no file for a thread to load. */
function findEntry(): string | undefined {
  try {
    // A CommonJS bundle has no `import.meta.url`.
    const here = import.meta.url ?? __filename;
    if (here.endsWith("/convert/thread.ts")) return here.replace(/thread\.ts$/, "worker.ts");
    const path = createRequire(here).resolve("@turnwise/tools/convert/worker");
    return existsSync(path) ? pathToFileURL(path).href : undefined;
  } catch {
    return undefined;
  }
}

function takeThread(entry: string): Worker {
  const [rested] = idle.keys();
  if (rested) {
    clearTimeout(idle.get(rested));
    idle.delete(rested);
    rested.ref();
    return rested;
  }
  const worker = new (process.getBuiltinModule("node:worker_threads").Worker)(START, {
    eval: true,
    execArgv: entry.endsWith(".ts") ? ["--experimental-strip-types", "--no-warnings"] : [],
    env: {},
    workerData: entry,
    resourceLimits: { maxOldGenerationSizeMb: MAX_MEMORY_MB },
  });
  // An error is followed by an exit. With no listener it would be thrown in the host.
  return worker.on("error", () => {}).on("exit", () => idle.delete(worker));
}

async function ask(worker: Worker, job: { format: Format; input: unknown }, signal: AbortSignal): Promise<unknown> {
  const { promise, resolve, reject } = Promise.withResolvers<Reply>();
  const outOfMemory = (): void => reject(new OverLimit(`${MAX_MEMORY_MB} MB of memory`));
  const onError = (error: NodeJS.ErrnoException): void =>
    error.code === "ERR_WORKER_OUT_OF_MEMORY" ? outOfMemory() : reject(error);
  const onExit = (): void => reject(new Error("its reader stopped"));
  const usedMB = memoryMeter(worker);
  const watch = setInterval(async () => (await usedMB()) > MAX_MEMORY_MB && outOfMemory(), MEMORY_CHECK_MS);
  worker.on("message", resolve).on("error", onError).on("exit", onExit).postMessage(job);
  let isReusable = false;
  try {
    const reply = await untilAborted(signal, promise);
    isReusable = reply.usedMB < MAX_IDLE_MEMORY_MB;
    if ("output" in reply) return reply.output;
    throw "limit" in reply ? new OverLimit(reply.limit) : new Error(reply.problem);
  } finally {
    clearInterval(watch);
    worker.off("message", resolve).off("error", onError).off("exit", onExit);
    if (isReusable) rest(worker);
    else await worker.terminate();
  }
}

/** `resourceLimits` counts only the heap, and what a document inflates to lies outside it. */
function memoryMeter(worker: Worker): () => Promise<number> {
  // Before Node 22.16 a thread cannot be measured from outside, so the growth of the process stands for it.
  const before = process.memoryUsage.rss();
  if (!worker.getHeapStatistics) return async () => (process.memoryUsage.rss() - before) / 2 ** 20;
  return () =>
    worker.getHeapStatistics().then(
      (heap) => (heap.used_heap_size + heap.external_memory) / 2 ** 20,
      () => 0,
    );
}

function rest(worker: Worker): void {
  const end = (): void => {
    idle.delete(worker);
    void worker.terminate();
  };
  worker.unref();
  idle.set(worker, setTimeout(end, IDLE_MS).unref());
}
