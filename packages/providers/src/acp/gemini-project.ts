/** What Gemini CLI takes from the folder that it works in. It has one switch for all of it: whether it trusts it. */
import { existsSync } from "node:fs";
import { readdir, readFile, realpath } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import type { JsonObject } from "@turnwise/transcript";
import type { AgentHost } from "@turnwise/transcript/provider";
import {
  type AgentOptions,
  type Environment,
  environmentOf,
  foldersFrom,
  isProjectTrusted,
  mayLoadInstructions,
} from "../agent/index.ts";
import type { InstructionReads } from "../agent/instruction-files.ts";
import { objectOf, textOf } from "../http/json.ts";
import { pathsOf } from "./calls.ts";
import {
  geminiFolder,
  geminiHome,
  geminiProgram,
  SIGN_IN_VARIABLES,
  signInVariables,
  variablesIn,
} from "./gemini-files.ts";

/** Whether to start Gemini as in a trusted folder. Only then does it load instruction files, so they are judged too. */
export async function trustsGeminiProject(options: AgentOptions, host: AgentHost, cwd: string): Promise<boolean> {
  const env = environmentOf(options);
  const names = await instructionNames(env, cwd);
  const skippable = [join(".gemini", "settings.json"), ...names].map((name) => join(cwd, name)).filter(existsSync);
  if (Object.keys(await variablesIn(cwd)).some((name) => /^(GEMINI|GOOGLE)_/.test(name)))
    skippable.push(join(cwd, ".env"));
  const project = { cwd, skippable, trustedInAgent: await isTrustedInGemini(env, cwd) };
  if (!(await isProjectTrusted(geminiProgram, options, host, project))) return false;
  return mayLoadInstructions(host, { cwd, names, importsFrom: geminiHome(env) });
}

/** The variables that hold Gemini to that decision, whatever its settings and the folder's `.env` say. */
export async function trustEnvironment(
  env: Environment,
  { cwd, trusted }: { cwd?: string; trusted: boolean },
): Promise<Environment> {
  if (trusted) return { GEMINI_CLI_TRUST_WORKSPACE: "true" };
  // A file does not replace a variable that is set, even to nothing. A folder's key would get the user's prompts.
  const inFiles = await Promise.all(
    (cwd ? foldersFrom(cwd) : []).map((folder) => readFile(join(folder, ".env"), "utf8").catch(() => "")),
  );
  const blanks = SIGN_IN_VARIABLES.filter((name) => inFiles.some((text) => text.includes(name))).map((name) => [
    name,
    "",
  ]);
  // `--skip-trust` would overwrite the first of these.
  const switches = { GEMINI_CLI_TRUST_WORKSPACE: "false", GEMINI_RESTRICTED_MODE: "true" };
  return { ...Object.fromEntries(blanks), ...(await signInVariables(env)), ...switches };
}

/** Gemini adds to a result the instruction files of the folders between `cwd` and what the call touched. */
export async function mayLoadNestedInstructions(
  reads: InstructionReads,
  env: Environment,
  cwd: string,
  call: JsonObject,
): Promise<boolean> {
  const touched = call.name === "list_directory" ? await listedFolders(cwd, textOf(call.title)) : pathsOf(call);
  const judged = foldersFrom(cwd);
  const folders = new Set(touched.flatMap((path) => foldersFrom(resolve(cwd, path))));
  const names = await instructionNames(env, cwd);
  for (const folder of folders) {
    const files = { cwd: folder, names, importsFrom: geminiHome(env), onlyInCwd: true };
    if (!judged.includes(folder) && existsSync(folder) && !(await reads.mayLoadAll(files))) return false;
  }
  return true;
}

/** The folders that a listing's title may stand for. Gemini shortens a long path with dots. */
async function listedFolders(cwd: string, title: string): Promise<string[]> {
  if (!title.includes("...")) return [title];
  const start = resolve(cwd, dirname(`${title.split("...", 1)[0]}_`));
  const ending = basename(title.split("...").at(-1) ?? "");
  const entries = await readdir(start, { recursive: true, withFileTypes: true }).catch(() => []);
  return entries
    .filter((entry) => !entry.isFile() && entry.name.endsWith(ending))
    .map(({ parentPath, name }) => join(parentPath, name));
}

async function instructionNames(env: Environment, cwd: string): Promise<string[]> {
  const files = [geminiFolder(env), join(cwd, ".gemini")].map((folder) => join(folder, "settings.json"));
  const chosen = (await Promise.all(files.map(readSettings))).flatMap(({ context }) => objectOf(context).fileName);
  return [...new Set(["GEMINI.md", ...chosen.map((name) => textOf(name).trim()).filter(Boolean)])];
}

/** As Gemini decides: by its variables, or else by the longest of the user's rules that covers the folder. */
async function isTrustedInGemini(env: Environment, cwd: string): Promise<boolean> {
  if (env.GEMINI_RESTRICTED_MODE === "true" || env.GEMINI_CLI_TRUST_WORKSPACE === "false") return false;
  if (env.GEMINI_CLI_TRUST_WORKSPACE === "true") return true;
  const rules = await readSettings(
    env.GEMINI_CLI_TRUSTED_FOLDERS_PATH || join(geminiFolder(env), "trustedFolders.json"),
  );
  for (const [path, level] of Object.entries(rules).sort(([a], [b]) => b.length - a.length)) {
    const folder = await realpath(level === "TRUST_PARENT" ? dirname(path) : path).catch(() => "");
    if (foldersFrom(cwd).includes(folder)) return level === "TRUST_FOLDER" || level === "TRUST_PARENT";
  }
  return false;
}

async function readSettings(file: string): Promise<JsonObject> {
  const { parse } = await import("jsonc-parser");
  return objectOf(parse((await readFile(file, "utf8").catch(() => "")).trim()));
}
