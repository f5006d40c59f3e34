import { realpath } from "node:fs/promises";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { AgentProvider, Asking, ModelInfo } from "@turnwise/transcript/provider";
import { confinedOptions } from "../agent/confined/index.ts";
import {
  type AgentOptions,
  checkDirectory,
  checkVersion,
  environmentOf,
  programStatus,
  secretsOf,
  windowFrom,
} from "../agent/index.ts";
import { coverage } from "../agent/opencode/coverage.ts";
import { eraseSession } from "../agent/opencode/erase.ts";
import { scratchEnvironment, storedSecrets } from "../agent/opencode/files.ts";
import { Guard } from "../agent/opencode/guard.ts";
import { program } from "../agent/opencode/program.ts";
import { trustsProject } from "../agent/opencode/project.ts";
import { storedSessions } from "../agent/opencode/sessions.ts";
import { AGENT_OPTIONS, type Program } from "../agent/options.ts";
import { Pool } from "../agent/pool.ts";
import { agentPricing } from "../agent/prices.ts";
import { onScratchCopy } from "../agent/scratch.ts";
import type { Protocol } from "./protocol.ts";
import { Server } from "./server.ts";
import { Session } from "./session.ts";
import { version1 } from "./v1/index.ts";
import { version2 } from "./v2/index.ts";
import { secretsInDatabase } from "./v2/sign-in.ts";

const bothVersions: Program = { ...program, alsoTested: ["2.2.5"], majorVersions: [1, 2] };

/** The key of the server for the folders that nobody has trusted. */
const UNTRUSTED = "";

/**
 * OpenCode 1 or 2, with the user's own logins and config. Models are named `opencode/<provider>/<model>`.
 * Sessions share a password-protected server on 127.0.0.1, which ends after the last of them. A folder that the user
 * trusted when asked gets one of its own.
 */
export function opencode(options: AgentOptions = {}): AgentProvider {
  checkOptionNames("opencode()", options, AGENT_OPTIONS);
  const env = environmentOf(options);
  const poolOf = ({ wire }: Protocol): Pool<Server> =>
    new Pool((signal, key) => Server.start(wire, options, key !== UNTRUSTED, signal));
  const [first, second] = [poolOf(version1), poolOf(version2)];
  const serversOf = (protocol: Protocol): Pool<Server> => (protocol === version1 ? first : second);
  const usualKey = options.trustProject ? "every folder" : UNTRUSTED;
  const listings = new Set<Pool<Server>>();
  const models = (asking?: Asking): Promise<ModelInfo[]> =>
    onScratchCopy({ ...options, ...asking }, scratchEnvironment, async (copy) => {
      const protocol = await installedProtocol(copy);
      const pool = new Pool((signal) => startApart(protocol, options, { copy, trusted: false, signal }));
      listings.add(pool);
      return pool.use(protocol.listModels, { alone: true }).finally(() => listings.delete(pool));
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
      reportsAfter: "actions",
      sandbox: true,
      modes: ["build", "plan"],
    },
    coverage,
    ...agentPricing(options),
    status: (asking) =>
      onScratchCopy({ ...options, ...asking }, scratchEnvironment, (copy) => programStatus(bothVersions, copy)),
    models,
    // A turn is about to start, and will use the same server.
    contextTokens: windowFrom(async () => {
      const protocol = await installedProtocol(options);
      return serversOf(protocol).use(protocol.listModels, { key: usualKey });
    }),
    secrets: () => [...secretsOf(options), ...storedSecrets(env), ...secretsInDatabase(env)],
    async open(opening, host) {
      await checkDirectory(opening.cwd);
      // So that OpenCode and the policy take `../x` for the same file.
      const cwd = await realpath(opening.cwd);
      const protocol = await installedProtocol(options, opening.signal);
      const trusted = await trustsProject(options, host, cwd, { skipsAll: protocol.skipsProjects });
      const key = trusted && !options.trustProject ? cwd : usualKey;
      let masked = "";
      const copy = await confinedOptions(program, options, opening.launcher, (own) =>
        protocol.confinedSetup(own, (signIns) => {
          masked = signIns;
        }),
      );
      const start =
        opening.launcher &&
        ((signal: AbortSignal): Promise<Server> => startApart(protocol, options, { copy, trusted, signal, masked }));
      const { value: server, release } = await serversOf(protocol).acquire({ key, start, signal: opening.signal });
      const guard = new Guard(host, { cwd, env, trusted, tools: protocol.tools });
      return Session.open({ protocol, server, host, guard }, { ...opening, cwd }, release).catch(async (error) => {
        await release();
        throw error;
      });
    },
    erase: ({ sessionId }) => eraseSession(env, sessionId),
    sessions: { ...storedSessions(env), resumeArgs: (id) => [options.command ?? program.command, "--session", id] },
    close: async () => void (await Promise.all([first, second, ...listings].map((pool) => pool.close()))),
  };
}

/** Asked for each session, since the installer of version 2 replaces version 1 under a running host. */
async function installedProtocol(options: AgentOptions, signal?: AbortSignal): Promise<Protocol> {
  return (await checkVersion(bothVersions, options, signal))?.startsWith("2.") ? version2 : version1;
}

/** Starts a server on a `copy` of the user's files. In a sandbox, it gets their sign-ins `masked`. */
async function startApart(
  { wire, signIn }: Protocol,
  options: AgentOptions,
  { copy, trusted, signal, masked }: { copy: AgentOptions; trusted: boolean; signal: AbortSignal; masked?: string },
): Promise<Server> {
  const server = await Server.start(wire, copy, trusted, signal);
  try {
    await signIn?.(server, options, masked);
    return server;
  } catch (error) {
    await server.close();
    throw error;
  }
}
