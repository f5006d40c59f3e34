import { existsSync } from "node:fs";
import { join } from "node:path";
import { type AgentName, type OfflineAgent, offlineAgent } from "@turnwise/testing";

/** Holds the pinned agents, and the Bun that Oh My Pi runs on. */
export const programs = join(import.meta.dirname, "..", "programs", "node_modules", ".bin");

const toolchain = join(import.meta.dirname, "../../../.toolchain");
/** The folders of the agents that scripts/programs installs apart. */
const apart: Partial<Record<AgentName, string>> = {
  "opencode-2": join(toolchain, "opencode-2/bin"),
  ...Object.fromEntries(
    ["copilot", "qwen", "cline", "kilo", "droid"].map((name) => [name, join(toolchain, "acp-agents/bin")]),
  ),
};

const { TURNWISE_PROGRAMS = "{}" } = process.env;
/** Other releases to test in their place, by name. `npm run test:drift` sets it. */
const releases: Record<string, string> = JSON.parse(TURNWISE_PROGRAMS);

/** `offlineAgent` on the pinned program, never on one that happens to be on PATH. */
export async function realAgent(name: AgentName, server: { url: string }): Promise<OfflineAgent> {
  const agent = await offlineAgent(name, server, { path: [programs] });
  const command = releases[name] ?? join(apart[name] ?? programs, agent.options.command);
  if (existsSync(command)) return { ...agent, options: { ...agent.options, command } };
  await agent.close();
  throw new Error(`${command} is missing. \`npm run test:real\` installs it.`);
}
