const text = { type: "string" };
const object = (properties: unknown, more = {}) => ({ type: "object", properties, ...more });

/** Schemas that servers really send, each with arguments that must reach the server. */
export const ODD_SCHEMAS: Record<string, [schema: unknown, input: object]> = {
  keys: [object({ "tags[]": text, $filter: object({ "größe <": text }), ["k".repeat(70)]: text }), {}],
  absent: [undefined, {}],
  php: [object([]), {}],
  nullable_root: [{ type: ["object", "null"], properties: { a: text } }, { a: "x" }],
  root_reference: [
    { $ref: "#/definitions/A", definitions: { A: object({ a: text }, { required: ["a"] }) } },
    { a: "x" },
  ],
  root_union: [
    {
      oneOf: [object({ a: text }, { required: ["a"] }), { $ref: "#/$defs/B" }],
      $defs: { B: object({ a: { type: "number" } }) },
    },
    { a: 1 },
  ],
  root_parts: [
    { allOf: [object({ a: text }), object({ b: text })], not: {}, enum: [{}] },
    { a: "x", b: "y" },
  ],
  lost_references: [
    object({ a: { $ref: "#/$defs/Gone" }, b: { $ref: "other.json#/B" }, c: { $ref: "#/%" } }),
    { a: 1, b: "x" },
  ],
  recursive: [
    object({ name: text, children: { type: "array", items: { $ref: "#" } } }),
    { children: [{ children: [{ name: "x" }] }] },
  ],
  old_drafts: [
    object(
      {
        a: { type: "number", minimum: 0, exclusiveMinimum: true, required: true },
        b: { type: "array", items: [text, { type: "integer" }] },
      },
      { $schema: "http://json-schema.org/draft-04/schema#", id: "old", required: null },
    ),
    { a: 1, b: ["x", 2] },
  ],
  loose_values: [
    object(
      {
        a: { type: "int" },
        b: { type: "any", enum: [] },
        c: true,
        d: "string",
        e: { type: "array" },
        f: null,
        g: { description: 1, maxLength: "9" },
      },
      { required: ["h", "h"] },
    ),
    { a: 1, b: [], e: [1], h: 1 },
  ],
  patterns: [
    object({ a: { ...text, pattern: "(?P<a>x)" }, b: { ...text, pattern: "^(?!_)\\p{L}+$" } }),
    { a: "x", b: "é" },
  ],
};
