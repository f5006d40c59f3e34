import type { JsonObject } from "@turnwise/transcript";

/** Vendors' replies are read field by field through these, so that a missing or odd field breaks nothing. */
const nothing: JsonObject = Object.freeze({});
const none: readonly unknown[] = Object.freeze([]);

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function objectOf(value: unknown): JsonObject {
  return isObject(value) ? value : nothing;
}

export function listOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : none;
}

export function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

export function numberOf(value: unknown): number | undefined {
  return typeof value === "number" && value >= 0 ? value : undefined;
}

/** Gives `undefined` for what is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Replaces half an emoji, which `JSON.stringify` writes as an escape and which vendors refuse. */
export function mendSurrogates(json: string): string {
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\(?:\\|ud[89a-f][0-9a-f]{2})/g, (found) => (found === "\\\\" ? found : "\ufffd"));
}

export function toJson(value: unknown): string {
  return mendSurrogates(JSON.stringify(value));
}

/** Drops the fields that are `undefined`. */
export function defined<Value extends object>(value: Value): Value {
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined)) as Value;
}

/** Merges objects at every depth, so that one vendor option does not wipe out its neighbours. */
export function merge<Base extends object>(base: Base, extra: JsonObject | undefined): Base {
  if (!extra) return base;
  const merged = { ...base } as JsonObject;
  for (const [key, value] of Object.entries(extra)) {
    const present = merged[key];
    merged[key] = isObject(present) && isObject(value) ? merge(present, value) : value;
  }
  return merged as Base;
}
