import { expect, test } from "vitest";
import { fold, recording } from "../agent/fixtures/recorded.ts";
import { classify } from "../agent/index.ts";
import { callOf, unwrapShell } from "./activities.ts";
import { failureOf } from "./failures.ts";
import { fromItem, offeredName, toItems } from "./history.ts";
import type { Frame, TurnError } from "./protocol.ts";
import { threadSettings, turnSettings } from "./settings.ts";
import { Translator } from "./translate.ts";

function replay(scenario: string) {
  const frames = recording<Frame>(new URL(`fixtures/${scenario}.jsonl`, import.meta.url));
  const translator = new Translator(frames[0]?.params.threadId ?? "", String);
  const folded = fold(frames.flatMap((frame) => translator.translate(frame)));
  expect(translator.busy).toBe(false);
  return folded;
}

const step = (inputTokens: number, outputTokens: number, cacheReadTokens = 0) => ({
  type: "step.completed",
  usage: { inputTokens, outputTokens, cacheReadTokens, reasoningTokens: 0 },
});

test("a recorded turn gives each text once, its command, plan and edit, and no activity for a host tool", () => {
  expect(replay("tools")).toMatchObject({
    items: ["reasoning: Let me look.", "content: Looking.", "content: Done."],
    activities: [
      { kind: "command", title: "echo out; exit 3", status: "failed", exitCode: 3, output: "out\n" },
      {
        kind: "edit",
        status: "completed",
        diffs: [{ path: "/user/work/new.txt", patch: expect.stringMatching(/\n\+one\n$/) }],
      },
    ],
    others: [
      step(100, 7, 60),
      { entries: [{ text: "Look", status: "pending" }] },
      step(10, 5),
      step(10, 5),
      step(10, 5),
      step(10, 5),
    ],
  });
});

test("a recorded retry discards the cut answer", () => {
  expect(replay("retry")).toMatchObject({
    items: ["content: A whole answer."],
    others: [{ code: "retry" }, step(10, 5)],
  });
});

test("a recorded sub-agent's text and command stay under its activity", () => {
  const { items, activities, nested } = replay("sub-agent");
  expect(items).not.toContain("content: The child's report.");
  expect(activities).toMatchObject([
    { kind: "agent", title: "The child's job.", status: "completed", output: "The child's report." },
  ]);
  expect(nested).toMatchObject({ items: ["content: The child's report."], activities: [{ output: "child\n" }] });
});

test("usage that is sent again is not counted again, and what is unknown is skipped", () => {
  const translator = new Translator("t", String);
  const send = (method: string, params: object) =>
    translator.translate({ method, params: { threadId: "t", ...params } });
  const last = { inputTokens: 10, outputTokens: 5 };
  const report = (turnId: string, inputTokens: number, outputTokens: number) =>
    send("thread/tokenUsage/updated", { turnId, tokenUsage: { last, total: { inputTokens, outputTokens } } });
  send("turn/started", { turn: { id: "now" } });
  expect([report("earlier", 500, 50), report("now", 510, 55), report("now", 510, 55)]).toEqual([
    [],
    [{ ...step(10, 5), afterCalls: true }],
    [{ type: "step.completed", afterCalls: true }],
  ]);
  expect([send("rawResponse/completed", { turnId: "now", usage: last }), report("now", 520, 60)]).toEqual([
    [step(10, 5)],
    [],
  ]);
  expect([send("thread/novelty", {}), send("item/completed", { item: { type: "novelty", id: "n" } })]).toEqual([
    [],
    [],
  ]);
});

test("a call is counted once, whether the thread's file or Codex tells of it first", () => {
  const translator = new Translator("t", String);
  const send = (method: string, params: object) =>
    translator.translate({ method, params: { threadId: "t", ...params } });
  const calls = (count: number) => ({ inputTokens: 10 * count, outputTokens: 5 * count });
  const report = (count: number) =>
    send("thread/tokenUsage/updated", { turnId: "now", tokenUsage: { last: calls(1), total: calls(7 + count) } });
  const record = (count: number) => translator.recorded(translator.root, calls(count));
  send("turn/started", { turn: { id: "now" } });
  expect([record(1), record(1), report(1), record(1)]).toEqual([[step(10, 5)], [], [], []]);
  expect([report(2), record(2), record(3)]).toEqual([[{ ...step(10, 5), afterCalls: true }], [], [step(10, 5)]]);
  send("turn/started", { turn: { id: "next" } });
  expect(record(1)).toEqual([step(10, 5)]);
});

