import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { TurnwiseError } from "@turnwise/transcript";
import envPaths from "env-paths";
import { warn } from "./terminal/text.ts";

export type Environment = Record<string, string | undefined>;

/**
 * What a project's files may set: keys, and where local servers are. A hosted service's address is not among them,
 * since a repository could then have your own key, or your prompts and files, sent elsewhere.
 */
const FROM_FILES = /_API_KEY$|^(OLLAMA_HOST|LMSTUDIO_BASE_URL)$/;
const THIS_MACHINE =
  /^(?:https?:\/\/)?(?:localhost|127(?:\.\d{1,3}){3}|0\.0\.0\.0|\[::1?\]|(?=:))(?::\d+)?(?:\/[\w/-]*)?$/i;

/** The variables that hold each hosted service's key. Messages name the first. */
export const HOSTED_KEYS: ReadonlyMap<string, [string, ...string[]]> = new Map([
  ["anthropic", ["ANTHROPIC_API_KEY"]],
  ["openai", ["OPENAI_API_KEY"]],
  ["google", ["GOOGLE_API_KEY", "GEMINI_API_KEY"]],
]);

/** The key that `env` has for the provider with this id. */
export function keyIn(env: Environment, id: string): string | undefined {
  const values = HOSTED_KEYS.get(id)?.map((name) => env[name]?.trim().replace(/^(["'])(.*)\1$/, "$2"));
  return values?.find(Boolean);
}

/** The process's variables, over those of `.env.local`, over those of `.env`. */
export async function loadEnvironment(folder = process.cwd()): Promise<Environment> {
  const files = await Promise.all([".env", ".env.local"].map((name) => readVariables(join(folder, name))));
  const fromFiles: Environment = Object.assign({}, ...files);
  // The user's own key wins under either of a service's names.
  for (const [id, names] of HOSTED_KEYS) if (keyIn(process.env, id)) for (const name of names) delete fromFiles[name];
  return { ...fromFiles, ...process.env };
}

/** Without the addresses that a project's files gave. An endpoint that named one would send its key there. */
export function withKeysOnly(env: Environment): Environment {
  return { ...Object.fromEntries(Object.entries(env).filter(([name]) => name.endsWith("_API_KEY"))), ...process.env };
}

async function readVariables(path: string): Promise<Environment> {
  // `.env` is also a common name for a Python environment's folder.
  const bytes = await readFile(path).catch((error) =>
    ["ENOENT", "EISDIR"].includes(error.code) ? undefined : Promise.reject(error),
  );
  if (bytes?.includes(0))
    throw new TurnwiseError({
      code: "invalid-config",
      problem: `${path} is not UTF-8 text.`,
      remedy: "Save it as UTF-8.",
    });
  const entries = Object.entries(parseEnv(new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n"))).map(
    ([name, value]) => [name.toUpperCase(), value] as const,
  );
  const usable = entries.filter(([name, value]) => {
    if (!value || !FROM_FILES.test(name)) return false;
    if (name.endsWith("_API_KEY") || THIS_MACHINE.test(value)) return true;
    if (!process.env[name])
      warn(`${name} in ${path} names another machine, and is ignored. Set it in your shell instead.`);
    return false;
  });
  return Object.fromEntries(usable);
}

/** Where conversations are kept: `TURNWISE_HOME`, or the system's folder for an application's data. */
export function dataFolder(): string {
  return process.env.TURNWISE_HOME || envPaths("turnwise", { suffix: "" }).data;
}

export function defaultStorePath(): string {
  return join(dataFolder(), "conversations.db");
}
