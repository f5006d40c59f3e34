import { delimiter, dirname, join } from "node:path";
import type { AgentName, OfflineAgent, ProviderConformanceOptions } from "@turnwise/testing";
import { realAgent } from "./agents.ts";

/** Pi and OpenCode would download it for their searches. */
const ripgrep = join(import.meta.dirname, "../../../.toolchain/ripgrep/bin");

/** The suite's `setup` for a pinned agent, whose factory is the export `name` of `@turnwise/providers/<entry>`. */
export function realSetup(
  agentName: AgentName,
  { entry, name }: { entry: string; name: string },
  adjust: (agent: OfflineAgent) => object = () => ({}),
): ProviderConformanceOptions["setup"] {
  return async (server) => {
    const agent = await realAgent(agentName, server);
    const { env } = agent.options;
    env.PATH = [ripgrep, env.PATH].join(delimiter);
    const options = { ...agent.options, ...adjust(agent) };
    const module = `@turnwise/providers/${entry}`;
    const create = (await import(module))[name];
    return {
      ...agent,
      // The agent's temporary folder lies beside its home.
      home: dirname(agent.home),
      provider: () => create(options),
      factory: { module, name, options: { ...options, inheritEnv: undefined } },
    };
  };
}
