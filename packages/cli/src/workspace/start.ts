import { mkdir, realpath } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { homedir } from "node:os";
import { join, parse, resolve } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { createGateway } from "@turnwise/server";
import { MCPHost } from "@turnwise/tools/mcp";
import { skills as skillsPlugin } from "@turnwise/tools/skills";
import { messageOf, TurnwiseError } from "@turnwise/transcript";
import { openApp } from "../app.ts";
import { dataFolder, defaultStorePath } from "../environment.ts";
import { Keys } from "../keys.ts";
import { TOUR_ID } from "../references.ts";
import { loadSetup } from "../setup.ts";
import { printProgress } from "../terminal/knowledge.ts";
import { toolbox } from "../toolbox.ts";
import { TOUR_LABEL, TOUR_PROMPT } from "../tour.ts";
import type { WorkspaceInfo } from "./api.ts";
import { choicesIn, toolSwitches } from "./choices.ts";
import { listen, namesOf } from "./listen.ts";
import { lookups } from "./lookups.ts";
import { allProviders } from "./providers.ts";
import { workspaceRoutes } from "./routes.ts";
import { createSite, secret } from "./site.ts";

export interface WorkspaceOptions {
  host: string;
  port: number;
  config?: string;
  store?: string;
  sandbox?: boolean;
  /** The folder of the built page. */
  pages: string;
  /** A browser that is not signed in has asked for a link to be printed. */
  onLinkWanted?(): void;
  onError(error: unknown): void;
}

export interface Workspace {
  origin: string;
  /** An address that signs one browser in, within `lifeMs` if that is given. */
  newLink(lifeMs?: number): string;
  close(): Promise<void>;
}

export async function startWorkspace(options: WorkspaceOptions): Promise<Workspace> {
  // First, since loading the setup removes its variable.
  const token = readToken();
  const [cwd, setup] = [process.cwd(), await loadSetup(options.config, options.sandbox)];
  const { env, config, configPath, ignoredConfig } = setup;
  const store = resolve(options.store ?? defaultStorePath());
  const tourFolder = await ensureFolder(join(dataFolder(), "tour"));
  // A conversation's folder is stored as its real path, by which the page finds the project's name.
  const projects = await Promise.all(
    [{ path: cwd }, ...config.projects].map(async (project) => ({
      ...project,
      path: await realpath(project.path).catch(() => project.path),
    })),
  );

  const keys = new Keys(env);
  const providers = allProviders(setup, keys);
  const [mcp, skills, logs] = [new MCPHost(), skillsPlugin(), lookups()];
  const plugins = [toolbox(env, providers), skills, mcp, logs, toolSwitches(config.policy, () => mcp.servers())];
  const { app, indexer } = await openApp(setup, { providers, plugins, attended: true, store, approve: "inbox" });

  const info = async (): Promise<WorkspaceInfo> => ({
    projects,
    agents: config.acp.agents.map(({ id, cwd }) => ({ id, cwd })),
    model: config.model,
    tour: { id: TOUR_ID, label: TOUR_LABEL, prompt: TOUR_PROMPT, folder: tourFolder },
    files: { config: configPath, ignoredConfig, store },
    mcp: mcp.servers().map(({ name, status, tools, error }) => ({ name, status, tools, problem: error?.message })),
    documents: indexer?.folders ?? [],
    interrupted: await logs.interrupted(),
  });
  async function reconnect(name: string): Promise<void> {
    await mcp.disconnect(name);
    await mcp.connectAll(Object.fromEntries(Object.entries(config.mcp.servers).filter(([each]) => each === name)));
  }
  const hosts = namesOf(options.host);
  // The token's holder is the machine's user, who may work in any folder.
  const drives = [...projects.map(({ path }) => path), homedir(), tourFolder].map((path) => parse(path).root);
  const gateway = createGateway(app, {
    token,
    hosts,
    roots: [...new Set([cwd, ...drives])],
    model: config.model,
    async turn({ conversationId, request }) {
      const command = choicesIn((await app.conversations.get(conversationId))?.metadata).comparison?.check;
      // The gateway leaves this choice to its host, so the page asks for it in a header.
      const waitForQuota = request.headers.has("x-turnwise-wait-for-quota") || undefined;
      return { check: command ? { command } : undefined, waitForQuota };
    },
    routes: workspaceRoutes({ app, config, keys, skills, logs, info, reconnect, indexer }),
    onError: options.onError,
  });
  const site = createSite({ gateway, token, pages: options.pages, onLinkWanted: options.onLinkWanted });

  // The port comes first, so that a second workspace fails before it starts servers or takes turns over.
  const server = await listen(options.host, options.port).catch((error) =>
    app.close().then(() => Promise.reject(error)),
  );
  server.on("request", getRequestListener(site.fetch, { overrideGlobalObjects: false }));
  async function close(): Promise<void> {
    gateway.close();
    server.close().closeAllConnections();
    await app.close();
  }
  void mcp.connectAll(config.mcp.servers);
  void indexer?.catchUp(printProgress);
  await app.recover().catch((error) => close().then(() => Promise.reject(error)));

  const origin = `http://${hosts[0]}:${(server.address() as AddressInfo).port}`;
  return { origin, newLink: (lifeMs) => `${origin}/#code=${site.newCode(lifeMs)}`, close };
}

function readToken(): string {
  const token = process.env.TURNWISE_TOKEN?.trim() || secret();
  if (/^[ -~]+$/.test(token)) return token;
  const problem = "TURNWISE_TOKEN has characters that a header cannot carry.";
  throw new TurnwiseError({ code: "invalid-config", problem, remedy: "Use ASCII letters and digits, or unset it." });
}

async function ensureFolder(path: string): Promise<string> {
  await mkdir(path, { recursive: true, mode: 0o700 }).catch((cause) => {
    const problem = `The data folder cannot be made (${messageOf(cause)}).`;
    const remedy = "Set TURNWISE_HOME to a folder that you can write in.";
    throw new TurnwiseError({ code: "store-unavailable", problem, remedy, cause });
  });
  return realpath(path);
}
