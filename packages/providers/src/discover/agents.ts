import { checkOptionNames, givenOptions } from "@turnwise/transcript/options";
import type { AgentProvider } from "@turnwise/transcript/provider";
import { acp, cline, copilot, droid, kilo, qwen } from "../acp/index.ts";
import type { AgentOptions } from "../agent/index.ts";
import { claudeCode } from "../claude-code/index.ts";
import { codex } from "../codex/index.ts";
import { opencode } from "../opencode/index.ts";
import { omp, pi } from "../pi/index.ts";

/** `env` and `inheritEnv` apply to every agent. */
export interface AgentDiscovery extends Pick<AgentOptions, "env" | "inheritEnv"> {
  /** Options for single agents, by id. Their `env` is added to the common one. */
  overrides?: Record<string, AgentOptions | undefined> | undefined;
}

/** Every agent that we know, installed or not, in order of preference. It starts nothing: ask each for its `status`. */
export function agentProviders(options: AgentDiscovery = {}): AgentProvider[] {
  checkOptionNames("agentProviders()", options, { env: true, inheritEnv: true, overrides: true });
  const { overrides = {}, ...common } = options;
  checkOptionNames("`overrides`", overrides, {
    codex: true,
    "claude-code": true,
    pi: true,
    omp: true,
    opencode: true,
    gemini: true,
    copilot: true,
    qwen: true,
    cline: true,
    kilo: true,
    droid: true,
  });
  const optionsOf = (id: string): AgentOptions => ({
    ...common,
    ...givenOptions(overrides[id]),
    env: { ...common.env, ...overrides[id]?.env },
  });
  const gemini = optionsOf("gemini");
  const args = [...(gemini.args ?? []).filter((word) => word !== "--acp"), "--acp"];
  return [
    codex(optionsOf("codex")),
    claudeCode(optionsOf("claude-code")),
    pi(optionsOf("pi")),
    omp(optionsOf("omp")),
    opencode(optionsOf("opencode")),
    // Without `dialect`, a wrapper script of another name would run unguarded.
    acp({ ...gemini, id: gemini.id ?? "gemini", command: gemini.command ?? "gemini", args, dialect: "gemini" }),
    copilot(optionsOf("copilot")),
    qwen(optionsOf("qwen")),
    cline(optionsOf("cline")),
    kilo(optionsOf("kilo")),
    droid(optionsOf("droid")),
  ];
}
