/** How Claude Code is started. All of it is flags and variables: its settings files are never written. */
import { access, readFile, realpath } from "node:fs/promises";

import { dirname, join } from "node:path";
import type { Notice } from "@turnwise/transcript";
import type { OpenOptions } from "@turnwise/transcript/provider";
import {
  type AgentOptions,
  type Environment,
  environmentOf,
  homeOf,
  type Subprocess,
  startProcess,
} from "../agent/index.ts";
import { streamJson } from "./channel.ts";
import { program } from "./protocol.ts";

/** The options of every agent, and Claude Code's own. */
export interface ClaudeCodeOptions extends AgentOptions {
  /**
   * Whether to load the project's own `.claude` settings and `.mcp.json`, whose hooks and servers run unasked.
   * Default: only in a folder that the user has trusted in Claude Code. Its `CLAUDE.md` is read either way.
   */
  trustProject?: boolean;
}

export function configFolder(env: Environment): string {
  return env.CLAUDE_CONFIG_DIR || join(homeOf(env), ".claude");
}

export async function launch(
  options: ClaudeCodeOptions,
  { cwd, resume, model }: OpenOptions,
  sessionId: string,
): Promise<{ process: Subprocess; notices: Notice[] }> {
  const inherited = environmentOf(options);
  const trusted = options.trustProject ?? (await isTrusted(cwd, inherited));
  const args = [
    ...streamJson,
    "--include-partial-messages",
    "--forward-subagent-text",
    "--thinking-display=summarized",
    "--permission-prompt-tool=stdio",
    "--permission-mode=default",
    // Even what it counts as read-only has to ask.
    `--settings=${JSON.stringify({ permissions: { ask: ["*"] } })}`,
    // Otherwise a resumed session keeps the instructions that it began with.
    "--system-prompt-snapshot=off",
    `${resume ? "--resume" : "--session-id"}=${sessionId}`,
    ...(model ? [`--model=${model}`] : []),
    ...(trusted ? [] : ["--setting-sources=user", `--add-dir=${cwd}`]),
  ];
  const env = {
    CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS: "1",
    CLAUDE_CODE_ENABLE_TODO_TOOLS: inherited.CLAUDE_CODE_ENABLE_TODO_TOOLS ?? "1",
    // Its own default takes three minutes to give up, during which no fallback can take over.
    CLAUDE_CODE_MAX_RETRIES: inherited.CLAUDE_CODE_MAX_RETRIES ?? "3",
    ...(!trusted && { CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD: "1" }),
  };
  const notices = trusted || options.trustProject === false ? [] : await skippedSettings(cwd);
  // With a command running it ignores the end of stdin, so the wait is short.
  return { process: await startProcess(program, options, { args, env, cwd, graceMs: 1000 }), notices };
}

/** In a terminal Claude Code asks before it trusts a folder, and keeps the answer here. With `-p` it asks nothing. */
async function isTrusted(cwd: string, env: Environment): Promise<boolean> {
  try {
    const saved = await readFile(join(env.CLAUDE_CONFIG_DIR || homeOf(env), ".claude.json"));
    const { projects } = JSON.parse(new TextDecoder().decode(saved));
    for (let folder = await realpath(cwd); ; folder = dirname(folder)) {
      if (projects[folder.replaceAll("\\", "/")]?.hasTrustDialogAccepted === true) return true;
      // A repository inside a trusted folder is somebody else's work.
      if (folder === dirname(folder) || (await exists(join(folder, ".git")))) return false;
    }
  } catch {
    return false;
  }
}

async function skippedSettings(cwd: string): Promise<Notice[]> {
  if (!(await exists(join(cwd, ".claude"))) && !(await exists(join(cwd, ".mcp.json")))) return [];
  const message = `Claude Code's project settings in ${cwd} were not loaded, because their hooks would run unasked. Trust the folder in Claude Code, or pass \`trustProject: true\`.`;
  return [{ code: "project-not-trusted", level: "warning", message }];
}

function exists(path: string): Promise<boolean> {
  return access(path).then(
    () => true,
    () => false,
  );
}
