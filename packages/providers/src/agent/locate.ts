import { access, constants, readFile, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import { environmentFor } from "./environment.ts";
import { type AgentOptions, type Environment, keyOf, type Program } from "./options.ts";
import { searchPlaces } from "./places.ts";

/** What to hand to `spawn`, with no shell. */
export interface Launch {
  file: string;
  /** A shim's script, then the user's own arguments. */
  args: string[];
  env: Environment;
}

/** Finds the program, or throws `cli-not-found` with the places that were searched. */
export async function locate(program: Program, options: AgentOptions, platform = process.platform): Promise<Launch> {
  const env = await environmentFor(program, options);
  const pathKey = keyOf(env, "PATH", platform);
  const home = env[keyOf(env, platform === "win32" ? "USERPROFILE" : "HOME", platform)];
  const command = (options.command ?? program.command).replace(/^~(?=[/\\])/, (tilde) => home ?? tilde);
  const isPath = /[/\\]/.test(command);
  const places = await searchPlaces(options, platform);
  const search = (name: string): Promise<string | undefined> =>
    firstRunnable(
      places.map((place) => join(place, name)),
      platform,
    );

  const found = await (isPath ? firstRunnable([resolve(command)], platform) : search(command));
  if (!found) {
    const problem = isPath
      ? `There is no program at ${resolve(command)}.`
      : `${program.name} was not found: there is no "${command}" in ${places.join(", ") || "an empty PATH"}.`;
    const install = program.install ? `Install it with \`${program.install}\`` : "Install it";
    throw new TurnwiseError({ code: "cli-not-found", problem, remedy: `${install}, or set \`command\` to its path.` });
  }

  // Most agents start with `#!/usr/bin/env node` or `bun`, and a bare PATH has neither.
  const runtimes = [await firstRunnable([join(dirname(found), "node")], platform), await search("node")];
  const folders = [...runtimes, await search("bun")].flatMap((runtime) => (runtime ? [dirname(runtime)] : []));
  const delimiter = platform === "win32" ? ";" : ":";
  env[pathKey] = [...new Set([...(env[pathKey]?.split(delimiter) ?? []), ...folders])].filter(Boolean).join(delimiter);

  const args = options.args ?? [];
  if (!/\.(cmd|bat)$/i.test(found)) return { file: found, args, env };
  const { target, runtime } = await readShim(found);
  if (!runtime) return { file: target, args, env };
  const beside = await firstRunnable([join(dirname(found), runtime)], platform);
  return { file: beside ?? (await search(runtime)) ?? runtime, args: [target, ...args], env };
}

async function firstRunnable(paths: string[], platform: NodeJS.Platform): Promise<string | undefined> {
  for (const path of paths) {
    // npm puts a shell script with no extension beside each Windows shim.
    const bare = platform === "win32" && !/\.(exe|com|cmd|bat)$/i.test(path);
    for (const candidate of bare ? [".exe", ".com", ".cmd", ".bat"].map((ending) => path + ending) : [path]) {
      try {
        if (platform !== "win32") await access(candidate, constants.X_OK);
        if ((await stat(candidate)).isFile()) return candidate;
      } catch {
        // Not here.
      }
    }
  }
  return undefined;
}

/** A `.cmd` file needs `cmd.exe`, which would interpret our arguments. So we run what the shim points at. */
async function readShim(shim: string): Promise<{ target: string; runtime?: string }> {
  const text = await readFile(shim, "utf8");
  const relative = /"%(?:~dp0|dp0%)\\?([^"]+)"\s+%\*/i.exec(text)?.[1];
  if (!relative) {
    throw new TurnwiseError({
      code: "cli-not-found",
      problem: `${shim} is a batch file that no package manager wrote, and it would need a shell.`,
      remedy: "Set `command` and `args` to the program that it runs.",
    });
  }
  const target = join(dirname(shim), ...relative.split("\\"));
  if (/\.(exe|com)$/i.test(target)) return { target };
  return { target, runtime: /_prog=(\w+)"/.exec(text)?.[1] ?? "node" };
}
