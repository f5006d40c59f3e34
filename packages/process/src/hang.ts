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
