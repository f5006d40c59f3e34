import { randomBytes } from "node:crypto";
import { stat } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import { messageOf, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Launcher, Needs } from "@turnwise/transcript/sandbox";
import { findIn, findProgram } from "./find.ts";
import type { Environment } from "./options.ts";
import { RunningProgram } from "./running.ts";
import { MARKER_PREFIX, ProcessTree } from "./tree.ts";
import { startWatchdog } from "./watchdog.ts";

/** What to start. No shell reads any of it. */
export interface Launch {
  command: string;
  args: readonly string[];
  cwd?: string | undefined;
  /** The whole environment. */
  env: Environment;
  /** Without it, the program reads end-of-file at once. */
  input?: boolean | undefined;
  /** For a caller that reads at its own pace: the output stays open until it has been read or destroyed. */
  paced?: boolean | undefined;
  /** Starts it in a sandbox. */
  launcher?: Launcher | undefined;
  /** What it needs there. */
  needs?: Needs | undefined;
}

/**
 * Starts a program that ends, with all that it started, when it is stopped or this process dies. Every program that
 * Turnwise runs for a model starts here. Listen to its output as soon as this resolves, or the output is dropped.
 */
export async function launch(options: Launch): Promise<RunningProgram> {
  const names = { command: true, args: true, cwd: true, env: true, input: true, paced: true } as const;
  checkOptionNames("launch()", options, { ...names, launcher: true, needs: true });
  const { launcher, needs, input, paced = false, ...given } = options;
  if (given.cwd !== undefined) await checkDirectory(given.cwd);
  const { execa } = await import("execa");
  const confined = await launcher?.confine(given, needs);
  const { command, args, cwd, env } = confined ?? given;
  const id = randomBytes(8).toString("hex");
  // First, so that there is no moment at which the program could be left behind.
  const watchdog = startWatchdog(id);
  try {
    const subprocess = execa(process.platform === "win32" ? windowsProgram(command, env, cwd) : command, args, {
      cwd,
      env: { ...env, [MARKER_PREFIX + id]: "1" },
      extendEnv: false,
      stdin: input ? "pipe" : "ignore",
      buffer: false,
      reject: false,
      // This also gives it a session of its own, where it survives a Ctrl-C that the host means as "cancel this turn".
      killDescendants: true,
      forceKillAfterDelay: false,
      // This would install signal handlers in the host's process.
      cleanup: false,
    });
    if (subprocess.pid === undefined) throw (await subprocess).cause;
    watchdog.watch(subprocess.pid);
    const tree = new ProcessTree(subprocess.pid, id, (signal) => subprocess.kill(signal));
    return new RunningProgram(subprocess.nodeChildProcess, { tree, watchdog, paced, confined });
  } catch (cause) {
    await Promise.all([watchdog.dismiss(), confined?.release()]);
    // The cause stays out: it lists the arguments, which may hold secrets.
    const reason = (cause as NodeJS.ErrnoException | undefined)?.syscall
      ? messageOf(cause)
      : "an argument or variable is not valid";
    throw new TurnwiseError({
      code: "cli-not-found",
      problem: `"${command}" could not be started (${reason}).`,
      remedy: "Install it, or give its full path.",
    });
  }
}

/** Windows would take a program from the working directory first, and execa hands one that is missing to `cmd.exe`. */
function windowsProgram(command: string, env: Environment, cwd = "."): string {
  const found = /[/\\]/.test(command)
    ? findIn([dirname(resolve(cwd, command))], basename(command), "win32")
    : (findProgram(command, env) ?? findProgram(command, process.env));
  if (found) return found;
  throw Object.assign(new Error(`spawn ${command} ENOENT`), { syscall: "spawn" });
}

/** Throws `invalid-config` unless the folder exists. The system would report that as a missing program. */
export async function checkDirectory(cwd: string): Promise<void> {
  if ((await stat(cwd).catch(() => undefined))?.isDirectory()) return;
  const problem = `The working directory ${cwd} does not exist.`;
  throw new TurnwiseError({ code: "invalid-config", problem, remedy: "Create it, or pass another `cwd`." });
}
