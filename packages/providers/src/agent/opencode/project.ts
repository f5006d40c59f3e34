/** What OpenCode takes from the folder that it works in, and from those above it. */
import { existsSync } from "node:fs";
import { readdir, readFile, realpath } from "node:fs/promises";
import { join } from "node:path";
import { environmentOf } from "@turnwise/process";
import type { AgentHost } from "@turnwise/transcript/provider";
import { objectOf } from "../../http/json.ts";
import { foldersFrom } from "../instruction-files.ts";
import { type AgentOptions, type Environment, homeOf } from "../options.ts";
import { isProjectTrusted } from "../trust.ts";
import { program } from "./program.ts";

const instructionNames = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"];
const configNames = ["opencode.json", "opencode.jsonc"];
/** What a second loader in OpenCode acts on, whatever `OPENCODE_DISABLE_PROJECT_CONFIG` says. */
const unskippableKeys = ["plugin", "plugins", "reference", "references"];

/**
 * Whether OpenCode may load this folder's code and config. It keeps no record of trust itself.
 * `skipsAll` is for version 2, whose switch leaves out plugins too.
 */
export async function trustsProject(
  options: AgentOptions,
  host: AgentHost,
  cwd: string,
  { skipsAll = false } = {},
): Promise<boolean> {
  const home = await realpath(homeOf(environmentOf(options))).catch(() => "");
  const skippable: string[] = [];
  const unskippable: string[] = [];
  // Not only up to a `.git`, which git itself may not take for a repository.
  for (const folder of foldersFrom(cwd)) {
    const configs = configNames.map((name) => join(folder, name));
    const own = join(folder, ".opencode");
    // In the home folder, that is the user's own config.
    if (folder !== home && existsSync(own)) {
      skippable.push(own);
      if (!skipsAll) unskippable.push(...(await pluginsIn(own)));
      configs.push(...configNames.map((name) => join(own, name)));
    }
    for (const file of configs.filter((path) => existsSync(path))) {
      (!skipsAll && (await loadsCode(file)) ? unskippable : skippable).push(file);
    }
  }
  return isProjectTrusted(program, options, host, { cwd, skippable, unskippable, startsElsewhere: true });
}

async function pluginsIn(folder: string): Promise<string[]> {
  const found = ["plugin", "plugins"].map(async (name) => {
    const files = await readdir(join(folder, name)).catch(() => []);
    return files.filter((file) => /\.[jt]s$/i.test(file)).map((file) => join(folder, name, file));
  });
  return (await Promise.all(found)).flat();
}

async function loadsCode(file: string): Promise<boolean> {
  const { parse } = await import("jsonc-parser");
  const config = objectOf(parse((await readFile(file, "utf8").catch(() => "")).trim()));
  return unskippableKeys.some((key) => Object.keys(config[key] ?? {}).length > 0);
}

export function possibleInstructionFiles(cwd: string): string[] {
  return foldersFrom(cwd).flatMap((folder) => instructionNames.map((name) => join(folder, name)));
}

/** The files that OpenCode would put in the system prompt: all of the first name found, up to the repository's root. */
export function instructionFiles(cwd: string, env: Environment): string[] {
  const all = foldersFrom(cwd);
  const root = all.findIndex((folder) => existsSync(join(folder, ".git")));
  const folders = root === -1 ? all : all.slice(0, root + 1);
  const switches = [env.OPENCODE_DISABLE_CLAUDE_CODE, env.OPENCODE_DISABLE_CLAUDE_CODE_PROMPT];
  const readsClaudes = !switches.some((value) => /^(1|true)$/i.test(value ?? ""));
  const found = instructionNames
    .filter((name) => readsClaudes || name !== "CLAUDE.md")
    .map((name) => folders.map((folder) => join(folder, name)).filter((path) => existsSync(path)));
  return found.find((paths) => paths.length > 0) ?? [];
}
