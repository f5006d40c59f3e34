import type { JsonObject } from "@turnwise/transcript";
import { defined, isObject, listOf, objectOf, textOf } from "./json.ts";

type ToolParameters = JsonObject & { type: "object" };

const sendable = new WeakMap<JsonObject, ToolParameters>();

/**
 * A tool's schema as every vendor takes it, since one that is refused fails the whole request: an object with
 * `properties`, no union at its root, `items` on each array, and no pattern that OpenAI cannot compile. The gate still
 * validates against the original.
 */
export function parametersOf(original: JsonObject): ToolParameters {
  let parameters = sendable.get(original);
  if (parameters) return parameters;
  const { $schema: _, anyOf, oneOf, allOf, ...schema } = mended(original) as JsonObject;
  parameters = { properties: {}, ...schema, type: "object" };
  if (anyOf || oneOf || allOf) {
    const branches = [anyOf, oneOf, allOf].flatMap(listOf).map((branch) => objectOf(objectOf(branch).properties));
    const names = new Set(branches.flatMap((properties) => Object.keys(properties)));
    // Branches may disagree about a property, so it is only named here, and described in words.
    parameters.properties = {
      ...Object.fromEntries([...names].map((name) => [name, {}])),
      ...objectOf(schema.properties),
    };
    const rule = `The input must also fit ${JSON.stringify({ anyOf, oneOf, allOf })}`;
    parameters.description = `${textOf(schema.description)} ${rule}`.trim();
  }
  sendable.set(original, parameters);
  return parameters;
}

function mended(node: unknown): unknown {
  if (Array.isArray(node)) return node.map(mended);
  if (!isObject(node)) return node;
  const each = (value: JsonObject, change: (field: unknown, key: string) => unknown): JsonObject =>
    Object.fromEntries(Object.entries(value).map(([key, field]) => [key, change(field, key)]));
  const copy = each(node, (field, key) => {
    if (/^(properties|patternProperties|\$defs|definitions)$/.test(key)) return each(objectOf(field), mended);
    return /^(items|prefixItems|additionalProperties|(any|one|all)Of)$/.test(key) ? mended(field) : field;
  });
  if (!isPortable(copy.pattern)) {
    copy.description = `${textOf(copy.description)} (pattern: ${JSON.stringify(copy.pattern)})`.trim();
    delete copy.pattern;
  }
  return [node.type].flat().includes("array") ? { ...copy, items: copy.items ?? {} } : copy;
}

/** An answer's schema as OpenAI and its imitators take it: enforced if it has a strict form, and advisory if not. */
export function answerFormat(output: JsonObject): JsonObject {
  const strict = strictForm(output, "openai");
  return { name: "answer", schema: strict ?? output, strict: strict !== undefined };
}

const bounds = /^((exclusive)?m(in|ax)imum|m(in|ax)(Length|Items)|multipleOf|pattern|format|default)$/i;
/** The bounds and formats that OpenAI enforces. */
const openaiBounds = /^((exclusive)?m(in|ax)imum|m(in|ax)(Length|Items)|multipleOf|pattern)$/i;
const openaiFormats = /^(date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid)$/;
const shape = /^(type|title|description|enum|const|required)$/;

/**
 * The schema as a vendor can enforce it, with its objects closed, or nothing if it cannot be put that way. OpenAI
 * wants every property required, and takes most bounds. Anthropic takes optional ones but no bounds. A bound that
 * is not taken becomes words. Core validates the answer against the original.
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

    const isEnforced = ([keyword, value]: [string, unknown]): boolean =>
      shape.test(keyword) || (vendor === "openai" && isOpenaiBound(keyword, value));
    const unenforced = Object.entries(rest).filter((entry) => !isEnforced(entry));
    if (unenforced.some(([keyword]) => !bounds.test(keyword))) isPossible = false;
    const inWords = unenforced.map(([keyword, value]) => `(${keyword}: ${JSON.stringify(value)})`);
    return defined({
      ...Object.fromEntries(Object.entries(rest).filter(isEnforced)),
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

function isOpenaiBound(keyword: string, value: unknown): boolean {
  if (keyword === "format") return openaiFormats.test(textOf(value));
  return openaiBounds.test(keyword) && isPortable(value);
}

/** OpenAI refuses lookaround, which Zod's email pattern has, and backreferences and Unicode properties too. */
function isPortable(pattern: unknown): boolean {
  return !/\(\?<?[=!]|\\([1-9]|k<|[pP]\{)/.test(textOf(pattern));
}
