import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { AgentHost, AgentProvider, Coverage, ModelInfo, OpenOptions } from "@turnwise/transcript/provider";
import { confinedOptions } from "../agent/confined/index.ts";
import {
  type AgentOptions,
  checkDirectory,
  checkVersion,
  environmentOf,
  homeOf,
  parseObject,
  programStatus,
  runProgram,
  type Subprocess,
  secretsOf,
  sessionLost,
  startProcess,
} from "../agent/index.ts";
import { Limits } from "../agent/limits.ts";
import { AGENT_OPTIONS } from "../agent/options.ts";
import { agentPricing } from "../agent/prices.ts";
import { secretsInFiles } from "../agent/stored-secrets.ts";
import { Channel, streamJson } from "./channel.ts";
import { confinedSetup } from "./confined.ts";
import { eraseSession } from "./erase.ts";
import { launch } from "./launch.ts";
import { Mod } from "./mod.ts";
import { modes } from "./preferences.ts";
import { examineProject } from "./project.ts";
import { configFolder, program, withoutAgentsMd } from "./protocol.ts";
import { ClaudeSession, type SessionState } from "./session.ts";
import { AnnouncedSkills } from "./skills.ts";
import { isSessionId, listSessions, loadSession } from "./stored.ts";

/** Claude Code takes the options of every agent. */
export type ClaudeCodeOptions = AgentOptions;

const keyFiles = ["settings.json", ".credentials.json"];

const coverage: Coverage = {
  command: {
    level: "enforced",
    gaps: [
      "The user's own hooks and MCP servers start unasked, as do those of a trusted project.",
      "Claude Code runs `git` by itself to describe the project.",
    ],
  },
  write: { level: "enforced", gaps: ["A file that a command writes is judged as that command."] },
  read: {
    level: "enforced",
    gaps: [
      "A file that a command reads is judged as that command.",
      "The user's own `CLAUDE.md`, skills and memory are loaded unasked, as are a trusted project's skills.",
      "If its hooks are off, a monitor's events and its notes on changed files are not screened.",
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
  checkOptionNames("claudeCode()", options, AGENT_OPTIONS);
  const processes = new Set<Subprocess>();
  const track = (process: Subprocess): Subprocess => {
    processes.add(process);
    void process.exited.then(() => processes.delete(process));
    return process;
  };
  const config = (): string => configFolder(environmentOf(options));
  const limits = new Limits();
  const skills = new AnnouncedSkills();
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
      screen: true,
      needsFetch: true,
      sandbox: true,
    },
    coverage,
    ...agentPricing(options),
    async status(asking) {
      const asked = { ...options, ...asking };
      return { ...(await programStatus(program, asked, () => isSignedIn(asked))), ...limits.status() };
    },
    models: (asking) => listModels({ ...options, ...asking }, track),
    async open(opening, host) {
      const session = await open(options, opening, host, { track, limits });
      session.onSkills = (announced) => skills.set(opening.cwd, announced);
      return session;
    },
    commands: (cwd) => skills.commandsFor(cwd),
    erase: ({ sessionId }) => eraseSession(environmentOf(options), sessionId),
    secrets: () => [...secretsOf(options), ...secretsInFiles(keyFiles.map((name) => join(config(), name)))],
    sessions: {
      list: (query) => listSessions(config(), query),
      load: (id) => loadSession(config(), id),
      resumeArgs: (id) => [options.command ?? program.command, "--resume", id],
    },
    close: async () => void (await Promise.all([...processes].map((process) => process.close()))),
  };
}

type Track = (process: Subprocess) => Subprocess;

async function open(
  options: ClaudeCodeOptions,
  opening: OpenOptions,
  host: AgentHost,
  { track, limits }: { track: Track; limits: Limits },
): Promise<ClaudeSession> {
  const id = opening.resume?.sessionId ?? randomUUID();
  const lost = (cause?: unknown): Error => sessionLost(`Claude Code cannot resume the session ${id}.`, cause);
  // `--resume` would also take a path.
  if (!isSessionId(id) || (opening.resume?.state as SessionState | undefined)?.unscreened) throw lost();
  await checkDirectory(opening.cwd);
  await checkVersion(program, options, opening.signal);
  const project = await examineProject(options, opening.cwd, host);
  opening.signal.throwIfAborted();
  const confined = await confinedOptions(program, options, opening.launcher, confinedSetup);
  const mod = await Mod.write();
  const process = await launch(confined, opening, id, project, mod).catch((error) => {
    mod.remove();
    throw error;
  });
  void process.exited.then(() => mod.remove());
  const place = { cwd: opening.cwd, home: homeOf(environmentOf(options)) };
  const session = new ClaudeSession(track(process), host, { ...opening, id, place, project, mod, limits });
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
  const { stdout } = await runProgram(program, { ...options, isProbe: true }, [
    "--setting-sources=user",
    "auth",
    "status",
  ]);
  const loggedIn = parseObject(stdout.trim())?.loggedIn;
  return typeof loggedIn === "boolean" ? loggedIn : undefined;
}

async function listModels(options: ClaudeCodeOptions, track: Track): Promise<ModelInfo[]> {
  const quiet = [
    "--no-session-persistence",
    "--strict-mcp-config",
    "--setting-sources=user",
    // That plugin would write to its store.
    `--settings=${JSON.stringify({ disableAllHooks: true, ...withoutAgentsMd })}`,
  ];
  const process = track(
    await startProcess(program, { ...options, isProbe: true }, { args: [...streamJson, ...quiet] }),
  );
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
