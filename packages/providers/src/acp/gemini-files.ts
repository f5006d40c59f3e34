/** Gemini CLI, and the user's own files for it. */

import { readFile, realpath, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parseEnv } from "node:util";
import type { ConfinedSetup } from "../agent/confined/index.ts";
import {
  type AgentOptions,
  type Environment,
  environmentOf,
  homeOf,
  type Program,
  parseObject,
  runProgram,
} from "../agent/index.ts";
import { mirrorFolder, onScratchCopy } from "../agent/scratch.ts";
import { secretsInFiles } from "../agent/stored-secrets.ts";

export const geminiProgram: Program = {
  name: "Gemini CLI",
  command: "gemini",
  install: "npm install -g @google/gemini-cli",
  signIn: "gemini",
  testedVersion: "0.72.0",
  settingsFiles: (env) => [join(geminiFolder(env), "settings.json")],
};

const SIGN_IN_FILE = "oauth_creds.json";

export function geminiHome(env: Environment): string {
  return env.GEMINI_CLI_HOME || homeOf(env);
}

export function geminiFolder(env: Environment): string {
  return join(geminiHome(env), ".gemini");
}

export function geminiSecrets(env: Environment): string[] {
  const names = ["settings.json", SIGN_IN_FILE, "mcp-oauth-tokens.json", ".env"];
  return secretsInFiles([...names.map((name) => join(geminiFolder(env), name)), join(geminiHome(env), ".env")]);
}

/** Merely starting Gemini registers a project, writes a session and deletes old ones. */
export async function copyGeminiFolder(env: Environment, folder: string): Promise<Environment> {
  await mirrorFolder(geminiFolder(env), join(folder, ".gemini"), ["tmp", "history", "extensions"]);
  return { ...(await signInVariables(env)), GEMINI_CLI_HOME: folder };
}

export function confinedGemini(env: Environment): ConfinedSetup {
  const settings = ["settings.json", ".env", SIGN_IN_FILE, "google_accounts.json", "trustedFolders.json"];
  const entries = [...settings, "GEMINI.md", "policies", "commands", "skills", "agents", "extensions"];
  const variables = (folder: string): Environment => ({ GEMINI_CLI_HOME: folder });
  const signIns = { file: SIGN_IN_FILE, renew: renewSignIn };
  return { vendor: "google", folders: [{ users: geminiFolder(env), name: ".gemini", entries, variables, signIns }] };
}

/** Gemini renews its sign-in as it starts. It starts on a copy, of which only the new sign-in is kept. */
function renewSignIn(options: AgentOptions): Promise<void> {
  const fileOf = (each: AgentOptions): string => join(geminiFolder(environmentOf(each)), SIGN_IN_FILE);
  return onScratchCopy(options, copyGeminiFolder, async (copy) => {
    const before = await readFile(fileOf(copy), "utf8");
    // It may wait for the network for longer than a probe is allowed.
    await runProgram(geminiProgram, { ...copy, isProbe: false, env: { ...copy.env, NO_BROWSER: "true" } }, []);
    const users = await realpath(fileOf(options));
    const [renewed, now] = await Promise.all([readFile(fileOf(copy), "utf8"), readFile(users, "utf8")]);
    if (now !== before || renewed === before || !parseObject(renewed)?.refresh_token) return;
    await writeFile(`${users}.${process.pid}`, renewed, { mode: 0o600 });
    await rename(`${users}.${process.pid}`, users);
  });
}

/** The variables that Gemini takes even from the `.env` of a folder that it does not trust. */
export const SIGN_IN_VARIABLES: readonly string[] = [
  "GEMINI_API_KEY",
  "GOOGLE_API_KEY",
  "GOOGLE_CLOUD_PROJECT",
  "GOOGLE_CLOUD_LOCATION",
];

/** The user's own values for those, from the environment or from a `.env` in their home folder. */
export async function signInVariables(env: Environment): Promise<Environment> {
  const files = await Promise.all([geminiHome(env), geminiFolder(env)].map((folder) => variablesIn(folder)));
  const values = SIGN_IN_VARIABLES.map((name) => [name, [...files, env].findLast((source) => source[name])?.[name]]);
  return Object.fromEntries(values.filter(([, value]) => value));
}

/** What the folder's `.env` sets. Gemini also takes `NAME: value`. */
export async function variablesIn(folder: string): Promise<Environment> {
  const text = await readFile(join(folder, ".env"), "utf8").catch(() => "");
  return parseEnv(
    text
      .trim()
      .replace(/\r\n?/g, "\n")
      .replace(/^([ \t]*\w+):\s/gm, "$1="),
  );
}
