import { expect, test } from "vitest";
import { strictForm } from "./schema.ts";

const object = (a: unknown, more = {}) => ({ type: "object", properties: { a }, required: ["a"], ...more });
const closed = (a: unknown, more = {}) => object(a, { additionalProperties: false, ...more });
const text = { type: "string" };
const listOf = (items: object) => ({ type: "array", items });

test.each<[string, Record<string, unknown>, object | undefined, object | undefined]>([
  [
    "closes objects",
    object(listOf(object(text)), { $schema: "x" }),
    closed(listOf(closed(text))),
    closed(listOf(closed(text))),
  ],
  [
    "looks into unions",
    object({ anyOf: [object(text)] }),
    closed({ anyOf: [closed(text)] }),
    closed({ anyOf: [closed(text)] }),
  ],
  ["has an optional property", object(text, { required: [] }), undefined, closed(text, { required: [] })],
  [
    "has a bound",
    object({ ...text, minLength: 2 }),
    closed({ ...text, minLength: 2 }),
    closed({ ...text, description: "(minLength: 2)" }),
  ],
  [
    "has a format, and a pattern that looks ahead",
    object({ ...text, format: "email", pattern: "^(?!a)" }),
    closed({ ...text, format: "email", description: '(pattern: "^(?!a)")' }),
    closed({ ...text, description: '(format: "email") (pattern: "^(?!a)")' }),
  ],
  ["has a record", object({ type: "object", additionalProperties: text }), undefined, undefined],
  ["has any value", object({}), undefined, undefined],
  ["refers to itself", object({ $ref: "#" }), undefined, undefined],
  ["is a list", listOf(text), undefined, undefined],
])("the strict form of a schema that %s", (_, schema, forOpenai, forAnthropic) => {
  expect([strictForm(schema, "openai"), strictForm(schema, "anthropic")]).toEqual([forOpenai, forAnthropic]);
});
