import {
  agentProviders,
  checkProvider,
  type DiscoverOptions,
  type Discovery,
  discover,
} from "@turnwise/providers/discover";
import { agentOverrides, configuredProviders } from "./config/providers.ts";
import { withSavedKeys } from "./keys.ts";
import { MODEL_APIS, providerOf } from "./references.ts";
import type { Setup } from "./setup.ts";

type Patience = Pick<DiscoverOptions, "startupMs" | "wait">;

/** An agent that only pauses as it starts must not lose a turn to another provider. */
const FOR_A_TURN: Patience = { startupMs: 0, wait: true };

/** Looks for every built-in provider that the config does not replace, or, which is quicker, for just those of `references`. */
export async function findBuiltIn(
  { env, config }: Setup,
  references?: readonly string[],
  patience = FOR_A_TURN,
): Promise<Discovery> {
  const replaced = [...config.endpoints, ...config.acp.agents, ...config.teams].map(({ id }) => id);
  const isBuiltIn = ({ id }: { id: string }): boolean => !replaced.includes(id);
  const ids = references?.map(providerOf).filter((id) => isBuiltIn({ id }));
  const skips = (id: string): false | undefined =>
    !isBuiltIn({ id }) || (ids && !ids.includes(id)) ? false : undefined;
  // Agents inherit as usual, and not from `env`. A project's API key would take them off the user's subscription.
  const agents = ids?.every((id) => MODEL_APIS.includes(id))
    ? []
    : agentProviders({ overrides: agentOverrides(config) });
  // An agent that is not named stays unchecked, so that it delays nothing. A conversation may hold a session of it.
  const named = agents.filter(({ id }) => skips(id) === undefined);
  const [models, ...checked] = await Promise.all([
    discover({ env, ollamaURL: skips("ollama"), lmstudioURL: skips("lmstudio"), agents: false }),
    ...named.map((agent) => checkProvider(agent, patience)),
  ]);
  const mayWork = (agent: { id: string }): boolean => checked.find(({ id }) => id === agent.id)?.available !== false;
  return {
    providers: [...models.providers, ...agents.filter(mayWork)].filter(isBuiltIn),
    report: [...models.report, ...checked].filter(isBuiltIn),
  };
}

/** Every provider with its status, the configured ones too. The caller closes `providers`. */
export async function checkProviders(setup: Setup, patience: Patience): Promise<Discovery> {
  const configured = configuredProviders(setup.config);
  const env = await withSavedKeys(setup.env, MODEL_APIS);
  const [builtIn, ...checked] = await Promise.all([
    findBuiltIn({ ...setup, env }, undefined, patience),
    ...configured.map((provider) => checkProvider(provider, patience)),
  ]);
  return {
    providers: [...builtIn.providers, ...configured.filter((_, index) => checked[index]?.available)],
    report: [...builtIn.report, ...checked],
  };
}

export function howToConnect({ report }: Discovery): string {
  const lines = report.filter(({ available }) => !available).map(({ name, detail = "" }) => `  ${name}: ${detail}`);
  return [
    ...lines,
    '  Any OpenAI-compatible server: turnwise run --base-url http://127.0.0.1:8080/v1 --model NAME "Hello"',
  ].join("\n");
}
