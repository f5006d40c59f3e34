// Sends one message from a process of its own, denying all that asks, and prints the result.
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { codex } from "@turnwise/providers/codex";

const { options, database, cwd, input } = JSON.parse(process.argv[2] as string);
const app = new Orchestrator({
  providers: [codex(options)],
  store: sqliteStore(database),
  approve: () => ({ decision: "deny" }),
});
const chat = app.conversation({ id: "shared", cwd });
const { status, text } = await chat.send(input).result;
const sessions = (await chat.events()).flatMap((event) => (event.type === "session.bound" ? [event.sessionId] : []));
await app.close();
console.log(JSON.stringify({ status, text, sessions: new Set(sessions).size }));
