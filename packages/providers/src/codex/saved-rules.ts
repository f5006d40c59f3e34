/**
 * Codex runs what its own saved rules allow without asking, and has no switch for that. So where there are rules, a
 * hook puts every command to the gate first. Hooks cannot use the pipe: this one calls an MCP server on loopback.
 */
import { readdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type JsonObject, TurnwiseError } from "@turnwise/transcript";
import { type Loopback, listenOnLoopback } from "../agent/loopback/server.ts";
import type { Frame, Layer } from "./protocol.ts";
import type { AppServer } from "./server.ts";

const serverName = "turnwise_gate";
/** The gate has its own limit. */
const timeoutSeconds = 2_000_000;

/** The method under which a call of the hook reaches its session. */
export const beforeCommand = "turnwise/beforeCommand";

/** For the process. Codex runs the hook only in threads that say they trust it. */
export const hookSetting = `hooks.PreToolUse=[{matcher="^Bash$",hooks=[{type="mcp_tool",server="${serverName}",tool="decide",timeout=${timeoutSeconds},onFailure="block",input={id="\${tool_use_id}",command="\${tool_input.command}"}}]}]`;

export interface Guard {
  /** For the thread's `config`. */
  trust?: JsonObject;
  servers?: JsonObject;
}

/** Throws `policy-not-enforced` where there are rules and the hook would not run. */
export async function guardAgainstRules(server: AppServer, cwd: string, layers: Layer[]): Promise<Guard> {
  const folder = await findRules(server.home, layers);
  if (!folder) return {};
  type Listed = { data: { hooks: { key: string; currentHash: string; server?: string; source: string }[] }[] };
  const listed = await server.request<Listed>("hooks/list", { cwds: [cwd] }).catch(() => undefined);
  const hook = listed?.data[0]?.hooks.find((each) => each.server === serverName && each.source === "sessionFlags");
  if (!hook) {
    const problem = `Codex's hooks are off, so it would run unasked what the rules in ${folder} allow.`;
    const remedy = "Turn `features.hooks` on in its configuration, or remove those rules.";
    throw new TurnwiseError({ code: "policy-not-enforced", problem, remedy });
  }
  const { url, authorization } = await server.hookEndpoint();
  const endpoint = {
    url,
    http_headers: { Authorization: authorization },
    required: true,
    tool_timeout_sec: timeoutSeconds,
  };
  return {
    trust: { "hooks.state": { [hook.key]: { enabled: true, trusted_hash: hook.currentHash } } },
    servers: { [serverName]: endpoint },
  };
}

async function findRules(home: string, layers: Layer[]): Promise<string | undefined> {
  const active = layers.filter(({ disabledReason }) => !disabledReason);
  const folders = active.flatMap(({ name }) => name.dotCodexFolder ?? (name.file ? dirname(name.file) : []));
  for (const folder of new Set([home, ...folders].map((each) => join(each, "rules")))) {
    if ((await readdir(folder).catch(() => [])).some((name) => name.endsWith(".rules"))) return folder;
  }
  return undefined;
}

/** It lists no tool, so the model cannot call it. A call that `ask` does not answer fails, which blocks the command. */
export function serveHook(ask: (frame: Frame) => Promise<object | undefined>): Promise<Loopback> {
  const resultOf = async (method: unknown, params: JsonObject): Promise<object | undefined> => {
    if (method === "initialize") {
      return {
        protocolVersion: params.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: serverName, version: "1" },
      };
    }
    if (method !== "tools/call") return method === "tools/list" ? { tools: [] } : undefined;
    const { threadId } = params._meta as { threadId: string };
    const { id: itemId, command } = params.arguments as { id: string; command: string };
    const output = await ask({ method: beforeCommand, params: { threadId, itemId, command } });
    return output && { content: [{ type: "text", text: JSON.stringify(output) }] };
  };
  return listenOnLoopback(({ id, method, params = {} }) => {
    if (id === undefined) return undefined;
    const refusal = { error: { code: -32601, message: "Not supported" } };
    return resultOf(method, params as JsonObject).then((result) => ({
      jsonrpc: "2.0",
      id,
      ...(result ? { result } : refusal),
    }));
  });
}
