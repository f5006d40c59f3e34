import type { ChildProcess } from "node:child_process";
import type { Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import type { Confined } from "@turnwise/transcript/sandbox";
import type { ProcessTree } from "./tree.ts";
import { settlesWithin } from "./wait.ts";
import type { Watchdog } from "./watchdog.ts";

/** How long what a program left behind may go on writing to its output, before it is ended. */
const DRAIN_MS = 250;
/** How long a descendant that could not be ended may hold the output open. */
const LAST_DRAIN_MS = 1000;

/** How a program ended. */
export interface Exit {
  code: number | undefined;
  signal: string | undefined;
  /** Whether `stop()` came before it exited. */
  stopped: boolean;
  /** Whether something that it had started was still running after it, and was ended. */
  leftovers: boolean;
}

interface Supervision {
  tree: ProcessTree;
  watchdog: Watchdog;
  paced: boolean;
  confined: Confined | undefined;
}

/** A program that `launch` started. */
export class RunningProgram {
  readonly child: ChildProcess;
  /** `null` unless it was launched with `input`. */
  readonly stdin: Writable | null;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Never rejects. Resolves when the program has exited, its output is read and what it left running is ended. */
  readonly exited: Promise<Exit>;
  /** The ways in and out of its sandbox, if it has one. */
  readonly confined: Pick<Confined, "expose" | "reach"> | undefined;
  readonly #tree: ProcessTree;
  readonly #rootExited: Promise<unknown>;
  #stopping: Promise<void> | undefined;

  constructor(child: ChildProcess, supervision: Supervision) {
    this.child = child;
    this.stdin = child.stdin;
    this.stdout = child.stdout as Readable;
    this.stderr = child.stderr as Readable;
    this.confined = supervision.confined;
    this.#tree = supervision.tree;
    // A broken pipe means that it has exited, which `exited` reports with more to say.
    for (const source of [child, this.stdin, this.stdout, this.stderr]) source?.on("error", () => {});
    this.#rootExited = new Promise((resolve) => child.once("exit", resolve));
    this.exited = this.#watch(supervision);
  }

  /** False from the moment that it exits or is told to. */
  get isRunning(): boolean {
    return !this.#stopping && this.child.exitCode === null && this.child.signalCode === null;
  }

  /** The processor time that it and its descendants have used. `undefined` on Windows. */
  cpuMs(): Promise<number | undefined> {
    return this.#tree.cpuMs();
  }

  /** Whether it and its descendants all sleep, and none has a socket to wait on. Always `false` but on Linux. */
  isDormant(): Promise<boolean> {
    return this.#tree.isDormant();
  }

  /** Closes its input and gives it `graceMs` to exit. Then asks it and its descendants to stop, and forces them. */
  stop(graceMs = 0): Promise<Exit> {
    if (this.isRunning) this.#stopping = this.#stop(graceMs);
    return this.exited;
  }

  /** Waits for the program, and stops it if `signal` aborts or its time runs out first. */
  async wait({ signal, timeoutMs }: { signal?: AbortSignal; timeoutMs?: number }): Promise<Exit> {
    const stop = (): void => void this.stop();
    if (signal?.aborted) stop();
    signal?.addEventListener("abort", stop);
    const timer = timeoutMs === undefined ? undefined : setTimeout(stop, timeoutMs);
    const exit = await this.exited;
    clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
    return exit;
  }

  async #stop(graceMs: number): Promise<void> {
    await this.#tree.note();
    this.stdin?.end();
    if (graceMs > 0) await settlesWithin(this.#rootExited, graceMs);
    await this.#tree.end();
  }

  async #watch({ watchdog, paced, confined }: Supervision): Promise<Exit> {
    const drained = Promise.allSettled([finished(this.stdout), finished(this.stderr)]);
    await this.#rootExited;
    await this.#stopping;
    // `server &` keeps the pipes open after its shell has gone, so their end cannot be waited for.
    await (paced ? drained : settlesWithin(drained, DRAIN_MS));
    const leftovers = await this.#tree.end();
    await Promise.all([watchdog.dismiss(), confined?.release(), settlesWithin(drained, LAST_DRAIN_MS)]);
    for (const pipe of [this.stdin, this.stdout, this.stderr]) pipe?.destroy();
    const { exitCode, signalCode } = this.child;
    return {
      code: exitCode ?? undefined,
      signal: signalCode ?? undefined,
      stopped: this.#stopping !== undefined,
      // A sandbox's own helpers are no news to anyone.
      leftovers: leftovers && !confined,
    };
  }
}
