// Runs the payroll turn, printing what it is shown, and dies at the given tick: there and then, or by the parent's hand
// a moment later, which may be in the middle of a write.
import { writeSync } from "node:fs";
import { sqliteStore } from "@turnwise/core/sqlite";
import { answerTo, payroll } from "./payroll.ts";

const { database, actions, id, dieAt, byParent } = JSON.parse(process.argv[2] as string);
const print = (line: object) => writeSync(1, `${JSON.stringify(line)}\n`);
let ticks = 0;
function tick() {
  if (++ticks !== dieAt) return;
  if (byParent) print({ armed: true });
  else process.kill(process.pid, "SIGKILL");
}

const store = sqliteStore(database);
for (const method of ["post", "acquire", "append", "release"]) {
  const original = store[method].bind(store);
  store[method] = async (...args) => {
    tick();
    const result = await original(...args);
    tick();
    return result;
  };
}

const app = payroll(store, actions, tick);
for await (const event of app.conversation({ id }).send("Pay everyone", { key: "payday" })) {
  print({ event });
  if (event.type !== "request.opened") continue;
  if (await app.requests.answer(event.request.id, answerTo(event.request))) print({ answered: event.request.id });
}
if (dieAt) process.kill(process.pid, "SIGKILL");
print({ ticks });
await app.close();
