/** The providers that `turnwise.toml` adds or sets up. Making them starts nothing. */
import type { AgentOptions } from "@turnwise/providers";
import { acp } from "@turnwise/providers/acp";
import { openaiCompatible } from "@turnwise/providers/openai";
import type { Provider } from "@turnwise/transcript/provider";
import { isTrustedFolder } from "../trusted-folders.ts";
import { agentIds, type Config } from "./schema.ts";
import { teamOf } from "./team.ts";

type AgentEntry = NonNullable<Config["agents"][string]>;

/** One with a built-in provider's id takes its place. */
export function configuredProviders(config: Config): Provider[] {
  return [
    ...config.endpoints.map(({ base_url, api_key, context_tokens, ...rest }) =>
      openaiCompatible({ ...rest, baseURL: base_url, apiKey: api_key, contextTokens: context_tokens }),
    ),
    ...config.acp.agents.map(({ cwd: _cwd, id, name, command, args, ...entry }) =>
      acp({ id, name, command, args, ...agentOptions(entry) }),
    ),
    ...config.teams.map(teamOf),
  ];
}

/** The options of the built-in agents, by id. */
export function agentOverrides({ agents }: Config): Record<string, AgentOptions> {
  return Object.fromEntries(agentIds().map((id) => [id, agentOptions(agents[id] ?? {})]));
}

function agentOptions({ env, prices, trust_project, inherit_env }: AgentEntry): AgentOptions {
  return { env, prices, trustProject: trust_project, trustsFolder: isTrustedFolder, inheritEnv: inherit_env };
}
