import { ToolSchema } from "@modelcontextprotocol/sdk/types.js";
import { expect, test } from "vitest";
import { z } from "zod";
import { portableSchema } from "../../packages/tools/src/mcp/portable-schema.ts";
import { toolsOf } from "../../packages/tools/src/mcp/tools.ts";
import { call } from "./support/harness.ts";
import { ODD_SCHEMAS } from "./support/odd-schemas.ts";

const server = {
  name: "s",
  call: async (_method, params) => ({ structuredContent: params.arguments }),
  resources: async () => [],
};

/** The strictest of the services' rules, together. */
const type = z.enum(["string", "number", "integer", "boolean", "object", "array", "null"]);
const Portable = z.lazy(() =>
  z
    .strictObject({
      type: type.or(z.array(type)),
      description: z.string(),
      minimum: z.number(),
      properties: z.record(z.string().regex(/^[\w.-]{1,64}$/), Portable),
      required: z.array(z.string()),
      items: Portable,
      anyOf: z.array(Portable),
    })
    .partial()
    .refine(({ type, items }) => type !== "array" || items)
    .refine(({ required = [], properties = {} }) => required.every((name) => name in properties)),
);

test.each(Object.entries(ODD_SCHEMAS))("%s is mended, and can be called", async (name, [inputSchema, input]) => {
  const entry = { name, inputSchema, description: 1, outputSchema: { $ref: "#/gone" }, annotations: "none" };
  const { tools, skipped } = toolsOf(server, [entry], false);
  expect(skipped).toEqual([]);
  const [tool] = tools;
  expect(ToolSchema.safeParse(tool).error).toBeUndefined();
  expect(Portable.safeParse(tool.inputSchema).error).toBeUndefined();
  expect(tool.inputSchema).not.toHaveProperty("anyOf");
  expect(JSON.parse((await call(tools, tool.name, input)).output)).toEqual(input);
});

test("a renamed property reaches the server under its own name", async () => {
  const { tools } = toolsOf(server, [{ name: "a", inputSchema: ODD_SCHEMAS.keys[0] }], false);
  const properties = tools[0].inputSchema.properties as Record<string, { properties: object }>;
  const [tags, filter] = Object.keys(properties);
  const [size] = Object.keys(properties[filter].properties);
  const { output } = await call(tools, "s__a", { [tags]: "x", [filter]: { [size]: "y" } });
  expect(JSON.parse(output)).toEqual({ "tags[]": "x", $filter: { "größe <": "y" } });
  expect((await call(tools, "s__a", { [tags]: 1 })).status).toBe("failed");
});

test("an ordinary schema stays as it is", () => {
  const a = { type: "string", description: "A", enum: ["x"], default: "x", pattern: "^(?:x)$", maxLength: 1 };
  const schema = { type: "object", properties: { a }, required: ["a"], additionalProperties: false };
  expect(portableSchema(schema).schema).toEqual(schema);
});

test("references that multiply are cut short", () => {
  const level = (n: number) => ({
    properties: Object.fromEntries([..."abcdefgh"].map((key) => [key, { $ref: `#/$defs/${n + 1}` }])),
  });
  const $defs = Object.fromEntries(Array.from({ length: 30 }, (_, n) => [n, level(n)]));
  expect(JSON.stringify(portableSchema({ ...level(0), $defs }).schema).length).toBeLessThan(100_000);
});

test("what cannot be a tool hides no other", () => {
  const entries = [null, { name: 1 }, { name: "text", inputSchema: { type: "string" } }, { name: "good" }];
  const { tools, skipped } = toolsOf(server, entries, false);
  expect([tools.map(({ name }) => name), skipped.length]).toEqual([["s__good"], 3]);
});
