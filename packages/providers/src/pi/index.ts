import { checkOptionNames } from "@turnwise/transcript/options";
import type { AgentProvider, Asking, ModelInfo } from "@turnwise/transcript/provider";
import {
  type AgentOptions,
  checkVersion,
  environmentOf,
  programStatus,
  secretsOf,
  windowFrom,
} from "../agent/index.ts";
import { AGENT_OPTIONS } from "../agent/options.ts";
import { agentPricing } from "../agent/prices.ts";
import { defineAgent } from "../define.ts";
import { type Dialect, ompDialect, piDialect } from "./dialects.ts";
import type { Rpc } from "./rpc.ts";
import type { SessionFiles } from "./session-files.ts";
import { MODES } from "./settings.ts";
import { secretsReader, withOwnFolder } from "./user-files.ts";

/** Drives the installed Pi with the user's own logins and settings. Models are named `pi/<provider>/<model>`. */
export function pi(options: AgentOptions = {}): AgentProvider {
  checkOptionNames("pi()", options, AGENT_OPTIONS);
  return provider(piDialect, options);
}

/** Drives the installed Oh My Pi, which needs Bun. Models are named `omp/<provider>/<model>`. */
export function omp(options: AgentOptions = {}): AgentProvider {
  checkOptionNames("omp()", options, AGENT_OPTIONS);
  return provider(ompDialect, options);
}

function provider(dialect: Dialect, given: AgentOptions): AgentProvider {
  const options = (): AgentOptions => withOwnFolder(dialect.id, given);
  const storedSecrets = secretsReader(dialect.id);
  /** Each live process, with the moment that nothing is left of it. */
  const live = new Map<Rpc, Promise<unknown>>();
  function track(rpc: Rpc, gone: Promise<unknown>): void {
    live.set(
      rpc,
      gone.then(() => live.delete(rpc)),
    );
  }

  async function files(): Promise<SessionFiles> {
    return new (await import("./session-files.ts")).SessionFiles(dialect, environmentOf(options()));
  }

  async function models(asking?: Asking): Promise<ModelInfo[]> {
    return (await import("./listing.ts")).listModels(dialect, { ...options(), ...asking }, track);
  }

  // Pi lists only the models that it has credentials for. Asking Oh My Pi takes seconds, too long for discovery.
  const signedIn = async (asking?: Asking): Promise<boolean | undefined> =>
    dialect.id === "pi" ? (await models(asking)).length > 0 : undefined;

  return defineAgent({
    id: given.id ?? dialect.id,
    name: dialect.program.name,
    capabilities: {
      seed: true,
      resume: true,
      append: true,
      steer: true,
      tools: true,
      images: true,
      files: false,
      modes: MODES,
      screen: true,
      sandbox: true,
      needsFetch: dialect.id === "omp",
      ...(dialect.id === "omp" && { reportsAfter: "approvals" }),
    },
    coverage: dialect.coverage,
    ...agentPricing(given),
    status: (asking) => programStatus(dialect.program, { ...options(), ...asking }, () => signedIn(asking)),
    models,
    contextTokens: windowFrom(models),
    async open(opening, host) {
      await checkVersion(dialect.program, options(), opening.signal);
      return (await import("./session.ts")).openSession(dialect, options(), opening, host, track);
    },
    erase: async (session) => (await import("./erase.ts")).eraseSession(dialect, environmentOf(options()), session),
    secrets: () => [...secretsOf(given), ...storedSecrets(environmentOf(options()))],
    sessions: {
      list: async (query) => (await files()).list(query),
      load: async (sessionId) => (await files()).load(sessionId),
      resumeArgs: (id) => [given.command ?? dialect.program.command, dialect.resumeFlag, id],
    },
    async close() {
      await Promise.all([...live].flatMap(([rpc, gone]) => [rpc.process.close(), gone]));
    },
  });
}
