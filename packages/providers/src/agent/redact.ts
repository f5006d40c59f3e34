import { stripVTControlCharacters } from "node:util";
import type { Environment } from "./options.ts";

const secretName = /KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL|AUTH|HEADERS/i;
const secretShapes = [
  /(?<=\b(?:Bearer|Basic) )[\w.~+/=-]{12,}/g,
  /(?<=(?:api[-_]?key|token|secret|password)["']?[=:] ?["']?)[\w.~+/=-]{8,}/gi,
  /(?<=:\/\/)[^\s/:@]+:[^\s/@]+(?=@)/g,
  /\b(?:sk-|gh[pousr]_|AIza|eyJ)[\w.-]{12,}/g,
];

/** An agent's own words, fit for an error or notice: no colours, no secret from `env`, nothing shaped like one. */
export function redact(text: string, env: Environment): string {
  let clean = stripVTControlCharacters(text);
  for (const [name, value] of Object.entries(env)) {
    // Short values are switches such as `1` or `false`.
    if (value && value.length >= 8 && secretName.test(name)) clean = clean.replaceAll(value, "[redacted]");
  }
  for (const shape of secretShapes) clean = clean.replace(shape, "[redacted]");
  return clean.trim();
}
