/** What the page chooses for one conversation, beside the gateway's config. It is kept in the conversation's metadata. */
import type { Orchestrator, Plugin } from "@turnwise/core";
import type { JsonObject } from "@turnwise/transcript";
import type { Config } from "../config/schema.ts";
import type { Comparison, SwitchedOff } from "./api.ts";

export interface Choices {
  /** The names of the tools, and of the MCP servers, that are not offered. */
  off?: SwitchedOff;
  /** Set on the conversation that a comparison starts from. Its attempts are forks, so they have it too. */
  comparison?: Omit<Comparison, "attempts">;
  /** An interrupted turn that the user does not want to continue. */
  leftTurnId?: string;
}

export function choicesIn(metadata: JsonObject | undefined): Choices {
  return (metadata?.workspace ?? {}) as Choices;
}

export async function choose(app: Orchestrator, id: string, changes: Choices): Promise<void> {
  await app.conversation({ id }).update({
    metadata: (now) => ({ ...now, workspace: { ...choicesIn(now), ...changes } as JsonObject }),
  });
}

/** Whether the first rule that could match a call of this tool denies them all. */
function isAlwaysDenied(name: string, policy: Config["policy"]): boolean {
  const first = policy.find(({ tool }) => tool === undefined || tool === name || tool.includes("*"));
  return first?.decision === "deny" && first.tool === name && !first.effect && !first.match && !first.except;
}

/** It goes after the plugins that bring tools. */
export function toolSwitches(policy: Config["policy"], servers: () => { name: string; tools: string[] }[]): Plugin {
  return {
    name: "tool-switches",
    tools(tools, { metadata }) {
      const { off } = choicesIn(metadata);
      const ofServers = servers().flatMap(({ name, tools }) => (off?.servers.includes(name) ? tools : []));
      const hidden = new Set([...(off?.tools ?? []), ...ofServers]);
      return tools.filter(({ name }) => !hidden.has(name) && !isAlwaysDenied(name, policy));
    },
  };
}
