import { type LoadedConfig, loadConfig } from "./config/read.ts";
import { type Environment, loadEnvironment, withKeysOnly } from "./environment.ts";
import { warn } from "./terminal/text.ts";

export interface Setup extends LoadedConfig {
  env: Environment;
}

/** What every command starts from: the variables, and the `turnwise.toml` that `--config` names or the user's own. `sandbox` is the flag. */
export async function loadSetup(named: string | undefined, sandbox = false): Promise<Setup> {
  // An agent that inherited the workspace's token could answer approvals there.
  delete process.env.TURNWISE_TOKEN;
  const env = await loadEnvironment();
  const loaded = await loadConfig(named, withKeysOnly(env), process.cwd());
  if (loaded.ignoredConfig) {
    warn("This folder's turnwise.toml was not read, since it can launch commands.");
    warn("If you trust it, add: --config turnwise.toml");
  }
  if (sandbox) loaded.config.sandbox ??= {};
  return { ...loaded, env };
}
