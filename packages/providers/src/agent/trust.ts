/** One rule for all agents: a folder's code and configuration load only if the user trusts that folder. */
import { TurnwiseError } from "@turnwise/transcript";
import type { AgentHost } from "@turnwise/transcript/provider";
import { askBeforeStart } from "./ask-before-start.ts";
import { launcherFiles } from "./launcher.ts";
import type { AgentOptions, Program } from "./options.ts";

/** What an agent would take from the folder that it starts in. */
export interface Project {
  cwd: string;
  /** Whether the agent's own records say that the user trusts the folder. */
  trustedInAgent?: boolean;
  /** The files that are there, and that the adapter can keep the agent from loading. */
  skippable: string[];
  /** The files that are there, and that the agent loads whatever its flags say. */
  unskippable?: string[];
  /** Set if the program is not started in the folder unless that is trusted, so that a launcher takes nothing from it. */
  startsElsewhere?: boolean;
}

/**
 * Whether to start the agent with the folder's code and configuration. If not, the adapter must skip them.
 * Where some cannot be skipped, the user is asked, and a refusal throws `project-untrusted`.
 */
export async function isProjectTrusted(
  { name }: Program,
  options: AgentOptions,
  host: AgentHost,
  { cwd, trustedInAgent, skippable, unskippable: agentFiles = [], startsElsewhere }: Project,
): Promise<boolean> {
  const { trustProject } = options;
  if (trustProject ?? (trustedInAgent || options.trustsFolder?.(cwd))) return true;
  const unskippable = [...agentFiles, ...(startsElsewhere ? [] : await launcherFiles(options, cwd))];
  if (unskippable.length === 0) {
    if (skippable.length > 0 && trustProject === undefined) {
      const message = `${name} was started without ${skippable.join(", ")}, because nobody has trusted that folder. Set \`trustProject: true\` on the provider to load them.`;
      host.emit({ type: "notice", code: "project-untrusted", level: "warning", message });
    }
    return false;
  }

  const title = `Trust ${cwd}, so that ${name} loads and runs ${[...unskippable, ...skippable].join(", ")}`;
  const request = { kind: "tool", name: "trust_project", intent: { title, actions: [{ effect: "tool" as const }] } };
  if (trustProject === undefined && (await askBeforeStart(host, request))) return true;
  throw new TurnwiseError({
    code: "project-untrusted",
    problem: `${name} cannot start in ${cwd} without running ${unskippable.join(", ")}, and nobody has trusted that folder.`,
    remedy:
      "If you trust it, allow the request or set `trustProject: true` on the provider. If not, use another agent.",
  });
}
