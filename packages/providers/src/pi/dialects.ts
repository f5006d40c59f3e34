import type { JsonObject } from "@turnwise/transcript";
import type { Coverage } from "@turnwise/transcript/provider";
import type { Program } from "../agent/index.ts";
import { settingsFiles } from "./user-files.ts";

/** What differs between Pi and its fork, Oh My Pi, before a process runs. */
export interface Dialect {
  id: "pi" | "omp";
  program: Program;
  resumeFlag: string;
  /** Settings for one process, laid over the user's own. */
  overlay?: JsonObject;
  coverage: Coverage;
}

const extensions = "The user's own extensions run inside the agent: their tools are asked about, but not what they do.";
const throughCommands = "Of what an allowed command does, only the files that its line shows are judged.";

export const piDialect: Dialect = {
  id: "pi",
  program: {
    name: "Pi",
    command: "pi",
    install: "npm install -g @earendil-works/pi-coding-agent",
    signIn: "pi auth login <provider>",
    testedVersion: "1.10.0",
    majorVersions: [0, 1],
    variables: /^PI_/,
    settingsFiles: (env) => settingsFiles("pi", env),
  },
  resumeFlag: "--session",
  coverage: {
    command: { level: "enforced", gaps: [extensions] },
    write: { level: "enforced", gaps: [throughCommands, extensions] },
    read: { level: "enforced", gaps: [throughCommands] },
    network: { level: "enforced", gaps: [throughCommands, "MCP tools are judged as tools, not by their hosts."] },
    tool: { level: "enforced" },
  },
};

export const ompDialect: Dialect = {
  id: "omp",
  program: {
    name: "Oh My Pi",
    command: "omp",
    install: "bun install -g @oh-my-pi/pi-coding-agent",
    signIn: "omp",
    testedVersion: "18.2.3",
    variables: /^(PI|OMP)_/,
    settingsFiles: (env) => settingsFiles("omp", env),
  },
  resumeFlag: "--resume",
  overlay: {
    // A job in the background would outlive its turn, and with it the gate.
    async: { enabled: false },
    bash: { autoBackground: { enabled: false } },
    // The default patch language can name and move any number of files. This mode names one.
    edit: { mode: "replace" },
    // Devices would hide other tools inside `write`; speculation would run a call before it is allowed.
    // Intent tracing would take an argument named `i` away from the host's tools.
    tools: { xdev: false, intentTracing: false, speculativeExecution: { enabled: false } },
    // An approval may take days, and a sub-agent's wait would otherwise be cut off after 30 s.
    extensionHandlers: { toolCallTimeoutMs: 2 ** 31 - 1 },
    // Reminders make further model calls, whose text would replace the answer.
    todo: { reminders: false },
    // Its own fetch follows redirects to hosts that nobody approved. Core gives it `web_fetch` instead.
    fetch: { enabled: false },
    // These copy a conversation's words to where other owners' turns read them, and erasing cannot follow.
    memory: { backend: "off" },
    autolearn: { enabled: false },
  },
  coverage: {
    command: {
      level: "enforced",
      gaps: [
        "`eval` and `debug` count as commands with no command line.",
        "In a trusted folder, language servers start unasked.",
        extensions,
      ],
    },
    write: {
      level: "enforced",
      gaps: [throughCommands, "`ast_edit` and `lsp` edits name no path.", extensions],
    },
    read: {
      level: "enforced",
      gaps: [
        throughCommands,
        "In a trusted folder, `lsp` may show lines of other files than the one that it names.",
        "An import that is added to an instruction file during a session may be loaded before it is judged.",
      ],
    },
    network: {
      level: "enforced",
      gaps: [
        throughCommands,
        "`web_search` and `github` name no host.",
        "MCP tools are judged as tools, not by their hosts.",
      ],
    },
    tool: { level: "enforced" },
  },
};
