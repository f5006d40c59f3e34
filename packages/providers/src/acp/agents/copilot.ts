import type { JsonObject } from "@turnwise/transcript";
import { listOf, objectOf, textOf } from "../../http/json.ts";
import type { Dialect } from "../dialect.ts";
import { HOOK_TIMEOUT_SECONDS, openHooks, shellLine } from "../hooks.ts";
import { type OwnTools, refusedTools } from "../own-tools.ts";
import { dialectFrom, writeSettings } from "./row.ts";

const tools: OwnTools = {
  bash: "command",
  powershell: "command",
  create: "edit",
  edit: "edit",
  apply_patch: "patch",
  view: "read",
  glob: "list",
  web_search: "web-search",
  read_bash: "harmless",
  stop_bash: "harmless",
  list_bash: "harmless",
  report_intent: "harmless",
  skill: "skill",
  grep: "grep",
  rg: "grep",
  web_fetch: "fetch",
  task: "sub-agent",
  read_agent: "sub-agent",
  write_agent: "sub-agent",
  list_agents: "sub-agent",
};

const tokens = ["COPILOT_GITHUB_TOKEN", "copilotTokens"];

export const copilot: Dialect = dialectFrom({
  name: "copilot",
  program: {
    name: "Copilot CLI",
    command: "copilot",
    install: "npm install -g @github/copilot",
    signIn: "copilot login",
    testedVersion: "1.0.102",
  },
  args: ["--acp"],
  resumeFlag: "--resume",
  habits: { sumsUsage: true, saysErrors: true, takesAnyModel: true },
  tools,
  standardize,
  state: { name: ".copilot", variable: "COPILOT_HOME" },
  settings: { "": ["config.json", "settings.json", "mcp-config.json", "copilot-instructions.md", "skills"] },
  sessions: { folders: ["session-state"], shared: ["logs", "session-store.db", "session-store.db-wal"] },
  // It loads a project's other settings only if the user has trusted the folder in Copilot.
  projectFiles: [".github/hooks"],
  instructions: {
    names: [
      "AGENTS.md",
      "CLAUDE.md",
      "GEMINI.md",
      ".claude/CLAUDE.md",
      ".github/copilot-instructions.md",
      ".github/instructions",
    ],
    followsImports: true,
    loadsNested: true,
    skills: [".github/skills", ".claude/skills", ".claude/commands", ".agents/skills"],
  },
  servers: ({ COPILOT_PROVIDER_BASE_URL: own }) => ({
    services: own
      ? { [own]: ["COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"] }
      : Object.fromEntries(
          [
            "github",
            "githubcopilot",
            "individual.githubcopilot",
            "business.githubcopilot",
            "enterprise.githubcopilot",
          ].map((host) => [`https://api.${host}.com`, tokens]),
        ),
  }),
  async gate({ place, folder, find }) {
    const { commandFor, ...hooks } = await openHooks(folder, find);
    const run = (words: string[]): object[] => {
      const powershell = `& ${words.map((word) => `'${word.replaceAll("'", "''")}'`).join(" ")}`;
      return [{ type: "command", bash: shellLine(words), powershell, timeoutSec: HOOK_TIMEOUT_SECONDS }];
    };
    const events = {
      sessionStart: run(commandFor("start")),
      preToolUse: run(commandFor("before")),
      errorOccurred: run(commandFor("error")),
    };
    await writeSettings(folder, "plugin.json", { name: "turnwise", hooks: "hooks.json" });
    await writeSettings(folder, "hooks.json", { version: 1, hooks: events });
    const args = [
      // An update could replace the version that was checked, and an export would keep a copy that cannot be erased.
      ...["--no-auto-update", "--no-remote-export", "--plugin-dir", folder],
      // Its `sql` tool keeps a list of todos, and each use would be a question.
      ...["--excluded-tools", "sql", ...refusedTools(tools), ...(place.skipsSkills ? ["skill"] : [])],
    ];
    return { ...hooks, args, env: {} };
  },
});

/** Copilot sends its own remarks as if the model had said them. */
const retryRemark = /^Info: (.+ Retrying\.\.\.)$/;
const idleRemark = /^Info: (\/.*|[A-Z]:\\.*|Operation cancelled by user|Disabled tools: .*|Unknown tool name in .*)$/;

function standardize(update: JsonObject): JsonObject {
  if (update.sessionUpdate === "agent_message_chunk") {
    const said = textOf(objectOf(update.content).text);
    const text = retryRemark.exec(said)?.[1];
    if (text) return { sessionUpdate: "agent_thought_chunk", content: { type: "text", text }, _meta: { retry: true } };
    return idleRemark.test(said) ? {} : update;
  }
  if (!update.rawOutput) return update;
  const { content, message, contents } = objectOf(update.rawOutput);
  const exit = listOf(contents)
    .map(objectOf)
    .find(({ type }) => type === "shell_exit");
  const output = textOf(content ?? message).replace(/\n?<shellId: \S+ completed with exit code \d+>$/, "");
  return { ...update, ...(exit && { content: [] }), rawOutput: { output, exitCode: exit?.exitCode } };
}
