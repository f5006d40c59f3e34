/** The parts of `codex app-server`'s protocol that we read. `codex app-server generate-ts` prints all of it. */

import { join } from "node:path";
import { type Environment, homeOf, type Program } from "../agent/index.ts";

export const program: Program = {
  name: "Codex",
  command: "codex",
  install: "npm install -g @openai/codex",
  signIn: "codex login",
  testedVersion: "0.177.3",
  settingsFiles: (env) => [join(codexHome(env), "config.toml")],
};

export function codexHome(env: Environment): string {
  return env.CODEX_HOME || join(homeOf(env), ".codex");
}

/** A notification or, with `id`, a request from Codex. Which fields `params` has depends on `method`. */
export interface Frame {
  id?: number | string;
  method: string;
  params: Params;
}

export interface Params {
  threadId: string;
  turnId?: string;
  turn?: { id: string; status: string; error?: TurnError | null };
  item?: Item;
  itemId?: string;
  delta?: string;
  summaryIndex?: number;
  plan?: { step: string; status: string }[];
  usage?: Tokens | null;
  tokenUsage?: { total: Tokens; last: Tokens; modelContextWindow?: number | null };
  error?: TurnError;
  willRetry?: boolean;
  message?: string;
  requestId?: number | string;
  command?: string | null;
  cwd?: string | null;
  networkApprovalContext?: { host: string } | null;
  tool?: string;
  arguments?: unknown;
  questions?: { id: string; question: string; options?: { label: string; description?: string }[] | null }[];
  serverName?: string;
  _meta?: { codex_approval_kind?: string; tool_params?: unknown } | null;
}

export interface Item {
  type: string;
  id: string;
  status?: string;
  text?: string;
  /** Of a message: `commentary` or `final_answer`. */
  phase?: string | null;
  /** `async` on a message that the model sent with a tool, while it goes on working. */
  delivery?: string | null;
  questions?: { title: string; options?: string[] | null }[] | null;
  summary?: string[];
  content?: unknown[];
  command?: string;
  cwd?: string;
  aggregatedOutput?: string | null;
  exitCode?: number | null;
  changes?: { path: string; kind: { type: string; move_path?: string | null }; diff: string }[];
  server?: string;
  tool?: string;
  arguments?: unknown;
  result?: { content?: { type: string; text?: string; data?: string; mimeType?: string }[] } | null;
  error?: { message: string } | null;
  query?: string;
  path?: string;
  prompt?: string | null;
  receiverThreadIds?: string[];
  kind?: string;
  agentThreadId?: string;
  agentPath?: string;
  /** Of a raw item, as the model's API has it. */
  name?: string;
  call_id?: string;
  input?: string;
  output?: string | { text?: string }[];
}

export interface Tokens {
  inputTokens: number;
  outputTokens: number;
  cachedInputTokens?: number;
  cacheWriteInputTokens?: number;
  reasoningOutputTokens?: number;
}

export interface TurnError {
  message: string;
  additionalDetails?: string | null;
  codexErrorInfo?: string | Record<string, { httpStatusCode?: number | null }> | null;
}

export interface ThreadInfo {
  id: string;
  name?: string | null;
  preview?: string;
  cwd?: string;
  path?: string | null;
  /** In seconds. */
  updatedAt?: number;
}

/** The user's `config.toml`, with every layer applied. */
export interface Config {
  model?: string | null;
  model_reasoning_effort?: string | null;
  model_reasoning_summary?: string | null;
  developer_instructions?: string | null;
  project_doc_fallback_filenames?: string[] | null;
  projects?: Record<string, { trust_level?: string | null }> | null;
  sqlite_home?: string | null;
  sandbox_mode?: string | null;
  default_permissions?: string | null;
  sandbox_workspace_write?: {
    writable_roots?: string[];
    network_access?: boolean;
    exclude_tmpdir_env_var?: boolean;
    exclude_slash_tmp?: boolean;
  } | null;
  mcp_servers?: Record<string, { tools?: Record<string, unknown> | null }> | null;
}

/** One of the places that Codex took configuration from. */
export interface Layer {
  name: { type: string; file?: string; dotCodexFolder?: string };
  config?: Config;
  disabledReason?: string | null;
}
