import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { homedir, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Launch } from "@turnwise/process";
import { TurnwiseError } from "@turnwise/transcript";
import { secretPaths } from "./secret-paths.ts";

/** Relative paths start at `root`. */
export interface SandboxOptions {
  /** Hosts that commands may reach, such as `*.npmjs.org`. None by default. */
  allowedDomains?: readonly string[] | undefined;
  /** Folders that commands may write, besides `root` and a temporary folder of their own. */
  allowWrite?: readonly string[] | undefined;
  /** Paths that commands may not read, besides the usual credential stores and the secret files of `root`. */
  denyRead?: readonly string[] | undefined;
  /** Secret files that commands may read after all, such as the keys that a project's tests use. */
  allowRead?: readonly string[] | undefined;
}

const PACKAGE = "@anthropic-ai/sandbox-runtime";

/** Throws if the package is missing, so that a command never runs unconfined in its place. */
export function findSandbox(): string {
  try {
    const require = createRequire(import.meta.url);
    const manifest = require.resolve(`${PACKAGE}/package.json`);
    return join(dirname(manifest), require(manifest).bin.srt);
  } catch (cause) {
    throw new TurnwiseError({
      code: "invalid-config",
      problem: `\`sandbox\` needs ${PACKAGE}, which is not installed.`,
      remedy: `Run: npm install ${PACKAGE}`,
      cause,
    });
  }
}

/**
 * Wraps a launch in the package's own command. Its library form keeps one configuration for the whole process and
 * installs signal handlers, which a guest in the host's process must not do.
 */
export async function confine(
  launch: Launch & { cwd: string },
  program: string,
  { allowedDomains = [], allowWrite = [], denyRead = [], allowRead = [] }: SandboxOptions,
): Promise<{ launch: Launch; release(): Promise<void> }> {
  const secrets = await secretPaths(launch.cwd, launch.env.HOME ?? homedir());
  const folder = await mkdtemp(join(tmpdir(), "turnwise-"));
  const scratch = join(folder, "tmp");
  const settings = join(folder, "settings.json");
  const absolute = (path: string): string => (path.startsWith("~") ? path : resolve(launch.cwd, path));
  const filesystem = {
    allowWrite: [launch.cwd, scratch, ...allowWrite].map(absolute),
    denyWrite: [],
    denyRead: [...secrets.map((path) => ({ path, literal: true })), ...denyRead.map(absolute)],
    allowRead: allowRead.map(absolute),
  };
  await mkdir(scratch);
  await writeFile(settings, JSON.stringify({ network: { allowedDomains, deniedDomains: [] }, filesystem }));
  return {
    launch: {
      command: process.execPath,
      args: [program, "--settings", settings, "--", launch.command, ...launch.args],
      cwd: launch.cwd,
      env: { ...launch.env, CLAUDE_CODE_TMPDIR: scratch },
    },
    release: () => rm(folder, { recursive: true, force: true }),
  };
}
