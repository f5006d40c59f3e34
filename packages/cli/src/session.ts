/** The orchestrator of a command that runs in a terminal. */
import type { Orchestrator, Plugin } from "@turnwise/core";
import { MCPHost, readMCPConfig } from "@turnwise/tools/mcp";
import { skills } from "@turnwise/tools/skills";
import { type AppOptions, openApp } from "./app.ts";
import type { Setup } from "./setup.ts";
import { printProgress } from "./terminal/knowledge.ts";
import { warn } from "./terminal/text.ts";
import { toolbox } from "./toolbox.ts";

interface SessionOptions extends Pick<AppOptions, "providers" | "store" | "approve" | "ask"> {
  /** `false` offers no tools. */
  tools: boolean;
  mcpConfig?: string;
  /** For a command that must answer at once. Otherwise the documents are indexed first. */
  indexesInBackground?: boolean;
}

export async function openSession(setup: Setup, options: SessionOptions): Promise<Orchestrator> {
  const { providers, store, tools, mcpConfig, approve, ask } = options;
  const mcp = new MCPHost();
  const plugins: Plugin[] = tools ? [toolbox(setup.env, providers), skills(), mcp] : [];
  const named = tools && mcpConfig ? await readMCPConfig(mcpConfig, { trustProject: true }) : undefined;
  for (const { message } of named?.problems ?? []) warn(message);
  const { app, indexer } = await openApp(setup, {
    providers,
    plugins,
    attended: tools && process.stderr.isTTY,
    store,
    approve,
    ask,
  });
  // A server's entry is a command, so it comes only from the user's own file or from one that they name.
  if (tools) await mcp.connectAll({ ...setup.config.mcp.servers, ...named?.servers });
  const indexed = indexer?.catchUp(printProgress);
  if (!options.indexesInBackground) await indexed;
  return app;
}
