import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { storedHistory } from "../../packages/providers/src/agent/opencode/history.ts";
import { titleFrom, userMessage, withSummary } from "../../packages/providers/src/agent/stored-history.ts";
import { loadSession } from "../../packages/providers/src/claude-code/stored.ts";
import { entry, historyOf, titleIn } from "../../packages/providers/src/pi/history.ts";

const kept = { messages: [userMessage("Old"), userMessage("Kept")], summary: { text: "Sum", replaces: 1 } };

test("a summary with nothing before it stays a message, and an empty one replaces nothing", () => {
  const stored = [{ role: "summary", text: "Sum" }, userMessage("Next"), { role: "summary", text: "" }] as const;
  expect(withSummary(stored)).toEqual({ messages: [userMessage("Sum"), userMessage("Next")] });
});

test("a title passes over what an editor added", () => {
  expect(titleFrom(["<ide_opened_file>a.ts</ide_opened_file>", "<note>x</note>\nFix\nthe <b> tag"])).toBe(
    "Fix the <b> tag",
  );
});

test("Claude Code's summary does not replace the messages that it kept", async () => {
  const config = mkdtempSync(join(tmpdir(), "stored-"));
  onTestFinished(() => rmSync(config, { recursive: true }));
  const id = "00000000-0000-4000-8000-000000000000";
  const say = (content: string) => ({ role: "user", content });
  const lines = [
    { uuid: "a", message: say("Old") },
    { uuid: "b", parentUuid: "a", message: say("Kept") },
    { uuid: "c", logicalParentUuid: "b", compactMetadata: { preservedMessages: { uuids: ["b"] } } },
    { uuid: "d", parentUuid: "c", isCompactSummary: true, message: say("Sum") },
  ];
  mkdirSync(join(config, "projects/p"), { recursive: true });
  writeFileSync(join(config, `projects/p/${id}.jsonl`), lines.map((line) => JSON.stringify(line)).join("\n"));
  expect(await loadSession(config, id)).toMatchObject(kept);
});

test("nor does OpenCode's, and one that failed is passed over", () => {
  const text = (words: string) => [{ type: "text", text: words }];
  const stored = [
    { info: { id: "a", role: "user" }, parts: text("Old") },
    { info: { id: "b", role: "user" }, parts: text("Kept") },
    { info: { id: "c", role: "user" }, parts: [{ type: "compaction", tail_start_id: "b" }] },
    { info: { id: "d", parentID: "c", summary: true, finish: "stop" }, parts: text("Sum") },
    { info: { id: "e", parentID: "c", summary: true, finish: "error", error: {} }, parts: text("Half") },
  ];
  expect(storedHistory(stored)).toEqual(kept);
});

test("Oh My Pi's call of a skill is the user's message, and the title", () => {
  const details = { name: "triage", args: "YEN" };
  const call = entry.parse({ type: "custom_message", id: "a", attribution: "user", content: "Find it", details });
  expect(titleIn(call)).toBe("/skill:triage YEN");
  expect(JSON.stringify(historyOf([call]).messages)).toMatch(/skill:triage YEN.*Find it/);
});
