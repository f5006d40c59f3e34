import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isTurnwiseError, messageOf } from "@turnwise/transcript";
import type { ProviderStatus } from "@turnwise/transcript/provider";
import type { Program, ProgramOptions } from "./options.ts";
import { startProcess } from "./subprocess.ts";
import { settlesWithin } from "./wait.ts";

/**
 * Runs the program to its end, or for 30 s, when `exitCode` is `null`. Only `stderr` is redacted. It runs in an empty
 * folder, since some programs load code and settings from wherever they start.
 */
export async function runProgram(
  program: Program,
  options: ProgramOptions,
  args: string[],
): Promise<{ exitCode: number | null; stdout: string; stderr: string }> {
  const cwd = await mkdtemp(join(tmpdir(), "turnwise-"));
  try {
    const running = await startProcess(program, options, { args, cwd, graceMs: 0 });
    let stdout = "";
    running.child.stdout.setEncoding("utf8").on("data", (text: string) => {
      if (stdout.length < 2 ** 24) stdout += text;
    });
    running.child.stdin.end();
    await settlesWithin(running.exited, 30_000);
    const { exitCode } = running.child;
    await running.close();
    return { exitCode, stdout, stderr: running.diagnostics };
  } finally {
    await rm(cwd, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Asks `--version`, then `signedIn`, which gives `undefined` or throws when it cannot say. It never rejects. */
export async function programStatus(
  program: Program,
  options: ProgramOptions,
  signedIn?: () => Promise<boolean | undefined>,
): Promise<ProviderStatus> {
  let version: string | undefined;
  try {
    const { exitCode, stdout, stderr } = await runProgram(program, options, ["--version"]);
    if (exitCode !== 0) {
      const remedy = program.install ? `Reinstall it with \`${program.install}\`.` : "Reinstall it.";
      const detail = `${program.name} is installed but does not run${stderr ? `: ${stderr}\n` : ". "}${remedy}`;
      return { available: false, installed: true, detail };
    }
    version = /\d+\.\d+\.\d+(-[\w.]+)?/.exec(`${stdout}\n${stderr}`)?.[0];
  } catch (error) {
    return { available: false, installed: !isTurnwiseError(error, "cli-not-found"), detail: messageOf(error) };
  }
  const signed = await signedIn?.().catch(() => undefined);
  const detail =
    signed === false ? `${program.name} is not signed in. ${signInRemedy(program)}` : warn(program, version);
  return {
    available: signed !== false,
    installed: true,
    ...(version && { version }),
    ...(signed !== undefined && { signedIn: signed }),
    ...(detail && { detail }),
  };
}

/** The `remedy` for a `not-signed-in` error. */
export function signInRemedy({ name, signIn }: Program): string {
  const first = signIn ? `Run \`${signIn}\`` : `Sign in to ${name}`;
  return `${first}, or check its API key. If it needs a variable that it does not inherit, pass that in \`env\`, or set \`inheritEnv: true\`.`;
}

function warn({ name, testedVersion }: Program, version: string | undefined): string | undefined {
  if (!testedVersion || version === testedVersion) return undefined;
  return `${name} ${version ?? "of an unknown version"} is untested: Turnwise was tested with ${testedVersion}.`;
}
