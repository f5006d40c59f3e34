import { setTimeout as sleep } from "node:timers/promises";
import { untilAborted } from "@turnwise/tools/gate";

export function endsWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  const timer = new AbortController();
  return Promise.race([work.then(() => true), sleep(ms, false, { signal: timer.signal })]).finally(() => timer.abort());
}

/** Waits for `work`. Once `signal` has aborted, it waits `graceMs` more, and then rejects with the signal's reason. */
export async function withGrace<Value>(signal: AbortSignal, graceMs: number, work: Promise<Value>): Promise<Value> {
  try {
    return await untilAborted(signal, work);
  } catch (error) {
    if (signal.aborted && (await endsWithin(work, graceMs))) return work;
    throw error;
  }
}
