/** The one place where a command or the workspace gets its orchestrator, so that `turnwise.toml` holds in each. */

import { Orchestrator, type OrchestratorOptions, type Plugin } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { sqliteStore } from "@turnwise/core/sqlite";
import { askUser, readOnlyCommands } from "@turnwise/tools";
import type { Provider } from "@turnwise/transcript/provider";
import { checkpointsOf } from "./checkpoints.ts";
import { dataFolder, defaultStorePath } from "./environment.ts";
import { keyringFolders } from "./keys.ts";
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

export function openApp({ config, configPath }: Setup, options: AppOptions): Orchestrator {
  const { plugins, attended, store = defaultStorePath(), ...rest } = options;
  const sandbox = sandboxOf(config);
  const ownData: Plugin = {
    name: "own-data",
    dataPaths: [dataFolder(), configPath, ...keyringFolders()],
  };
  // There is one user, whichever command a turn came from, so all turns count against the same limits.
  const governed = config.governance && governance({ ...config.governance, identify: () => ({ user: "" }) });
  return new Orchestrator({
    ...rest,
    plugins: [ownData, ...plugins, ...(governed ? [governed] : [])],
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
}
