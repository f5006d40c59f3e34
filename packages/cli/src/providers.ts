import { type DiscoveredProvider, type Discovery, discover } from "@turnwise/providers/discover";
import { answerInTime, isTurnwiseError, messageOf } from "@turnwise/transcript";
import type { Provider } from "@turnwise/transcript/provider";
import { agentOverrides, configuredProviders } from "./config/providers.ts";
import { withSavedKeys } from "./keys.ts";
import { MODEL_APIS, providerOf } from "./references.ts";
import type { Setup } from "./setup.ts";

/** Looks for every built-in provider that the config does not replace, or, which is quicker, for just those of `references`. */
export async function findBuiltIn({ env, config }: Setup, references?: readonly string[]): Promise<Discovery> {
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
export async function checkProviders(setup: Setup): Promise<Discovery> {
  const configured = configuredProviders(setup.config);
  const env = await withSavedKeys(setup.env, MODEL_APIS);
  const [builtIn, ...checked] = await Promise.all([findBuiltIn({ ...setup, env }), ...configured.map(check)]);
  return {
    providers: [...builtIn.providers, ...configured.filter((_, index) => checked[index]?.available)],
    report: [...builtIn.report, ...checked],
  };
}

async function check(provider: Provider): Promise<DiscoveredProvider> {
  const { id, name = id, kind } = provider;
  const status = await answerInTime(provider, provider.status()).catch((error) => ({
    available: false,
    detail: messageOf(error),
  }));
  if (!status.available) await provider.close?.();
  return { id, name, kind, ...status };
}

/** The report, once each agent that has only told its version has also been started. That takes seconds. */
export function withAgentsStarted({ providers, report }: Discovery): Promise<DiscoveredProvider[]> {
  const start = async (entry: DiscoveredProvider): Promise<DiscoveredProvider> => {
    const provider = providers.find(({ id }) => id === entry.id);
    if (provider?.kind !== "agent" || entry.signedIn !== undefined) return entry;
    return answerInTime(provider, provider.models()).then(
      () => entry,
      (error) => ({ ...entry, available: !isTurnwiseError(error, "timeout"), detail: messageOf(error) }),
    );
  };
  return Promise.all(report.map(start));
}

export function howToConnect({ report }: Discovery): string {
  // `turnwise doctor` lists the folders that were searched.
  const brief = (detail = ""): string =>
    detail.replace(/ was not found: there is no .*?\. (?=[A-Z])/, " was not found. ");
  const lines = report.filter(({ available }) => !available).map(({ name, detail }) => `  ${name}: ${brief(detail)}`);
  return [
    ...lines,
    '  Any OpenAI-compatible server: turnwise run --base-url http://127.0.0.1:8080/v1 --model NAME "Hello"',
  ].join("\n");
}
