import { setImmediate } from "node:timers/promises";
import { nowMs } from "./clock.ts";

/** How long a piece of work may keep the event loop before it lets others run. */
export const SLICE_MS = 4;

/** Returns a function to await between the steps of long work. It yields only once a slice is used up. */
export function pacer(): () => Promise<void> | undefined {
  let deadline = nowMs() + SLICE_MS;
  return () => {
    if (nowMs() < deadline) return undefined;
    return setImmediate().then(() => {
      deadline = nowMs() + SLICE_MS;
    });
  };
}

/** Calls `visit` on one item after another, and waits for it if it returns a promise. The event loop turns meanwhile. */
export async function eachPaced<Item>(items: Iterable<Item>, visit: (item: Item) => unknown): Promise<void> {
  const pace = pacer();
  for (const item of items) {
    const visiting = visit(item);
    if (visiting instanceof Promise) await visiting;
    const pause = pace();
    if (pause) await pause;
  }
}

export async function filterPaced<Item>(items: Iterable<Item>, keeps: (item: Item) => boolean): Promise<Item[]> {
  const kept: Item[] = [];
  await eachPaced(items, (item) => keeps(item) && kept.push(item));
  return kept;
}
