import { readFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { isTurnwiseError, messageOf, TurnwiseError } from "@turnwise/transcript";
import type { ProviderStatus } from "@turnwise/transcript/provider";
import { environmentFor } from "./environment.ts";
import { findIn } from "./find.ts";
import type { Launch } from "./launch.ts";
import { keyOf, type Program, type ProgramOptions } from "./options.ts";
import { searchPlaces } from "./places.ts";

/** Its message names the folders that were searched. A status, which lists show, has them apart. */
class NotFound extends TurnwiseError {
  readonly status: Pick<ProviderStatus, "detail" | "searched">;

  constructor(lack: string, searched: string[], remedy: string) {
    super({ code: "cli-not-found", problem: `${lack} in ${searched.join(", ") || "an empty PATH"}.`, remedy });
    this.status = { detail: `${lack} on PATH. ${remedy}`, searched };
  }
}

/** The status of a program that could not be found or started. */
export function statusAfter(error: unknown): ProviderStatus {
  const why = error instanceof NotFound ? error.status : { detail: messageOf(error) };
  return { available: false, installed: !isTurnwiseError(error, "cli-not-found"), ...why };
}

/** Finds the program on `PATH` or where installers put it, and gives how to start it. Otherwise it throws `cli-not-found`. */
export async function locate(program: Program, options: ProgramOptions, platform = process.platform): Promise<Launch> {
  const env = await environmentFor(program, options);
  const pathKey = keyOf(env, "PATH", platform);
  const home = env[keyOf(env, platform === "win32" ? "USERPROFILE" : "HOME", platform)];
  const command = (options.command ?? program.command).replace(/^~(?=[/\\])/, (tilde) => home ?? tilde);
  const isPath = /[/\\]/.test(command);
  const places = await searchPlaces(options, platform);
  const search = (name: string, folders = places): string | undefined => findIn(folders, name, platform);

  const found = isPath ? search(basename(command), [dirname(resolve(command))]) : search(command);
  if (!found) {
    const install = program.install ? `Install it with \`${program.install}\`` : "Install it";
    const remedy = `${install}, or set \`command\` to its path.`;
    if (!isPath) throw new NotFound(`${program.name} was not found: there is no "${command}"`, places, remedy);
    throw new TurnwiseError({ code: "cli-not-found", problem: `There is no program at ${resolve(command)}.`, remedy });
  }

  // Most agents start with `#!/usr/bin/env node` or `bun`, and a bare PATH has neither.
  const runtimes = [search("node", [dirname(found)]), search("node"), search("bun")];
  const folders = runtimes.flatMap((runtime) => (runtime ? [dirname(runtime)] : []));
  const delimiter = platform === "win32" ? ";" : ":";
  env[pathKey] = [...new Set([...(env[pathKey]?.split(delimiter) ?? []), ...folders])].filter(Boolean).join(delimiter);

  const args = options.args ?? [];
  if (!/\.(cmd|bat)$/i.test(found)) return { command: found, args, env };
  const { target, runtime } = await readShim(found);
  if (!runtime) return { command: target, args, env };
  return { command: search(runtime, [dirname(found), ...places]) ?? runtime, args: [target, ...args], env };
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
