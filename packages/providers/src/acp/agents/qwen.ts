import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { JsonObject } from "@turnwise/transcript";
import { type Environment, foldersFrom, homeOf } from "../../agent/index.ts";
import { mirrorFolder } from "../../agent/scratch.ts";
import { listOf, objectOf } from "../../http/json.ts";
import { hostServer } from "../calls.ts";
import type { Dialect } from "../dialect.ts";
import { type OwnTools, refusedTools } from "../own-tools.ts";
import { keptAnswer, qwenSessions } from "./qwen-history.ts";
import { dialectFrom, readSettings, stateFolder, writeSettings } from "./row.ts";

const tools: OwnTools = {
  run_shell_command: "command",
  write_file: "edit",
  edit: "edit",
  notebook_edit: "edit",
  read_file: "read",
  zoom_image: "read",
  glob: "list",
  list_directory: "list",
  web_search: "web-search",
  todo_write: "harmless",
  skill: "skill",
  grep_search: "grep",
  web_fetch: "fetch",
  agent: "sub-agent",
  list_agents: "sub-agent",
  send_message: "sub-agent",
};

/** These would act outside a turn, leave the folder, change the mode, or ask in a way that ACP does not have. */
const switchedOff = [
  ...["cron_create", "cron_delete", "cron_list", "loop_wakeup", "monitor", "enter_worktree", "exit_worktree"],
  ...["enter_plan_mode", "ask_user_question", "record_artifact", "report_findings", "lsp"],
];

/** A host tool's call may wait for an approval. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

const state = { name: ".qwen", variable: "QWEN_HOME" };

export const qwen: Dialect = dialectFrom({
  name: "qwen",
  program: {
    name: "Qwen Code",
    command: "qwen",
    install: "npm install -g @qwen-code/qwen-code",
    signIn: "qwen",
    testedVersion: "0.24.4",
  },
  args: ["--acp"],
  // It would ignore our rules.
  unsafeArgs: ["--safe-mode", "--bare"],
  modes: ["default", "plan"],
  habits: { hasUnsafeModes: true, stopsAtDenial: true, reportsSteps: true },
  tools,
  standardize,
  state,
  settings: { "": ["settings.json", ".env", "QWEN.md", "skills", "commands"] },
  sessions: { folders: ["projects", "file-history", "tmp", "todos", "plans", "debug"], shared: ["tmp", "debug"] },
  storedSessions: qwenSessions,
  resumeFlag: "--resume",
  keptAnswer: (env, sessionId, shown) => keptAnswer(stateFolder({ state }, env), sessionId, shown),
  projectFiles: [
    ".mcp.json",
    ...["settings.json", ".env", "extensions", "skills", "rules"].map((name) => `.qwen/${name}`),
  ],
  instructions: {
    names: ["QWEN.md", "AGENTS.md", ".qwen/QWEN.local.md"],
    followsImports: true,
    canSkip: true,
    skills: [".qwen/skills", ".agents/skills"],
  },
  servers: () => ({}),
  async makeCopy(env, folder) {
    await mirrorFolder(stateFolder({ state }, env), join(folder, ".qwen"), ["tmp", "sessions", "extension-store"]);
    return { QWEN_HOME: join(folder, ".qwen") };
  },
  // System settings outrank all others. Ours take the place of an administrator's, so they carry those over.
  async gate({ env, place, folder }) {
    const original = env.QWEN_CODE_SYSTEM_SETTINGS_PATH || systemSettingsFile();
    const system = await readSettings(original);
    const [permissions, inTools, advanced, skills] = [
      system.permissions,
      system.tools,
      system.advanced,
      system.skills,
    ].map(objectOf);
    const ask = ["Bash", "Read", "Edit", "mcp__*", "read_mcp_resource", ...Object.keys(tools)];
    const unwanted = place.trusted || !place.cwd ? [] : await variablesOfProject(env, place.cwd);
    const settings = {
      ...system,
      permissions: { ...permissions, ask: [...listOf(permissions?.ask), ...ask] },
      tools: {
        ...inTools,
        approvalMode: "default",
        disabled: [...listOf(inTools?.disabled), ...refusedTools(tools), ...switchedOff],
      },
      advanced: { ...advanced, excludedEnvVars: [...listOf(advanced?.excludedEnvVars), ...unwanted] },
      ...(place.skipsSkills && {
        skills: { ...skills, disabledLevels: [...listOf(skills?.disabledLevels), "project"] },
      }),
      ...(place.skipsInstructions && { context: { ...objectOf(system.context), fileName: "NO-INSTRUCTIONS" } }),
    };
    const file = await writeSettings(folder, "settings.json", settings);
    const defaults = env.QWEN_CODE_SYSTEM_DEFAULTS_PATH || join(dirname(original), "system-defaults.json");
    return {
      env: {
        QWEN_CODE_SYSTEM_SETTINGS_PATH: file,
        QWEN_CODE_SYSTEM_DEFAULTS_PATH: defaults,
        QWEN_CODE_SAFE_MODE: "false",
        QWEN_CODE_SIMPLE: "false",
      },
      // The tools of a server that ACP names would have to be searched for.
      async offerTools({ url: httpUrl, authorization }) {
        const server = { httpUrl, headers: { authorization }, alwaysLoadTools: true, timeout: LONGEST_TIMER_MS };
        const mcpServers = { ...objectOf(system.mcpServers), [hostServer]: server };
        await writeSettings(folder, "settings.json", { ...settings, mcpServers });
      },
    };
  },
});

function systemSettingsFile(): string {
  if (process.platform === "darwin") return "/Library/Application Support/QwenCode/settings.json";
  return process.platform === "win32" ? "C:\\ProgramData\\qwen-code\\settings.json" : "/etc/qwen-code/settings.json";
}

/** The names that a project's `.env` sets. They could send its requests elsewhere, and its commands would see them. */
async function variablesOfProject(env: Environment, cwd: string): Promise<string[]> {
  const folders = foldersFrom(cwd).filter((folder) => folder !== homeOf(env));
  const texts = await Promise.all(folders.map((folder) => readFile(join(folder, ".env"), "utf8").catch(() => "")));
  return texts.flatMap((text) =>
    [...text.matchAll(/^\s*(?:export\s+)?([\w.-]+)\s*[=:]/gm)].map(([, name = ""]) => name),
  );
}

function standardize(update: JsonObject): JsonObject {
  const name = objectOf(update._meta).toolName;
  // The text of a command's result is a report for the model. Its output is in `rawOutput`.
  const isShells = objectOf(update.rawOutput).type === "shell_result";
  return update.toolCallId ? { ...update, _meta: undefined, name, ...(isShells && { content: [] }) } : update;
}
