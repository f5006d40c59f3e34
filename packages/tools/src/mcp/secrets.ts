import { isDistinctive, secretsIn, withoutCredentials, withoutScheme } from "@turnwise/transcript/secrets";
import type { Target } from "./targets.ts";

/** The keys that a server was given: the values that are named like one, and the words that are shaped like one. */
export function secretsOfTarget(target: Target): string[] {
  return namedValuesOf(target).flatMap(([name, value]) => {
    const hidden = withoutCredentials(value, []);
    const shaped = (value.match(/[\w.~+/-]+=*/g) ?? []).filter((word) => !hidden.includes(word));
    return [...secretsIn({ [name]: value }), ...shaped.filter(isDistinctive)];
  });
}

/** All that may be a key, for errors, where hiding too much does no harm. Some services put one in the URL's path. */
export function settingsOf(target: Target): string[] {
  if ("client" in target) return [];
  const values =
    "command" in target
      ? Object.values(target.env ?? {})
      : [
          ...Object.values(target.headers ?? {}),
          ...target.url.searchParams.values(),
          ...target.url.pathname.split("/").filter(isDistinctive),
        ];
  return values.map(withoutScheme).filter(({ length }) => length >= 8);
}

function namedValuesOf(target: Target): [name: string, value: string][] {
  if ("client" in target) return [];
  if (!("command" in target)) return [...Object.entries(target.headers ?? {}), ...target.url.searchParams];
  const { args = [], env = {} } = target;
  // An argument is named by what stands before its `=` or `:`, or by the flag before it.
  const named = args.map((argument, index): [string, string] => {
    const [, name, value] = /^([\w-]+)(?:=|:(?!\/\/) *)(.*)$/s.exec(argument) ?? [];
    const flag = args[index - 1]?.startsWith("-") && !argument.startsWith("-") ? args[index - 1] : "";
    return [name ?? flag ?? "", value ?? argument];
  });
  return [...Object.entries(env), ...named];
}
