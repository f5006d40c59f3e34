import { PerformanceObserver } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { verdict } from "./figures.ts";

const TARGET_MS = 20;

interface Span {
  start: number;
  ms: number;
}

function threadCpuMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

/**
 * Prints the longest gap between two ticks of a 1 ms timer while `work` runs, and what filled it. What was neither
 * code nor the collector was spent waiting for the disk or for a core. `skip` leaves out the gap that it is called in.
 */
export async function reportStall<Value>(name: string, work: (skip: () => void) => Promise<Value>): Promise<Value> {
  const gaps: (Span & { cpuMs: number })[] = [];
  const collections: Span[] = [];
  const observer = new PerformanceObserver((list) => {
    for (const { startTime, duration } of list.getEntries())
      if (duration > 1) collections.push({ start: startTime, ms: duration });
  });
  observer.observe({ entryTypes: ["gc"] });
  let [start, cpu] = [0, 0];
  const restart = (): void => {
    [start, cpu] = [performance.now(), threadCpuMs()];
  };
  restart();
  const began = start;
  const timer = setInterval(() => {
    const ms = performance.now() - start;
    if (ms > TARGET_MS / 2 || ms > (gaps.at(-1)?.ms ?? 0)) gaps.push({ start, ms, cpuMs: threadCpuMs() - cpu });
    restart();
  }, 1);
  const value = await work(restart);
  const elapsed = performance.now() - began;
  await sleep(5);
  clearInterval(timer);
  observer.disconnect();

  const parts = gaps.map(({ start, ms, cpuMs }) => {
    const inside = collections.filter((each) => each.start >= start && each.start < start + ms);
    const collecting = inside.reduce((sum, each) => sum + each.ms, 0);
    return { ms, collecting, code: Math.max(0, Math.min(cpuMs, ms) - collecting) };
  });
  const longest = parts.reduce((a, b) => (b.ms > a.ms ? b : a));
  const code = parts.reduce((most, each) => Math.max(most, each.code), 0);
  console.log(
    `${name} (${elapsed.toFixed(0)} ms): longest stall ${longest.ms.toFixed(1)} ms, ` +
      `${longest.collecting.toFixed(1)} of it collecting garbage (target: at most ${TARGET_MS} ms, ` +
      `${verdict(longest.ms <= TARGET_MS)}); most code in one go ${code.toFixed(1)} ms`,
  );
  return value;
}
