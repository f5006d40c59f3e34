import { isTurnwiseError } from "@turnwise/transcript";
import type { Asking, ProviderStatus } from "@turnwise/transcript/provider";
import { statusAfter } from "./locate.ts";
import type { Program, ProgramOptions } from "./options.ts";
import { runProgram } from "./run.ts";
import { versionIn, versionRefusal } from "./version.ts";

/**
 * Asks `--version`, then `signedIn`, which gives `undefined` or throws when it cannot say. A `timeout` from either
 * makes it unavailable. It never rejects.
 */
export async function programStatus(
  program: Program,
  options: ProgramOptions & Asking,
  signedIn?: () => Promise<boolean | undefined>,
): Promise<ProviderStatus> {
  let version: string | undefined;
  try {
    const { exitCode, stdout, stderr } = await runProgram(program, { ...options, isProbe: true }, ["--version"]);
    if (exitCode !== 0) {
      const remedy = program.install ? `Reinstall it with \`${program.install}\`.` : "Reinstall it.";
      const detail = `${program.name} is installed but does not run${stderr ? `: ${stderr}\n` : ". "}${remedy}`;
      return { available: false, installed: true, detail };
    }
    version = versionIn({ stdout, stderr });
  } catch (error) {
    return statusAfter(error);
  }
  const refusal = versionRefusal(program, version);
  if (refusal) return { available: false, installed: true, version, detail: refusal.message };
  let signed: boolean | undefined;
  try {
    signed = await signedIn?.();
  } catch (error) {
    if (isTurnwiseError(error, "timeout"))
      return { available: false, installed: true, ...(version && { version }), detail: error.message };
  }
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

function warn({ name, testedVersion, alsoTested = [] }: Program, version: string | undefined): string | undefined {
  const tested = [testedVersion, ...alsoTested];
  if (!testedVersion || tested.includes(version)) return undefined;
  return `${name} ${version ?? "of an unknown version"} is untested: Turnwise was tested with ${tested.join(" and ")}.`;
}
