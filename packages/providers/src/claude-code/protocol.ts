/** The parts of Claude Code's stream-json protocol that we read. It publishes no schema, so all is optional. */

import { join } from "node:path";
import type { JsonObject } from "@turnwise/transcript";
import { type Environment, homeOf, type Program } from "../agent/index.ts";
import type { RateLimitInfo } from "./limits.ts";

export const program: Program = {
  name: "Claude Code",
  command: "claude",
  install: "npm install -g @anthropic-ai/claude-code",
  signIn: "claude auth login",
  testedVersion: "2.1.358",
  variables:
    /^(CLAUDE_|MCP_|BASH_(DEFAULT|MAX)_|MAX_(THINKING|MCP_OUTPUT)_TOKENS|API_TIMEOUT_MS|USE_BUILTIN_RIPGREP|ENABLE_TOOL_SEARCH)/,
  settingsFiles: (env) => [join(configFolder(env), "settings.json"), stateFile(env)],
};

/** Settings that turn off the built-in plugin that loads `AGENTS.md`. */
export const withoutAgentsMd = { enabledPlugins: { "cc-plugin-agents-md@builtin": false } };

export function configFolder(env: Environment): string {
  return env.CLAUDE_CONFIG_DIR || join(homeOf(env), ".claude");
}

/** Where Claude Code keeps the user's MCP servers, and the folders that they trust. */
export function stateFile(env: Environment): string {
  return join(env.CLAUDE_CONFIG_DIR || homeOf(env), ".claude.json");
}

/** The in-process MCP server that offers the host's tools, and the prefix that Claude Code gives them. */
export const hostServer = "turnwise";
export const hostPrefix = `mcp__${hostServer}__`;

export interface Frame {
  type: string;
  subtype?: string;
  uuid?: string;
  /** Set on a sub-agent's messages. */
  parent_tool_use_id?: string | null;
  message?: ApiMessage;
  event?: StreamEvent;
  abandoned_blocks?: { from_block_index: number };
  tool_use_result?: ToolDetails | string;
  /** `command_lifecycle` and `session_state_changed`. */
  command_uuid?: string;
  state?: string;
  status?: string | null;
  permissionMode?: string;
  task_id?: string;
  tool_use_id?: string;
  summary?: string;
  /** `task_progress` of a workflow. */
  workflow_progress?: { agentId?: string }[];
  /** The kind of failure, on `assistant` and `api_retry`. */
  error?: string;
  error_status?: number | null;
  attempt?: number;
  max_retries?: number;
  rate_limit_info?: RateLimitInfo;
  /** `init`: the names of the skills that it has loaded. */
  skills?: string[];
  /** `result`. */
  is_error?: boolean;
  result?: string;
  errors?: string[];
  num_turns?: number;
  stop_reason?: string | null;
  terminal_reason?: string;
  api_error_status?: number | null;
  model_usage_since_last_result?: Record<string, ModelUsage>;
  request_id?: string;
  request?: ControlRequest;
  response?: { subtype: string; request_id: string; response?: unknown; error?: string };
}

export interface ApiMessage {
  id?: string;
  model?: string;
  role?: string;
  content?: string | Block[];
  usage?: ApiUsage;
}

export interface Block {
  type: string;
  text?: string;
  thinking?: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
  content?: string | Block[];
  is_error?: boolean;
  title?: string;
  source?: { type: string; media_type: string; data: string };
}

export interface StreamEvent {
  type: string;
  index?: number;
  message?: ApiMessage;
  content_block?: Block;
  delta?: { text?: string; thinking?: string; partial_json?: string };
  usage?: ApiUsage;
  abandoned_blocks?: { from_block_index: number };
}

export interface ApiUsage {
  input_tokens?: number | null;
  output_tokens?: number | null;
  cache_read_input_tokens?: number | null;
  cache_creation_input_tokens?: number | null;
}

export interface ModelUsage {
  inputTokens?: number;
  outputTokens?: number;
  cacheReadInputTokens?: number;
  cacheCreationInputTokens?: number;
  thinkingTokens?: number;
  costUSD?: number;
  contextWindow?: number;
}

/** What a built-in tool reports beside the text that the model reads. */
export interface ToolDetails {
  filePath?: string;
  structuredPatch?: { oldStart: number; oldLines: number; newStart: number; newLines: number; lines: string[] }[];
  task?: { id: string };
  backgroundTaskId?: string;
  returnCodeInterpretation?: string;
}

export interface ControlRequest {
  subtype: string;
  callback_id?: string;
  tool_name?: string;
  tool_use_id?: string;
  agent_id?: string;
  /** For `can_use_tool`, the tool's input. For `hook_callback`, a `HookInput`. */
  input?: JsonObject;
  server_name?: string;
  message?: { id?: number | string; method?: string; params?: McpParams };
}

export interface HookInput {
  tool_name?: string;
  tool_input?: JsonObject;
  tool_use_id?: string;
  agent_id?: string;
  cwd?: string;
  permission_mode?: string;
  /** `PostToolUse`: the tool's structured result. */
  tool_response?: JsonObject;
  /** `PostToolBatch`: the results as the model is about to read them. */
  tool_calls?: { tool_name: string; tool_use_id: string; tool_response?: string | Block[] }[];
}

export interface McpParams {
  protocolVersion?: string;
  name?: string;
  arguments?: unknown;
  _meta?: Record<string, string>;
}
