/** Makes a dialect from one row of facts about an agent. */
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, realpath, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { JsonObject } from "@turnwise/transcript";
import type { AgentProvider, Coverage } from "@turnwise/transcript/provider";
import type { ConfinedSetup } from "../../agent/confined/index.ts";
import { type AgentNeeds, inOwnHome } from "../../agent/confined/own-home.ts";
import { filesMentioning, removeAll } from "../../agent/erase-files.ts";
import {
  type Environment,
  environmentOf,
  foldersFrom,
  homeOf,
  isProjectTrusted,
  type Program,
} from "../../agent/index.ts";
import { bypassProxy } from "../../agent/loopback/server.ts";
import { secretsInFiles } from "../../agent/stored-secrets.ts";
import { objectOf } from "../../http/json.ts";
import type { Dialect, FindRun, Place, Preparation } from "../dialect.ts";

type Shared =
  | "name"
  | "args"
  | "unsafeArgs"
  | "modes"
  | "capabilities"
  | "habits"
  | "tools"
  | "standardize"
  | "instructions"
  | "resumeFlag"
  | "keptAnswer"
  | "countTokens";

export interface Row extends Pick<Dialect, Shared>, Partial<Pick<Dialect, "makeCopy">> {
  program: Program;
  /** Its folder in the user's home, and the variable that moves it. */
  state: { name: string; variable?: string };
  /** By folder below that one: its settings and sign-ins, and the folders that it loads from. */
  settings: Readonly<Record<string, readonly string[]>>;
  /** Below that folder too: where it names files and folders after sessions, and the files that sessions share. */
  sessions: { folders: readonly string[]; shared: readonly string[] };
  /** Reads its sessions from that folder, if ACP cannot. */
  storedSessions?(folder: string, env: Environment): AgentProvider["sessions"];
  /** What it would run or obey in a project's folder, or in one above it. */
  projectFiles: readonly string[];
  servers(env: Environment): Omit<AgentNeeds, "folders">;
  /** Makes it ask about everything. `folder` is private to the process, and removed when that ends. */
  gate(context: { env: Environment; place: Place; folder: string; find: FindRun }): Promise<Preparation>;
}

const commands = "Of what an allowed command does, only the files that its line shows are judged.";
const coverage: Coverage = {
  command: {
    level: "enforced",
    gaps: [
      "The hooks, plugins and MCP servers in the user's own settings, and those of a trusted folder, start unasked.",
    ],
  },
  write: { level: "enforced", gaps: [commands] },
  read: {
    level: "enforced",
    gaps: [commands, "The names of files are listed, even of those that may not be read."],
  },
  network: { level: "enforced", gaps: [commands, "A web search has no host."] },
  tool: { level: "enforced", gaps: ["Tools that the model's vendor runs on its own servers are only reported."] },
};

export function dialectFrom(row: Row): Dialect {
  const { state, settings, sessions, storedSessions, projectFiles, servers, gate, ...shared } = row;
  const settingsFiles = (env: Environment): string[] =>
    Object.entries(settings).flatMap(([below, names]) => names.map((name) => join(stateFolder(row, env), below, name)));
  const program = { ...row.program, settingsFiles };
  return {
    makeCopy: async () => ({}),
    ...shared,
    program,
    coverage,
    capabilities: { needsFetch: true, needsSearch: true, ...row.capabilities },
    isolatesTools: false,
    secrets: (env) => secretsInFiles(settingsFiles(env)),
    history: (env) => ({
      sessions: storedSessions?.(stateFolder(row, env), env),
      erase: ({ sessionId }) => eraseSession(row, env, sessionId),
    }),
    confinedSetup: (env) => confinedSetup(row, env),
    trusts: trustsUnless(program, projectFiles),
    prepare: (env, place, find) => prepare(row, env, place, find),
  };
}

/** Needs the user's trust for a folder that has one of these files, since the agent cannot be kept from them. */
export function trustsUnless(program: Program, names: readonly string[]): Dialect["trusts"] {
  return async (options, host, cwd) => {
    const home = await realpath(homeOf(environmentOf(options))).catch(() => "");
    // In the home folder, they are the user's own settings.
    const folders = foldersFrom(cwd).filter((folder) => folder !== home);
    const unskippable = folders.flatMap((folder) => names.map((name) => join(folder, name))).filter(existsSync);
    return isProjectTrusted(program, options, host, { cwd, skippable: [], unskippable });
  };
}

