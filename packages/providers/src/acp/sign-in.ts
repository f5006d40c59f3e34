import type { JsonObject } from "@turnwise/transcript";
import { listOf, objectOf, textOf } from "../http/json.ts";

/**
 * The method to name in `authenticate`, which some agents need even with valid credentials: one that uses a key, or
 * else the only one. A terminal's method is never passed there, and a choice among accounts is the user's.
 */
export function signInMethodOf({ authMethods }: JsonObject): string | undefined {
  const methods = listOf(authMethods)
    .map(objectOf)
    .filter(({ type, _meta }) => type !== "terminal" && !objectOf(_meta)["terminal-auth"]);
  const byKey = methods.find(({ id, name, type }) => type === "env_var" || /key|token/i.test(`${id} ${name}`));
  return textOf((byKey ?? (methods.length === 1 ? methods[0] : undefined))?.id) || undefined;
}
