import { realpath } from "node:fs/promises";
import { TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { AgentHost, AgentProvider, ModelInfo, ProviderStatus } from "@turnwise/transcript/provider";
import { confinedOptions } from "../agent/confined/index.ts";
import { type AgentNeeds, checkAgentNeeds, inOwnHome } from "../agent/confined/own-home.ts";
import {
  type AgentOptions,
  checkDirectory,
  checkVersion,
  environmentOf,
  homeOf,
  locate,
  programStatus,
  runProgram,
  secretsOf,
  statusAfter,
} from "../agent/index.ts";
import { InstructionReads } from "../agent/instruction-files.ts";
import { AGENT_OPTIONS } from "../agent/options.ts";
import { Pool } from "../agent/pool.ts";
import { agentPricing } from "../agent/prices.ts";
import { onScratchCopy } from "../agent/scratch.ts";
import { defineAgent } from "../define.ts";
import { modelsIn } from "./choices.ts";
import { type Agent, Connection } from "./connection.ts";
import type { Dialect, DialectName, Place } from "./dialect.ts";
import { dialectOf } from "./dialects.ts";
import { deleteSession, listSessions, loadSession } from "./history.ts";
import { mayLoadLater } from "./later-instructions.ts";
import { Session } from "./session.ts";

/** The options of every agent. Here `id` and `command` have no default. */
export interface AcpOptions extends AgentOptions {
  /** What model references begin with. */
  id: string;
  /** For people. */
  name?: string | undefined;
  /** A name to search for, or a path. */
  command: string;
  /** Everything that makes the program speak ACP on stdio, such as `["--acp"]`. */
  args?: string[] | undefined;
  /**
   * The agents named here are made to ask before every action; any other is `plain`, and asks when it likes.
   * Default: told from `command` and `args`. Set it when a wrapper script hides the name.
   */
  dialect?: DialectName | undefined;
  /** For a `plain` agent in a sandbox: which of its settings it gets, and which servers get its keys. */
  sandboxNeeds?: AgentNeeds | undefined;
}

/** Any agent that speaks version 1 of the Agent Client Protocol. It gets earlier history as text in its prompt. */
export function acp(options: AcpOptions): AgentProvider {
  checkOptionNames("acp()", options, { ...AGENT_OPTIONS, name: true, dialect: true, sandboxNeeds: true });
  const { id, command, sandboxNeeds } = options;
  const dialect = typeof command === "string" && command !== "" && dialectOf(options);
  if (!dialect) {
    const problem = `The ACP agent "${id}" has no \`command\`, or an unknown \`dialect\`.`;
    const remedy = 'Write, for example, acp({ id: "gemini", command: "gemini", args: ["--acp"] }).';
    throw new TurnwiseError({ code: "invalid-config", problem, remedy });
  }
  if (sandboxNeeds) checkAgentNeeds(sandboxNeeds);
  if (sandboxNeeds && dialect.program && !dialect.args) {
    const problem = `Turnwise knows what the ACP agent "${id}" needs in a sandbox.`;
    throw new TurnwiseError({ code: "invalid-config", problem, remedy: "Leave out `sandboxNeeds`." });
  }
  const setup: Dialect["confinedSetup"] = sandboxNeeds ? (env) => inOwnHome(sandboxNeeds, env) : dialect.confinedSetup;
  const name = options.name ?? dialect.program?.name ?? id;
  const agent: Agent = { program: { ...dialect.program, name, command }, options, dialect, countedModels: new Set() };
  // One process per directory: agents take settings and trust from where they start.
  const connections = new Pool((signal, key) =>
    Connection.start(agent, key ? JSON.parse(key) : { trusted: false }, signal),
  );
  const listings = new Set<Pool<Connection>>();
  const env = environmentOf(options);
  const history = dialect.history?.(env);
  const sessions = new Set<Session>();
  let models: ModelInfo[] | undefined;

  const overAcp: AgentProvider["sessions"] = {
    list: async ({ cwd, limit } = {}) =>
      (await look((connection) => listSessions(connection, name, cwd))).slice(0, limit),
    load: (sessionId) => look((connection) => loadSession(connection, name, sessionId), { alone: true }),
  };
  const look = <Result>(ask: (connection: Connection) => Promise<Result>, how?: { alone: true }): Promise<Result> =>
    dialect.program ? onCopy(agent, listings, ask) : connections.use(ask, how);
  const stored = history?.sessions ?? overAcp;
  const { resumeFlag } = dialect;
  // `command` may be a launcher, such as npx, which the flag would not reach.
  const terminal = options.args?.length ? (dialect.program?.command ?? command) : command;

  return defineAgent({
    id,
    name,
    capabilities: {
      resume: true,
      tools: true,
      images: true,
      files: true,
      sandbox: true,
      hidesSteps: dialect.name !== "gemini",
      ...dialect.capabilities,
      ...(dialect.modes && { modes: dialect.modes }),
    },
    coverage: dialect.coverage,
    ...agentPricing(options, { hasNoFigure: dialect.name === "gemini" }),
    status: (asking) => statusOf({ ...agent, options: { ...options, ...asking } }),
    models: async (asking) =>
      (models ??= await onCopy({ ...agent, options: { ...options, ...asking } }, listings, askForModels)),
    secrets: () => [...secretsOf(options), ...(dialect.secrets?.(env) ?? [])],
    async open(opening, host) {
      await checkDirectory(opening.cwd);
      checkArguments(agent);
      // So that the agent and the policy take `../x` for the same file.
      const cwd = await realpath(opening.cwd);
      await assertKnownVersion(agent, opening.signal);
      const alone = opening.tools.length > 0 && !dialect.isolatesTools;
      const place = await placeFor(agent, host, cwd);
      const confined = { ...agent, options: await confinedOptions(agent.program, options, opening.launcher, setup) };
      const { value, release } = await connections.acquire({
        start: opening.launcher && ((signal) => Connection.start(confined, place, signal)),
        key: JSON.stringify(place),
        alone,
        signal: opening.signal,
      });
      const { ownHome } = confined.options;
      const stateEnv = { ...environmentOf(confined.options), ...(ownHome && { HOME: ownHome }) };
      const forget = (): Promise<void> => release().finally(() => sessions.delete(session));
      const session: Session = new Session(agent, { value, release: forget }, { ...opening, ...place, stateEnv }, host);
      sessions.add(session);
      try {
        const offer = await session.open();
        if (!opening.resume) models = modelsIn(offer);
        return session;
      } catch (error) {
        await session.close();
        throw error;
      }
    },
    erase:
      history?.erase ??
      (({ sessionId }) => connections.use((connection) => deleteSession(connection, name, sessionId))),
    sessions: resumeFlag ? { ...stored, resumeArgs: (id) => [terminal, resumeFlag, id] } : stored,
    async close() {
      await Promise.all([connections, ...listings].map((pool) => pool.close()));
      await Promise.all([...sessions].map((session) => session.close()));
    },
  });
}

/** GitHub Copilot CLI. */
export function copilot(options: AgentOptions = {}): AgentProvider {
  return known("copilot", options);
}

/** Qwen Code. */
export function qwen(options: AgentOptions = {}): AgentProvider {
  return known("qwen", options);
}

/** Cline's CLI. */
export function cline(options: AgentOptions = {}): AgentProvider {
  return known("cline", options);
}

/** Kilo's CLI. */
export function kilo(options: AgentOptions = {}): AgentProvider {
  return known("kilo", options);
}

/** Factory's Droid. */
export function droid(options: AgentOptions = {}): AgentProvider {
  return known("droid", options);
}

function known(dialect: DialectName, options: AgentOptions): AgentProvider {
  checkOptionNames(`${dialect}()`, options, AGENT_OPTIONS);
  return acp({ ...options, id: options.id ?? dialect, command: options.command ?? dialect, dialect });
}

function checkArguments({ program, options, dialect }: Agent): void {
  const unsafe = options.args?.find((word) => dialect.unsafeArgs?.includes(word.replace(/=.*/, "")));
  if (!unsafe) return;
  const problem = `With \`${unsafe}\`, ${program.name} would act without asking.`;
  throw new TurnwiseError({ code: "policy-not-enforced", problem, remedy: "Leave it out of `args`." });
}

/** Decides what the agent may take from the folder. Throws if it would take what it may not. */
async function placeFor(
  { program, options, dialect }: Agent,
  host: AgentHost,
  cwd: string,
): Promise<Place & { cwd: string }> {
  const trusted = await dialect.trusts(options, host, cwd);
  const { instructions } = dialect;
  if (!instructions) return { cwd, trusted };
  const { names, followsImports, canSkip, alwaysListsSkills } = instructions;
  const [reads, home] = [new InstructionReads(host), homeOf(environmentOf(options))];
  const skipsInstructions = !(await reads.mayLoadAll({ cwd, names, ...(followsImports && { importsFrom: home }) }));
  if (!skipsInstructions || canSkip) {
    // The model is told each skill's name and description before it calls for any.
    const skipsSkills = !(await mayLoadLater(reads, instructions, { cwd, home }, { isSkill: true, actions: [] }));
    if (!skipsSkills || !alwaysListsSkills) return { cwd, trusted, skipsInstructions, skipsSkills };
  }
  throw new TurnwiseError({
    code: "project-untrusted",
    problem: `${program.name} cannot start in ${cwd} without loading an instruction file that may not be read.`,
    remedy: "Remove the file that the notice names, allow reading it, or use another agent.",
  });
}

/** ACP has no way to ask for a version short of starting the agent, and an unknown program may not know `--version`. */
async function statusOf({ program, options, dialect }: Agent): Promise<ProviderStatus> {
  if (dialect.program) return onScratchCopy(options, dialect.makeCopy, (copy) => programStatus(program, copy));
  return locate(program, options).then(() => ({ available: true, installed: true }), statusAfter);
}

async function assertKnownVersion({ program, options, dialect }: Agent, signal: AbortSignal): Promise<void> {
  if (!dialect.program) return;
  // Under its usual name, by which its npm package is recognized.
  const known = { ...program, command: dialect.program.command };
  await checkVersion(known, { ...options, command: program.command }, signal, () =>
    onScratchCopy(options, dialect.makeCopy, (copy) => runProgram(program, copy, ["--version"], signal)),
  );
}

/** Only a session lists models, so this opens one. */
async function askForModels(connection: Connection, cwd: string): Promise<ModelInfo[]> {
  const offer = await connection.request("session/new", { cwd, mcpServers: [] });
  if (connection.offers("delete")) await connection.request("session/delete", { sessionId: offer.sessionId });
  return modelsIn(offer);
}

/** Asks a process of its own, which runs in an empty folder and on a copy of the agent's settings. */
function onCopy<Result>(
  agent: Agent,
  listings: Set<Pool<Connection>>,
  ask: (connection: Connection, cwd: string) => Promise<Result>,
): Promise<Result> {
  return onScratchCopy(agent.options, agent.dialect.makeCopy, (options, cwd) => {
    const pool = new Pool((signal) => Connection.start({ ...agent, options }, { cwd, trusted: false }, signal));
    listings.add(pool);
    return pool.use((connection) => ask(connection, cwd), { alone: true }).finally(() => listings.delete(pool));
  });
}
