import type { Validator } from "@cfworker/json-schema";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { type JsonObject, messageOf, TurnwiseError } from "@turnwise/transcript";
import type { Validation } from "@turnwise/transcript/plugin";

/** A zod schema, any other Standard Schema, or a JSON Schema. */
export type Schema = StandardSchemaV1 | JsonObject;

/** The type of a value that passed. A JSON Schema gives `Otherwise`. */
export type Infer<S, Otherwise = unknown> = S extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<S> : Otherwise;

/** The type of a value that would pass, before defaults and transforms. */
export type InferInput<S, Otherwise = unknown> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferInput<S>
  : Otherwise;

/** The form that a model is shown. */
export function toJsonSchema(schema: Schema): JsonObject {
  if (!isStandard(schema)) return schema;
  const { jsonSchema, vendor } = schema["~standard"] as StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>;
  try {
    if (!jsonSchema) throw new Error(`this version of ${vendor} has no converter`);
    const { $schema: _dialect, ...converted } = jsonSchema.input({ target: "draft-2020-12" });
    return converted;
  } catch (cause) {
    throw new TurnwiseError({
      code: "invalid-config",
      problem: `A schema cannot be written as JSON Schema (${messageOf(cause)}).`,
      remedy: "Use zod 4.2 or later with JSON types only, or give the tool an `inputSchema` as well.",
      cause,
    });
  }
}

/** Whether the schema checks more than its JSON Schema says, as zod's `refine` does. */
export function hasRefinements(schema: Schema): boolean {
  if (!isStandard(schema)) return false;
  const { jsonSchema, vendor } = schema["~standard"] as StandardSchemaV1.Props & StandardJSONSchemaV1.Props;
  // These two refuse to write such a schema as JSON Schema at all. Of other libraries we know nothing.
  if (vendor !== "zod") return vendor !== "valibot" && vendor !== "arktype";
  let found = false;
  const override = ({ zodSchema }: { zodSchema: ZodInternals }): void => {
    const { checks = [], out } = zodSchema._zod.def;
    found ||= checks.some(({ _zod }) => _zod.def.check === "custom") || (!!out && out._zod.def.type !== "transform");
  };
  jsonSchema.input({ target: "draft-2020-12", libraryOptions: { override } });
  return found;
}

interface ZodInternals {
  _zod: { def: { type: string; check?: string; checks?: ZodInternals[]; out?: ZodInternals } };
}

/** Its function reports a value that misses the schema, and does not throw for one. */
export function validatorFor(schema: Schema): (value: unknown) => Promise<Validation> {
  if (isStandard(schema)) {
    return async (value) => {
      const result = await schema["~standard"].validate(value);
      if (!result.issues) return { ok: true, value: result.value };
      return refuse(result.issues.map(({ path = [], message }) => [path.map(keyOf).join("."), message]));
    };
  }
  let validator: Validator | undefined;
  return async (value) => {
    // The validator annotates the schema that it is given, hence the copy.
    validator ??= new (await import("@cfworker/json-schema")).Validator(structuredClone(schema), "2020-12", false);
    const { valid, errors } = validator.validate(value);
    if (valid) return { ok: true, value };
    return refuse(errors.map(({ instanceLocation, error }) => [instanceLocation.slice(2).replaceAll("/", "."), error]));
  };
}

const MAX_ISSUES_SHOWN = 10;

function refuse(issues: [path: string, message: string][]): Validation {
  const lines = issues.slice(0, MAX_ISSUES_SHOWN).map(([path, message]) => (path ? `${path}: ${message}` : message));
  return { ok: false, problem: lines.join("; ") };
}

function keyOf(segment: PropertyKey | StandardSchemaV1.PathSegment): string {
  return String(typeof segment === "object" ? segment.key : segment);
}

function isStandard(schema: Schema): schema is StandardSchemaV1 {
  return "~standard" in schema;
}
