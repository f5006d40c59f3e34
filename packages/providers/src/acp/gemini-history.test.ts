import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { geminiSessions } from "./gemini-history.ts";

const user = (id: string, text: string) => ({ id, type: "user", content: [{ text }] });
const call = { id: "c", name: "read_file", args: { file_path: "a" } };
const result = [{ functionResponse: { id: "c", response: { output: "Fact." } } }];
const lines = [
  { sessionId: "12345678-abcd", projectHash: "h" },
  user("0", "<session_context>…</session_context>"),
  user("1", "Read a."),
  { id: "2", type: "gemini", content: "", toolCalls: [call] },
  { id: "2", type: "gemini", content: "", toolCalls: [{ ...call, status: "success", result }] },
  { id: "3", type: "user", content: result },
  { id: "4", type: "gemini", content: "Draft." },
  { $patch: { updates: [{ id: "4", content: "Read." }] } },
  user("5", "Never mind."),
  { $rewindTo: "5" },
].map((line) => JSON.stringify(line));

test.each<[string, string, string?]>([
  ["as Gemini writes it", `${lines.join("\n")}\n`],
  ["with a BOM, CRLF and blank lines", `\ufeff${lines.join("\r\n\r\n")}`],
  ["while its last line is being written", `${lines.join("\n")}\n{"id":"6","ty`],
  [
    "with a damaged line, and says so",
    `${lines.join("\n")}\n{"id":"6","ty\n{}`,
    "\n\n[A line of this session's file could not be read.]",
  ],
])("reads a session file %s", async (_form, content, remark = "") => {
  const HOME = await mkdtemp(join(tmpdir(), "turnwise-"));
  onTestFinished(() => rm(HOME, { recursive: true }));
  const project = join(HOME, ".gemini", "tmp", "project");
  await mkdir(join(project, "chats"), { recursive: true });
  await writeFile(join(project, ".project_root"), "/project");
  await writeFile(join(project, "chats", "session-2026-01-01T00-00-12345678.jsonl"), content);
  await writeFile(join(project, "chats", "session-2026-01-01T00-01-12345678.jsonl"), lines.slice(0, 2).join("\n"));

  const sessions = geminiSessions({ HOME });
  expect(await sessions.list()).toMatchObject([{ id: "12345678-abcd", title: "Read a.", cwd: "/project" }]);
  expect(await sessions.list({ cwd: "/elsewhere" })).toEqual([]);
  expect((await sessions.load("12345678-abcd")).messages).toEqual([
    { role: "user", parts: [{ type: "text", text: "Read a." }] },
    { role: "assistant", text: "", calls: [{ id: "c", name: "read_file", input: call.args }] },
    { role: "tool", callId: "c", name: "read_file", text: "Fact.", isError: false },
    { role: "assistant", text: `Read.${remark}`, calls: [] },
  ]);
});
