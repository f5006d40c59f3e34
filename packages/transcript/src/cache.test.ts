import { expect, test } from "vitest";
import { BoundedCache, bytesOf } from "./cache.ts";

test("makes room by dropping what was used longest ago, and keeps nothing larger than itself", () => {
  const cache = new BoundedCache<string>(7000);
  for (const key of ["a", "b", "c", "c"]) cache.set(key, key.repeat(1000));
  cache.get("a");
  cache.set("d", "d".repeat(1000));
  expect([...cache.keys()]).toEqual(["c", "a", "d"]);
  cache.set("a", "a".repeat(10_000));
  expect([...cache.keys()]).toEqual(["c", "d"]);
});

test("weighs text and bytes at any depth", () => {
  let nested: unknown = ["x".repeat(1e6), new Uint8Array(1e6)];
  for (let depth = 0; depth < 20_000; depth++) nested = { nested };
  expect(bytesOf(nested)).toBeGreaterThan(3e6);
  expect(bytesOf(nested)).toBeLessThan(5e6);
});
