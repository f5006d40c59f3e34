import type { AgentProvider, ModelInfo } from "@turnwise/transcript/provider";
import { type AgentOptions, environmentOf, programStatus, windowFrom } from "../agent/index.ts";
import { defineAgent } from "../define.ts";
import { type Dialect, ompDialect, piDialect } from "./dialects.ts";
import type { Rpc } from "./rpc.ts";
import type { SessionFiles } from "./session-files.ts";
import { EFFORTS, MODES, referenceOf } from "./settings.ts";

/** Drives the installed Pi with the user's own logins and settings. Models are named `pi/<provider>/<model>`. */
export function pi(options: AgentOptions = {}): AgentProvider {
  return provider(piDialect, options);
}

/** Drives the installed Oh My Pi, which needs Bun. Models are named `omp/<provider>/<model>`. */
export function omp(options: AgentOptions = {}): AgentProvider {
  return provider(ompDialect, options);
}

function provider(dialect: Dialect, options: AgentOptions): AgentProvider {
  /** Each live process, with the moment that nothing is left of it. */
  const live = new Map<Rpc, Promise<unknown>>();
  function track(rpc: Rpc, gone: Promise<unknown>): void {
    live.set(
      rpc,
      gone.then(() => live.delete(rpc)),
    );
  }

  async function files(): Promise<SessionFiles> {
    return new (await import("./session-files.ts")).SessionFiles(dialect, environmentOf(options));
  }

  async function models(): Promise<ModelInfo[]> {
    const rpc = await (await import("./rpc.ts")).Rpc.start(dialect, options, ["--no-session"]);
    track(rpc, rpc.process.exited);
    try {
      const { model: current } = await rpc.state();
      return (await rpc.models()).map((model) => ({
        id: referenceOf(model),
        ...(model.name && { name: model.name }),
        ...(current && referenceOf(current) === referenceOf(model) && { isDefault: true }),
        ...(model.contextWindow && { contextTokens: model.contextWindow }),
        ...(model.reasoning && { efforts: EFFORTS }),
      }));
    } finally {
      await rpc.process.close();
    }
  }

  // Pi lists only the models that it has credentials for. Asking Oh My Pi takes seconds, too long for discovery.
  const signedIn = dialect.id === "pi" ? async (): Promise<boolean> => (await models()).length > 0 : undefined;

  return defineAgent({
    id: options.id ?? dialect.id,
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
    },
    coverage: dialect.coverage,
    status: () => programStatus(dialect.program, options, signedIn),
    models,
    contextTokens: windowFrom(models),
    open: async (opening, host) => (await import("./session.ts")).openSession(dialect, options, opening, host, track),
    sessions: {
      list: async (query) => (await files()).list(query),
      load: async (sessionId) => (await files()).load(sessionId),
    },
    async close() {
      await Promise.all([...live].flatMap(([rpc, gone]) => [rpc.process.close(), gone]));
    },
  });
}
