import type { MediaPart } from "@turnwise/transcript";
import type { AgentHost, OpenOptions } from "@turnwise/transcript/provider";
import type { Calls } from "./calls.ts";
import { type ControlRequest, hostServer } from "./protocol.ts";

/** The MCP server that Claude Code reaches through control requests, with no socket or process of its own. */
export async function serveTools(
  { id, method, params }: NonNullable<ControlRequest["message"]>,
  { host, tools, calls, signal }: { host: AgentHost; tools: OpenOptions["tools"]; calls: Calls; signal: AbortSignal },
): Promise<object> {
  const reply = (result: object): object => ({ jsonrpc: "2.0", id: id ?? 0, result });
  switch (method) {
    case "initialize": {
      const serverInfo = { name: hostServer, version: "1" };
      return reply({ protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo });
    }
    case "tools/list": {
      // Without this the model would have to search for them first.
      const _meta = { "anthropic/alwaysLoad": true };
      const listed = tools.map(({ name, description, inputSchema }) => ({
        name,
        description,
        inputSchema: { type: "object", ...inputSchema },
        _meta,
      }));
      return reply({ tools: listed });
    }
    case "tools/call": {
      const parents = calls.parentsOf(params?._meta?.["claudecode/toolUseId"] ?? "");
      const result = await host.callTool({ name: params?.name ?? "", input: params?.arguments ?? {}, parents, signal });
      const content = [{ type: "text", text: result.text }, ...(result.attachments ?? []).map(toContent)];
      return reply({ content, isError: result.isError });
    }
    default:
      if (id === undefined || method === "ping") return reply({});
      return { jsonrpc: "2.0", id, error: { code: -32601, message: "Method not found" } };
  }
}

function toContent({ type, mediaType: mimeType, data, name = "attachment" }: MediaPart): object {
  if (type === "image") return { type, mimeType, data };
  return { type: "resource", resource: { uri: `attachment:${encodeURIComponent(name)}`, mimeType, blob: data } };
}
