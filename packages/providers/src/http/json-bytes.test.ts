import { expect, test } from "vitest";
import { JsonBytes } from "./json-bytes.ts";

const pieces = Array.from({ length: 200 }, (_, index) => Buffer.from(`,"é${index}"`));

test.each([
  ["grows", [pieces.slice(0, 63), pieces.slice(0, 64), pieces.slice(0, 130), pieces]],
  ["loses its start", [pieces, pieces.slice(1), pieces.slice(65)]],
  ["has a piece replaced", [pieces, pieces.with(10, Buffer.from(',"other"')), pieces]],
])("a history that %s is sent as it is each time", (_, histories) => {
  for (const history of histories) {
    const bytes = new JsonBytes("[0", history, "]");
    const expected = `[0${history.join("")}]`;
    expect([bytes.toString(), bytes.length]).toEqual([expected, Buffer.byteLength(expected)]);
  }
});

test("a later step copies none of the full blocks again", () => {
  const [first, second] = [150, 152].map((count) => new JsonBytes("[0", pieces.slice(0, count), "]").parts);
  expect(second.map((part, index) => part === first[index])).toEqual([false, true, true, false]);
});
