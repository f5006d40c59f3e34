/**
 * A service refuses a whole request for one tool's schema, and each has its own rules. So a server's schema is
 * rewritten with only what all of them take. The server still checks each call against its own.
 */
import { unescape as decodePercents } from "node:querystring";
import type { JsonObject } from "@turnwise/transcript";
import { entriesIn, field, isObject, listOf } from "./json.ts";
import { propertyName } from "./names.ts";

interface PortableSchema {
  schema: JsonObject;
  /** Gives the arguments with the property names that the server knows. */
  restoreNames(input: unknown): unknown;
}

const MAX_DEPTH = 16;
/** References are written out in place, which can multiply a schema's size. Past this they stand for any value. */
const MAX_INLINED_CHARACTERS = 50_000;
const MAX_CHARACTERS = 200_000;

const TYPES = ["string", "number", "integer", "boolean", "object", "array", "null"];
const TYPE_ALIASES = new Map(
  Object.entries({ str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", list: "array" }),
);

const isText = (value: unknown): boolean => typeof value === "string";
const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;

/** The keywords that are copied, each with the test that its value has to pass. */
const PLAIN_KEYWORDS: Record<string, (value: unknown) => boolean> = {
  title: isText,
  format: isText,
  default: (value) => value !== undefined,
  const: (value) => value !== undefined,
  enum: (value) => listOf(value).length > 0,
  minimum: Number.isFinite,
  maximum: Number.isFinite,
  exclusiveMinimum: Number.isFinite,
  exclusiveMaximum: Number.isFinite,
  multipleOf: (value) => Number.isFinite(value) && (value as number) > 0,
  minLength: isCount,
  maxLength: isCount,
  minItems: isCount,
  maxItems: isCount,
  uniqueItems: (value) => value === true,
  pattern: isPortablePattern,
};

/** What it throws is a clause that says why the tool cannot be offered. */
export function portableSchema(original: unknown): PortableSchema {
  const rewriter = new Rewriter(original);
  const schema = asRoot(rewriter.rewrite(original, 0, []));
  if (JSON.stringify(schema).length > MAX_CHARACTERS) throw new Error("its inputSchema is over 200,000 characters");
  const { realNames } = rewriter;
  function restoreNames(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(restoreNames);
    if (!isObject(value)) return value;
    return Object.fromEntries(entriesIn(value).map(([key, inner]) => [realNames.get(key) ?? key, restoreNames(inner)]));
  }
  return { schema, restoreNames: realNames.size > 0 ? restoreNames : (input) => input };
}

class Rewriter {
  /** By the name that a model sees. */
  readonly realNames = new Map<string, string>();
  readonly #root: unknown;
  #inlinedCharacters = 0;

  constructor(root: unknown) {
    this.#root = root;
  }

  /** `followed` holds the references that led here. */
  rewrite(node: unknown, depth: number, followed: string[]): JsonObject {
    if (typeof node === "string") return this.rewrite({ type: node }, depth, followed);
    if (!isObject(node) || depth > MAX_DEPTH) return {};
    if (typeof node.$ref === "string") {
      const { $ref, ...beside } = node;
      const target = followed.includes($ref) || followed.length > MAX_DEPTH ? {} : this.#inlined($ref);
      const both = { ...target, ...beside };
      if (target.properties && beside.properties) both.properties = { ...target.properties, ...beside.properties };
      return this.rewrite(both, depth, [...followed, $ref]);
    }

    const inner = (child: unknown): JsonObject => this.rewrite(child, depth + 1, followed);
    const types = typesOf(node);
    const schema: JsonObject = types.length > 0 ? { type: types.length === 1 ? types[0] : types } : {};
    for (const [key, fits] of Object.entries(PLAIN_KEYWORDS)) if (fits(node[key])) schema[key] = node[key];
    const pattern = isText(node.pattern) && !schema.pattern ? `It must match ${node.pattern}` : "";
    const description = withSentence(node.description, pattern);
    if (description) schema.description = description;

    // Once loosened, more than one branch of a `oneOf` may fit.
    const [choices, parts] = [listOf(node.anyOf ?? node.oneOf), listOf(node.allOf)];
    if (choices.length > 0) schema.anyOf = choices.map(inner);
    if (parts.length > 0) schema.allOf = parts.map(inner);
    if (types.includes("array") || node.items) {
      const kinds = [node.prefixItems, node.items].flat().filter(isObject).map(inner);
      schema.items = kinds.length > 1 ? { anyOf: kinds } : (kinds[0] ?? {});
    }
    return { ...schema, ...this.#propertiesOf(node, inner) };
  }

  #propertiesOf(node: JsonObject, inner: (child: unknown) => JsonObject): JsonObject {
    const given = new Map(entriesIn(node.properties).filter(([, child]) => child !== false));
    // An early draft of JSON Schema put `required: true` in the property itself.
    const marked = [...given].flatMap(([name, child]) => (field(child, "required") === true ? [name] : []));
    const required = new Set([...listOf(node.required).filter((name) => typeof name === "string"), ...marked]);
    const properties = [...new Set([...given.keys(), ...required])].map((name) => {
      const [shown, schema] = [propertyName(name), inner(given.get(name))];
      if (shown === name) return [name, schema];
      this.realNames.set(shown, name);
      return [
        shown,
        { ...schema, description: withSentence(schema.description, `Stands for ${JSON.stringify(name)}.`) },
      ];
    });
    const others = node.patternProperties ? undefined : node.additionalProperties;
    return {
      ...((properties.length > 0 || isObject(node.properties)) && { properties: Object.fromEntries(properties) }),
      ...(required.size > 0 && { required: [...required].map(propertyName) }),
      ...(typeof others === "boolean" && { additionalProperties: others }),
      ...(isObject(others) && { additionalProperties: inner(others) }),
    };
  }

  /** What a reference within the schema points to. Any other stands for any value. */
  #inlined(reference: string): JsonObject {
    if (!/^#(\/|$)/.test(reference) || this.#inlinedCharacters > MAX_INLINED_CHARACTERS) return {};
    const keys = reference
      .split("/")
      .slice(1)
      .map((key) => decodePercents(key).replaceAll("~1", "/").replaceAll("~0", "~"));
    const target = keys.reduce((outer, key) => (outer as JsonObject | undefined)?.[key], this.#root);
    if (!isObject(target)) return {};
    this.#inlinedCharacters += JSON.stringify(target).length;
    return target;
  }
}

/** Services take only a plain object at the top, so the properties of its branches are gathered there. */
function asRoot(schema: JsonObject): JsonObject {
  if (schema.type !== undefined && ![schema.type].flat().includes("object")) {
    throw new Error("its inputSchema does not describe an object");
  }
  const parts = listOf(schema.allOf).filter(isObject).map(asRoot);
  const choices = listOf(schema.anyOf)
    .filter(isObject)
    .filter(({ type = "object" }) => [type].flat().includes("object"))
    .map(asRoot);
  const properties = new Map<string, unknown[]>();
  for (const [name, property] of choices.flatMap((choice) => entriesIn(choice.properties))) {
    properties.set(name, [...(properties.get(name) ?? []), property]);
  }
  const gathered = new Map([...properties].map(([name, forms]) => [name, anyOf(forms)]));
  for (const [name, property] of [...parts, schema].flatMap((part) => entriesIn(part.properties))) {
    gathered.set(name, { ...(gathered.get(name) as JsonObject), ...(property as JsonObject) });
  }
  const required = [...new Set([schema, ...parts].flatMap((part) => listOf(part.required)))];
  const rule = choices.length > 0 ? `The input must also fit one of ${JSON.stringify(schema.anyOf)}` : "";
  const description = withSentence([schema, ...parts].flatMap((part) => part.description ?? []).join(" "), rule);
  return {
    type: "object",
    ...(description && { description }),
    properties: Object.fromEntries(gathered),
    ...(required.length > 0 && { required }),
    ...(schema.additionalProperties !== undefined && { additionalProperties: schema.additionalProperties }),
  };
}

function anyOf(forms: unknown[]): unknown {
  const distinct = [...new Map(forms.map((form) => [JSON.stringify(form), form])).values()];
  return distinct.length === 1 ? distinct[0] : { anyOf: distinct };
}

/** Empty if any value will do, or if a type has a name that we do not know. */
function typesOf({ type, nullable }: JsonObject): string[] {
  if (type === undefined) return [];
  const given = [type, nullable === true ? "null" : []].flat().map((name) => String(name).toLowerCase());
  const types = [...new Set(given.map((name) => TYPE_ALIASES.get(name) ?? name))];
  return types.every((name) => TYPES.includes(name)) ? types : [];
}

/** Services compile patterns with engines of their own. Lookarounds, names, backreferences and `\p` fail in some. */
function isPortablePattern(pattern: unknown): boolean {
  if (typeof pattern !== "string" || /\(\?[^:]|\\[pPku\d]|\[\^?\]/.test(pattern)) return false;
  try {
    return Boolean(new RegExp(pattern, "u"));
  } catch {
    return false;
  }
}

function withSentence(description: unknown, sentence: string): string {
  return `${isText(description) ? description : ""} ${sentence}`.trim().toWellFormed();
}
