/** The one rule for versions. A new major version may change how a program asks before it acts, so it is not started. */
import { readFile, realpath, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import { parseObject } from "./lines.ts";
import { locate } from "./locate.ts";
import type { Program, ProgramOptions } from "./options.ts";
import { runProgram } from "./run.ts";

/** What `--version` said, by command line and the time its file was changed. Asking costs up to seconds. */
const answers = new Map<string, string | undefined>();

/**
 * Gives the installed version, or `undefined` if the program does not say. Throws `cli-not-found` if it is missing or
 * of an unknown major version. Call it before opening a session. `ask` runs `--version`, if that is needed.
 */
export async function checkVersion(
  program: Program,
  options: ProgramOptions,
  signal?: AbortSignal,
  ask: () => ReturnType<typeof runProgram> = () => runProgram(program, options, ["--version"], signal),
): Promise<string | undefined> {
  const { command, args } = await locate(program, options);
  // A Windows shim is resolved to a runtime and a script, which comes before the user's own arguments.
  const file = await realpath((args.length > (options.args?.length ?? 0) && args[0]) || command);
  const key = JSON.stringify([file, args, (await stat(file)).ctimeMs]);
  let version = (await packageVersion(program, file)) ?? answers.get(key);
  if (version === undefined && !answers.has(key)) {
    const answer = await ask();
    if (answer.exitCode !== 0) return undefined;
    version = versionIn(answer);
  }
  const refusal = versionRefusal(program, version);
  if (refusal) throw refusal;
  answers.set(key, version);
  return version;
}

export function versionIn({ stdout, stderr }: { stdout: string; stderr: string }): string | undefined {
  return /\d+\.\d+\.\d+(-[\w.]*\w)?/.exec(`${stdout}\n${stderr}`)?.[0];
}

export function versionRefusal(program: Program, version: string | undefined): TurnwiseError | undefined {
  const { name, testedVersion, majorVersions = testedVersion ? [majorOf(testedVersion)] : undefined } = program;
  if (!version || !majorVersions || majorVersions.includes(majorOf(version))) return undefined;
  const known = majorVersions.map((major) => `${major}.x`).join(" and ");
  const install = `Install ${name} ${testedVersion ?? known}`;
  return new TurnwiseError({
    code: "cli-not-found",
    problem: `${name} ${version} is not supported: Turnwise knows only ${known}.`,
    remedy: majorOf(version) > Math.max(...majorVersions) ? `${install}, or upgrade Turnwise.` : `${install}.`,
  });
}

function majorOf(version: string): number {
  return Number.parseInt(version, 10);
}

/** The version of the npm package that the file is in, if that package is the program's own and not a launcher's. */
async function packageVersion({ command }: Program, file: string): Promise<string | undefined> {
  for (let folder = dirname(file); folder.includes("node_modules"); folder = dirname(folder)) {
    const { bin, version } =
      parseObject((await readFile(join(folder, "package.json"), "utf8").catch(() => "")).trim()) ?? {};
    if (typeof version === "string" && Object.hasOwn(Object(bin), command)) return version;
  }
  return undefined;
}
