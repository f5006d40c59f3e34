import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { messageOf, TurnwiseError } from "@turnwise/transcript";
import type { Environment } from "./find-program.ts";

const DRAIN_MS = 250;
const GRACE_MS = 1000;

export interface Launch {
  command: string;
  args: readonly string[];
  cwd?: string;
  /** The whole environment. */
  env: Environment;
  /** Without it, the program reads end-of-file at once. */
  input?: boolean;
  /** For a caller that reads at its own pace: the output stays open until it has been read or destroyed. */
  paced?: boolean;
}

export interface Exit {
  code: number | undefined;
  signal: string | undefined;
  /** Whether `stop()` came before it exited. */
  stopped: boolean;
  /** Whether something that it had started in the background was still running, and was ended. */
  leftovers: boolean;
}

export interface Running {
  stdin: Writable | null;
  stdout: Readable;
  stderr: Readable;
  /** Never rejects. Resolves when the program has exited, its output is read and what it left running is ended. */
  exited: Promise<Exit>;
  /** Asks the program and its descendants to stop, then forces them. */
  stop(): Promise<Exit>;
}

/** Attach listeners to the output as soon as this resolves. */
export async function start({ command, args, cwd, env, input, paced }: Launch): Promise<Running> {
  const { execa } = await import("execa");
  const subprocess = execa(command, args, {
    cwd,
    env,
    extendEnv: false,
    stdin: input ? "pipe" : "ignore",
    buffer: false,
    reject: false,
    killDescendants: true,
    forceKillAfterDelay: false,
    // This would install signal handlers in the host's process.
    cleanup: false,
  });
  if (subprocess.pid === undefined) {
    const { cause } = await subprocess;
    throw new TurnwiseError({
      code: "cli-not-found",
      problem: `"${command}" could not be started (${messageOf(cause)}).`,
      remedy: "Install it or give its full path, and check that the working folder exists.",
    });
  }
  const { pid, stdin, stdout, stderr, nodeChildProcess: child } = subprocess;
  stdin?.on("error", () => {});
  let strays: number[] = [];
  let stopped = false;

  const exited = once(child, "exit").then(async ([code, signal]): Promise<Exit> => {
    // `server &` keeps the pipes open after its shell has gone, so their end cannot be waited for.
    const drained = Promise.allSettled([finished(stdout), finished(stderr)]);
    if (paced) await drained;
    const heldOpen = !(await settlesWithin(drained, DRAIN_MS));
    const leftovers = subprocess.kill("SIGKILL");
    for (const stray of strays) signalProcess(stray, "SIGKILL");
    if (heldOpen) await settlesWithin(drained, GRACE_MS);
    stdout.destroy();
    stderr.destroy();
    return { code: code ?? undefined, signal: signal ?? undefined, stopped, leftovers };
  });

  async function stop(): Promise<Exit> {
    const isRunning = (): boolean => child.exitCode === null && child.signalCode === null;
    if (isRunning()) strays = await descendantsOf(pid);
    if (isRunning()) stopped = subprocess.kill("SIGTERM");
    if (!(await settlesWithin(exited, GRACE_MS))) subprocess.kill("SIGKILL");
    return exited;
  }

  return { stdin, stdout, stderr, exited, stop };
}

export async function settlesWithin(work: Promise<unknown>, limitMs: number): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  const timer = setTimeout(resolve, limitMs, false);
  const settled = (): void => resolve(true);
  work.then(settled, settled);
  return promise.finally(() => clearTimeout(timer));
}

/** Finds those that have left the process group, as under `timeout` or `setsid`. Windows ends a tree by itself. */
async function descendantsOf(pid: number): Promise<number[]> {
  if (process.platform === "win32") return [];
  const { pidtree } = await import("pidtree");
  return pidtree(pid).catch(() => []);
}

function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has gone already.
  }
}

/** Waits for the program, and stops it if `signal` aborts or its time runs out first. */
export async function finish(running: Running, signal: AbortSignal, timeoutMs?: number): Promise<Exit> {
  const stop = (): void => void running.stop();
  if (signal.aborted) stop();
  signal.addEventListener("abort", stop);
  const timer = timeoutMs === undefined ? undefined : setTimeout(stop, timeoutMs);
  const exit = await running.exited;
  clearTimeout(timer);
  signal.removeEventListener("abort", stop);
  return exit;
}
