/** Runs git so that no variable, hook or setting can redirect it or have it start another program. */
import { buffer, text } from "node:stream/consumers";
import { environmentWithoutSecrets, launch, locate } from "@turnwise/process";
import { unavailable } from "./errors.ts";

const TIMEOUT_MS = 300_000;
const INSTALL =
  "Install git 2.39 or later: `apt install git`, `brew install git` or `winget install Git.Git`. If it is installed, set `command` in checkpoints() to its path.";

/** Given on the command line, where they beat every config file. */
const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.splitIndex=false",
  "core.sparseCheckout=false",
  "core.safecrlf=false",
  "core.ignoreStat=false",
];

export interface GitCall {
  cwd: string;
  env?: Record<string, string>;
  /** As `name=value`. */
  settings?: readonly string[];
  input?: Buffer | string;
  /** The exit codes that are answers, not failures. Default: only 0. */
  accepts?: (code: number) => boolean;
}

export interface GitResult {
  code: number;
  output: Buffer;
  /** The output as text, without its last line ending. */
  readonly line: string;
}

export type Git = (args: readonly string[], call: GitCall) => Promise<GitResult>;

export const anyCode = (): boolean => true;

export function gitProgram(command: string): Git {
  let found: string | undefined;
  return async (args, { cwd, env, settings = [], input, accepts = (code) => code === 0 }) => {
    found ??= await find(command);
    const inherited = Object.entries(environmentWithoutSecrets()).filter(([name]) => !/^GIT_/i.test(name));
    const git = await launch({
      command: found,
      args: [...[...SETTINGS, ...settings].flatMap((setting) => ["-c", setting]), ...args],
      cwd,
      // With no protocol allowed, a partial clone cannot start a program to fetch what it lacks.
      env: { ...Object.fromEntries(inherited), LC_ALL: "C", GIT_OPTIONAL_LOCKS: "0", GIT_ALLOW_PROTOCOL: "", ...env },
      input: input !== undefined,
      paced: true,
    });
    git.stdin?.end(input);
    const ending = git.wait({ timeoutMs: TIMEOUT_MS });
    const [output, complaint, { code, stopped }] = await Promise.all([buffer(git.stdout), text(git.stderr), ending]);
    if (code === undefined || !accepts(code)) {
      const reason = stopped ? "it took over five minutes" : complaint.trim().slice(-500);
      const remedy = "Check that git is 2.39 or later, that the disk has room, and that you may write there.";
      throw unavailable(`git ${args[0]} failed in ${cwd} (${reason}).`, remedy);
    }
    return {
      code,
      output,
      get line(): string {
        return output.toString().replace(/\n$/, "");
      },
    };
  };
}

async function find(command: string): Promise<string> {
  try {
    return (await locate({ name: "Git", command: "git" }, { command, inheritEnv: true })).command;
  } catch (cause) {
    throw unavailable(`Checkpoints need git, and "${command}" was not found.`, INSTALL, cause);
  }
}
