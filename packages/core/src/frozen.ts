/** Freezes a JSON value and all that is in it. Events are shared with hosts, whose edits must not reach the history. */
export function frozen<Value>(value: Value): Value {
  if (typeof value !== "object" || value === null || Object.isFrozen(value)) return value;
  for (const field of Object.values(value)) frozen(field);
  return Object.freeze(value);
}
