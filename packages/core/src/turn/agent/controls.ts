/** Checks that an agent can enforce the host's controls. If it cannot, its turn is refused. */
import type { Tool } from "@turnwise/tools";
import type { Policy } from "@turnwise/tools/gate";
import { TurnwiseError } from "@turnwise/transcript";
import type { AgentProvider, Coverage } from "@turnwise/transcript/provider";
import { sandboxFor } from "../auto.ts";
import { policyFor } from "../calls.ts";
import { screensContent } from "../hooks.ts";
import type { Run } from "../run.ts";
import type { Services } from "../services.ts";

const CONFINED: Partial<Coverage> = {
  read: { level: "enforced", gaps: ["A file made after the agent started is not hidden until it starts again."] },
  write: { level: "enforced", gaps: ["A protected file that does not exist yet is not always kept from being made."] },
  network: { level: "enforced", gaps: ["Its commands can reach its model service too."] },
};

function isConfined(agent: AgentProvider, { sandbox }: Pick<Services["options"], "sandbox">): boolean {
  return sandbox !== undefined && agent.capabilities.sandbox === true;
}

export function coverageOf(agent: AgentProvider, { options }: Services): Coverage {
  return { ...agent.coverage, ...(isConfined(agent, options) && CONFINED) };
}

/** The rules, and the plugins' checks of tool results, that an agent cannot be held to. */
export function unenforcedOn(
  agent: AgentProvider,
  policy: Policy,
  { plugins, options }: Services,
  sandbox = options.sandbox,
): string[] {
  const unmet = agent.capabilities.screen ? [] : plugins.filter(({ mustScreenResults }) => mustScreenResults);
  return [
    ...policy.unenforced(agent.coverage, isConfined(agent, { sandbox })),
    ...unmet.map(({ name }) => `the ${name} plugin's check of tool results`),
  ];
}

function unmeteredOn({ capabilities }: AgentProvider, { agentMaxSteps, limitsCost, turn }: Run): string[] {
  if (!capabilities.hidesSteps) return [];
  const isLimited = agentMaxSteps !== undefined || limitsCost || turn.spending.isMetered;
  return isLimited ? ["a limit on steps, tokens or dollars, since it does not report each model call"] : [];
}

export function assertEnforceable(run: Run, agent: AgentProvider): void {
  const { id } = agent;
  const { services } = run.turn;
  const { options } = services;
  const sandbox = sandboxFor(options, run.turn.options);
  if (sandbox && !agent.capabilities.sandbox) {
    const problem = `${id} cannot run in a sandbox, so it was not started.`;
    const remedy =
      "Use another agent. An adapter must start its programs through `launcher`, and set `capabilities.sandbox`.";
    throw new TurnwiseError({ code: "sandbox-unavailable", problem, remedy });
  }
  const rules = options.allowUnenforced?.includes(id)
    ? []
    : [...unenforcedOn(agent, policyFor(run), services, sandbox), ...unmeteredOn(agent, run)];
  if (rules.length === 0) return;
  throw new TurnwiseError({
    code: "policy-not-enforced",
    problem: `${id} cannot enforce these rules of the policy: ${rules.join("; ")}.`,
    remedy: `See app.policy.explain("${id}"). Use another agent, or accept the gap with allowUnenforced: ["${id}"].`,
  });
}

/**
 * Gives a notice if plugins cannot screen this agent's results. Such an agent runs when a rule only warns, or under
 * `allowUnenforced`. Without the notice, getting no warning would look as if nothing had been found.
 */
export function noteUnscreened({ scope, turn }: Run, { id, name = id, capabilities }: AgentProvider): void {
  if (capabilities.screen || !screensContent(turn.services)) return;
  const message = `${name} reads the results of its own tools unchecked. Rules on content see only what it reports afterwards.`;
  scope.notice({ code: "not-screened", level: "info", message });
}

/**
 * Our replacements for the agent's own fetch and search tools, which its adapter switches off because the gate cannot
 * check them.
 */
export async function replacementTools({ capabilities }: AgentProvider, offered: readonly Tool[]): Promise<Tool[]> {
  const tools: Tool[] = [];
  if (capabilities.needsFetch) tools.push((await import("@turnwise/tools/web")).fetchTool({ allowPrivate: "ask" }));
  if (capabilities.needsSearch)
    tools.push(...(await import("@turnwise/tools/fs")).fileTools().filter(({ name }) => name === "fs_search"));
  return tools.filter((tool) => !offered.some(({ name }) => name === tool.name));
}
