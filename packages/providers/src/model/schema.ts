import type { JsonObject } from "@turnwise/transcript";
import { isObject, listOf, objectOf } from "./json.ts";

/** Vendors want a tool's schema to say that it is an object, and some want `properties` even when there are none. */
export function parametersOf({ $schema: _, ...schema }: JsonObject): JsonObject & { type: "object" } {
  return { properties: {}, ...schema, type: "object" };
}

const strictKeywords = new Set(
  "$schema $defs $ref type title description enum const properties required additionalProperties items anyOf".split(
    " ",
  ),
);

/**
 * Whether the vendors' strict modes all take this schema: closed objects with every property required, and no keyword
 * that one of them refuses. Core validates the answer either way.
 */
export function isStrict(schema: JsonObject): boolean {
  return schema.type === "object" && isStrictNode(schema);
}

function isStrictNode(node: unknown): boolean {
  if (!isObject(node) || !Object.keys(node).every((keyword) => strictKeywords.has(keyword))) return false;
  if (!node.type && !node.anyOf && !node.$ref) return false;
  const properties = objectOf(node.properties);
  if ([node.type].flat().includes("object")) {
    const required = listOf(node.required);
    if (node.additionalProperties !== false || Object.keys(properties).some((name) => !required.includes(name))) {
      return false;
    }
  }
  const children = [...Object.values(properties), ...Object.values(objectOf(node.$defs)), ...listOf(node.anyOf)];
  return children.every(isStrictNode) && (node.type !== "array" || isStrictNode(node.items));
}
