import { mkdirSync, mkdtempSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Message } from "@turnwise/transcript/provider";
import { afterEach, beforeEach, expect, test } from "vitest";
import { omp, pi } from "./index.ts";
import { appendToSession, describeSession, seedSession } from "./session-files.ts";

let home: string;
beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), "pi-files-"));
});
afterEach(() => rmSync(home, { recursive: true }));

const sessions = (agent = pi) => agent({ env: { HOME: home }, inheritEnv: false }).sessions ?? expect.unreachable();
const user = (text: string): Message => ({ role: "user", parts: [{ type: "text", text }] });
const header = (id: string, cwd = "/work") => ({ type: "session", version: 3, id, cwd });
const said = (id: string, parentId: string | null, role: string, content: unknown, more = {}) => ({
  type: "message",
  id,
  parentId,
  message: { role, content, ...more },
});

function save(path: string, entries: object[], change = (text: string) => text): string {
  const file = join(home, path);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, change(entries.map((entry) => `${JSON.stringify(entry)}\n`).join("")));
  return file;
}

test("what is seeded and appended loads again as it was", async () => {
  const attachments = [{ type: "image", mediaType: "image/png", data: "AAAA" } as const];
  const history: Message[] = [
    { role: "user", parts: [{ type: "text", text: "One\u2028line" }, ...attachments] },
    { role: "assistant", text: "", calls: [{ id: "abcdefghi", name: "look", input: { at: 1 } }] },
    { role: "tool", callId: "abcdefghi", name: "look", text: "No.", isError: true, attachments },
  ];
  const file = await seedSession(join(home, ".pi/agent/sessions/--work--"), "/work", history);
  await appendToSession(file, [user("More")]);
  expect((await sessions().load((await describeSession(file))?.id ?? "")).messages).toEqual([...history, user("More")]);
});

test.each<[string, (text: string) => string]>([
  ["a clean file", (text) => text],
  ["a BOM, CRLF and blank lines", (text) => `\uFEFF${text.replaceAll("\n", "\r\n\r\n")}`],
  ["no last line break", (text) => text.trimEnd()],
  ["a last line cut short", (text) => `${text}{"type":"mess`],
])("loads the last branch of %s, with a result for each call", async (_name, change) => {
  const entries = [
    header("a"),
    said("1", null, "user", "Start"),
    said("2", "1", "user", "An abandoned branch"),
    said("3", "1", "assistant", [{ type: "text", text: "Half" }], { stopReason: "aborted" }),
    said("4", "3", "user", "Taken back"),
    { type: "context_edit", id: "5", parentId: "4", targetId: "4", replacement: null },
    said("6", "5", "bashExecution", undefined, { command: "ls", output: "a.txt" }),
    said("7", "6", "assistant", [{ type: "toolCall", id: "c", name: "bash", arguments: {} }]),
  ];
  save(".pi/agent/sessions/x/1_a.jsonl", entries, change);
  expect((await sessions().load("a")).messages).toEqual([
    user("Start"),
    user("I ran `ls`:\na.txt"),
    { role: "assistant", text: "", calls: [{ id: "c", name: "bash", input: {} }] },
    { role: "tool", callId: "c", name: "bash", text: expect.stringContaining("Interrupted"), isError: true },
  ]);
});

test("lists the newest first, by name or first words, also from the folder that the settings choose", async () => {
  save(".pi/agent/settings.json", [{ sessionDir: "~/mine" }]);
  save(".pi/agent/sessions/x/1_junk.jsonl", [{}]);
  utimesSync(save(".pi/agent/sessions/x/1_old.jsonl", [header("old"), said("1", null, "user", "First words")]), 1, 1);
  save("mine/1_new.jsonl", [
    header("new", "/other"),
    said("1", null, "user", "Hi"),
    { type: "session_info", name: "Named" },
  ]);
  expect(await sessions().list()).toMatchObject([{ title: "Named" }, { title: "First words", updatedAt: 1000 }]);
  expect(await sessions().list({ limit: 1 })).toMatchObject([{ id: "new" }]);
  expect(await sessions().list({ cwd: "/work", limit: 1 })).toMatchObject([{ id: "old" }]);
  await expect(sessions().load("junk")).rejects.toMatchObject({ code: "invalid-input" });
  await expect(sessions().load("../none")).rejects.toMatchObject({ code: "not-found" });
});

test("reads Oh My Pi's title line and stored images, and survives a loop", async () => {
  const hash = "a".repeat(64);
  save(`.omp/agent/blobs/${hash}`, [], () => "png");
  const image = { type: "image", mimeType: "image/png", data: `blob:sha256:${hash}` };
  save(".omp/agent/sessions/x/1_a.jsonl", [
    { type: "title", title: "Titled" },
    header("a"),
    said("1", "1", "user", [image]),
  ]);
  expect(await sessions(omp).load("a")).toMatchObject({
    info: { title: "Titled" },
    messages: [{ parts: [{ data: btoa("png") }] }],
  });
});

test("a damaged line costs only itself", async () => {
  const entries = [
    header("a"),
    said("1", null, "user", "One"),
    said("2", "1", "user", "Two"),
    said("3", "2", "user", "Three"),
  ];
  save(".pi/agent/sessions/x/1_a.jsonl", entries, (text) => text.replace('"Two"', '"Tw'));
  expect((await sessions().load("a")).messages).toEqual([user("One"), user("Three")]);
});
