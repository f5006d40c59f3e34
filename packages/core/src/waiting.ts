import { setTimeout as sleep } from "node:timers/promises";

export function endsWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  const timer = new AbortController();
  return Promise.race([work.then(() => true), sleep(ms, false, { signal: timer.signal })]).finally(() => timer.abort());
}

/** A signal that aborts some time after this one. */
export function delayed(signal: AbortSignal, ms: number): AbortSignal {
  const late = new AbortController();
  const start = (): void => void setTimeout(() => late.abort(signal.reason), ms);
  if (signal.aborted) start();
  else signal.addEventListener("abort", start);
  return late.signal;
}
