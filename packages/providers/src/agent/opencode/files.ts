/** Where OpenCode keeps the user's files, and how to run it without changing them. */

import { existsSync } from "node:fs";
import { copyFile, mkdir, readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { ConfinedSetup } from "../confined/index.ts";
import { type Environment, homeOf } from "../options.ts";
import { mirrorFolder } from "../scratch.ts";
import { secretsInFiles } from "../stored-secrets.ts";

export function dataFolder(env: Environment): string {
  return join(env.XDG_DATA_HOME || join(homeOf(env), ".local", "share"), "opencode");
}

function configFolder(env: Environment): string {
  return join(env.XDG_CONFIG_HOME || join(homeOf(env), ".config"), "opencode");
}

/** The user's own config files, which need not exist. */
export function configFiles(env: Environment): string[] {
  const folders = [configFolder(env), join(homeOf(env), ".opencode"), env.OPENCODE_CONFIG_DIR || []].flat();
  const names = ["config.json", "opencode.json", "opencode.jsonc"];
  return [...folders.flatMap((folder) => names.map((name) => join(folder, name))), env.OPENCODE_CONFIG || []].flat();
}

/** The keys and tokens in its sign-ins and its config. */
export function storedSecrets(env: Environment): string[] {
  const signIns = ["auth.json", "mcp-auth.json"].map((name) => join(dataFolder(env), name));
  return secretsInFiles([...signIns, ...configFiles(env)], [env.OPENCODE_CONFIG_CONTENT, env.OPENCODE_AUTH_CONTENT]);
}

/** The databases that exist. Each release channel of OpenCode has its own. */
export async function databaseFiles(env: Environment): Promise<string[]> {
  const folder = dataFolder(env);
  if (env.OPENCODE_DB) return [resolve(folder, env.OPENCODE_DB)].filter((path) => existsSync(path));
  const names = await readdir(folder).catch(() => []);
  return names.filter((name) => /^opencode(-.+)?\.db$/.test(name)).map((name) => join(folder, name));
}

/**
 * Variables that make OpenCode work in `scratch`, on a copy of the user's config. Merely starting it edits config
 * files, installs packages beside them and migrates its database.
 */
export async function scratchEnvironment(env: Environment, scratch: string): Promise<Environment> {
  const [config, data, extra] = [join(scratch, "config"), join(scratch, "data"), join(scratch, "extra")];
  await mirrorFolder(configFolder(env), join(config, "opencode"), ["node_modules"]);
  if (env.OPENCODE_CONFIG_DIR) await mirrorFolder(env.OPENCODE_CONFIG_DIR, extra, ["node_modules"]);
  await mirrorFolder(join(homeOf(env), ".opencode"), join(scratch, ".opencode"), ["node_modules"]);
  // OpenCode adds this key to a config file that lacks it.
  const named = env.OPENCODE_CONFIG ? await readFile(env.OPENCODE_CONFIG, "utf8").catch(() => "") : "";
  const wouldBeEdited = named !== "" && !named.includes('"$schema"');
  if (wouldBeEdited) await writeFile(join(scratch, "named.jsonc"), named, { mode: 0o600 });
  await mkdir(join(data, "opencode"), { recursive: true });
  // A link, since a token that was refreshed in a copy would sign the user out. Windows may allow no link.
  const [signIns, shared] = [join(dataFolder(env), "auth.json"), join(data, "opencode", "auth.json")];
  if (existsSync(signIns)) await symlink(signIns, shared).catch(() => copyFile(signIns, shared));
  const realData = env.XDG_DATA_HOME ?? (env.HOME && join(env.HOME, ".local", "share"));
  return {
    // mise and pnpm install programs under the real data folder, where OpenCode must still be found.
    MISE_DATA_DIR: env.MISE_DATA_DIR ?? (realData ? join(realData, "mise") : ""),
    PNPM_HOME: env.PNPM_HOME ?? (realData ? join(realData, "pnpm") : ""),
    XDG_CONFIG_HOME: config,
    XDG_DATA_HOME: data,
    XDG_STATE_HOME: join(scratch, "state"),
    OPENCODE_DB: ":memory:",
    OPENCODE_TEST_HOME: scratch,
    ...(wouldBeEdited && { OPENCODE_CONFIG: join(scratch, "named.jsonc") }),
    ...(env.OPENCODE_CONFIG_DIR && { OPENCODE_CONFIG_DIR: extra }),
    BUN_RUNTIME_TRANSPILER_CACHE_PATH: "0",
    npm_config_offline: "true",
    npm_config_cache: join(scratch, "npm"),
  };
}

export function confinedSetup(env: Environment): ConfinedSetup {
  const loaded = ["agent", "command", "plugin", "skill", "tool"].flatMap((name) => [name, `${name}s`]);
  const config = ["config.json", "opencode.json", "opencode.jsonc", "AGENTS.md", ...loaded];
  const folder = (variable: string, usual: string, entries: string[]): ConfinedSetup["folders"][number] => ({
    users: join(env[variable] || join(homeOf(env), usual), "opencode"),
    name: "opencode",
    entries,
    // Each host that it updates itself from would be a question.
    variables: (to) => ({
      [variable]: to,
      OPENCODE_DB: undefined,
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
    }),
  });
  return {
    folders: [
      folder("XDG_CONFIG_HOME", ".config", config),
      { ...folder("XDG_DATA_HOME", ".local/share", ["auth.json"]), signIns: { file: "auth.json" } },
      folder("XDG_STATE_HOME", ".local/state", ["model.json"]),
      folder("XDG_CACHE_HOME", ".cache", ["models.json"]),
    ],
    unwanted: ["auth.openai.com", "auth.x.ai"],
  };
}
