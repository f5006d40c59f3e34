// A host that runs one turn of a real agent, allows what it asks, and kills itself at a given tick or request.
import { writeSync } from "node:fs";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { factories } from "./providers.ts";

const { database, name, agent, dieAt, dieAtRequest } = JSON.parse(process.argv[2] as string);
const provider = factories[name](agent.options);
const app = new Orchestrator({ providers: [provider], store: sqliteStore(database), approve: "inbox" });
const print = (line: object) => writeSync(1, `${JSON.stringify(line)}\n`);
let ticks = 0;
let requests = 0;
function tick(line: object) {
  print({ ...line, tick: ++ticks });
  if (ticks === dieAt) process.kill(process.pid, "SIGKILL");
}

app.on("event", async (event) => {
  // How many deltas there are depends on timing.
  if (event.type.endsWith(".delta")) return;
  tick({ event });
  if (event.type !== "request.opened") return;
  if (++requests === dieAtRequest) process.kill(process.pid, "SIGKILL");
  await app.requests.answer(event.request.id, { decision: "allow" });
  tick({ answered: event.request.id });
});
await app.conversation({ id: "c", cwd: agent.cwd, model: agent.reference }).send("Go", { key: "job" }).result;
await app.close();
