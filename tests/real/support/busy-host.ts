// A host that keeps every agent, the terminal tool and an MCP server busy until it is killed.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Orchestrator } from "@turnwise/core";
import { defineModel } from "@turnwise/providers";
import { agentProviders } from "@turnwise/providers/discover";
import { MCPHost } from "@turnwise/tools/mcp";
import { terminalTools } from "@turnwise/tools/terminal";

const { agents, own, command } = JSON.parse(process.argv[2] as string);
const overrides = Object.fromEntries(agents.map(({ name, options }) => [name, { ...options, inheritEnv: undefined }]));
const model = defineModel({
  id: "model",
  step: async () => ({ calls: [{ name: "terminal_run", input: { command } }] }),
});
const app = new Orchestrator({
  providers: [model, ...agentProviders({ overrides })],
  tools: terminalTools({ env: { HOME: own } }),
  approve: () => ({ decision: "allow" }),
});

const server = join(import.meta.dirname, "../../toolbox/support/mcp-server.ts");
const args = ["-c", 'setsid sleep 600 >/dev/null & exec "$@"', "sh", process.execPath, server];
await new MCPHost().connect({ command: "sh", args, env: { HOME: own } }, "server");

const turns = [
  { model: "model", cwd: own },
  ...agents.map(({ name, model, cwd }) => ({ model: `${name}/${model}`, cwd })),
];
// One at a time, since on a small machine they would run out of time to start. A turn that fails ends the host.
for (const options of turns) {
  void app.conversation(options).send("Go").text();
  while (!existsSync(join(options.cwd, "seen.txt"))) await setTimeout(50);
}
