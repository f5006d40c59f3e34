/** Kilo is a fork of OpenCode under other names, so it gets OpenCode's plugin, and its database is read alike. */
import { existsSync } from "node:fs";
import { copyFile, mkdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { inOwnHome } from "../../agent/confined/own-home.ts";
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

/**
 * For what ACP does not carry. When its connection to the model breaks, Kilo asks whether to go on, and this says no.
 * It also reports how each model call ended: a stream that stops short has no known reason to finish, and no tokens.
 */
const streamsPlugin = `
import { readFileSync } from "node:fs";
const { url: host, authorization, ownApi } = JSON.parse(readFileSync(new URL("settings.json", import.meta.url), "utf8"));
export const TurnwiseStreams = async ({ serverUrl, directory }) => ({
  async event({ event }) {
    const { id, sessionID, finish, time, tokens } = (event.type === "message.updated" && event.properties.info) || {};
    if (time?.completed) {
      const isCut = ["other", "unknown"].includes(finish) && !tokens?.output;
      const body = JSON.stringify({ hook: "finish", sessionId: sessionID, messageId: id, isCut });
      await fetch(host, { method: "POST", headers: { authorization }, body }).catch(() => {});
    }
    const status = event.type === "session.status" && event.properties.status;
    if (status.type !== "offline") return;
    const url = new URL("/network/" + status.requestID + "/reject", serverUrl);
    url.searchParams.set("directory", directory);
    await fetch(url, { method: "POST", headers: { authorization: ownApi } });
  },
});`;

export const kilo: Dialect = {
  name: "opencode",
  program,
  args: ["acp"],
  resumeFlag: "--session",
  coverage,
  modes: ["code", "ask", "debug", "plan"],
  habits: { endsShortSilently: true },
  // Its plugin judges the other instructions.
  instructions: {
    names: [],
    skills: [".kilo", ".kilocode", ".opencode", ".claude", ".agents"].flatMap((folder) => [
      `${folder}/skill`,
      `${folder}/skills`,
    ]),
  },
  isolatesTools: false,
  capabilities: { screen: true, needsFetch: true },
  history(env) {
    const data = dataFolder(env);
    const asOpenCode = { OPENCODE_DB: join(data, "kilo.db") };
    return {
      sessions: storedSessions(asOpenCode),
      erase: ({ sessionId }) => eraseSession(asOpenCode, sessionId, data),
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
    // mise and pnpm install programs under the real data folder, where Kilo must still be found.
    const installed = (name: string): string =>
      env.XDG_DATA_HOME || env.HOME ? join(dataFolder(env), "..", name) : "";
    return {
      MISE_DATA_DIR: env.MISE_DATA_DIR ?? installed("mise"),
      PNPM_HOME: env.PNPM_HOME ?? installed("pnpm"),
      XDG_CONFIG_HOME: config,
      XDG_DATA_HOME: data,
      XDG_STATE_HOME: state,
      npm_config_offline: "true",
    };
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
  async prepare(env, { trusted, skipsSkills }, find) {
    const shellEnv = { KILO_SERVER_PASSWORD: "", KILO_CONFIG_CONTENT: env.KILO_CONFIG_CONTENT ?? "" };
    const others = Object.entries(env).filter(([name]) => !name.startsWith("OPENCODE_"));
    const gate = await openGate(renamed(others, "KILO_", "OPENCODE_"), find, { trusted, shellEnv });
    const file = join(gate.folder, "streams.mjs");
    await writeFile(file, streamsPlugin).catch((error) => gate.close().then(() => Promise.reject(error)));
    const config = JSON.parse(gate.env.OPENCODE_CONFIG_CONTENT ?? "{}");
    gate.env.OPENCODE_CONFIG_CONTENT = JSON.stringify({
      ...config,
      plugin: [pathToFileURL(file).href, ...config.plugin],
    });
    // These tools too would wait for an answer that ACP does not carry.
    const rules = {
      ...JSON.parse(gate.env.OPENCODE_PERMISSION ?? "{}"),
      question: "deny",
      suggest: "deny",
      ...(skipsSkills && { skill: "deny" }),
    };
    gate.env.OPENCODE_PERMISSION = JSON.stringify(rules);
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
