// The longest that each call on a large SQLite store holds the event loop. An argument scales the work.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { defineModel } from "@turnwise/providers";
import { reportStall } from "./report/stalls.ts";

const scale = Number(process.argv[2] ?? 1);
const [turns, conversations] = [10_000 * scale, 10_000 * scale];
const folder = mkdtempSync(join(tmpdir(), "turnwise-bench-"));
const path = join(folder, "chats.db");
const answer = "Those that wait for parts. ".repeat(8);
const model = defineModel({
  id: "bench",
  async step(_, emit) {
    emit({ type: "content.delta", text: answer });
    return { usage: { inputTokens: 100, outputTokens: 50 } };
  },
});
const open = (): Orchestrator => new Orchestrator({ providers: [model], store: sqliteStore(path) });

/** Runs one turn, and stores copies of its events, which is far quicker than running them all. */
async function fill(): Promise<void> {
  const app = open();
  const first = app.conversation();
  await first.send("Which of the orders from last week are still waiting to ship?").text();
  const turn = await first.events();
  // Each call is made once on a small log, so that loading its modules is no part of the figures.
  await app.conversations.import(await first.export("jsonl"));
  await first.redact({ text: "orders" });
  await app.close();

  const store = sqliteStore(path);
  let at = Date.now() - 10 * (turns + conversations);
  const create = (id: string, owner: string, length: number): Promise<unknown> => {
    let count = 0;
    const events = Array.from({ length }, () => randomUUID()).flatMap((turnId) =>
      turn.map((event) => ({ ...event, conversationId: id, turnId, seq: 2 * ++count, at: at++ })),
    );
    return store.create({ id, owner }, { events, summary: { status: "idle", requests: [], model: ["bench"] } });
  };
  await create("long", "ann", turns);
  await Promise.all(Array.from({ length: conversations }, (_, index) => create(`${index}`, `user-${index % 100}`, 1)));
  await store.close();
}

/** Each call gets an orchestrator of its own, and closing that is part of it. */
async function measure<Value>(name: string, work: (app: Orchestrator) => Promise<Value>): Promise<Value> {
  const app = open();
  return reportStall(`  ${name}`, () => work(app).finally(() => app.close()));
}

await fill();
const long = { id: "long" };
console.log(`In a conversation of ${turns} turns`);
await measure("send, with no saved fold", (app) => app.conversation(long).send("More", { actor: "bob" }).text());
await measure("send", (app) => app.conversation(long).send("More").text());
await measure("state", async (app) => assert.equal((await app.conversation(long).state()).turns.length, turns + 2));
await measure("export as Markdown", (app) => app.conversation(long).export("markdown"));
const file = await measure("export", (app) => app.conversation(long).export("jsonl"));
await measure("import", (app) => app.conversations.import(file, { id: "imported" }));
await measure("fork", (app) => app.conversation(long).fork({ id: "fork" }));
await measure("redact", (app) => app.conversation({ id: "fork" }).redact({ text: "last week" }));
await measure("delete", (app) => app.conversation({ id: "fork" }).delete());
console.log(`With ${conversations} more conversations`);
await measure("search that finds nothing", async (app) => {
  assert.deepEqual((await app.conversations.list({ search: "orders zebra" })).items, []);
});
await measure("audit trail", (app) => app.audit.list());
await measure("usage", (app) => app.usage({ groupBy: "owner" }));
await measure("erase an owner of a hundredth of them", (app) => app.erase({ owner: "user-7" }));
await measure("erase someone from the long one", (app) => app.erase({ owner: "bob" }));
rmSync(folder, { recursive: true });
