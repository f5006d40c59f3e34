/** A launcher such as `npx` obeys the folder that it starts in, before the agent has seen any flag. */
import { existsSync } from "node:fs";
import { readFile, realpath } from "node:fs/promises";
import { join } from "node:path";
import { environmentOf, parseObject } from "@turnwise/process";
import { foldersFrom } from "./instruction-files.ts";
import { type AgentOptions, homeOf } from "./options.ts";

const LAUNCHER = /(^|[\\/])(npx|npm|pnpx|pnpm|bunx|yarn)(\.\w+)?$/i;
/** These can name another registry, or code to load. */
const SETTINGS = [".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "bunfig.toml"];

export function usesLauncher({ command = "" }: AgentOptions): boolean {
  return LAUNCHER.test(command);
}

/** The folder's own copies of the program, and its settings for the launcher. Those in the home folder are the user's. */
export async function launcherFiles(options: AgentOptions, cwd: string): Promise<string[]> {
  if (!usesLauncher(options)) return [];
  const names = (options.args ?? [])
    .map((word) => word.replace(/^--package=/, "").replace(/(?<=.)@.*/, ""))
    .filter((word) => /^[\w@]/.test(word));
  const copies = names.flatMap((name) => [join("node_modules", name), join("node_modules", ".bin", name)]);
  const home = await realpath(homeOf(environmentOf(options))).catch(() => "");
  const found: string[] = [];
  for (const folder of foldersFrom(await realpath(cwd))) {
    if (folder === home) break;
    found.push(...[...copies, ...SETTINGS].map((name) => join(folder, name)).filter(existsSync));
    const manifest = join(folder, "package.json");
    const { name, bin } = parseObject((await readFile(manifest, "utf8").catch(() => "")).trim()) ?? {};
    if (bin && names.some((each) => each === name || Object.hasOwn(Object(bin), each))) found.push(manifest);
  }
  return found;
}
