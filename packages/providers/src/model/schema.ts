import type { JsonObject } from "@turnwise/transcript";
import { defined, isObject, listOf, objectOf, textOf } from "./json.ts";

/** Vendors want a tool's schema to say that it is an object, and some want `properties` even when there are none. */
export function parametersOf({ $schema: _, ...schema }: JsonObject): JsonObject & { type: "object" } {
  return { properties: {}, ...schema, type: "object" };
}

/** An answer's schema as OpenAI and its imitators take it: enforced if it has a strict form, and advisory if not. */
export function answerFormat(output: JsonObject): JsonObject {
  const strict = strictForm(output, "openai");
  return { name: "answer", schema: strict ?? output, strict: strict !== undefined };
}

const bounds = /^((exclusive)?m(in|ax)imum|m(in|ax)(Length|Items)|multipleOf|pattern|format|default)$/i;
const shape = /^(type|title|description|enum|const|required)$/;

/**
 * The schema as a vendor can enforce it, with its objects closed, or nothing if it cannot be put that way. OpenAI
 * wants every property required. Anthropic takes optional ones but no bounds, so those become words. Core validates
 * the answer against the original.
 */
export function strictForm(schema: JsonObject, vendor: "openai" | "anthropic"): JsonObject | undefined {
  let isPossible = schema.type === "object";

  function convert(node: unknown): JsonObject {
    const { $schema: _, properties, additionalProperties, items, anyOf, ...rest } = objectOf(node);
    const types = [rest.type].flat();
    const names = Object.keys(objectOf(properties));
    const isOpen = additionalProperties === undefined ? !isObject(properties) : additionalProperties !== false;
    const hasOptional = names.some((name) => !listOf(rest.required).includes(name));
    if (!rest.type && !anyOf) isPossible = false;
    if (types.includes("object") && (isOpen || (hasOptional && vendor === "openai"))) isPossible = false;

    const unenforced = Object.entries(rest).filter(([keyword]) => !shape.test(keyword));
    if (unenforced.some(([keyword]) => vendor === "openai" || !bounds.test(keyword))) isPossible = false;
    const inWords = unenforced.map(([keyword, value]) => `(${keyword}: ${JSON.stringify(value)})`);
    return defined({
      ...Object.fromEntries(Object.entries(rest).filter(([keyword]) => shape.test(keyword))),
      description: [textOf(rest.description), ...inWords].join(" ").trim() || undefined,
      items: types.includes("array") ? convert(items) : undefined,
      anyOf: anyOf ? listOf(anyOf).map(convert) : undefined,
      ...(types.includes("object") && {
        properties: Object.fromEntries(names.map((name) => [name, convert(objectOf(properties)[name])])),
        additionalProperties: false,
      }),
    });
  }

  const converted = convert(schema);
  return isPossible ? converted : undefined;
}
