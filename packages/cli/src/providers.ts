import { type Discovery, discover } from "@turnwise/providers/discover";
import type { Environment } from "./environment.ts";

export const MODEL_APIS = ["anthropic", "openai", "google", "ollama", "lmstudio"];

export function providerOf(reference: string): string {
  return reference.replace(/\/.*/s, "");
}

/** Looks for every provider, or, which is quicker, for just the kinds that `references` name. */
export function findProviders(env: Environment, references?: readonly string[]): Promise<Discovery> {
  const ids = references?.map(providerOf);
  const skips = (id: string): false | undefined => (ids && !ids.includes(id) ? false : undefined);
  return discover({
    env,
    ollamaURL: skips("ollama"),
    lmstudioURL: skips("lmstudio"),
    // Agents inherit as usual, and not from `env`. A project's API key would take them off the user's subscription.
    agents: ids?.every((id) => MODEL_APIS.includes(id)) ? false : { env: {}, inheritEnv: undefined },
  });
}

export function howToConnect({ report }: Discovery): string {
  const lines = report.filter(({ available }) => !available).map(({ name, detail }) => `  ${name}: ${detail}`);
  return [
    ...lines,
    '  Any OpenAI-compatible server: turnwise run --base-url http://127.0.0.1:8080/v1 --model NAME "Hello"',
  ].join("\n");
}
