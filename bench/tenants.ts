// What `may` adds to a list, and what `app.erase()` costs, on SQLite. An argument sets the number of conversations.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { createGateway } from "@turnwise/server";
import { fakeModel } from "@turnwise/testing";
import { median, report } from "./report/figures.ts";

const count = Number(process.argv[2] ?? 10_000);
const each = 10;
const folder = mkdtempSync(join(tmpdir(), "turnwise-bench-"));
const app = new Orchestrator({ providers: [fakeModel(() => "Hello")], store: sqliteStore(join(folder, "chats.db")) });
const messages = [
  { role: "user", content: "Where is my order?" },
  { role: "assistant", content: "It ships today." },
] as const;
for (let index = 0; index < count; index++)
  await app.conversations.import({ messages }, { owner: `customer-${index % (count / each)}` });

async function timed(work: () => Promise<void>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

for (const listsOthers of [false, true]) {
  const gateway = createGateway(app, {
    authenticate: () => "customer-0",
    may: (_, { caller, conversation }) => caller.owner === conversation.owner,
    listsOthers: () => listsOthers,
  });
  const list = async (): Promise<void> => {
    const { items } = await (await gateway.fetch(new Request("http://localhost/api/conversations"))).json();
    assert.equal(items.length, each);
  };
  const times: number[] = [];
  while (times.length < 7) times.push(await timed(list));
  report(`Listing ${each} of ${count} conversations, with \`listsOthers\` ${listsOthers}`, median(times), " ms");
}

const erasing = await timed(async () => assert.deepEqual(await app.erase({ owner: "customer-0" }), { left: [] }));
report(`Erasing the owner of ${each} of ${count} conversations`, erasing, " ms");
await app.close();
rmSync(folder, { recursive: true });
