// Forks, exports, erasing and compaction, with the real Codex and a real SQLite file.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { scriptedServer } from "@turnwise/testing";
import { afterAll, expect, test } from "vitest";
import { scratch } from "../continuity/support/child.ts";
import { timesIn } from "../continuity/support/count.ts";
import { agentOn } from "../continuity/support/providers.ts";
import { wires } from "../models/support.ts";

const server = await scriptedServer();
const codex = await agentOn("codex", server);
const app = new Orchestrator({
  providers: [codex.create(), wires.chat.create(server.url)],
  store: sqliteStore(join(scratch, "chats.db")),
  approve: () => ({ decision: "allow" }),
  summarizer: "chat/m1",
});
afterAll(async () => {
  await app.close();
  await Promise.all([server.close(), codex.close()]);
});

const onDisk = (text: string) => readdirSync(scratch).some((name) => readFileSync(join(scratch, name)).includes(text));

/** How often Codex's model is told each text, on the next turn. */
async function told(chat, ...texts: string[]) {
  server.script(["Noted."]);
  await chat.send("Go on.", { model: "codex" }).text();
  return texts.map((text) => timesIn(server.requests[0].raw.body, text));
}

test("a fork and an import keep what they should, and what is erased reaches neither the model nor the disk", async () => {
  const chat = app.conversation({ cwd: codex.cwd, model: "codex" });
  server.script([{ calls: [{ shell: "echo code-$((7000 + 391))" }] }, "Found it.", "Understood."]);
  await chat.send("Find the code.").text();
  const second = chat.send("My pin is walrus-4417.");
  await second.text();

  const fork = await chat.fork({ before: second.id });
  expect(await told(fork, "code-7391", "walrus-4417")).toEqual([1, 0]);
  const copy = await app.conversations.import(`\uFEFF${(await chat.export()).replaceAll("\n", "\r\n\r\n")}`);
  expect(await told(copy, "code-7391", "walrus-4417")).toEqual([1, 1]);
  await copy.delete();

  await chat.redact({ text: /walrus-\d+/ });
  expect(await told(chat, "code-7391", "walrus-4417", "My pin is [redacted].")).toEqual([1, 0, 1]);

  // Titles are stored as they are, where events may be compressed.
  expect(onDisk("Find the code.")).toBe(true);
  await Promise.all([chat.delete(), fork.delete()]);
  expect(onDisk("Find the code.")).toBe(false);
});

test("a history that is too large for Codex arrives as a summary, the first message and the newest messages", async () => {
  const messages = Array.from({ length: 100 }, (_, index) => ({
    role: index % 2 ? "assistant" : "user",
    content: `note-${index}-kiwi ${"and so on ".repeat(1500)}`,
  }));
  const chat = await app.conversations.import({ messages }, { cwd: codex.cwd });
  server.script(({ wire }) => (wire === "chat" ? "They took notes." : "Noted."));
  await chat.send("Go on.", { model: "codex" }).text();

  const { body } = server.requests.at(-1).raw;
  expect(["They took notes.", "note-0-kiwi", "note-1-kiwi", "note-99-kiwi"].map((text) => timesIn(body, text))).toEqual(
    [1, 1, 0, 1],
  );
  const { summarized, dropped } = (await chat.events()).find(({ type }) => type === "context.compacted");
  expect([dropped, timesIn(body, `note-${summarized - 1}-kiwi`), timesIn(body, `note-${summarized}-kiwi`)]).toEqual([
    0, 0, 1,
  ]);
});
