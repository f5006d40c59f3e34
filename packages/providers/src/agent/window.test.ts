import { expect, test, vi } from "vitest";
import { windowFrom } from "./window.ts";

test("models are listed once, only for a long history, and again after a failure", async () => {
  const list = vi.fn(async () => [
    { id: "small", contextTokens: 32_000 },
    { id: "large", contextTokens: 1_000_000, isDefault: true },
  ]);
  const windowOf = windowFrom(list);
  expect([await windowOf("small", 100), list.mock.calls.length]).toEqual([undefined, 0]);
  list.mockRejectedValueOnce(new Error("Down"));
  expect(await windowOf("small", 50_000)).toBeUndefined();
  const windows = [await windowOf("small", 50_000), await windowOf(undefined), await windowOf("other")];
  expect([windows, list.mock.calls.length]).toEqual([[16_000, 980_000, undefined], 2]);
});
