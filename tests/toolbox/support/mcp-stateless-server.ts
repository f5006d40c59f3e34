/** A server of the 2.x SDK that speaks only MCP 2026-07-28. Run as a program, it speaks on stdio. */
import { inputRequired, Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

export function statelessServer() {
  const server = new Server({ name: "new", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", () => ({
    tools: [{ name: "confirm", inputSchema: { type: "object" }, outputSchema: { type: "object", $ref: "#/gone" } }],
  }));
  server.setRequestHandler("tools/call", (_request, { mcpReq: { inputResponses } }) => {
    if (inputResponses) return { content: [{ type: "text", text: JSON.stringify(inputResponses.sure) }] };
    const sure = inputRequired.elicit({ message: "Sure?", requestedSchema: { type: "object", properties: {} } });
    return inputRequired({ inputRequests: { sure } });
  });
  return server;
}

if (process.argv[1] === import.meta.filename) serveStdio(statelessServer, { legacy: "reject" });
