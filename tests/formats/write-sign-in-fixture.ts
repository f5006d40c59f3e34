// Writes a sign-in to an MCP server. Run it in a checkout of the release that is to write it:
//   node --conditions=@turnwise/source tests/formats/write-sign-in-fixture.ts tests/formats/0.1.0
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { MCPHost } from "@turnwise/tools/mcp";
import { comeBack, protectedServer } from "../toolbox/support/oauth-server.ts";

// The sign-in names its server's port. The test replaces this one with its own.
const port = 47312;
const server = createServer();
const { url } = await protectedServer(async (listener) => {
  await once(server.on("request", listener).listen(port, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${port}`, port };
});

const store = new Map();
const host = new MCPHost({ oauth: { store, open: async (page) => void (await comeBack(page, { code: "code" })) } });
await host.connect(url, "s");
await host.close();
server.close().closeAllConnections();
const lines = [...store].map((entry) => `${JSON.stringify(entry)}\n`);
writeFileSync(join(process.argv[2], "mcp-sign-ins.jsonl"), lines.join(""));
