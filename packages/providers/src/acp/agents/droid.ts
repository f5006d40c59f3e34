import { eventually } from "../../agent/opencode/gate.ts";
import { listOf, objectOf } from "../../http/json.ts";
import type { Dialect } from "../dialect.ts";
import { HOOK_TIMEOUT_SECONDS, hooksMissing, openHooks, shellLine } from "../hooks.ts";
import { droidSessions, tokensOf } from "./droid-history.ts";
import { dialectFrom, readSettings, stateFolder, writeSettings } from "./row.ts";

const instructionNames = [
  "AGENTS.md",
  "Agents.md",
  "agents.md",
  "CLAUDE.md",
  "Claude.md",
  "DESIGN.md",
  "Design.md",
  "design.md",
];

const state = { name: ".factory" };

export const droid: Dialect = dialectFrom({
  name: "droid",
  program: {
    name: "Droid",
    command: "droid",
    install: "npm install -g @factory/cli",
    signIn: "droid",
    testedVersion: "0.225.2",
    variables: /^(FACTORY|DROID)_/i,
  },
  args: ["exec", "--output-format", "acp"],
  resumeFlag: "--resume",
  habits: { saysErrors: true, loadsToolsLate: true, expandsMentions: true },
  tools: {
    Execute: "command",
    Create: "edit",
    Edit: "edit",
    MultiEdit: "edit",
    ApplyPatch: "patch",
    Read: "read",
    LS: "list",
    Glob: "list",
    WebSearch: "web-search",
    TodoWrite: "harmless",
    ToolSearch: "harmless",
    Skill: "skill",
    TaskOutput: "harmless",
    TaskStop: "harmless",
    Grep: "grep",
    FetchUrl: "fetch",
    Task: "sub-agent",
  },
  state,
  settings: { "": ["settings.json", "settings.local.json", "config.json", "mcp.json", "AGENTS.md", "skills"] },
  sessions: { folders: ["sessions", "temp", "artifacts"], shared: ["logs", "cache", "state", "sessions-index.json"] },
  storedSessions: droidSessions,
  countTokens: (env, sessionId) => tokensOf(stateFolder({ state }, env), sessionId),
  projectFiles: ["settings.json", "settings.local.json", "config.json", "hooks.json", "hooks", "mcp.json"].map(
    (name) => `.factory/${name}`,
  ),
  instructions: {
    names: [".", ".factory", ".agents", ".agent"].flatMap((folder) =>
      instructionNames.map((name) => `${folder}/${name}`),
    ),
    loadsNested: true,
    skills: [".factory/skills", ".factory/commands", ".claude/skills", ".agents/skills", ".agent/skills"],
    alwaysListsSkills: true,
  },
  servers: () => ({ services: { "https://api.factory.ai": ["FACTORY_API_KEY"] } }),
  async gate({ env, place, folder, find }) {
    const { commandFor, ...hooks } = await openHooks(folder, find);
    // The file may hold keys, which must stay out of a sandbox.
    const users = await readSettings(place.isConfined ? undefined : env.FACTORY_RUNTIME_SETTINGS_PATH);
    const added = (event: string, matcher: string, words: string[]): object => {
      const command = process.platform === "win32" ? words.map((word) => `"${word}"`).join(" ") : shellLine(words);
      const ours = { matcher, hooks: [{ type: "command", command, timeout: HOOK_TIMEOUT_SECONDS }] };
      return { [event]: [ours, ...listOf(objectOf(users.hooks)[event])] };
    };
    const events = {
      ...objectOf(users.hooks),
      ...added("SessionStart", "*", commandFor("start")),
      ...added("PreToolUse", "*", commandFor("before")),
      ...added("PostToolUse", "Execute", commandFor("after")),
    };
    // A copy in Factory's cloud could not be erased.
    const file = await writeSettings(folder, "settings.json", { ...users, hooks: events, cloudSessionSync: false });
    return {
      ...hooks,
      env: { FACTORY_RUNTIME_SETTINGS_PATH: file, FACTORY_DROID_AUTO_UPDATE_ENABLED: "false" },
      async check() {
        if (!(await eventually(() => hooks.isHooked() || undefined))) throw hooksMissing("Droid");
      },
    };
  },
});
