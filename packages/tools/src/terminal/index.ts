import { resolve } from "node:path";
import { environmentWithoutSecrets } from "@turnwise/process";
import type { Action } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Tool } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { defineTool } from "../define-tool.ts";
import { MAX_OUTPUT_CHARACTERS, run } from "./run.ts";
import { ownSandbox, type SandboxOptions } from "./sandbox.ts";
import { findShells } from "./shells.ts";

export type { SandboxOptions };

/** Only a sandbox confines a command. The rest says how it starts. */
export interface TerminalToolsOptions {
  /** Where commands start. It does not confine them. By default, the conversation's `cwd`. */
  root?: string | undefined;
  /** Added to what commands inherit, which is the host's paths and locale but none of its other variables. */
  env?: Record<string, string | undefined> | undefined;
  /** For a call that names none. Two minutes by default. */
  timeoutMs?: number | undefined;
  /** The most that a call may ask for. Ten minutes by default, or `timeoutMs` if that is more. */
  maxTimeoutMs?: number | undefined;
  /** Confines these commands alone. The orchestrator's `sandbox` confines them too, and agents as well. */
  sandbox?: boolean | SandboxOptions | undefined;
}

/** Nobody is there to close a pager or an editor, or to type a password. */
const UNATTENDED = {
  TERM: "dumb",
  NO_COLOR: "1",
  PAGER: "cat",
  GIT_PAGER: "cat",
  EDITOR: "true",
  VISUAL: "true",
  GIT_EDITOR: "true",
  GIT_SEQUENCE_EDITOR: "true",
  GIT_TERMINAL_PROMPT: "0",
  POWERSHELL_TELEMETRY_OPTOUT: "1",
  POWERSHELL_UPDATECHECK: "Off",
};

/**
 * `terminal_run`, and `terminal_powershell` and `terminal_wsl` where those are installed. With no rule in the policy,
 * each call asks. Without a sandbox, an allowed command can do whatever the host's user can.
 */
export function terminalTools(options: TerminalToolsOptions = {}): Tool[] {
  checkOptionNames("terminalTools()", options, {
    root: true,
    env: true,
    timeoutMs: true,
    maxTimeoutMs: true,
    sandbox: true,
  });
  if (typeof options.sandbox !== "boolean") {
    checkOptionNames("`sandbox`", options.sandbox, {
      allowedDomains: true,
      allowWrite: true,
      denyRead: true,
      allowRead: true,
    });
  }
  const { root, sandbox, timeoutMs: defaultMs = 120_000, maxTimeoutMs = Math.max(600_000, defaultMs) } = options;
  const ownLauncher = sandbox ? ownSandbox(sandbox === true ? {} : sandbox) : undefined;
  const environment = (): Record<string, string | undefined> => ({
    ...environmentWithoutSecrets(),
    ...UNATTENDED,
    ...options.env,
  });

  return findShells(environment()).map((shell) =>
    defineTool({
      name: shell.tool,
      description:
        `Run a command in ${shell.label}${sandbox ? ", in a sandbox that limits writes and the network" : ""}. ` +
        "Each call starts afresh in the project's root, with no input, and nothing keeps running after it. " +
        `Of more than ${MAX_OUTPUT_CHARACTERS} characters of output, the start and the end are kept.`,
      input: z.object({
        command: z.string().min(1).max(60_000),
        timeoutMs: z.int().min(1).optional().describe(`${defaultMs} by default, ${maxTimeoutMs} at most`),
      }),
      kind: "command",
      describe({ command }) {
        const actions: Action[] = [{ effect: "command", target: command }];
        const quoted = `'${command.replaceAll("'", "'\\''")}'`;
        if (shell.judgedAs) actions.push({ effect: "command", target: `${shell.judgedAs} ${quoted}` });
        if (root !== undefined) for (const action of actions) action.cwd = resolve(root);
        return { actions, title: command };
      },
      async execute({ command: script, timeoutMs = defaultMs }, context) {
        const [command, ...args] = shell.commandLine(script);
        const [cwd, env] = [resolve(root ?? context.cwd), environment()];
        const launcher = ownLauncher ? ownLauncher(context, cwd) : context.launcher;
        return run({ command, args, cwd, env, launcher }, Math.min(timeoutMs, maxTimeoutMs), context);
      },
    }),
  );
}
