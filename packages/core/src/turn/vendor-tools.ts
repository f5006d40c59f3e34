/** A vendor's own tools run on its side. They are seen and logged, but the gate cannot decide on them. */
import type { Policy } from "@turnwise/tools/gate";
import { type JsonObject, TurnwiseError } from "@turnwise/transcript";
import { type Coverage, FULL_COVERAGE, type ModelProvider } from "@turnwise/transcript/provider";
import type { Run } from "./run.ts";
import type { Services } from "./services.ts";

/** The turn's `providerOptions` for this provider. They also apply when it is a fallback or a worker. */
export function vendorOptionsFor({ turn }: Run, { id }: ModelProvider): JsonObject | undefined {
  const { providerOptions = {} } = turn.options;
  return Object.hasOwn(providerOptions, id) ? providerOptions[id] : undefined;
}

export function coverageOfModel(model: ModelProvider): Coverage {
  const coverage = structuredClone(FULL_COVERAGE);
  for (const { name, effect } of model.vendorTools?.() ?? []) {
    const gaps = [...(coverage[effect].gaps ?? []), `The vendor runs ${name} itself.`];
    coverage[effect] = { level: "observed", gaps };
  }
  return coverage;
}

/** The rules, and the plugins' checks of tool results, that the vendor's own tools would bypass. */
export function unenforcedOnModel(
  model: ModelProvider,
  policy: Policy,
  { plugins }: Services,
  vendorOptions?: JsonObject,
): string[] {
  const tools = model.vendorTools?.(vendorOptions) ?? [];
  if (tools.length === 0) return [];
  const unmet = plugins.filter(({ mustScreenResults }) => mustScreenResults);
  return [...policy.restricting(tools), ...unmet.map(({ name }) => `the ${name} plugin's check of tool results`)];
}

export function assertVendorToolsAllowed(
  model: ModelProvider,
  policy: Policy,
  services: Services,
  vendorOptions?: JsonObject,
): void {
  const { id } = model;
  const rules = unenforcedOnModel(model, policy, services, vendorOptions);
  if (rules.length === 0 || services.options.allowUnenforced?.includes(id)) return;
  throw new TurnwiseError({
    code: "policy-not-enforced",
    problem: `${id} runs its vendor's own tools, which cannot be held to these rules of the policy: ${rules.join("; ")}.`,
    remedy: `Leave those tools out, or accept the gap with allowUnenforced: ["${id}"].`,
  });
}
