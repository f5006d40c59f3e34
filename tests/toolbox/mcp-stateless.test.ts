import { join } from "node:path";
import { text } from "node:stream/consumers";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { MCPHost } from "@turnwise/tools/mcp";
import { expect, onTestFinished, test } from "vitest";
import { call, serve } from "./support/harness.ts";
import { statelessServer } from "./support/mcp-stateless-server.ts";

async function overHttp() {
  const handler = createMcpHandler(statelessServer, { legacy: "reject" });
  const { url } = await serve(async (request, response) => {
    const { method, headers } = request;
    const body = method === "POST" ? await text(request) : undefined;
    const answer = await handler.fetch(new Request(url, { method, headers: headers as never, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  return url;
}

const onStdio = async () => ({
  command: process.execPath,
  args: [join(import.meta.dirname, "support/mcp-stateless-server.ts")],
});

test.each([
  ["HTTP", overHttp],
  ["stdio", onStdio],
])(
  "a server that speaks only MCP 2026-07-28 on %s is listed and called, and can ask",
  async (_, target) => {
    const host = new MCPHost();
    onTestFinished(() => host.close());
    expect(await host.connect(await target(), "s")).toMatchObject({ status: "connected", tools: ["s__confirm"] });
    const { output } = await call(host.getTools(), "s__confirm", {}, { ask: async () => [["Accept"]] });
    expect(output).toContain('"action":"accept"');
  },
  30_000,
);
