/** The one place where a command or the workspace gets its orchestrator, so that `turnwise.toml` holds in each. */

import { Orchestrator, type OrchestratorOptions, type Plugin } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { sqliteStore } from "@turnwise/core/sqlite";
import { askUser, readOnlyCommands } from "@turnwise/tools";
import type { Provider } from "@turnwise/transcript/provider";
import { checkpointsOf } from "./checkpoints.ts";
import { deletedSessions } from "./deleted-sessions.ts";
import { dataFolder, defaultStorePath } from "./environment.ts";
import { keyringFolders } from "./keys.ts";
import type { Indexer } from "./knowledge/indexer.ts";
import { openKnowledge } from "./knowledge/open.ts";
import { projectPrompt } from "./project-prompt.ts";
import { sandboxOf } from "./sandbox.ts";
import type { Setup } from "./setup.ts";

export interface AppOptions extends Pick<OrchestratorOptions, "approve" | "ask"> {
  providers: Provider[];
  /** Those that bring tools. */
  plugins: Plugin[];
  /** Whether somebody is there to answer a model's question. */
  attended: boolean;
  store?: string;
}

export interface OpenApp {
  app: Orchestrator;
  /** With `[knowledge]`. It reads nothing until it is asked to catch up. */
  indexer?: Indexer;
}

export async function openApp(setup: Setup, options: AppOptions): Promise<OpenApp> {
  const { config, configPath } = setup;
  const { plugins, attended, store = defaultStorePath(), ...rest } = options;
  const sandbox = sandboxOf(config);
  const ownData: Plugin = {
    name: "own-data",
    dataPaths: [dataFolder(), configPath, ...keyringFolders()],
  };
  // There is one user, whichever command a turn came from, so all turns count against the same limits.
  const governed = config.governance && governance({ ...config.governance, identify: () => ({ user: "" }) });
  const deleted = deletedSessions();
  const knowledge = await openKnowledge(setup, store);
  // Governance comes after all that adds to a prompt, so that it screens documents and `AGENTS.md` too.
  const all = [
    ownData,
    deleted,
    knowledge?.plugin,
    ...plugins,
    projectPrompt(rest.providers),
    governed,
    await langfuse(),
  ];
  const app = new Orchestrator({
    ...rest,
    providers: rest.providers.map(deleted.hideFrom),
    plugins: all.filter((plugin) => plugin !== undefined),
    tools: attended ? [askUser()] : [],
    store: sqliteStore(store),
    // Isolated folders lie in the data folder. The policy leaves a conversation its own, and protects the others.
    files: checkpointsOf(store),
    // The first match decides, so the user's own rules come first.
    policy: [...config.policy, ...(config.read_only_commands ? readOnlyCommands : [])],
    sandbox: config.sandbox && sandbox,
    autoSandbox: sandbox,
    allowUnenforced: config.allow_unenforced,
    instructions: config.instructions,
    maxSteps: config.max_steps,
  });
  return { app, indexer: knowledge?.indexer };
}

/** Only the process's own variables count. With a project's, a repository could have your traces sent to its account. */
async function langfuse(): Promise<Plugin | undefined> {
  if (!process.env.LANGFUSE_PUBLIC_KEY || !process.env.LANGFUSE_SECRET_KEY) return undefined;
  const { telemetry } = await import("@turnwise/core/telemetry");
  return telemetry();
}
