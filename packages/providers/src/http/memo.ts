/** What was last made from each source, such as a message. It goes when its source does. */
export class Memo<Value> {
  readonly #known = new WeakMap<object, { inputs: readonly unknown[]; value: Value }>();

  /** `inputs` is all else that `make` depends on. If one is not the same as last time, the value is made again. */
  get(source: object, inputs: readonly unknown[], make: () => Value): Value {
    const known = this.#known.get(source);
    if (known && isSame(known.inputs, inputs)) return known.value;
    const value = make();
    this.#known.set(source, { inputs, value });
    return value;
  }
}

export function isSame(first: readonly unknown[], second: readonly unknown[]): boolean {
  if (first.length !== second.length) return false;
  for (let index = 0; index < first.length; index++) if (first[index] !== second[index]) return false;
  return true;
}
