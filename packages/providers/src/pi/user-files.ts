/** Where the user's own settings and keys are. */
import { existsSync, readFileSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import type { ConfinedSetup } from "../agent/confined/index.ts";
import type { SignIns } from "../agent/confined/sign-ins.ts";
import {
  type AgentOptions,
  type Environment,
  environmentOf,
  homeOf,
  type Program,
  runProgram,
} from "../agent/index.ts";
import { secretsInText } from "../agent/stored-secrets.ts";

type AgentId = "pi" | "omp";

const SETTINGS_FILES = {
  pi: ["settings.json", "models.json", "auth.json", "mcp.json"],
  omp: ["config.yml", "config.yaml", "models.yml", "models.yaml", "models.json", "mcp.json", ".env"],
};

export function expandHome(path: string, env: Environment): string {
  return resolve(path.replace(/^~(?=$|[/\\])/, () => homeOf(env)));
}

export function agentFolder(id: AgentId, env: Environment): string {
  const usual = join("~", id === "omp" ? env.PI_CONFIG_DIR || ".omp" : ".pi", "agent");
  return expandHome(env.PI_CODING_AGENT_DIR || usual, env);
}

export function settingsFiles(id: AgentId, env: Environment): string[] {
  return SETTINGS_FILES[id].map((name) => join(agentFolder(id, env), name));
}

/**
 * Both agents read `PI_CODING_AGENT_DIR`, and each renames files that it takes for its own older ones.
 * So the variable is kept from the agent whose folder it does not name.
 */
export function withOwnFolder(id: AgentId, options: AgentOptions): AgentOptions {
  const env = environmentOf(options);
  const holds = (...names: string[]): boolean => names.some((name) => existsSync(join(agentFolder(id, env), name)));
  const hasPiFiles = holds("settings.json", "auth.json");
  const isOthers =
    id === "omp"
      ? hasPiFiles && !holds("config.yml", "config.yaml")
      : !hasPiFiles && holds("config.yml", "config.yaml", "agent.db");
  return isOthers ? { ...options, env: { ...options.env, PI_CODING_AGENT_DIR: undefined } } : options;
}

/** Gives the keys and sign-in tokens in the agent's files. Core asks on every turn, so only changed files are read. */
export function secretsReader(id: AgentId): (env: Environment) => string[] {
  const known = new Map<string, { version: string; secrets: string[] }>();
  function secretsOfFile(file: string): string[] {
    if (!existsSync(file)) return [];
    const { mtimeMs, size } = statSync(file, { throwIfNoEntry: false }) ?? {};
    const version = `${mtimeMs} ${size}`;
    if (known.get(file)?.version !== version) known.set(file, { version, secrets: secretsInText(fileText(file)) });
    return known.get(file)?.secrets ?? [];
  }
  // Oh My Pi's database holds its sign-ins as JSON text.
  const databases = id === "omp" ? ["agent.db", "agent.db-wal"] : [];
  return (env) =>
    [...settingsFiles(id, env), ...databases.map((name) => join(agentFolder(id, env), name))].flatMap(secretsOfFile);
}

/** Empty for a file that is missing or cannot be read. */
export function fileText(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return "";
  }
}

const LOADED = [
  "AGENTS.md",
  "SYSTEM.md",
  "APPEND_SYSTEM.md",
  "RULES.md",
  "trust.json",
  "skills",
  "prompts",
  "extensions",
];
const INSTALLED = ["agents", "commands", "rules", "bin", "npm", "git"];

/** Oh My Pi asks these for their lists of models whenever it starts. */
const CATALOGS = [
  ...["catalog.stencil.so", "coding-intl.dashscope.aliyuncs.com", "hyper.charm.land", "api.commandcode.ai"],
  ...["api.kilo.ai", "api.venice.ai", "zenmux.ai"],
];

const SIGN_IN_HOSTS = ["platform.claude.com", "auth.openai.com", "auth.x.ai"];

/** Pi renews a sign-in when it checks it. */
function renew(program: Program, options: AgentOptions, provider: string): Promise<unknown> {
  return runProgram(program, options, ["auth", "check", "--provider", provider]);
}

export function confinedSetup({ id, program }: { id: AgentId; program: Program }, env: Environment): ConfinedSetup {
  const entries = [...SETTINGS_FILES[id], ...LOADED, ...INSTALLED];
  const agent = {
    users: agentFolder(id, env),
    entries,
    variables: (to: string): Environment => ({ PI_CODING_AGENT_DIR: to }),
  };
  const signIns: SignIns = { file: "auth.json", renew: (options, { name }) => renew(program, options, name) };
  if (id === "pi") return { folders: [{ ...agent, signIns }], unwanted: SIGN_IN_HOSTS };
  // Its logs and caches are in the folder above, which it looks for under the home folder.
  const variables = (to: string): Environment => ({ PI_CONFIG_DIR: relative(homeOf(env), to) });
  const users = join(homeOf(env), env.PI_CONFIG_DIR || ".omp");
  return {
    folders: [agent, { users, entries: [".env", "plugins"], variables }],
    unwanted: [...CATALOGS, ...SIGN_IN_HOSTS],
  };
}
