import { formsOf, isDiff, type Replace, replacer, TELLING_LINE } from "./erase.ts";

/**
 * Does what a `replacer` of each text would do in turn, but tries on a value only the texts that are in it.
 * Each text must be at least `TELLING_LINE` long.
 */
export function replacerOfMany(texts: readonly string[]): Replace {
  const replacers = texts.map((text) => replacer(text));
  /** The lengths of the forms that begin in each way. */
  const lengths = new Map<string, Set<number>>();
  /** The numbers of the texts that have each form. */
  const numbers = new Map<string, number[]>();
  for (const [number, text] of texts.entries()) {
    for (const form of formsOf(text)) {
      const start = form.slice(0, TELLING_LINE);
      lengths.set(start, (lengths.get(start) ?? new Set<number>()).add(form.length));
      if (!numbers.get(form)?.push(number)) numbers.set(form, [number]);
    }
  }

  function replacersFor(value: string): Replace[] {
    const found = new Set<number>();
    for (let at = 0; at + TELLING_LINE <= value.length; at++)
      for (const length of lengths.get(value.slice(at, at + TELLING_LINE)) ?? [])
        for (const number of numbers.get(value.slice(at, at + length)) ?? []) found.add(number);
    return [...found].sort((a, b) => a - b).map((number) => replacers[number] as Replace);
  }

  // A diff can hold a text in pieces, so each is tried on it.
  return (value) => (isDiff(value) ? replacers : replacersFor(value)).reduce((left, each) => each(left), value);
}