export function stateFolder({ state }: Pick<Row, "state">, env: Environment): string {
  return (state.variable && env[state.variable]) || join(homeOf(env), state.name);
}

/** A file that is missing gives no settings. Nor does a pipe, which a confined command could leave in its place. */
export async function readSettings(file: string | undefined): Promise<JsonObject> {
  if (!file || !(await stat(file).catch(() => undefined))?.isFile()) return {};
  const { parse } = await import("jsonc-parser");
  return objectOf(parse((await readFile(file, "utf8").catch(() => "")).trim()));
}

export async function writeSettings(folder: string, name: string, settings: object): Promise<string> {
  await writeFile(join(folder, name), JSON.stringify(settings), { mode: 0o600 });
  return join(folder, name);
}

async function prepare(row: Row, env: Environment, place: Place, find: FindRun): Promise<Preparation> {
  const top = await realpath(await mkdtemp(join(tmpdir(), `turnwise-${row.name}-`)));
  const remove = (): Promise<void> => rm(top, { recursive: true, force: true, maxRetries: 3 });
  try {
    const [folder, temporary] = [join(top, "gate"), join(top, "tmp")];
    await Promise.all([mkdir(folder), mkdir(temporary)]);
    const gate = await row.gate({ env, place, folder, find });
    // Long output is kept there, where erasing a session would not find it. A sandbox has its own.
    const ownTemporary = !place.isConfined && { TMPDIR: temporary, TMP: temporary, TEMP: temporary };
    return {
      ...gate,
      env: { ...bypassProxy(env), ...ownTemporary, ...(!place.trusted && withoutGitMonitor(env)), ...gate.env },
      needs: { ...gate.needs, read: [folder, ...(gate.needs?.read ?? [])] },
      close: async () => void (await Promise.all([gate.close?.(), remove()])),
    };
  } catch (error) {
    await remove();
    throw error;
  }
}

/** An agent runs `git status` as it starts, and a repository's config can name a program for that to run. */
function withoutGitMonitor(env: Environment): Environment {
  const count = Number(env.GIT_CONFIG_COUNT) || 0;
  return {
    GIT_CONFIG_COUNT: String(count + 1),
    [`GIT_CONFIG_KEY_${count}`]: "core.fsmonitor",
    [`GIT_CONFIG_VALUE_${count}`]: "false",
  };
}

function confinedSetup(row: Row, env: Environment): ConfinedSetup {
  const { name, variable } = row.state;
  const folders = Object.entries({ "": [], ...row.settings }).map(([below, entries]) => ({
    users: join(stateFolder(row, env), below),
    name: `${name}/${below}`,
    entries,
    variables: (): Environment => (variable ? { [variable]: undefined } : {}),
  }));
  return { ...inOwnHome(row.servers(env), env), folders };
}

/** Removes what is named after the session, and gives the shared files that still mention it. */
async function eraseSession(row: Row, env: Environment, sessionId: string): Promise<string[]> {
  // A short id would be in the names of other sessions' files.
  if (sessionId.length < 16) throw new Error(`"${sessionId}" is not a session of ${row.program.name}.`);
  const below = (name: string): string => join(stateFolder(row, env), name);
  const paths: string[] = [];
  for (const folder of row.sessions.folders.map(below)) {
    for (const path of await readdir(folder, { recursive: true }).catch(() => [])) paths.push(join(folder, path));
  }
  const named = paths.filter((path) => basename(path).includes(sessionId));
  // Long output is kept in files that only the session's text names.
  const text = (await Promise.all(named.map((path) => readFile(path, "utf8").catch(() => "")))).join("\n");
  const outputs = paths.filter(
    (path) => /\.(output|log|txt)$/.test(path) && text.includes(JSON.stringify(path).slice(1, -1)),
  );
  return [
    ...(await removeAll([...outputs, ...named])),
    ...(await filesMentioning(row.sessions.shared.map(below), sessionId)),
  ];
}
