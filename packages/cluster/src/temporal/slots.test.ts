import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Slots } from "./slots.ts";

test("no conversation waits while a slot is free", async () => {
  const slots = new Slots(2);
  const started: string[] = [];
  const ends = ["a", "b", "shared", "shared", "last"].map((id) => {
    const { promise, resolve } = Promise.withResolvers<void>();
    void slots.run(id, () => {
      started.push(id);
      return promise;
    });
    return resolve;
  });
  for (const end of ends.slice(0, 2)) end();
  await setImmediate();
  expect(started).toEqual(["a", "b", "shared", "shared", "last"]);
});
