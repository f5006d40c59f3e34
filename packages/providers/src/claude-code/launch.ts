/** How Claude Code is started. All of it is flags and variables: its settings files are never written. */

import type { OpenOptions } from "@turnwise/transcript/provider";
import { environmentOf, type Subprocess, startProcess } from "../agent/index.ts";
import { bypassProxy } from "../agent/loopback/server.ts";
import type { Confinable } from "../agent/options.ts";
import { streamJson } from "./channel.ts";
import type { Project } from "./project.ts";
import { program, withoutAgentsMd } from "./protocol.ts";

export function launch(
  options: Confinable,
  { cwd, resume, model }: OpenOptions,
  sessionId: string,
  { trusted, loadsInstructions }: Project,
  mod: { folder: string; url: string },
): Promise<Subprocess> {
  const inherited = environmentOf(options);
  const args = [
    ...streamJson,
    "--include-partial-messages",
    "--forward-subagent-text",
    "--thinking-display=summarized",
    "--permission-prompt-tool=stdio",
    "--permission-mode=default",
    // Even what it counts as read-only has to ask.
    `--settings=${JSON.stringify({ permissions: { ask: ["*"] }, ...(!loadsInstructions && withoutAgentsMd) })}`,
    // It follows a redirect to the host's `www.` twin unasked, and has a model read the page before we can screen it.
    // Its search runs at the vendor, where a sandbox does not see it.
    `--disallowed-tools=WebFetch${options.launcher ? ",WebSearch" : ""}`,
    `--plugin-dir=${mod.folder}`,
    // Otherwise a resumed session keeps the instructions that it began with.
    "--system-prompt-snapshot=off",
    `${resume ? "--resume" : "--session-id"}=${sessionId}`,
    ...(model ? [`--model=${model}`] : []),
    ...(trusted ? [] : ["--setting-sources=user", `--add-dir=${cwd}`]),
  ];
  const env = {
    ...bypassProxy(inherited),
    CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS: "1",
    CLAUDE_CODE_ENABLE_TODO_TOOLS: inherited.CLAUDE_CODE_ENABLE_TODO_TOOLS ?? "1",
    // Its own default takes three minutes to give up, during which no fallback can take over.
    CLAUDE_CODE_MAX_RETRIES: inherited.CLAUDE_CODE_MAX_RETRIES ?? "3",
    // An `@path` in a skill would attach that file unasked.
    CLAUDE_CODE_DISABLE_FILE_MENTIONS: "1",
    ...(!trusted && { CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD: "1" }),
    ...(!loadsInstructions && { CLAUDE_CODE_DISABLE_CLAUDE_MDS: "1" }),
  };
  const needs = { read: [mod.folder], services: [{ url: mod.url }] };
  // With a command running it ignores the end of stdin, so the wait is short.
  return startProcess(program, options, { args, env, cwd, needs, graceMs: 1000 });
}
