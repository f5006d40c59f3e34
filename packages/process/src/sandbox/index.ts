import { createHash } from "node:crypto";
import { mkdir, realpath, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Command, Confined, Confinement, Needs, Sandbox } from "@turnwise/transcript/sandbox";
import type { Environment } from "../options.ts";
import { type Backend, unavailable } from "./backend.ts";
import { Layout } from "./layout.ts";
import { expandHome } from "./paths.ts";

/** The policy says the rest. A relative path starts at the conversation's folder, and `~` is the home folder. */
export interface SandboxOptions {
  /** Folders that may be written, besides the conversation's and a private temporary one. They must exist. */
  allowWrite?: readonly string[] | undefined;
  /** Files and folders that may not be read, besides what the policy denies and the usual credential stores. */
  denyRead?: readonly string[] | undefined;
  /** Where confined agents keep their sessions. Default: `~/.local/state/turnwise/sandbox`. */
  dir?: string | undefined;
}

/** Has the operating system hold agents and commands to the policy. Where it cannot, nothing runs. */
export function sandbox(options: SandboxOptions = {}): Sandbox {
  checkOptionNames("sandbox()", options, { allowWrite: true, denyRead: true, dir: true });
  const allowWrite = checkPaths("allowWrite", options.allowWrite);
  const denyRead = checkPaths("denyRead", options.denyRead);
  const usualDir = join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "turnwise", "sandbox");
  const dir = resolve(expandHome(options.dir ?? usualDir));
  const folderOf = (conversationId: string): string => join(dir, nameFor(conversationId));

  let found: Promise<Backend> | undefined;
  function backend(env: Environment): Promise<Backend> {
    found ??= findBackend(env).catch((error) => {
      // The user may apply the fix while the host runs.
      found = undefined;
      throw error;
    });
    return found;
  }

  async function confine(rules: Confinement, command: Command, needs: Needs = {}): Promise<Confined> {
    const start = await backend(command.env);
    // It has to exist to be hidden, and other conversations' state may be put there while this program runs.
    await mkdir(dir, { recursive: true, mode: 0o700 }).catch(() => {});
    const layout = await Layout.of(rules, command, needs, { allowWrite, denyRead, dir });
    const refusedDir = join(folderOf(rules.conversationId), "refused");
    return start({ command, layout, rules, needs, refusedDir });
  }

  return {
    check: async () => void (await backend({})),
    launcher: (rules) => ({
      confine: (command, needs) => confine(rules, command, needs),
      async stateFolder(agent) {
        const folder = join(folderOf(rules.conversationId), nameFor(agent));
        await mkdir(folder, { recursive: true, mode: 0o700 });
        return realpath(folder);
      },
    }),
    erase: (conversationId) => rm(folderOf(conversationId), { recursive: true, force: true, maxRetries: 3 }),
  };
}

async function findBackend(env: Environment): Promise<Backend> {
  if (process.platform === "linux") return (await import("./bubblewrap.ts")).bubblewrap(env);
  if (process.platform === "darwin") return (await import("./seatbelt.ts")).seatbelt();
  throw unavailable("The sandbox works only on Linux and macOS.", "On Windows, run the host under WSL 2.");
}

/** An id may hold any character, and sockets in a state folder need a short path. */
function nameFor(id: string): string {
  return createHash("sha256").update(id).digest("hex").slice(0, 20);
}

/** A pattern would be taken for a name, and hide nothing. */
function checkPaths(option: string, paths: readonly string[] = []): readonly string[] {
  if (Array.isArray(paths) && paths.every((path) => typeof path === "string" && /^[^*]+$/.test(path))) return paths;
  throw new TurnwiseError({
    code: "invalid-config",
    problem: `The sandbox's \`${option}\` is not a list of plain paths.`,
    remedy: 'Write it as ["~/folder"]. For a pattern with `*`, add a rule to the policy.',
  });
}
