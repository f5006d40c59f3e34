import type { JsonObject } from "@turnwise/transcript";

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** What lies at this path of keys, if anything does. */
export function field(value: unknown, ...keys: string[]): unknown {
  return keys.reduce((outer, key) => (isObject(outer) ? outer[key] : undefined), value);
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function entriesIn(value: unknown): [string, unknown][] {
  return isObject(value) ? Object.entries(value) : [];
}
