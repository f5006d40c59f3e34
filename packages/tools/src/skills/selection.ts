import { TurnwiseError } from "@turnwise/transcript";
import { z } from "zod";

/** A list switches on exactly those skills. An object changes only those that it names, with `*` for all others. */
export type SkillSelection = readonly string[] | Record<string, boolean>;

const Selection = z.union([z.array(z.string()), z.record(z.string(), z.boolean())]).nullish();

/** Later selections win. */
export function readSelections(selections: unknown[]): Map<string, boolean>[] {
  return selections.map((value) => {
    const { data, success } = Selection.safeParse(value);
    if (!success) {
      throw new TurnwiseError({
        code: "invalid-input",
        problem: "A choice of `skills` is neither a list of names nor an object of booleans.",
        remedy: 'Write ["review"] or { review: true }.',
      });
    }
    if (!Array.isArray(data)) return new Map(Object.entries(data ?? {}));
    return new Map([["*", false], ...data.map((name): [string, boolean] => [name, true])]);
  });
}

export function isSelected(name: string, byDefault: boolean, selections: Map<string, boolean>[]): boolean {
  return selections.reduce((isOn, selection) => selection.get(name) ?? selection.get("*") ?? isOn, byDefault);
}
