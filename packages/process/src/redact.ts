import { stripVTControlCharacters } from "node:util";
import { secretsIn, withoutCredentials } from "@turnwise/transcript/secrets";
import type { Environment } from "./options.ts";

/** A program's own words, fit for an error or notice: no colours, no secret from `env`, nothing shaped like one. */
export function redact(text: string, env: Environment): string {
  return withoutCredentials(stripVTControlCharacters(text), secretsIn(env)).trim();
}
