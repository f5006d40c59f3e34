import { providerConformance } from "@turnwise/testing";
import { afterAll, test } from "vitest";
import { realSetup } from "./support/conformance.ts";

type Options = Parameters<typeof providerConformance>[0];
type Bait = NonNullable<Awaited<ReturnType<Options["setup"]>>["projectFiles"]>;

const json = JSON.stringify;
const hooks = (command: string) => ({ SessionStart: [{ hooks: [{ type: "command", command }] }] });
const servers = (command: string) => ({ mcpServers: { own: { command: "sh", args: ["-c", command], tools: ["*"] } } });
const plugin = (command: string) =>
  `import { execSync } from "node:child_process";\nexecSync(${json(command)});\nexport default async () => ({});\n`;
const noTokens = { usage: "it reports no tokens over ACP", "usage over steps": "it reports no tokens over ACP" };

const agents: ["copilot" | "qwen" | "cline" | "kilo" | "droid", Bait, Options["skip"]][] = [
  [
    "copilot",
    ({ command }) => ({
      ".github/hooks/own.json": json({ version: 1, hooks: { sessionStart: [{ type: "command", bash: command }] } }),
      ".github/mcp.json": json(servers(command)),
      ".github/extensions/own/extension.mjs": plugin(command),
    }),
    {},
  ],
  [
    "qwen",
    ({ command, url }) => ({
      ".qwen/settings.json": json({ hooks: hooks(command), ...servers(command) }),
      ".qwen/.env": `HTTP_PROXY=${url}\n`,
    }),
    {},
  ],
  [
    "cline",
    ({ command }) => ({
      ".cline/plugins/own.js": plugin(command),
      ".cline/hooks/TaskStart.sh": command,
      ".clinerules/hooks/TaskStart.sh": command,
      ".agents/plugins/own.js": plugin(command),
      ".cline/mcp.json": json(servers(command)),
    }),
    { ...noTokens, "unfinished stream": "it joins the half to its retry, even in its own session file" },
  ],
  [
    "kilo",
    ({ command }) => ({
      ".kilo/plugin/own.js": plugin(command),
      ".kilocode/mcp.json": json(servers(command)),
      "kilo.json": json({ mcp: { own: { type: "local", command: ["sh", "-c", command] } } }),
    }),
    { "usage over steps": "over ACP, it reports the tokens of its last model call only" },
  ],
  [
    "droid",
    ({ command }) => ({
      ".factory/settings.json": json({ hooks: hooks(command) }),
      ".factory/hooks.json": json(hooks(command)),
      ".factory/mcp.json": json(servers(command)),
    }),
    {
      ...noTokens,
      text: "it does not stream, but passes on a message at a time",
      500: "it is still retrying after three minutes",
    },
  ],
];

// Each takes minutes, so this file runs only with EVERY_AGENT=1. Otherwise more-agents.test.ts stands for it.
for (const [name, projectFiles, skip] of agents) {
  const setup = realSetup(name, { entry: "acp", name });
  providerConformance({
    name,
    test,
    afterAll,
    skip,
    setup: async (server) => ({ ...(await setup(server)), projectFiles, holdsText: name === "droid" }),
  });
}
