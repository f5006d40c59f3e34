import { join } from "node:path";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { AgentProvider, Asking, Coverage } from "@turnwise/transcript/provider";
import { type AgentOptions, checkVersion, environmentOf, programStatus, secretsOf } from "../agent/index.ts";
import { AGENT_OPTIONS } from "../agent/options.ts";
import { agentPricing } from "../agent/prices.ts";
import { secretsInFiles } from "../agent/stored-secrets.ts";
import { isSignedIn, listModels, listSessions, loadSession } from "./catalog.ts";
import { eraseSession } from "./erase.ts";
import { CodexLimits } from "./limits.ts";
import { openSession } from "./open.ts";
import { codexHome, program } from "./protocol.ts";
import { type AppServer, PROBE, serverPool } from "./server.ts";
import { modes } from "./session.ts";
import type { Sandbox } from "./settings.ts";

/** The options of every agent, and Codex's own. */
export interface CodexOptions extends AgentOptions {
  /** Codex's own sandbox, behind the gate. Default: the user's setting, or else `workspace-write`. */
  sandbox?: Sandbox | undefined;
}

const keyFiles = ["config.toml", "auth.json", ".env"];

const coverage: Coverage = {
  command: {
    level: "enforced",
    gaps: [
      "The user's own hooks and MCP servers start unasked, as do those of a trusted project.",
      "A hook that an administrator manages may approve in the gate's place.",
    ],
  },
  write: { level: "enforced", gaps: ["A file that a command writes is judged as that command."] },
  read: {
    level: "observed",
    gaps: [
      "Codex reads files with commands, which are judged as commands.",
      "Skills, the project's too, and the user's own `AGENTS.md` are loaded unasked.",
    ],
  },
  network: {
    level: "observed",
    gaps: ["Web search runs at the model's provider and is only reported.", "A command's own requests are not seen."],
  },
  tool: {
    level: "enforced",
    gaps: [
      "If Codex's hooks are off, read-only tools of its apps and plugins, and reads of MCP resources, are only reported.",
    ],
  },
};

/** The user's own Codex, over `codex app-server`. All sessions share one process, which ends with the last. */
export function codex(given: CodexOptions = {}): AgentProvider {
  checkOptionNames("codex()", given, { ...AGENT_OPTIONS, sandbox: true });
  const { id = "codex", sandbox, ...options } = given;
  // Lists share one probe, and the pool starts it.
  let onProbe: Asking["onProbe"];
  const pool = serverPool({ ...options, onProbe: (probe) => onProbe?.(probe) });
  const askProbe = <Result>(question: (server: AppServer) => Promise<Result>, asking?: Asking): Promise<Result> => {
    onProbe = asking?.onProbe ?? onProbe;
    return pool.use(question, { key: PROBE });
  };
  const home = codexHome(environmentOf(options));
  const limits = new CodexLimits(environmentOf(options));
  return {
    kind: "agent",
    id,
    name: program.name,
    capabilities: {
      seed: true,
      resume: true,
      append: true,
      steer: true,
      tools: true,
      images: true,
      files: false,
      sandbox: true,
      modes,
    },
    coverage,
    ...agentPricing(options, { hasNoFigure: true }),
    status: async (asking) => ({
      ...(await programStatus(program, { ...options, ...asking }, () => askProbe(isSignedIn, asking))),
      ...limits.status(),
    }),
    models: (asking) => askProbe(listModels, asking),
    async open(opening, host) {
      await checkVersion(program, options, opening.signal);
      return openSession(pool, { ...options, sandbox, limits }, opening, host);
    },
    erase: ({ sessionId }) => pool.use((server) => eraseSession(server, environmentOf(options), sessionId)),
    secrets: () => [...secretsOf(options), ...secretsInFiles(keyFiles.map((name) => join(home, name)))],
    sessions: {
      list: (query) => pool.use((server) => listSessions(server, query)),
      load: (sessionId) => pool.use((server) => loadSession(server, sessionId)),
      resumeArgs: (sessionId) => [options.command ?? program.command, "resume", sessionId],
    },
    close: () => pool.close(),
  };
}
