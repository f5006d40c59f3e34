import { invalidInput } from "../errors.ts";
import type { Runtime } from "./runtime.ts";

/** Matches the fields in which a vendor's tool takes the credentials of a remote MCP server. */
const CREDENTIAL = /"(authorization(_?token)?|(x-)?api[-_]?key)":"/i;

/** Refuses `providerOptions` that no provider would read, or that would put a secret in the log. */
export function checkProviderOptions(given: unknown, { targets }: Runtime): void {
  if (given === undefined) return;
  const remedy = "Write it as { providerId: { field: value } }.";
  if (!isObject(given)) throw invalidInput("`providerOptions` is not an object.", remedy);
  const models = targets.providers.filter((provider) => provider.kind === "model");
  for (const [id, fields] of Object.entries(given)) {
    if (fields === undefined) continue;
    const model = models.find((provider) => provider.id === id);
    if (!model) {
      const ids = models.map((provider) => provider.id).join(", ") || "none";
      throw invalidInput(`\`providerOptions\` names "${id}", which is no model provider.`, `Use one of: ${ids}.`);
    }
    if (!isObject(fields)) throw invalidInput(`\`providerOptions.${id}\` is not an object.`, remedy);
    // The adapter throws if it cannot read the tools.
    model.vendorTools?.(fields);
    const name = CREDENTIAL.exec(JSON.stringify(fields))?.[1];
    if (name) {
      const problem = `\`providerOptions\` is kept in the log, so it cannot hold \`${name}\`.`;
      throw invalidInput(problem, "Put that in the provider's `vendorOptions`.");
    }
  }
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
