// Sends messages to a conversation from a process of its own, and prints each turn's events.
import { writeSync } from "node:fs";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { payroll } from "./payroll.ts";

const { database, actions, id, messages, agent } = JSON.parse(process.argv[2] as string);
const store = sqliteStore(database);
const app = agent
  ? new Orchestrator({
      providers: [(await import("@turnwise/providers/codex")).codex(agent.options)],
      store,
      approve: () => ({ decision: "allow" }),
    })
  : payroll(store, actions);
const chat = app.conversation({ id, cwd: agent?.cwd });
for (const message of messages) {
  for await (const event of chat.send(message)) writeSync(1, `${JSON.stringify(event)}\n`);
}
await app.close();
