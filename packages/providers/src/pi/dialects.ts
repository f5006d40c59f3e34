import type { JsonObject } from "@turnwise/transcript";
import type { Coverage } from "@turnwise/transcript/provider";
import type { Program } from "../agent/index.ts";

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
const throughCommands = "What an allowed command does is not seen.";

export const piDialect: Dialect = {
  id: "pi",
  program: {
    name: "Pi",
    command: "pi",
    install: "npm install -g @earendil-works/pi-coding-agent",
    signIn: "pi auth login <provider>",
    testedVersion: "1.10.0",
  },
  resumeFlag: "--session",
  coverage: {
    command: { level: "enforced", gaps: [extensions] },
    write: { level: "enforced", gaps: [throughCommands, extensions] },
    read: { level: "enforced", gaps: [throughCommands, "Context files such as AGENTS.md are loaded unasked."] },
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
  },
  coverage: {
    command: {
      level: "enforced",
      gaps: [
        "`eval` and `debug` count as commands with no command line.",
        "Language servers start unasked.",
        extensions,
      ],
    },
    write: {
      level: "enforced",
      gaps: [
        throughCommands,
        "`ast_edit` and `lsp` edits name no path.",
        "Memory and skill tools are judged as tools.",
        extensions,
      ],
    },
    read: {
      level: "enforced",
      gaps: [
        throughCommands,
        "Context files, and files mentioned as @path in a prompt, are loaded unasked.",
        "In a search or a list of paths, a path that does not exist may be completed to one that ends the same way.",
      ],
    },
    network: {
      level: "enforced",
      gaps: [
        throughCommands,
        "`web_search` and `github` name no host.",
        "Redirects and MCP tools are not judged by host.",
      ],
    },
    tool: { level: "enforced" },
  },
};
