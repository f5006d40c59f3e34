import { acp } from "@turnwise/providers/acp";
import { agentProviders, getModel } from "@turnwise/providers/discover";
import { openaiCompatible } from "@turnwise/providers/openai";
import type { Provider } from "@turnwise/transcript/provider";
import type { Environment } from "../environment.ts";
import { findProviders, MODEL_APIS } from "../providers.ts";
import { tourModel } from "../tour.ts";
import type { Config } from "./config-schema.ts";
import { Keys } from "./keys.ts";
import { teamOf } from "./team.ts";

/**
 * Every provider, usable or not: the page explains those that are not, and one that is installed or given a key
 * works without a restart. A configured one takes the place of a built-in one with its id.
 */
export function allProviders(config: Config, env: Environment, keys: Keys): Provider[] {
  const configured = [
    ...config.endpoints.map(({ base_url, api_key, context_tokens, ...rest }) =>
      openaiCompatible({ ...rest, baseURL: base_url, apiKey: api_key, contextTokens: context_tokens }),
    ),
    ...config.acp.agents.map(({ cwd: _cwd, ...agent }) => acp(agent)),
    ...config.teams.map(teamOf),
  ];
  // Agents get the process's own variables. A project's API key would take them off the user's subscription.
  const builtIn = [...agentProviders(), ...MODEL_APIS.map((id) => modelApi(id, env, keys)), tourModel()];
  return [...configured, ...builtIn.filter(({ id }) => !configured.some((own) => own.id === id))];
}

function modelApi(id: string, env: Environment, keys: Keys): Provider {
  const isHosted = Keys.isHosted(id);
  const provider = getModel(id, { env, ...(isHosted && { apiKey: () => keys.get(id) }) });
  return {
    ...provider,
    async status() {
      if (isHosted && (await keys.get(id))) return provider.status();
      // Discovery says how a user enables it, where the adapter's own status speaks of options in code.
      const found = (await findProviders(env, [id])).report.find((entry) => entry.id === id);
      return { available: found?.available ?? false, detail: found?.detail };
    },
  };
}
