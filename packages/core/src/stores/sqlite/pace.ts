import { setImmediate } from "node:timers/promises";

/** How long a piece of work may keep the event loop before it lets others run. */
export const SLICE_MS = 4;

/** Returns a function to await between the steps of long work. It yields only once a slice is used up. */
export function pacer(): () => Promise<void> | undefined {
  let deadline = performance.now() + SLICE_MS;
  return () => {
    if (performance.now() < deadline) return undefined;
    return setImmediate().then(() => {
      deadline = performance.now() + SLICE_MS;
    });
  };
}
