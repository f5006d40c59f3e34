import { realpath } from "node:fs/promises";
import type { AgentProvider, ModelInfo } from "@turnwise/transcript/provider";
import { type AgentOptions, checkDirectory, programStatus, windowFrom } from "../agent/index.ts";
import { Pool } from "../agent/pool.ts";
import { listOf } from "../http/json.ts";
import { listModels } from "./catalog.ts";
import { coverage } from "./coverage.ts";
import { neutralMessages, sessionInfoOf } from "./history.ts";
import { program } from "./program.ts";
import { Server } from "./server.ts";
import { Session } from "./session.ts";

/**
 * OpenCode, with the user's own logins and config. Models are named `opencode/<provider>/<model>`.
 * All sessions share one password-protected server on 127.0.0.1, which ends after the last of them.
 */
export function opencode(options: AgentOptions = {}): AgentProvider {
  const servers = new Pool((signal) => Server.start(options, signal));
  const models = (): Promise<ModelInfo[]> => servers.use(listModels);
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
      modes: ["build", "plan"],
    },
    coverage,
    status: () => programStatus(program, options),
    models,
    contextTokens: windowFrom(models),
    async open(opening, host) {
      await checkDirectory(opening.cwd);
      // So that OpenCode and the policy take `../x` for the same file.
      const cwd = await realpath(opening.cwd);
      const { value: server, release } = await servers.acquire({ signal: opening.signal });
      return Session.open(server, { ...opening, cwd }, host, release).catch(async (error) => {
        await release();
        throw error;
      });
    },
    sessions: {
      list: ({ cwd, limit = 100 } = {}) =>
        servers.use(async (server) => {
          const query = new URLSearchParams({ roots: "true", limit: String(limit) });
          if (cwd) query.set("directory", await realpath(cwd).catch(() => cwd));
          // Unlike `/session`, this covers every project.
          return listOf(await server.request("GET", `/experimental/session?${query}`)).map(sessionInfoOf);
        }),
      load: (sessionId) =>
        servers.use(async (server) => {
          const path = `/session/${encodeURIComponent(sessionId)}`;
          const info = sessionInfoOf(await server.request("GET", path));
          return { info, messages: neutralMessages(listOf(await server.request("GET", `${path}/message`))) };
        }),
    },
    close: () => servers.close(),
  };
}
