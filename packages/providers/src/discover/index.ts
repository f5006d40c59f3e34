import {
  answerInTime,
  closeProvider,
  errorInfo,
  isTurnwiseError,
  messageOf,
  unlessStalled,
} from "@turnwise/transcript";
import { checkOptionNames, givenOptions } from "@turnwise/transcript/options";
import type { Asking, Provider, ProviderStatus } from "@turnwise/transcript/provider";
import { type Environment, within } from "../agent/index.ts";
import { variable } from "../http/options.ts";
import { type AgentDiscovery, agentProviders } from "./agents.ts";
import { type KnownProvider, knownModels } from "./models.ts";

export { agentProviders } from "./agents.ts";
export { getModel } from "./models.ts";

/** Where `discover` looks. Give `env` and both addresses to keep it away from this machine's own. */
export interface DiscoverOptions {
  /** Takes the place of `process.env`: for keys and addresses, and as all that the agents' programs inherit. */
  env?: Environment | undefined;
  /** Default: `OLLAMA_HOST`, or port 11434 of this machine. `false` leaves Ollama out. */
  ollamaURL?: string | false | undefined;
  /** Default: `LMSTUDIO_BASE_URL`, or port 1234 of this machine. `false` leaves LM Studio out. */
  lmstudioURL?: string | false | undefined;
  /** `false` starts no agent's program, which is much quicker. */
  agents?: false | AgentDiscovery | undefined;
  /**
   * How long an agent is watched as it starts, to see if it hangs. One that is still starting then counts as available.
   * Default: 6 seconds. With 0, most agents are only asked for their version.
   */
  startupMs?: number | undefined;
  /**
   * By default, an agent that stalls (it does no work, and waits for no disk or socket) is reported as `pending` within
   * a second, and left out. `true` waits until it answers or counts as hung.
   */
  wait?: boolean | undefined;
  /** How long a local server gets to answer. Default: 3 seconds. */
  timeoutMs?: number | undefined;
}

/** When it is not `available`, `detail` says why and how to enable it. */
export interface DiscoveredProvider extends ProviderStatus {
  id: string;
  name: string;
  kind: Provider["kind"];
  /** It stalled, and was not waited for. With `wait`, it might yet have answered. */
  pending?: true;
}

/** What `discover` found. Pass `providers` to the orchestrator, and show `report` to people. */
export interface Discovery {
  /** The usable ones: hosted models, then local models, then agents. They hold nothing open until they are used, but for an agent that is still starting. */
  providers: Provider[];
  /** Every provider that was looked for, in the same order. */
  report: DiscoveredProvider[];
}

interface Finding {
  entry: DiscoveredProvider;
  provider?: Provider;
}

/**
 * Finds what this machine can use, and never rejects. A hosted service counts once its key is set, and is sent
 * nothing; local servers are asked for their models, and agents' programs are started, to see that they answer.
 */
export async function discover(options: DiscoverOptions = {}): Promise<Discovery> {
  checkOptionNames("discover()", options, {
    env: true,
    ollamaURL: true,
    lmstudioURL: true,
    agents: true,
    startupMs: true,
    wait: true,
    timeoutMs: true,
  });
  const { env, agents, startupMs, wait, ollamaURL, lmstudioURL } = options;
  const addresses: Record<string, string | false | undefined> = { ollama: ollamaURL, lmstudio: lmstudioURL };
  const models = Object.entries(knownModels).flatMap(([id, known]) => {
    const baseURL = addresses[id];
    return baseURL === false ? [] : findModel(id, known, { ...options, baseURL });
  });
  const programs =
    agents === false ? [] : agentProviders({ ...(env && { env, inheritEnv: false }), ...givenOptions(agents) });
  const findAgent = async (provider: Provider): Promise<Finding> => ({
    entry: await checkProvider(provider, { startupMs, wait }),
    provider,
  });
  const findings = await Promise.all([...models, ...programs.map(findAgent)]);
  return {
    providers: findings.flatMap(({ entry, provider }) => (entry.available && provider ? [provider] : [])),
    report: findings.map(({ entry }) => entry),
  };
}

async function findModel(
  id: string,
  { name, create, keyVariables, enable, whenEmpty }: KnownProvider,
  { env, baseURL, timeoutMs = 3_000 }: DiscoverOptions & { baseURL?: string },
): Promise<Finding> {
  const entry = (status: ProviderStatus): DiscoveredProvider => ({ id, name, kind: "model", ...status });
  if (keyVariables && !variable(env, ...keyVariables)) {
    return { entry: entry({ available: false, signedIn: false, detail: `There is no key. ${enable}` }) };
  }
  try {
    const provider = create({ env, baseURL });
    if (keyVariables) return { entry: entry({ available: true }), provider };

    const probe = create({ env, baseURL, idleTimeoutMs: timeoutMs, firstByteTimeoutMs: timeoutMs });
    const { length } = await probe.models().finally(probe.close);
    return { entry: entry(length > 0 ? { available: true } : { available: false, detail: whenEmpty }), provider };
  } catch (error) {
    // The error's own remedy speaks of options that the user of `discover` never set.
    const { message, remedy } = errorInfo(error);
    return {
      entry: entry({ available: false, detail: message.replace(remedy, () => (keyVariables ? remedy : enable)) }),
    };
  }
}

/** One provider's line of the report, as `discover` makes it for an agent. It never rejects. */
export async function checkProvider(
  provider: Provider,
  { startupMs = 6_000, wait = false }: Pick<DiscoverOptions, "startupMs" | "wait"> = {},
): Promise<DiscoveredProvider> {
  const { id, name = id, kind } = provider;
  const check = (asking?: Asking): Promise<ProviderStatus> => statusOnStarting(provider, startupMs, asking);
  const status = await (wait ? check() : unlessStalled(provider, check, (pending) => pending));
  if (!status.available) await closeProvider(provider).catch(() => {});
  return { id, name, kind, ...status };
}

async function statusOnStarting(provider: Provider, startupMs: number, asking?: Asking): Promise<ProviderStatus> {
  let status: ProviderStatus = { available: false };
  try {
    status = await answerInTime(provider, "status", { fresh: true });
    // An agent that said whether it is signed in has been started already.
    if (startupMs > 0 && provider.kind === "agent" && status.available && status.signedIn === undefined) {
      const starting = provider.models(asking);
      if (await within(starting, startupMs)) await starting;
    }
  } catch (error) {
    status = { ...status, available: status.available && !isTurnwiseError(error, "timeout"), detail: messageOf(error) };
  }
  return status;
}
