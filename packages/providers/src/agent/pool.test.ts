import { expect, test, vi } from "vitest";
import { Pool } from "./pool.ts";

function fakeProcess() {
  const process = { closed: false, close: async () => void Object.assign(process, { closed: true }) };
  return process;
}

test("shares by key, and ends a process with its last user", async () => {
  const pool = new Pool(async () => fakeProcess());
  const leases = await Promise.all([{}, {}, { key: "b" }, { alone: true }].map((wish) => pool.acquire(wish)));
  const closed = () => leases.map(({ value }) => value.closed);
  await leases[0]?.release();
  await leases[0]?.release();
  expect(closed()).toEqual([false, false, false, false]);
  await leases[1]?.release();
  // A user who comes straight after gets the same one.
  expect(await pool.use(async (process) => process)).toBe(leases[0]?.value);
  await vi.waitUntil(() => leases[0]?.value.closed, 30_000);
  expect(closed()).toEqual([true, true, false, false]);
  await pool.close();
  expect(closed()).toEqual([true, true, true, true]);
});

test("starts again after a crash or a failed start", async () => {
  let starts = 0;
  const pool = new Pool(async () => (++starts === 1 ? Promise.reject(new Error("No.")) : fakeProcess()));
  await expect(pool.acquire()).rejects.toThrow("No.");
  const crashed = await pool.acquire();
  crashed.value.closed = true;
  const next = await pool.acquire();
  await crashed.release();
  expect(next.value.closed).toBe(false);
  expect((await pool.acquire()).value).toBe(next.value);
});

test("gives up a start that nobody waits for", async () => {
  const pool = new Pool(
    (signal) => new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason))),
  );
  const waiter = new AbortController();
  const waiting = pool.acquire({ signal: waiter.signal });
  waiter.abort();
  await expect(waiting).rejects.toThrow(/abort/);
});
