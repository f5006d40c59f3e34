/**
 * Codex does not ask before a command that its own saved rules allow, before `view_image`, or before the read-only
 * tools of its apps and plugins. Hooks put those to the gate. They cannot use the pipe: ours call an MCP server on
 * loopback.
 */
import type { JsonObject } from "@turnwise/transcript";
import { type Loopback, listenOnLoopback } from "../agent/loopback/server.ts";
import type { Frame, Params } from "./protocol.ts";

export const serverName = "turnwise_gate";
/** The gate has its own limit. */
export const timeoutSeconds = 2_000_000;

/** The method under which a call of a hook reaches its session. */
export const beforeTool = "turnwise/beforeTool";

export const commands = "^Bash$";
const otherTools = "^(view_image|read_mcp_resource|mcp__.*)$";
const fields = Object.entries({ itemId: "tool_use_id", tool: "tool_name", arguments: "tool_input", cwd: "cwd" })
  .map(([ours, theirs]) => `${ours}="\${${theirs}}"`)
  .join(",");
const handler = `{type="mcp_tool",server="${serverName}",tool="decide",timeout=${timeoutSeconds},onFailure="block",input={${fields}}}`;

/** For the process. Codex runs a hook only in threads that say they trust it. */
export const hookSetting = `hooks.PreToolUse=[${[commands, otherTools].map((matcher) => `{matcher="${matcher}",hooks=[${handler}]}`).join(",")}]`;

/** It lists no tool, so the model cannot call it. A call that `ask` does not answer fails, which blocks the tool. */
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
    const output = await ask({ method: beforeTool, params: { ...(params.arguments as Partial<Params>), threadId } });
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
