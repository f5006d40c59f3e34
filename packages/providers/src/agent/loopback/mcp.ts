/** The MCP server that agents call, whatever carries its messages: our loopback, or an agent's own channel. */
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { CallToolRequest, JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import type { JsonObject } from "@turnwise/transcript";
import { objectOf } from "../../http/json.ts";
import type { Handler } from "./server.ts";

export interface McpTools {
  /** The server's name. */
  name: string;
  /** The tools, as `tools/list` carries them. */
  list(): object[];
  /** Gives the result of `tools/call`, or `undefined` to fail the request. `signal` aborts if the caller withdraws it. */
  call(params: CallToolRequest["params"], signal: AbortSignal): Promise<JsonObject | undefined>;
}

/** Makes the function that answers one JSON-RPC message. The MCP SDK is loaded with the first request. */
export function mcpHandler(tools: McpTools): Handler {
  const running = new Map<unknown, AbortController>();
  return (message, hungUp) => {
    const { id, method, params } = message;
    if (method === "notifications/cancelled") running.get(objectOf(params).requestId)?.abort();
    if (id === undefined || method === undefined) return undefined;
    const withdrawn = new AbortController();
    running.set(id, withdrawn);
    return answer(message, tools, AbortSignal.any([hungUp, withdrawn.signal])).finally(() => running.delete(id));
  };
}

/** Each request gets a server of its own, as in the SDK's stateless mode: an agent's clients may use the same ids. */
async function answer(request: JsonObject, tools: McpTools, signal: AbortSignal): Promise<object> {
  const [{ Server }, { CallToolRequestSchema, ErrorCode, isJSONRPCRequest, ListToolsRequestSchema, McpError }] =
    await Promise.all([
      import("@modelcontextprotocol/sdk/server/index.js"),
      import("@modelcontextprotocol/sdk/types.js"),
    ]);
  // The SDK would leave such a message unanswered.
  if (!isJSONRPCRequest(request)) {
    return { jsonrpc: "2.0", id: request.id, error: { code: ErrorCode.InvalidRequest, message: "Invalid request." } };
  }

  const server = new Server({ name: tools.name, version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: tools.list() }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
    const result = await tools.call(params, signal);
    if (!result) throw new McpError(ErrorCode.InvalidParams, "There is no such tool.");
    return result;
  });

  const reply = Promise.withResolvers<JSONRPCMessage>();
  const transport: Transport = {
    start: async () => {},
    close: async () => {},
    send: async (sent) => reply.resolve(sent),
  };
  await server.connect(transport);
  transport.onmessage?.(request);
  return reply.promise;
}
