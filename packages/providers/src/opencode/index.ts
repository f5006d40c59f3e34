import { realpath } from "node:fs/promises";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { AgentProvider, ModelInfo } from "@turnwise/transcript/provider";
import { confinedOptions } from "../agent/confined/index.ts";
import {
  type AgentOptions,
  checkDirectory,
  environmentOf,
  programStatus,
  secretsOf,
  windowFrom,
} from "../agent/index.ts";
import { coverage } from "../agent/opencode/coverage.ts";
import { eraseSession } from "../agent/opencode/erase.ts";
import { confinedSetup, scratchEnvironment, storedSecrets } from "../agent/opencode/files.ts";
import { Guard } from "../agent/opencode/guard.ts";
import { program } from "../agent/opencode/program.ts";
import { trustsProject } from "../agent/opencode/project.ts";
import { storedSessions } from "../agent/opencode/sessions.ts";
import { AGENT_OPTIONS } from "../agent/options.ts";
import { Pool } from "../agent/pool.ts";
import { agentPricing } from "../agent/prices.ts";
import { onScratchCopy } from "../agent/scratch.ts";
import { listModels } from "./catalog.ts";
import { Server } from "./server.ts";
import { Session } from "./session.ts";

/** The key of the server for the folders that nobody has trusted. */
const UNTRUSTED = "";

/**
 * OpenCode, with the user's own logins and config. Models are named `opencode/<provider>/<model>`.
 * Sessions share a password-protected server on 127.0.0.1, which ends after the last of them. A folder that the user
 * trusted when asked gets one of its own.
 */
export function opencode(options: AgentOptions = {}): AgentProvider {
  checkOptionNames("opencode()", options, AGENT_OPTIONS);
  const env = environmentOf(options);
  const servers = new Pool((signal, key) => Server.start(options, key !== UNTRUSTED, signal));
  const usualKey = options.trustProject ? "every folder" : UNTRUSTED;
  const listings = new Set<Pool<Server>>();
  const models = (): Promise<ModelInfo[]> =>
    onScratchCopy(options, scratchEnvironment, (copy) => {
      const pool = new Pool((signal) => Server.start(copy, false, signal));
      listings.add(pool);
      return pool.use(listModels, { alone: true }).finally(() => listings.delete(pool));
    });
  return {
    kind: "agent",
    id: options.id ?? "opencode",
    name: program.name,
    capabilities: {
      seed: true,
      resume: true,
      append: false,
      steer: true,
      tools: true,
      images: true,
      files: true,
      screen: true,
      needsFetch: true,
      sandbox: true,
      modes: ["build", "plan"],
    },
    coverage,
    ...agentPricing(options),
    status: () => onScratchCopy(options, scratchEnvironment, (copy) => programStatus(program, copy)),
    models,
    // A turn is about to start, and will use the same server.
    contextTokens: windowFrom(() => servers.use(listModels, { key: usualKey })),
    secrets: () => [...secretsOf(options), ...storedSecrets(env)],
    async open(opening, host) {
      await checkDirectory(opening.cwd);
      // So that OpenCode and the policy take `../x` for the same file.
      const cwd = await realpath(opening.cwd);
      const trusted = await trustsProject(options, host, cwd);
      const key = trusted && !options.trustProject ? cwd : usualKey;
      const confined = await confinedOptions(program, options, opening.launcher, confinedSetup);
      const start =
        opening.launcher && ((signal: AbortSignal): Promise<Server> => Server.start(confined, trusted, signal));
      const { value: server, release } = await servers.acquire({ key, start, signal: opening.signal });
      const guard = new Guard(host, { cwd, env, trusted });
      return Session.open(server, { ...opening, cwd }, { host, guard }, release).catch(async (error) => {
        await release();
        throw error;
      });
    },
    erase: ({ sessionId }) => eraseSession(env, sessionId),
    sessions: storedSessions(env),
    close: async () => void (await Promise.all([servers, ...listings].map((pool) => pool.close()))),
  };
}
