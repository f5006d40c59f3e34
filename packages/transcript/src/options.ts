/** A misspelt limit would be no limit, so every package refuses an option that it does not know. */
import { TurnwiseError } from "./errors.ts";

/** One entry for each option of a type. The compiler refuses a list that misses one, or has one too many. */
export type OptionNames<Options> = Record<Options extends unknown ? keyof Options : never, true>;

/** Like `Partial`, but an option may also be `undefined` under `exactOptionalPropertyTypes`. */
export type Optional<Options> = { [Name in keyof Options]?: Options[Name] | undefined };

/** For laying options over their defaults: one that is `undefined` counts as not given. */
export function givenOptions<Options extends object>(
  options: Options | undefined,
): { [Name in keyof Options]: Exclude<Options[Name], undefined> } {
  return Object.fromEntries(Object.entries(options ?? {}).filter(([, value]) => value !== undefined)) as never;
}

/** Throws an error that names the first option of `given` that is not in `known`. `where` is what takes them. */
export function checkOptionNames<Options extends object>(
  where: string,
  given: Options | undefined,
  known: OptionNames<NoInfer<Options>>,
  code: "invalid-config" | "invalid-input" = "invalid-config",
): void {
  if (given === undefined) return;
  const names = Object.keys(known);
  if (typeof given !== "object" || given === null || Array.isArray(given)) {
    throw new TurnwiseError({
      code,
      problem: `The options of ${where} are not an object.`,
      remedy: `Pass an object with any of: ${names.join(", ")}.`,
    });
  }
  const [unknown] = Object.entries(given).find(([name, value]) => value !== undefined && !names.includes(name)) ?? [];
  if (unknown === undefined) return;
  const bare = (name: string): string => name.replace(/[_-]|s$/g, "").toLowerCase();
  const meant = names.find((name) => bare(name) === bare(unknown));
  throw new TurnwiseError({
    code,
    problem: `${where} has no option ${JSON.stringify(unknown)}.`,
    remedy: meant ? `Did you mean "${meant}"?` : `Remove it, or use one of: ${names.join(", ")}.`,
  });
}
