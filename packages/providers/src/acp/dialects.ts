/** ACP leaves it to each agent when to ask. For the agents that we know, this makes them ask about everything. */
import type { AgentProvider, Coverage } from "@turnwise/transcript/provider";
import { type AgentOptions, type Environment, environmentOf, type Program } from "../agent/index.ts";
import { bypassProxy } from "../agent/loopback/server.ts";
import { coverage as pluginCoverage } from "../opencode/coverage.ts";
import { openGate } from "../opencode/gate.ts";
import { opencode as nativeOpenCode } from "../opencode/index.ts";
import { program as opencodeProgram } from "../opencode/program.ts";
import { geminiSessions } from "./gemini-history.ts";
import { writePolicy } from "./gemini-policy.ts";

export type DialectName = "gemini" | "opencode" | "plain";

/** What a process needs beside the user's options. */
export interface Preparation {
  args?: string[];
  env: Environment;
  /** Throws if the gate is not in force in this directory. */
  check?(cwd: string): Promise<void>;
  close?(): Promise<void>;
}

export interface Dialect {
  name: DialectName;
  program?: Program;
  coverage: Coverage;
  modes?: string[];
  /** Whether one session's MCP servers stay hidden from the process's other sessions. */
  isolatesTools: boolean;
  /** A better way to its history than ACP gives. */
  history?(options: AgentOptions): Pick<AgentProvider, "sessions" | "close">;
  prepare(env: Environment, decide: Parameters<typeof openGate>[1]): Promise<Preparation>;
}

const observed: Coverage["read"] = {
  level: "observed",
  gaps: ["The policy decides only the calls that the agent asks about."],
};

const plain: Dialect = {
  name: "plain",
  coverage: {
    read: observed,
    write: observed,
    command: observed,
    network: observed,
    tool: {
      level: "enforced",
      gaps: ["This holds for the host's tools. The agent's own are decided only if it asks."],
    },
  },
  isolatesTools: false,
  prepare: async (env) => ({ env: bypassProxy(env) }),
};

const outranked =
  "If an administrator's Gemini policy outranks ours, or ours did not load, one call starts before the turn is stopped.";
const commands = "What an allowed command does in turn is not seen.";

const gemini: Dialect = {
  name: "gemini",
  program: {
    name: "Gemini CLI",
    command: "gemini",
    install: "npm install -g @google/gemini-cli",
    signIn: "gemini",
    testedVersion: "0.72.0",
  },
  coverage: {
    command: {
      level: "enforced",
      gaps: [outranked, "A command's folder is not reported.", "Gemini's hooks and MCP servers start unasked."],
    },
    write: { level: "enforced", gaps: [outranked, commands] },
    read: { level: "observed", gaps: ["Every read asks, but searches do not say where they look."] },
    network: { level: "observed", gaps: ["Every fetch asks, but does not say which hosts it will reach."] },
    tool: {
      level: "enforced",
      gaps: [
        "The tools of an MCP server that has `trust` in Gemini's settings, or that an administrator's policy allows, are only reported.",
      ],
    },
  },
  // In `autoEdit` it writes without consulting any policy, and `yolo` would change nothing.
  modes: ["default", "plan"],
  isolatesTools: true,
  history: (options) => ({ sessions: geminiSessions(environmentOf(options)) }),
  prepare: async (env) => ({ ...(await writePolicy(env)), env: bypassProxy(env) }),
};

const opencode: Dialect = {
  name: "opencode",
  program: opencodeProgram,
  coverage: pluginCoverage,
  modes: ["build", "plan"],
  isolatesTools: false,
  // Over ACP it lists one project's sessions only.
  history: ({ args = [], ...options }) =>
    nativeOpenCode({ ...options, args: args.slice(0, Math.max(0, args.indexOf("acp"))) }),
  // The gate also sets the password of the HTTP API that `opencode acp` opens on the side.
  prepare: (env, decide) => openGate(env, decide, { exitWithStdin: false }),
};

/** Goes by the program's name, or by the package that a launcher such as `npx` is given. */
export function dialectOf({
  command,
  args = [],
  dialect,
}: {
  command: string;
  args?: string[];
  dialect?: DialectName;
}): Dialect {
  if (dialect) return { gemini, opencode, plain }[dialect];
  if (/(^|[\\/])gemini(\.\w+)?$/i.test(command) || args.some((word) => /^@google\/gemini-cli(@|$)/.test(word)))
    return gemini;
  if (/(^|[\\/])opencode(\.\w+)?$/i.test(command) || args.some((word) => /^opencode-ai(@|$)/.test(word)))
    return opencode;
  return plain;
}
