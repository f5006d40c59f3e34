import { expect, test } from "vitest";
import { Run, type RunContext } from "./run.ts";

test.each<[string, string, string, boolean, boolean]>([
  ["gemini", "execute", "in_progress", false, true],
  ["gemini", "edit", "completed", false, true],
  ["gemini", "edit", "in_progress", false, false],
  ["gemini", "edit", "failed", false, false],
  ["gemini", "execute", "pending", false, false],
  ["gemini", "execute", "completed", true, false],
  ["gemini", "read", "completed", false, false],
  ["plain", "execute", "completed", false, false],
])("%s: a call of kind %s that is %s (asked: %s) went past the gate: %s", (dialect, kind, status, asked, expected) => {
  const run = new Run({ dialect: { name: dialect }, hostTools: new Set() } as unknown as RunContext);
  if (asked) run.translator.gate({ toolCallId: "1" });
  expect(run.bypassesGate({ toolCallId: "1", kind, status, title: "touch x" })).toBe(expected);
});

test.each(["read_file", "grep_search", "web_fetch"])("Gemini's %s went past the gate if it began unasked", (name) => {
  const run = new Run({ dialect: { name: "gemini" }, hostTools: new Set() } as unknown as RunContext);
  expect(run.bypassesGate({ toolCallId: `${name}__${name}_1`, kind: "read", status: "in_progress" })).toBe(true);
});
