// Search by content in a SQLite store of 10,000 conversations. Each has five turns, of 3,000 characters in all.
import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sqliteStore } from "@turnwise/core/sqlite";
import type { TurnwiseEvent } from "@turnwise/transcript";
import { median, report } from "./report/figures.ts";

const docs = join(import.meta.dirname, "..", "docs");
const words = readdirSync(docs)
  .filter((name) => name.endsWith(".md"))
  .flatMap((name) => readFileSync(join(docs, name), "utf8").match(/[a-z]+/gi) ?? []);
let seed = 1;

function prose(length: number): string {
  let text = "";
  while (text.length < length) {
    seed = (seed * 48271) % 2147483647;
    text += `${words[seed % words.length]} `;
  }
  return text;
}

function turnOf(conversationId: string, turn: number, question: string): TurnwiseEvent[] {
  const at = (step: number) => ({ conversationId, turnId: `${turn}`, seq: 3 * turn + step, at: Date.now() });
  return [
    { type: "turn.queued", input: [{ type: "text", text: question }], options: {}, ...at(1) },
    { type: "item.completed", itemId: "answer", step: 1, kind: "content", text: prose(500), startSeq: 0, ...at(2) },
    { type: "turn.completed", reason: "done", usage: {}, ...at(3) },
  ];
}

const folder = mkdtempSync(join(tmpdir(), "turnwise-bench-"));
const store = sqliteStore(join(folder, "chats.db"));
for (let first = 0; first < 10_000; first += 100) {
  const batch = Array.from({ length: 100 }, (_, offset) => {
    const id = `${first + offset}`;
    const events = [0, 1, 2, 3, 4].flatMap((turn) => turnOf(id, turn, id === "0" ? "My Résumé, Zanzibar" : prose(100)));
    return store.create({ id, title: prose(30) }, { events, summary: { status: "idle", requests: [] } });
  });
  await Promise.all(batch);
}

const searches = [
  ["a common word", "conversation", 50],
  ["two words that only the oldest has", "zanzibar resume", 1],
  ["common words, and one that none has", "the turn tool xylophone", 0],
] as const;
for (const [name, search, expected] of searches) {
  const times: number[] = [];
  for (let round = 0; round < 5; round++) {
    const start = performance.now();
    assert.equal((await store.list({ search })).items.length, expected);
    times.push(performance.now() - start);
  }
  report(name, median(times), " ms", 100);
}
await store.close();
rmSync(folder, { recursive: true });
