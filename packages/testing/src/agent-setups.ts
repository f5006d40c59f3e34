/** What points each agent CLI at a scripted server, keeps it off the network and makes its failures quick. */
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import * as overAcp from "./acp-setups.ts";
import { openCodeSetup } from "./opencode-setup.ts";
import { dummyKey, type Setup } from "./setup.ts";

/** The CLIs that `offlineAgent` can set up. `gemini` and `opencode-acp` are for `acp()`. */
export type AgentName =
  | "codex"
  | "claude-code"
  | "pi"
  | "omp"
  | "opencode"
  | "opencode-2"
  | "opencode-acp"
  | "gemini"
  | "copilot"
  | "qwen"
  | "cline"
  | "kilo"
  | "droid";

export const agentSetups: Record<AgentName, (url: string, home: string) => Setup> = {
  codex,
  "claude-code": claudeCode,
  pi,
  omp,
  opencode: (url) => openCodeSetup("opencode", url),
  "opencode-2": (url) => openCodeSetup("opencode", url),
  "opencode-acp": opencodeOverAcp,
  gemini,
  ...overAcp,
};

function codex(url: string, home: string): Setup {
  // The name decides the tool set. This one gets plain tools, where newer ones call theirs from a script.
  const model = "gpt-5.5";
  const config = `model_provider = "mock"
model = "${model}"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false, unbounded_connection_retries = false }

[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
request_max_retries = 0
stream_max_retries = 0
`;
  const env = { CODEX_HOME: join(home, ".codex"), MOCK_KEY: dummyKey };
  return { command: "codex", model, env, files: { ".codex/config.toml": config } };
}

function claudeCode(url: string, home: string): Setup {
  const env = {
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: dummyKey,
    CLAUDE_CONFIG_DIR: join(home, ".claude"),
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    CLAUDE_CODE_MAX_RETRIES: "0",
    DISABLE_TELEMETRY: "1",
    DISABLE_ERROR_REPORTING: "1",
    DISABLE_AUTOUPDATER: "1",
  };
  return { command: "claude", model: "sonnet", env, files: { ".claude/settings.json": {} } };
}

function piModels(url: string): object {
  const models = ["m1", "m2"].map((id) => ({ id, reasoning: true, input: ["text", "image"] }));
  return { providers: { mock: { baseUrl: `${url}/v1`, api: "openai-completions", apiKey: dummyKey, models } } };
}

function pi(url: string, home: string): Setup {
  const settings = { defaultProvider: "mock", defaultModel: "m1", retry: { baseDelayMs: 20 } };
  return {
    command: "pi",
    model: "mock/m1",
    env: { PI_CODING_AGENT_DIR: join(home, ".pi", "agent"), PI_OFFLINE: "1" },
    files: { ".pi/agent/models.json": piModels(url), ".pi/agent/settings.json": settings },
  };
}

function omp(url: string, home: string): Setup {
  const config = {
    modelRoles: { default: "mock/m1" },
    startup: { checkUpdate: false },
    marketplace: { autoUpdate: "off" },
    dev: { autoqa: false },
    // These would look for servers on their default ports.
    disabledProviders: ["ollama", "llama.cpp", "lm-studio"],
    async: { enabled: false },
    bash: { autoBackground: { enabled: false } },
    todo: { reminders: false },
    edit: { mode: "replace" },
    retry: { maxRetries: 1, baseDelayMs: 20 },
  };
  return {
    command: "omp",
    args: ["--no-title", "--no-lsp"],
    model: "mock/m1",
    env: { PI_CODING_AGENT_DIR: join(home, ".omp", "agent") },
    files: { ".omp/agent/models.yml": piModels(url), ".omp/agent/config.yml": config },
  };
}

/** An ACP client cannot tell OpenCode to ask, nor protect the HTTP port that it opens besides. */
function opencodeOverAcp(url: string): Setup {
  const setup = openCodeSetup("opencode", url, {
    permission: { "*": "ask", read: "allow", todowrite: "allow", task: "deny" },
    experimental: { continue_loop_on_deny: true },
  });
  return { ...setup, args: ["acp"], env: { ...setup.env, OPENCODE_SERVER_PASSWORD: randomUUID() } };
}

function gemini(url: string): Setup {
  const model = "gemini-2.5-pro";
  const settings = {
    security: { auth: { selectedType: "gemini-api-key" } },
    general: { enableAutoUpdate: false, maxAttempts: 1 },
    privacy: { usageStatisticsEnabled: false },
    telemetry: { enabled: false },
  };
  const env = {
    GEMINI_API_KEY: dummyKey,
    GOOGLE_GEMINI_BASE_URL: url,
    GEMINI_CLI_NO_RELAUNCH: "true",
    GEMINI_CLI_TRUST_WORKSPACE: "true",
  };
  return { command: "gemini", args: ["--acp", "-m", model], model, env, files: { ".gemini/settings.json": settings } };
}
