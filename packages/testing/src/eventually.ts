import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

/** Asks until `probe` gives something truthy. `what` completes "Gave up waiting until". */
export async function eventually<Value>(
  what: string,
  probe: () => Value | Promise<Value>,
  limitMs = 20_000,
): Promise<NonNullable<Value>> {
  const deadline = Date.now() + limitMs;
  for (let waitMs = 2; ; waitMs = Math.min(waitMs * 2, 200)) {
    const value = await probe();
    if (value) return value;
    assert.ok(Date.now() < deadline, `Gave up waiting until ${what}.`);
    await sleep(waitMs);
  }
}
