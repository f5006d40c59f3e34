import { agentProviders, getModel } from "@turnwise/providers/discover";
import type { Provider } from "@turnwise/transcript/provider";
import { isDistinctive } from "@turnwise/transcript/secrets";
import { agentOverrides, configuredProviders } from "../config/providers.ts";
import { HOSTED_KEYS } from "../environment.ts";
import type { Keys } from "../keys.ts";
import { findBuiltIn } from "../providers.ts";
import { MODEL_APIS } from "../references.ts";
import type { Setup } from "../setup.ts";
import { tourModel } from "../tour.ts";
import { followingTrust } from "./follow-trust.ts";

/**
 * Every provider, usable or not: the page explains those that are not, and one that is installed or given a key
 * works without a restart. A configured one takes the place of a built-in one with its id.
 */
export function allProviders(setup: Setup, keys: Keys): Provider[] {
  const configured = configuredProviders(setup.config);
  // Agents get the process's own variables. A project's API key would take them off the user's subscription.
  const agents = agentProviders({ overrides: agentOverrides(setup.config) });
  const builtIn = [...agents, ...MODEL_APIS.map((id) => modelApi(id, setup, keys)), tourModel()];
  const all = [...configured, ...builtIn.filter(({ id }) => !configured.some((own) => own.id === id))];
  return all.map(followingTrust);
}

function modelApi(id: string, setup: Setup, keys: Keys): Provider {
  const isHosted = HOSTED_KEYS.has(id);
  const provider = getModel(id, { env: setup.env, ...(isHosted && { apiKey: () => keys.get(id) }) });
  return {
    ...provider,
    // A command could print a saved key before any request has used it.
    secrets: () => [...(provider.secrets?.() ?? []), ...keys.known(id).filter(isDistinctive)],
    async status() {
      if (isHosted && (await keys.get(id))) return provider.status();
      // Discovery says how a user enables it, where the adapter's own status speaks of options in code.
      const found = (await findBuiltIn(setup, [id])).report.find((entry) => entry.id === id);
      return { available: found?.available ?? false, detail: found?.detail };
    },
  };
}
