import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parseEnv } from "node:util";
import envPaths from "env-paths";

export type Environment = Record<string, string | undefined>;

/**
 * What a project's files may set: keys, and where local servers are. A hosted service's address is not among them,
 * since a repository could then have your own key sent elsewhere.
 */
const FROM_FILES = /_API_KEY$|^(OLLAMA_HOST|LMSTUDIO_BASE_URL)$/;

/** The process's variables, over those of `.env.local`, over those of `.env`. */
export async function loadEnvironment(folder = process.cwd()): Promise<Environment> {
  const files = await Promise.all([".env", ".env.local"].map((name) => readVariables(join(folder, name))));
  return Object.assign({}, ...files, process.env);
}

async function readVariables(path: string): Promise<Environment> {
  // `.env` is also a common name for a Python environment's folder.
  const bytes = await readFile(path).catch((error) =>
    ["ENOENT", "EISDIR"].includes(error.code) ? undefined : Promise.reject(error),
  );
  const entries = Object.entries(parseEnv(new TextDecoder().decode(bytes))).map(
    ([name, value]) => [name.toUpperCase(), value] as const,
  );
  return Object.fromEntries(entries.filter(([name, value]) => value && FROM_FILES.test(name)));
}

/** Where conversations are kept: `TURNWISE_HOME`, or the system's folder for an application's data. */
export function dataFolder(): string {
  return process.env.TURNWISE_HOME || envPaths("turnwise", { suffix: "" }).data;
}

export function defaultStorePath(): string {
  return join(dataFolder(), "conversations.db");
}
