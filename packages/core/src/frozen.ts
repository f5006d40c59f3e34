/** Freezes a JSON value and all that is in it. Events are shared with hosts, whose edits must not reach the history. */
export function frozen<Value>(value: Value): Value {
  if (typeof value !== "object" || value === null || Object.isFrozen(value)) return value;
  for (const key in value) frozen(value[key]);
  return Object.freeze(value);
}
