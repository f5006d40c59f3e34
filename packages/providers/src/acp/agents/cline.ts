import { join } from "node:path";
import type { JsonObject } from "@turnwise/transcript";
import { listOf, objectOf, textOf } from "../../http/json.ts";
import { hostServer } from "../calls.ts";
import type { Dialect } from "../dialect.ts";
import { type OwnTools, refusedTools } from "../own-tools.ts";
import { clineSessions, outputIn } from "./cline-history.ts";
import { dialectFrom, readSettings, stateFolder, writeSettings } from "./row.ts";

const tools: OwnTools = {
  run_commands: "command",
  editor: "edit",
  apply_patch: "patch",
  read_files: "read",
  skills: "skill",
  search_codebase: "grep",
  fetch_web_content: "fetch",
  // Their calls never ask.
  spawn_agent: "sub-agent",
  ux_verifier: "sub-agent",
};

const state = { name: ".cline", variable: "CLINE_DIR" };

export const cline: Dialect = dialectFrom({
  name: "cline",
  program: {
    name: "Cline",
    command: "cline",
    install: "npm install -g cline",
    signIn: "cline auth",
    testedVersion: "3.0.76",
  },
  args: ["--acp"],
  resumeFlag: "--id",
  // It says that it takes images, and then keeps only a prompt's text.
  capabilities: { images: false, files: false },
  habits: { takesAnyModel: true, expandsMentions: true },
  tools,
  standardize,
  state,
  settings: { "": ["rules", "skills"], "data/settings": ["providers.json", "global-settings.json"] },
  sessions: { folders: ["data/sessions"], shared: ["data/db", "data/logs"] },
  storedSessions: (folder, env) =>
    clineSessions(env.CLINE_SESSION_DATA_DIR || join(env.CLINE_DATA_DIR || join(folder, "data"), "sessions")),
  projectFiles: [".cline/hooks", ".cline/plugins", ".clinerules/hooks"],
  instructions: {
    names: ["AGENTS.md", ".clinerules", ".cline/rules"],
    skills: [".cline/skills", ".cline/workflows", ".clinerules", ".claude/skills", ".agents/skills", ".agents/plugins"],
  },
  // With another provider, that key is not for Cline's servers.
  servers: ({ CLINE_PROVIDER = "cline" }) =>
    CLINE_PROVIDER.startsWith("cline") ? { services: { "https://api.cline.bot": ["CLINE_API_KEY"] } } : {},
  async gate({ env, place, folder }) {
    const settings = join(env.CLINE_DATA_DIR || join(stateFolder({ state }, env), "data"), "settings");
    const global = await readSettings(env.CLINE_GLOBAL_SETTINGS_PATH || join(settings, "global-settings.json"));
    const disabledTools = [
      ...listOf(global.disabledTools),
      ...refusedTools(tools),
      ...(place.skipsSkills ? ["skills"] : []),
    ];
    // The user's servers may hold keys, which must stay out of a sandbox.
    const { mcpServers } = await readSettings(
      place.isConfined ? undefined : env.CLINE_MCP_SETTINGS_PATH || join(settings, "cline_mcp_settings.json"),
    );
    const writeServers = (more: object): Promise<string> =>
      writeSettings(folder, "mcp.json", { mcpServers: { ...objectOf(mcpServers), ...more } });
    return {
      args: ["--auto-approve", "false"],
      env: {
        CLINE_GLOBAL_SETTINGS_PATH: await writeSettings(folder, "settings.json", { ...global, disabledTools }),
        CLINE_MCP_SETTINGS_PATH: await writeServers({}),
        // Its usual hub is a daemon that would outlive the host, and run the tools with another's environment.
        CLINE_SESSION_BACKEND_MODE: "local",
        CLINE_NO_AUTO_UPDATE: "1",
      },
      async offerTools({ url, authorization }) {
        await writeServers({
          [hostServer]: { type: "streamableHttp", url, headers: { authorization }, timeout: 3600 },
        });
      },
    };
  },
});

/** A title begins with the tool's name, and a result has an entry for each command or file. */
function standardize(update: JsonObject): JsonObject {
  if (!update.toolCallId) return update;
  const name = /^[\w-]+/.exec(textOf(update.title))?.[0];
  const entries = [update.rawOutput].flat().map(objectOf);
  if (!entries.some((entry) => "success" in entry)) return { ...update, ...(name && { name }) };
  const failure = entries.find(({ success }) => !success);
  const exitCode = Number(/exited with code (\d+)/.exec(textOf(failure?.error))?.[1]) || undefined;
  return { ...update, ...(failure && { status: "failed" }), rawOutput: { output: outputIn(entries), exitCode } };
}
