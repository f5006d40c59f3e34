/** A grant is kept in the log as a key: `command:npm test` for one target, `pattern:command:npm test *` for a pattern. */
import type { Effect, Grant } from "@turnwise/transcript";

const PATTERN = "pattern:";

export function patternKey(effect: Effect, match: string): string {
  return `${PATTERN}${effect}:${match}`;
}

export function patternsGranted(keys: ReadonlySet<string>, effect: Effect): string[] {
  const start = patternKey(effect, "");
  return [...keys].filter((key) => key.startsWith(start)).map((key) => key.slice(start.length));
}

/** A key as `chat.grants()` lists it. */
export function describeGrant(key: string): Omit<Grant, "id"> {
  const pattern = key.startsWith(PATTERN);
  const rest = pattern ? key.slice(PATTERN.length) : key;
  const colon = rest.indexOf(":");
  // The key of a path holds each place that the path may lead to.
  const [match = ""] = rest.slice(colon + 1).split("\0");
  return { effect: rest.slice(0, colon) as Effect, match, pattern };
}
