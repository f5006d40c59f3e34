/** A clock that never goes back. `performance.now()` would load `node:perf_hooks`, which slows every start. */
export function nowMs(): number {
  return process.uptime() * 1000;
}
