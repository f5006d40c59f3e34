// Deletes conversations from a store whose small disk is full, and prints what is left: `full-disk.ts <folder>`.
import { randomBytes } from "node:crypto";
import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { sqliteStore } from "@turnwise/core/sqlite";
import { fakeModel } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";

const folder = process.argv[2] as string;

function fill(): void {
  try {
    appendFileSync(join(folder, "filler"), Buffer.alloc(100 * 2 ** 20));
  } catch (error) {
    if (error.code !== "ENOSPC") throw error;
  }
}

const model = fakeModel(({ prompt, results }) => {
  if (prompt === "Fill") fill();
  return results.length > 0 ? "ok" : { calls: [{ name: "look" }] };
});
const app = new Orchestrator({
  providers: [model],
  tools: [defineTool({ name: "look", description: "Look", execute: () => "seen" })],
  plugins: [governance({ limits: [{ per: "user", requests: 1000, windowMs: 60_000 }] })],
  store: sqliteStore(join(folder, "chats.db")),
});
const chat = (id: string) => app.conversation({ id, owner: "ada" });

// Larger than the room that the store keeps.
for (let count = 0; count < 5; count++) {
  const data = Buffer.concat([Buffer.from("s3cret"), randomBytes(5_000_000)]).toString("base64");
  await chat("large")
    .send([{ type: "image", mediaType: "image/png", data }])
    .text();
}
await chat("kept").send("Hello").text();
// Empties the log, whose own room would otherwise take the next writes.
await chat("none").delete();
await chat("cut").send("s3cret").text();
const failure = (await chat("cut").send("Fill").result).error?.code;
await chat("cut").delete();
await chat("kept").send("Again").text();
fill();
await chat("large").delete();

const files = readdirSync(folder).filter((name) => name.startsWith("chats.db"));
console.log(
  JSON.stringify({
    failure,
    conversations: (await app.conversations.list()).items.map(({ id }) => id),
    deletions: (await app.audit.list({ tool: "conversation.delete" })).items.map(
      ({ conversationId }) => conversationId,
    ),
    afterwards: await chat("kept").send("Once more").text(),
    holding: files.filter((name) => readFileSync(join(folder, name)).includes("s3cret")),
  }),
);
await app.close();
