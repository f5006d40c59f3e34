/** Where the user's own settings and keys are. */
import { existsSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { secretsIn } from "@turnwise/transcript/secrets";
import { type AgentOptions, type Environment, environmentOf, homeOf } from "../agent/index.ts";

type AgentId = "pi" | "omp";

const SETTINGS_FILES = {
  pi: ["settings.json", "models.json", "auth.json", "mcp.json"],
  omp: ["config.yml", "config.yaml", "models.yml", "models.yaml", "models.json", "mcp.json", ".env"],
};

/** `name: value` or `name=value`, as JSON, YAML and `.env` files write them. */
const ENTRY = /\b([\w-]{1,80})["']?[ \t]*[:=][ \t]*["']?(?:Bearer )?([\w.~+/=:|-]+)/g;

export function expandHome(path: string, env: Environment): string {
  return resolve(path.replace(/^~(?=$|\/)/, () => homeOf(env)));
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

function secretsInText(text: string): string[] {
  const secrets = [...text.matchAll(ENTRY)].flatMap(([, name = "", value]) =>
    secretsIn({ [/^(access|refresh|authorization)$/i.test(name) ? "token" : name]: value }),
  );
  // A setting may give the name of a variable or of a field, such as `max_tokens`, in place of a secret.
  return [...new Set(secrets)].filter((secret) => !/^([A-Z]+(_[A-Z\d]+)+|[a-z]+(_[a-z]+)+)$/.test(secret));
}

/** Empty for a file that is missing or cannot be read. */
export function fileText(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return "";
  }
}