test("a sub-agent's retries and failures are redacted too", () => {
  const translator = new Translator("t", (text) => text.replace("hunter2", "[redacted]"));
  const error = { message: "Bad key hunter2" };
  const frames: Frame[] = [
    {
      method: "item/started",
      params: { threadId: "t", item: { type: "subAgentActivity", id: "s", agentThreadId: "c" } },
    },
    { method: "turn/started", params: { threadId: "c", turn: { id: "1", status: "inProgress" } } },
    { method: "error", params: { threadId: "c", error, willRetry: true } },
    { method: "turn/completed", params: { threadId: "c", turn: { id: "1", status: "failed", error } } },
  ];
  expect(fold(frames.flatMap((frame) => translator.translate(frame)))).toMatchObject({
    activities: [{ status: "failed", output: "Bad key [redacted]" }],
    nested: { others: [{ message: "Bad key [redacted]" }] },
  });
});

test("a move writes both paths", () => {
  const changes = [
    { path: "/a", kind: { type: "update", move_path: "/b" }, diff: "@@ -1 +1 @@\n-x\n+y\n\n\nMoved to: /b" },
  ];
  expect(callOf({ type: "fileChange", id: "1", changes })?.intent).toMatchObject({
    actions: ["/a", "/b"].map((target) => ({ effect: "write", target })),
    diffs: [{ patch: "--- /a\n+++ /b\n@@ -1 +1 @@\n-x\n+y\n" }],
  });
});

test.each([
  ["/bin/bash -lc ls", "ls"],
  [`/bin/zsh -c 'echo '"'a' \\"b\\" \\$c"`, `echo 'a' "b" $c`],
  ["/bin/bash -lc 'ls' extra", "/bin/bash -lc 'ls' extra"],
  ["./bin/bash -lc ls", "./bin/bash -lc ls"],
])("unwrapShell %s", (command, shown) => {
  expect(unwrapShell(command)).toBe(shown);
});

test.each<[TurnError["codexErrorInfo"], string, string]>([
  [{ httpConnectionFailed: { httpStatusCode: 401 } }, "No", "not-signed-in"],
  [{ responseTooManyFailedAttempts: { httpStatusCode: 429 } }, "No", "rate-limited"],
  ["usageLimitExceeded", "No", "quota-exceeded"],
  ["contextWindowExceeded", "No", "context-overflow"],
  ["other", '{"error":{"message":"Bad field"}}', "bad-request"],
  ["other", "stream disconnected before completion", "stream-cut"],
])("the failure %j %s", (codexErrorInfo, message, code) => {
  expect(classify(failureOf({ message, codexErrorInfo }))).toBe(code);
});

test("a host tool whose name Codex reserves is renamed, in history too", () => {
  expect(["refund", "mcp__a__b", "apply_patch"].map(offeredName)).toEqual([
    "refund",
    "host_mcp__a__b",
    "host_apply_patch",
  ]);
  const calls = ["mcp__a__b", "apply_patch"].map((name) => ({ id: name, name, input: {} }));
  const items = toItems([{ role: "assistant", text: "", reasoning: "Unsigned", calls }], new Set(["mcp__a__b"]));
  expect(items.map(({ name }) => name)).toEqual(["host_mcp__a__b", "apply_patch"]);
});

test("what an older Codex said in the user's name is not loaded", () => {
  const said = (text: string) => fromItem({ type: "message", role: "user", content: [{ type: "input_text", text }] });
  expect([said("<environment_context>…"), said("<b>Hi</b>")]).toEqual([
    undefined,
    { role: "user", parts: [{ type: "text", text: "<b>Hi</b>" }] },
  ]);
});

test.each([
  [{}, undefined, { sandboxPolicy: { type: "workspaceWrite" } }],
  [{ sandbox_mode: "read-only" }, undefined, { sandboxPolicy: { type: "readOnly" } }],
  [{ sandbox_workspace_write: { network_access: true } }, undefined, { sandboxPolicy: { networkAccess: true } }],
  [{ default_permissions: "strict" }, undefined, { permissions: "strict" }],
  [{ default_permissions: "strict" }, "danger-full-access", { sandboxPolicy: { type: "dangerFullAccess" } }],
] as const)("the sandbox for the config %j and the option %s", (config, sandbox, expected) => {
  expect(turnSettings(config, sandbox)).toMatchObject({ approvalPolicy: "untrusted", ...expected });
  expect(threadSettings("/work", { config, layers: [], loadsInstructions: true }, { config: {} })).toMatchObject({
    approvalPolicy: "untrusted",
    sandbox: "read-only",
  });
});
