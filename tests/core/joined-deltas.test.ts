import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { JoinedDeltas } from "../../packages/core/src/turn/joined-deltas.ts";

const say = (text) => ({ type: "content.delta", text }) as const;
const think = (text) => ({ type: "reasoning.delta", text }) as const;
const argue = (index, text) => ({ type: "call.delta", index, name: "note", text }) as const;

test("the first delta of a tick passes at once, and the rest as one at its end", async () => {
  const seen = [];
  const joined = new JoinedDeltas((event) => seen.push(event));
  for (const text of "abc") joined.add(say(text));
  expect(seen).toEqual([say("a")]);
  await setImmediate();
  joined.add(say("d"));
  expect(seen).toEqual([say("a"), say("bc"), say("d")]);
});

test("text, reasoning and each call stay apart, and in order with other events", () => {
  const seen = [];
  const joined = new JoinedDeltas((event) => seen.push(event));
  const pause = { type: "content.break" } as const;
  const events = [think("a"), think("b"), say(""), say("c"), say("d"), pause, say("e")];
  events.push(argue(0, ""), argue(0, "{"), argue(0, "}"), argue(1, "{"), argue(1, "}"), argue(0, " "));
  for (const event of events) joined.add(event);
  joined.flush();
  expect(seen).toEqual(events);
});

test("a failure at the end of a tick is thrown to the model at its next event", async () => {
  const failure = new RangeError("Too long");
  const joined = new JoinedDeltas(({ text }) => {
    if (text === "b") throw failure;
  });
  for (const text of "ab") joined.add(say(text));
  await setImmediate();
  expect(() => joined.add(say("c"))).toThrow(failure);
  expect(() => joined.flush()).toThrow(failure);
});
