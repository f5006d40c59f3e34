import { expect, test } from "vitest";
import { JsonBytes, lasting } from "./json-bytes.ts";

const items = Array.from({ length: 200 }, (_, index) => lasting({ text: `é${index}` }));

test.each([
  ["grows", [[], items.slice(0, 1), items.slice(0, 64), items.slice(0, 65), items.slice(0, 130), items]],
  ["loses its start", [items, items.slice(1), items.slice(65)]],
  ["has an item replaced", [items, items.with(10, { text: "other" }), items]],
])("a history that %s is sent as it is each time", (_, histories) => {
  for (const messages of histories) {
    const body = { absent: undefined, model: "m", tools: items.slice(0, 2), messages, stop: ["a"], seed: null };
    const bytes = new JsonBytes(body);
    const expected = JSON.stringify(body);
    expect([bytes.toString(), bytes.length]).toEqual([expected, Buffer.byteLength(expected)]);
  }
});

test("a later step copies none of the full blocks again", () => {
  const [first, second] = [150, 152].map((count) => new JsonBytes({ messages: items.slice(0, count) }).parts);
  expect(second.map((part, index) => part === first[index])).toEqual([false, true, true, false]);
});

test("an item that is not marked as lasting may change between requests", () => {
  const body = { tools: items.with(1, { text: "before" }) };
  expect(String(new JsonBytes(body))).toContain("before");
  body.tools[1].text = "after";
  expect(String(new JsonBytes(body))).toBe(JSON.stringify(body));
});
