// A chat in the terminal that is still there after a restart.
//   node examples/chat.ts http://127.0.0.1:11434/v1 qwen3
import { createInterface } from "node:readline";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { openaiCompatible } from "@turnwise/providers/openai";

const [baseURL = "http://127.0.0.1:11434/v1", model = "qwen3"] = process.argv.slice(2);
const app = new Orchestrator({
  providers: [openaiCompatible({ id: "local", baseURL })],
  store: sqliteStore("chats.db"),
});
const chat = app.conversation({ id: "terminal", model: `local/${model}` });

process.stdout.write("> ");
for await (const line of createInterface({ input: process.stdin })) {
  for await (const event of chat.send(line.trim() || "Go on.")) {
    if (event.type === "content.delta") process.stdout.write(event.text);
    if (event.type === "turn.failed") console.error(event.error.message);
  }
  process.stdout.write("\n> ");
}
await app.close();
