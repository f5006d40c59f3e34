/** Kilo is a fork of OpenCode under other names, so it gets OpenCode's plugin, and its database is read alike. */
import { existsSync } from "node:fs";
import { copyFile, mkdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { inOwnHome } from "../../agent/confined/own-home.ts";
import { filesMentioning, removeAll } from "../../agent/erase-files.ts";
import { type Environment, homeOf, type Program } from "../../agent/index.ts";
import { coverage } from "../../agent/opencode/coverage.ts";
import { eraseSession } from "../../agent/opencode/erase.ts";
import { openGate } from "../../agent/opencode/gate.ts";
import { storedSessions } from "../../agent/opencode/sessions.ts";
import { mirrorFolder } from "../../agent/scratch.ts";
import { secretsInFiles } from "../../agent/stored-secrets.ts";
import type { Dialect } from "../dialect.ts";
import { trustsUnless } from "./row.ts";

const configNames = ["kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc"];
const configFolder = (env: Environment): string => join(env.XDG_CONFIG_HOME || join(homeOf(env), ".config"), "kilo");
const dataFolder = (env: Environment): string => join(env.XDG_DATA_HOME || join(homeOf(env), ".local/share"), "kilo");
const configFiles = (env: Environment): string[] =>
  [["config.json", ...configNames].map((name) => join(configFolder(env), name)), env.KILO_CONFIG || []].flat();

const program: Program = {
  name: "Kilo",
  command: "kilo",
  install: "npm install -g @kilocode/cli",
  signIn: "kilo auth login",
  testedVersion: "7.7.9",
  settingsFiles: configFiles,
};

export const kilo: Dialect = {
  name: "opencode",
  program,
  args: ["acp"],
  coverage,
  modes: ["code", "ask", "debug", "plan"],
  isolatesTools: false,
  capabilities: { screen: true, needsFetch: true },
  history(env) {
    const data = dataFolder(env);
    // With no data folder of OpenCode's, only Kilo's database is touched.
    const asOpenCode = { XDG_DATA_HOME: data, OPENCODE_DB: join(data, "kilo.db") };
    return {
      sessions: storedSessions(asOpenCode),
      erase: async ({ sessionId }) => [
        ...(await eraseSession(asOpenCode, sessionId)),
        ...(await removeAll([join(data, "storage", "session_diff", `${encodeURIComponent(sessionId)}.json`)])),
        ...(await filesMentioning([join(data, "log")], sessionId)),
      ],
    };
  },
  secrets: (env) =>
    secretsInFiles([join(dataFolder(env), "auth.json"), ...configFiles(env)], [env.KILO_CONFIG_CONTENT]),
  // Merely starting it edits its config.
  async makeCopy(env, folder) {
    await mirrorFolder(configFolder(env), join(folder, "config", "kilo"), ["node_modules"]);
    await mkdir(join(folder, "data", "kilo"), { recursive: true });
    // A link, since a token that was refreshed in a copy would sign the user out. Windows may allow no link.
    const [signIns, shared] = [join(dataFolder(env), "auth.json"), join(folder, "data", "kilo", "auth.json")];
    if (existsSync(signIns)) await symlink(signIns, shared).catch(() => copyFile(signIns, shared));
    const [config, data, state] = ["config", "data", "state"].map((name) => join(folder, name));
    return { XDG_CONFIG_HOME: config, XDG_DATA_HOME: data, XDG_STATE_HOME: state, npm_config_offline: "true" };
  },
  confinedSetup: (env) => ({
    ...inOwnHome({ services: { "https://api.kilo.ai": ["KILO_API_KEY", "kilo"] } }, env),
    folders: [
      {
        users: configFolder(env),
        name: ".config/kilo",
        entries: [...configNames, "config.json", "AGENTS.md", "skills"],
      },
      { users: dataFolder(env), name: ".local/share/kilo", entries: ["auth.json"] },
    ],
  }),
  trusts: trustsUnless(program, [
    ...configNames,
    ...[".kilo", ".kilocode", ".opencode"].flatMap((folder) =>
      [...configNames, "mcp.json", "plugin", "plugins", "tool", "tools"].map((name) => `${folder}/${name}`),
    ),
  ]),
  async prepare(env, { trusted }, find) {
    const shellEnv = { KILO_SERVER_PASSWORD: "", KILO_CONFIG_CONTENT: env.KILO_CONFIG_CONTENT ?? "" };
    const others = Object.entries(env).filter(([name]) => !name.startsWith("OPENCODE_"));
    const gate = await openGate(renamed(others, "KILO_", "OPENCODE_"), find, { trusted, shellEnv });
    // A copy of the session on Kilo's servers could not be erased.
    const switches = { KILO_DISABLE_SESSION_INGEST: "1", KILO_DISABLE_AUTOUPDATE: "1", KILO_NO_DAEMON: "1" };
    return { ...gate, env: { ...renamed(Object.entries(gate.env), "OPENCODE_", "KILO_"), ...switches } };
  },
};

function renamed(variables: [string, string | undefined][], from: string, to: string): Environment {
  return Object.fromEntries(
    variables.map(([name, value]) => [name.startsWith(from) ? to + name.slice(from.length) : name, value]),
  );
}
