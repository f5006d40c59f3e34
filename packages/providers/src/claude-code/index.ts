import { randomUUID } from "node:crypto";

import type {
  AgentHost,
  AgentProvider,
  AgentSession,
  Coverage,
  ModelInfo,
  OpenOptions,
} from "@turnwise/transcript/provider";
import {
  environmentOf,
  homeOf,
  parseObject,
  programStatus,
  runProgram,
  type Subprocess,
  sessionLost,
  startProcess,
} from "../agent/index.ts";
import { Channel, streamJson } from "./channel.ts";
import { type ClaudeCodeOptions, configFolder, launch } from "./launch.ts";
import { modes } from "./preferences.ts";
import { program } from "./protocol.ts";
import { ClaudeSession } from "./session.ts";
import { isSessionId, listSessions, loadSession } from "./stored.ts";

export type { ClaudeCodeOptions };

const coverage: Coverage = {
  command: {
    level: "enforced",
    gaps: [
      "The user's own hooks and MCP servers start unasked, as do those of a trusted project.",
      "A command is judged by its line, not by the folder that it runs in.",
      "Claude Code runs `git` by itself to describe the project.",
    ],
  },
  write: { level: "enforced", gaps: ["A file that a command writes is judged as that command."] },
  read: {
    level: "enforced",
    gaps: [
      "A file that a command reads is judged as that command, and a search by its folder.",
      "`CLAUDE.md`, skills and memory are loaded unasked.",
    ],
  },
  network: {
    level: "enforced",
    gaps: ["A command's own requests are not seen.", "A web search has no host to judge."],
  },
  tool: { level: "enforced", gaps: ["Its todo tools and `ToolSearch` are not put to the policy."] },
};

/** The user's own Claude Code, over stream-json. Each session is one process. */
export function claudeCode(options: ClaudeCodeOptions = {}): AgentProvider {
  const processes = new Set<Subprocess>();
  const track = (process: Subprocess): Subprocess => {
    processes.add(process);
    void process.exited.then(() => processes.delete(process));
    return process;
  };
  const config = (): string => configFolder(environmentOf(options));
  return {
    kind: "agent",
    id: options.id ?? "claude-code",
    name: program.name,
    capabilities: {
      seed: true,
      resume: true,
      append: true,
      steer: true,
      tools: true,
      images: true,
      files: true,
      modes,
    },
    coverage,
    status: () => programStatus(program, options, () => isSignedIn(options)),
    models: () => listModels(options, track),
    open: (opening, host) => open(options, opening, host, track),
    sessions: { list: (query) => listSessions(config(), query), load: (id) => loadSession(config(), id) },
    close: async () => void (await Promise.all([...processes].map((process) => process.close()))),
  };
}

type Track = (process: Subprocess) => Subprocess;

async function open(
  options: ClaudeCodeOptions,
  opening: OpenOptions,
  host: AgentHost,
  track: Track,
): Promise<AgentSession> {
  const id = opening.resume?.sessionId ?? randomUUID();
  const lost = (cause?: unknown): Error => sessionLost(`Claude Code cannot resume the session ${id}.`, cause);
  // `--resume` would also take a path.
  if (!isSessionId(id)) throw lost();
  const { process, notices } = await launch(options, opening, id);
  const place = { cwd: opening.cwd, home: homeOf(environmentOf(options)) };
  const session = new ClaudeSession(track(process), host, { ...opening, id, place, notices });
  try {
    await session.initialize(opening);
    await session.append(opening.history, opening.signal);
    return session;
  } catch (error) {
    await session.close();
    throw opening.resume && session.refusal ? lost(error) : error;
  }
}

async function isSignedIn(options: ClaudeCodeOptions): Promise<boolean | undefined> {
  const { stdout } = await runProgram(program, options, ["auth", "status"]);
  const loggedIn = parseObject(stdout.trim())?.loggedIn;
  return typeof loggedIn === "boolean" ? loggedIn : undefined;
}

async function listModels(options: ClaudeCodeOptions, track: Track): Promise<ModelInfo[]> {
  const quiet = [
    "--no-session-persistence",
    "--strict-mcp-config",
    "--setting-sources=user",
    '--settings={"disableAllHooks":true}',
  ];
  const process = track(await startProcess(program, options, { args: [...streamJson, ...quiet] }));
  try {
    const { models = [] } = await new Channel(process, () => {}).control<{
      models?: { value: string; displayName?: string; supportedEffortLevels?: string[] }[];
    }>({ subtype: "initialize" });
    return models.map(({ value: id, displayName: name, supportedEffortLevels: efforts }) => ({
      id,
      name,
      isDefault: id === "default",
      efforts,
    }));
  } finally {
    await process.close();
  }
}
