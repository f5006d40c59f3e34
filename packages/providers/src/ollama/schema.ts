import type { JsonObject } from "@turnwise/transcript";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import { paragraphs } from "../http/history.ts";
import { listOf, objectOf, textOf } from "../http/json.ts";
import { parametersOf } from "../http/schema.ts";

/** References may multiply each other, so only this many are written out for one tool. */
const maxInlined = 200;

/**
 * A tool in the little of JSON Schema that Ollama's server keeps. It drops `$ref`, `oneOf`, `allOf`, `const` and the
 * root's description, and refuses a property that is `true`. The gate still validates against the original.
 */
export function ollamaTool({ name, description, inputSchema }: ToolSchema): JsonObject {
  const { description: rule, $defs: _defs, definitions: _definitions, ...root } = parametersOf(inputSchema);
  let inlined = 0;

  /** `within` lists the references that are being written out, so that a recursive one ends. */
  function convert(node: unknown, within: string[]): JsonObject {
    const { $ref, allOf, oneOf, anyOf = oneOf, const: only, properties, items, ...kept } = objectOf(node);
    const inner = (child: unknown): JsonObject => convert(child, within);
    const schema: JsonObject = {};
    if (typeof $ref === "string") {
      const target = resolve(inputSchema, $ref);
      const isCutOff = within.includes($ref) || ++inlined > maxInlined;
      Object.assign(schema, isCutOff ? { type: target.type } : convert(target, [...within, $ref]));
    }
    const own = Object.entries(objectOf(properties)).filter(([, property]) => property !== false);
    if (properties) kept.properties = Object.fromEntries(own.map(([key, property]) => [key, inner(property)]));
    for (const part of [...listOf(allOf).map(inner), kept]) {
      const joined = {
        ...(part.properties !== undefined && {
          properties: { ...objectOf(schema.properties), ...objectOf(part.properties) },
        }),
        ...(part.required !== undefined && { required: [...listOf(schema.required), ...listOf(part.required)] }),
      };
      Object.assign(schema, part, joined);
    }
    if (only !== undefined) schema.enum = [only];
    if (anyOf) schema.anyOf = listOf(anyOf).map(inner);
    if (items !== undefined) schema.items = Array.isArray(items) ? items.map(inner) : inner(items);
    return schema;
  }

  const parameters = convert(root, ["#"]);
  return { type: "function", function: { name, description: paragraphs([description, textOf(rule)]), parameters } };
}

function resolve(root: JsonObject, reference: string): JsonObject {
  if (!reference.startsWith("#")) return {};
  const keys = reference.split("/").slice(1);
  return objectOf(
    keys.reduce<unknown>(
      (node, key) => Reflect.get(Object(node), key.replaceAll("~1", "/").replaceAll("~0", "~")),
      root,
    ),
  );
}
