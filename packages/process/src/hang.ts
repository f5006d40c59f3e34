/**
 * Tells a program that hangs from one that is slow. A short time limit could not: on a busy machine, an agent takes
 * many seconds to start. But all that while it computes.
 */
import type { RunningProgram } from "./running.ts";
import { settlesWithin } from "./wait.ts";

/** How long it may be idle. One that has answered before may well be waiting for the network. */
const IDLE_LIMIT_MS = { silent: 3000, answered: 10_000 };
const SAMPLE_MS = 500;
/** The timers of an idle runtime use less than this within the limit. */
const IDLE_CPU_MS = 100;
/** A stall is this many looks in a row. They are counted, so that time in which this process was held up is not. */
const STALL = { looks: 7, everyMs: 100, cpuMs: 30 };

/** Resolves to `true` once the program and its descendants have been idle for the limit, or `false` when it exits. */
export async function hangs(running: RunningProgram): Promise<boolean> {
  let busy = { at: performance.now(), cpuMs: Number.NEGATIVE_INFINITY };
  while (!(await settlesWithin(running.exited, SAMPLE_MS))) {
    const cpuMs = await running.cpuMs();
    if (cpuMs === undefined) return false;
    const limitMs = IDLE_LIMIT_MS[running.stdout.readableDidRead ? "answered" : "silent"];
    // The sum falls when a descendant exits.
    if (Math.abs(cpuMs - busy.cpuMs) >= IDLE_CPU_MS) busy = { at: performance.now(), cpuMs };
    else if (performance.now() - busy.at >= limitMs) return true;
  }
  return false;
}

/**
 * An early sign of a hang, good enough to stop waiting but not to end the program: it stays dormant for 0.6 seconds.
 * Resolves to `false` as soon as it does not.
 */
export async function stalls(running: RunningProgram): Promise<boolean> {
  let before: number | undefined;
  for (let look = 1; running.isRunning && (await running.isDormant()); look++) {
    before ??= (await running.cpuMs()) ?? 0;
    // It may have worked between the looks.
    if (look === STALL.looks) return Math.abs(((await running.cpuMs()) ?? 0) - before) < STALL.cpuMs;
    await settlesWithin(running.exited, STALL.everyMs);
  }
  return false;
}
