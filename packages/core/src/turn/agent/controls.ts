/** An agent is held to the host's controls, or its turn is refused. */
import type { Tool } from "@turnwise/tools";
import type { Policy } from "@turnwise/tools/gate";
import { TurnwiseError } from "@turnwise/transcript";
import type { Plugin } from "@turnwise/transcript/plugin";
import type { AgentProvider } from "@turnwise/transcript/provider";
import { policyFor } from "../calls.ts";
import type { Run } from "../run.ts";

/** The rules, and the plugins' checks of tool results, that an agent cannot be held to. */
export function unenforcedOn(agent: AgentProvider, policy: Policy, plugins: readonly Plugin[]): string[] {
  const unmet = agent.capabilities.screen ? [] : plugins.filter(({ mustScreenResults }) => mustScreenResults);
  return [
    ...policy.unenforced(agent.coverage),
    ...unmet.map(({ name }) => `the ${name} plugin's check of tool results`),
  ];
}

export function assertEnforceable(run: Run, agent: AgentProvider): void {
  const { id } = agent;
  const { options, plugins } = run.turn.services;
  const rules = options.allowUnenforced?.includes(id) ? [] : unenforcedOn(agent, policyFor(run), plugins);
  if (rules.length === 0) return;
  throw new TurnwiseError({
    code: "policy-not-enforced",
    problem: `${id} cannot enforce these rules of the policy: ${rules.join("; ")}.`,
    remedy: `See app.policy.explain("${id}"). Use another agent, or accept the gap with allowUnenforced: ["${id}"].`,
  });
}

/** Our tools for what the agent's adapter has switched off, because the gate could not see it. */
export async function replacementTools({ capabilities }: AgentProvider, offered: readonly Tool[]): Promise<Tool[]> {
  const tools: Tool[] = [];
  if (capabilities.needsFetch) tools.push((await import("@turnwise/tools/web")).fetchTool({ allowPrivate: "ask" }));
  if (capabilities.needsSearch)
    tools.push(...(await import("@turnwise/tools/fs")).fileTools().filter(({ name }) => name === "fs_search"));
  return tools.filter((tool) => !offered.some(({ name }) => name === tool.name));
}
