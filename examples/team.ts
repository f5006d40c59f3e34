// A planner takes a refactoring through an architect and a coder, and you approve each edit.
//   node examples/team.ts src/cart.ts http://127.0.0.1:11434/v1 qwen3
import { createInterface } from "node:readline";
import { Orchestrator } from "@turnwise/core";
import { codingTeam } from "@turnwise/core/team";
import { openaiCompatible } from "@turnwise/providers/openai";
import { fileTools } from "@turnwise/tools/fs";

const [file, baseURL = "http://127.0.0.1:11434/v1", model = "qwen3"] = process.argv.slice(2);
const terminal = createInterface({ input: process.stdin });
const replies = terminal[Symbol.asyncIterator]();

const app = new Orchestrator({
  // Any role can be an agent: add codex() here, and say coder: "codex".
  providers: [codingTeam({ id: "crew", planner: `local/${model}` }), openaiCompatible({ id: "local", baseURL })],
  tools: fileTools({ root: process.cwd() }),
  async approve({ agent, title, diffs = [] }) {
    console.log(`${diffs.map(({ patch }) => patch).join("\n")}\nThe ${agent} wants to change ${title}. Allow? [y/N]`);
    return { decision: (await replies.next()).value === "y" ? "allow" : "deny" };
  },
});

const turn = app.conversation({ model: "crew" }).send(`Refactor this module: ${file}`);
const { text, error } = await turn.result;
for (const { name, status } of (await app.tasks.get(turn.id))?.children ?? []) console.log(`${name}: ${status}`);
console.log(error?.message ?? text);
terminal.close();
await app.close();
