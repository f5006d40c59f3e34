// A host that keeps the terminal tool and an MCP server busy until it is killed.
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { defineModel } from "@turnwise/providers";
import { MCPHost } from "@turnwise/tools/mcp";
import { terminalTools } from "@turnwise/tools/terminal";

const [home, command] = process.argv.slice(2);
const model = defineModel({
  id: "model",
  step: async () => ({ calls: [{ name: "terminal_run", input: { command } }] }),
});
const app = new Orchestrator({
  providers: [model],
  tools: terminalTools({ env: { HOME: home } }),
  approve: () => ({ decision: "allow" }),
});

const server = join(import.meta.dirname, "../../toolbox/support/mcp-server.ts");
const args = ["-c", 'setsid sleep 600 >/dev/null & exec "$@"', "sh", process.execPath, server];
await new MCPHost().connect({ command: "sh", args, env: { HOME: home } }, "server");

await app.conversation({ model: "model", cwd: home }).send("Go").text();
