/** Which providers a command in a terminal gets, and which of them answers. */
import { openaiCompatible } from "@turnwise/providers/openai";
import { TurnwiseError } from "@turnwise/transcript";
import type { Provider } from "@turnwise/transcript/provider";
import { configuredProviders } from "./config/providers.ts";
import { HOSTED_KEYS, keyIn } from "./environment.ts";
import { Keys, withSavedKeys } from "./keys.ts";
import { findBuiltIn, howToConnect } from "./providers.ts";
import { providerOf } from "./references.ts";
import type { Setup } from "./setup.ts";
import { warn } from "./terminal/text.ts";

/** The id of the server that `--base-url` names. */
const SERVER = "server";
const HOSTED = [...HOSTED_KEYS.keys()];

export interface Chosen {
  providers: Provider[];
  /** What the flags name, less those that cannot be used. */
  model?: string[];
  /** For a conversation that has no model yet. Throws if there is none that may be used unasked. */
  defaultModel(): string[];
  /** For a conversation that has one. Throws if a provider that it names cannot be used. */
  checkAvailable(references: string[]): void;
  advice: string;
}

interface Wanted {
  model?: string[];
  baseUrl?: string;
  /** An agent whose sessions are needed, whichever model answers. */
  source?: string;
  /** Whether a conversation may bring a model of its own, so that every provider must be looked for. */
  resumes?: boolean;
}

export async function chooseProviders(setup: Setup, { baseUrl, model, source, resumes }: Wanted): Promise<Chosen> {
  const { config } = setup;
  const preferred = config.model === undefined ? undefined : [config.model];
  const named = baseUrl === undefined ? (model ?? (source ? [] : preferred)) : [];
  const { embedder = [], memory = [] } = config.knowledge ?? {};
  const helpers = [embedder, memory].flat();
  const needed = named && withMembers(setup, [...named, ...(source ? [source] : [])]);
  const looksForAll = resumes && !model && baseUrl === undefined;
  const wanted = needed && !looksForAll ? [...needed, ...helpers] : undefined;
  // A conversation may have run on any saved key.
  const env = await withSavedKeys(setup.env, looksForAll ? HOSTED : (wanted ?? helpers));
  const configured = configuredProviders(config).filter(({ id }) => baseUrl === undefined || id !== SERVER);
  let discovery = await findBuiltIn({ ...setup, env }, wanted);

  // What the shell and the machine offer comes first, so that saving a key never moves a user off a subscription.
  const needsNoSavedKey = ({ id }: Provider): boolean => !HOSTED_KEYS.has(id) || keyIn(process.env, id) !== undefined;
  let own = [...discovery.providers.filter(needsNoSavedKey), ...configured][0]?.id;
  if (own === undefined && named === undefined) {
    const { keys } = await new Keys(env).describe();
    own = keys.find(({ source }) => source === "keyring")?.id;
    if (own) discovery = await findBuiltIn({ ...setup, env: await withSavedKeys(env, HOSTED) });
  }

  const server =
    baseUrl === undefined ? [] : [openaiCompatible({ id: SERVER, baseURL: baseUrl, apiKey: env.TURNWISE_API_KEY })];
  const providers = [...server, ...discovery.providers, ...configured];

  function missing(reference: string): TurnwiseError | undefined {
    if (providers.some(({ id }) => id === providerOf(reference))) return undefined;
    const known = discovery.report.find(({ id }) => id === providerOf(reference));
    const remedy =
      providerOf(reference) === SERVER
        ? "Give its address with --base-url and its name with --model, or choose another model."
        : (known?.detail ?? "Run turnwise models for the references that work here, or add --base-url.");
    const problem = `${JSON.stringify(reference)} is not available.`;
    return new TurnwiseError({ code: "unknown-model", problem, remedy });
  }

  function usable(references: string[]): string[] {
    const errors = references.flatMap((reference) => missing(reference) ?? []);
    if (errors.length === references.length) throw errors[0];
    for (const { message } of errors) warn(message);
    return references.filter((reference) => !missing(reference));
  }

  if (source) usable([source]);
  for (const error of helpers.map(missing)) if (error) warn(`For [knowledge], ${error.message}`);
  const onServer = model?.map((name) => `${SERVER}/${name}`) ?? [SERVER];
  return {
    providers,
    model: baseUrl === undefined ? model && usable(model) : onServer,
    defaultModel: () => (preferred ? usable(preferred) : [own ?? refuseToChoose(providers)]),
    checkAvailable(references) {
      for (const error of references.map(missing)) if (error) throw error;
    },
    advice: howToConnect(discovery),
  };
}

/** A key in a project's file is that project's, and says nothing about where the user wants prompts to go. */
function refuseToChoose(providers: Provider[]): never {
  const id = providers[0]?.id;
  throw new TurnwiseError({
    code: "unknown-model",
    problem: id
      ? `Only ${id} was found, by a key in this folder's .env or .env.local, and such a key never chooses the provider.`
      : "No model or agent was found.",
    remedy: id
      ? `To use it, add --model ${id}, or set model = "${id}" in your turnwise.toml.`
      : "Run turnwise doctor to see how to connect one.",
  });
}

/** A team needs its members' providers too. One that only another team names is found by the same loop. */
function withMembers({ config }: Setup, references: string[]): string[] {
  const all = new Set(references);
  for (const reference of all) {
    const { planner = [], roles = {} } = config.teams.find(({ id }) => id === providerOf(reference)) ?? {};
    for (const member of [planner, ...Object.values(roles).map(({ model }) => model)].flat()) all.add(member);
  }
  return [...all];
}
