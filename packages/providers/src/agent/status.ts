import { isTurnwiseError, messageOf } from "@turnwise/transcript";
import type { ProviderStatus } from "@turnwise/transcript/provider";
import type { AgentOptions, Program } from "./options.ts";
import { startProcess, within } from "./process.ts";

/** Runs the program to its end, or for 30 s, when `exitCode` is `null`. Only `stderr` is redacted. */
export async function runProgram(
  program: Program,
  options: AgentOptions,
  args: string[],
): Promise<{ exitCode: number | null; stdout: string; stderr: string }> {
  const running = await startProcess(program, options, { args, graceMs: 0 });
  let stdout = "";
  running.child.stdout.setEncoding("utf8").on("data", (text: string) => {
    if (stdout.length < 2 ** 24) stdout += text;
  });
  running.child.stdin.end();
  await within(running.exited, 30_000);
  const { exitCode } = running.child;
  await running.close();
  return { exitCode, stdout, stderr: running.diagnostics };
}

/** Asks `--version`, then `signedIn`, which gives `undefined` or throws when it cannot say. It never rejects. */
export async function programStatus(
  program: Program,
  options: AgentOptions,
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

export function signInRemedy({ name, signIn }: Program): string {
  const first = signIn ? `Run \`${signIn}\`` : `Sign in to ${name}`;
  return `${first}, or check its API key. If it needs a variable that it does not inherit, pass that in \`env\`, or set \`inheritEnv: true\`.`;
}

function warn({ name, testedVersion }: Program, version: string | undefined): string | undefined {
  if (!testedVersion || version === testedVersion) return undefined;
  return `${name} ${version ?? "of an unknown version"} is untested: Turnwise was tested with ${testedVersion}.`;
}
