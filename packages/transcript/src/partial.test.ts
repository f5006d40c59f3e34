import { expect, test } from "vitest";
import { parsePartial } from "./partial.ts";

test.each([
  ["", undefined],
  ["Let me see {", undefined],
  ["{", {}],
  ['{"a', {}],
  ['{"a":', {}],
  ['{"a":"x', { a: "x" }],
  ['{"a":12', {}],
  ['{"a":12,"b', { a: 12 }],
  ['{"a":[1,tru', { a: [1] }],
  ['{"a":{},"b":[{"c":"}', { a: {}, b: [{ c: "}" }] }],
  ['["x\\', ["x"]],
  ['["x\\u00', ["x"]],
  ['["x\\ud83d', ["x"]],
  ['["x\\ud83d\\ude00', ["x😀"]],
  ['Here:\n```json\n{"a":null}\n``', { a: null }],
  ['"half', "half"],
  ["{not json}", undefined],
])("%j reads as %j", (text, value) => {
  expect(parsePartial(text)).toEqual(value);
});

test("every cut of a document reads, and only ever grows", () => {
  const value = { 'k"{': ['a\\"\n😀', -1.5e-7, true, null, [], { x: [[{}], "],"] }], "": 0, ["__proto__"]: { y: 1 } };
  for (const text of [JSON.stringify(value), JSON.stringify(value, null, 2)]) {
    const cuts = Array.from(text.split(""), (_, index) => JSON.stringify(parsePartial(text.slice(0, index + 1))));
    expect(cuts.at(-1)).toBe(JSON.stringify(value));
    for (const cut of cuts) expect(cuts.at(-1).startsWith(cut.replace(/"?[\]}]*$/, "")), cut).toBe(true);
  }
});

test("nesting past the limit is cut there", () => {
  expect(JSON.stringify(parsePartial("[".repeat(100_000))).length).toBeLessThan(500);
});
