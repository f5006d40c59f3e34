/** The orchestrator of a command that runs in a terminal. */
import { Orchestrator, type OrchestratorOptions, type Plugin } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { askUser } from "@turnwise/tools";
import { MCPHost, readMCPConfig } from "@turnwise/tools/mcp";
import { skills } from "@turnwise/tools/skills";
import type { Provider } from "@turnwise/transcript/provider";
import { defaultStorePath, type Environment } from "./environment.ts";
import { providerOf } from "./providers.ts";
import { printable } from "./terminal/text.ts";
import { toolbox } from "./toolbox.ts";

export interface SessionOptions extends Pick<OrchestratorOptions, "approve" | "ask"> {
  providers: Provider[];
  env: Environment;
  store?: string;
  /** `false` offers no tools. */
  tools?: boolean;
  mcpConfig?: string;
}

export async function openSession({
  providers,
  env,
  store = defaultStorePath(),
  tools = true,
  mcpConfig,
  approve,
  ask,
}: SessionOptions): Promise<Orchestrator> {
  const isAgent = (reference: string): boolean =>
    providers.find(({ id }) => id === providerOf(reference))?.kind === "agent";
  const plugins = tools ? [toolbox(env, isAgent), skills(), ...(mcpConfig ? [await connect(mcpConfig)] : [])] : [];
  const interactive = tools && process.stderr.isTTY;
  return new Orchestrator({
    providers,
    plugins,
    tools: interactive ? [askUser()] : [],
    store: sqliteStore(store),
    approve,
    ask,
  });
}

/** Only a file that the user names is read: a server's entry is a command, and a repository could ship one. */
async function connect(path: string): Promise<Plugin> {
  const { servers, problems } = await readMCPConfig(path);
  for (const { message } of problems) process.stderr.write(`! ${printable(message)}\n`);
  const host = new MCPHost();
  await host.connectAll(servers);
  return host;
}
