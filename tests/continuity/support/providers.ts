import { acp } from "@turnwise/providers/acp";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { opencode } from "@turnwise/providers/opencode";
import { omp, pi } from "@turnwise/providers/pi";
import type { OfflineAgent } from "@turnwise/testing";
import type { AgentProvider } from "@turnwise/transcript/provider";
import { realAgent } from "../../real/support/agents.ts";

export const factories = {
  codex,
  "claude-code": claudeCode,
  pi,
  omp,
  opencode,
  gemini: (options: OfflineAgent["options"]) => acp({ id: "gemini", ...options }),
};

export type Name = keyof typeof factories;
export const agentNames = Object.keys(factories) as Name[];

export interface Agent extends OfflineAgent {
  reference: string;
  create(): AgentProvider;
}

/** A pinned CLI and its adapter, on the scripted server. Gemini CLI stands for ACP. */
export async function agentOn(program: Name | "opencode-2", server: { url: string }, id?: string): Promise<Agent> {
  const agent = await realAgent(program, server);
  const name = program === "opencode-2" ? "opencode" : program;
  return {
    ...agent,
    reference: `${id ?? name}/${agent.model}`,
    create: () => factories[name]({ ...agent.options, ...(id && { id }) }),
  };
}
