// Fills the small disk that holds its store in the middle of a turn, then makes room, and prints what became of it all.
import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { defineModel } from "@turnwise/providers";
import { defineTool } from "@turnwise/tools";

const { folder } = JSON.parse(process.argv[2] as string);
const filler = join(folder, "filler");
let payments = 0;

function fill() {
  try {
    appendFileSync(filler, Buffer.alloc(8_000_000));
  } catch (error) {
    if (error.code !== "ENOSPC") throw error;
  }
}

const model = defineModel({
  id: "clerk",
  async step({ messages }, emit) {
    if (messages.at(-1).parts?.[0].text !== "Pay") {
      emit({ type: "content.delta", text: "Fine." });
      return {};
    }
    fill();
    return { calls: [{ name: "pay", input: {} }] };
  },
});
const tools = [defineTool({ name: "pay", description: "Pay", execute: () => ++payments })];
const open = () => new Orchestrator({ providers: [model], tools, store: sqliteStore(join(folder, "chats.db")) });

const app = open();
const shown = [];
app.on("event", (event) => shown.push(event));
const outcomes = [];
for (const text of ["Before", "Pay", "While full", "After"]) {
  // The store gave up its spare room to record the failure.
  if (text === "While full") fill();
  if (text === "After") rmSync(filler);
  const { status, error } = await app.conversation({ id: "c" }).send(text).result;
  outcomes.push(error?.code ?? status);
}
await app.close();

const reopened = open();
console.log(JSON.stringify({ outcomes, payments, shown, log: await reopened.conversation({ id: "c" }).events() }));
await reopened.close();
