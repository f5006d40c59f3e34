import { checkProvider, type Discovery, discover } from "@turnwise/providers/discover";
import { agentOverrides, configuredProviders } from "./config/providers.ts";
import { withSavedKeys } from "./keys.ts";
import { MODEL_APIS, providerOf } from "./references.ts";
import type { Setup } from "./setup.ts";

/** Looks for every built-in provider that the config does not replace, or, which is quicker, for just those of `references`. */
export async function findBuiltIn(
  { env, config }: Setup,
  references?: readonly string[],
  quick = true,
): Promise<Discovery> {
  const replaced = [...config.endpoints, ...config.acp.agents, ...config.teams].map(({ id }) => id);
  const isBuiltIn = ({ id }: { id: string }): boolean => !replaced.includes(id);
  const ids = references?.map(providerOf).filter((id) => isBuiltIn({ id }));
  const skips = (id: string): false | undefined =>
    !isBuiltIn({ id }) || (ids && !ids.includes(id)) ? false : undefined;
  const [models, agents] = await Promise.all([
    discover({ env, ollamaURL: skips("ollama"), lmstudioURL: skips("lmstudio"), agents: false }),
    // Agents inherit as usual, and not from `env`. A project's API key would take them off the user's subscription.
    discover({
      ollamaURL: false,
      lmstudioURL: false,
      quick,
      agents: ids?.every((id) => MODEL_APIS.includes(id)) ? false : { overrides: agentOverrides(config) },
    }),
  ]);
  const isAgent = ({ kind }: { kind: string }): boolean => kind === "agent";
  return {
    providers: [...models.providers, ...agents.providers.filter(isAgent)].filter(isBuiltIn),
    report: [...models.report, ...agents.report.filter(isAgent)].filter(isBuiltIn),
  };
}

/** Every provider with its status, the configured ones too. The caller closes `providers`. */
export async function checkProviders(setup: Setup, { quick }: { quick: boolean }): Promise<Discovery> {
  const configured = configuredProviders(setup.config);
  const env = await withSavedKeys(setup.env, MODEL_APIS);
  const [builtIn, ...checked] = await Promise.all([
    findBuiltIn({ ...setup, env }, undefined, quick),
    ...configured.map((provider) => checkProvider(provider, { quick })),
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
