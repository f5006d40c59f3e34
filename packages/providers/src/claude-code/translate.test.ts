import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fold, recording } from "../agent/fixtures/recorded.ts";
import { Calls } from "./calls.ts";
import { endingOf } from "./failures.ts";
import { toApiMessages } from "./history.ts";
import { Plan } from "./plan.ts";
import type { Frame } from "./protocol.ts";
import { listSessions, loadSession } from "./stored.ts";
import { intentOf } from "./tools.ts";
import { Translator } from "./translate.ts";

const place = { cwd: "/user/work", home: "/user/home" };

function replay(scenario: string) {
  const translator = new Translator(new Calls(place, new Set(["refund"])));
  const frames = recording<Frame>(new URL(`fixtures/${scenario}.jsonl`, import.meta.url));
  return fold([{ type: "novelty" }, ...frames].flatMap((frame) => translator.translate(frame)));
}

const step = (inputTokens: number, outputTokens: number, more = {}) => ({
  usage: { inputTokens, outputTokens, ...more },
});

test("a recorded turn gives each text once, its command, plan and edit, and no activity for a host tool", () => {
  expect(replay("tools")).toMatchObject({
    items: ["reasoning: Let me look.", "content: Looking.", "content: Done."],
    activities: [
      { kind: "command", title: "echo out; exit 3", status: "failed", exitCode: 3, output: "Exit code 3\nout" },
      { kind: "edit", status: "completed", diffs: [{ patch: expect.stringMatching(/\n\+one\n$/) }] },
    ],
    others: [
      step(100, 7, { cacheReadTokens: 60 }),
      step(10, 5),
      { entries: [{ text: "Look", status: "pending" }] },
      step(10, 5),
      step(10, 5),
      step(10, 5),
      { totals: [step(140, 27, { costUsd: expect.any(Number) })] },
    ],
  });
});

test("a recorded retry discards the cut answer", () => {
  expect(replay("retry").items).toEqual(["content: A whole answer."]);
});

test("a recorded sub-agent's text and command stay under its activity", () => {
  const { items, activities, nested } = replay("sub-agent");
  expect(items).not.toContain("content: The child's report.");
  expect(activities).toMatchObject([
    { kind: "agent", title: "The child's job.", status: "completed", output: "The child's report." },
  ]);
  expect(nested).toMatchObject({
    items: ["content: The child's report."],
    activities: [{ output: "child", exitCode: 0 }],
  });
});

test.each([
  ["Bash", { command: "ls" }, [{ effect: "command", target: "ls" }]],
  ["Monitor", { command: "tail -f x" }, [{ effect: "command", target: "tail -f x" }]],
  ["Read", { file_path: " ~/.ssh/id " }, [{ effect: "read", target: resolve("/user/home/.ssh/id") }]],
  ["Grep", { pattern: "x" }, [{ effect: "read", target: resolve("/user/work") }]],
  ["Glob", { pattern: "../home/a*/**" }, [{ effect: "read", target: resolve("/user/home") }]],
  ["NotebookEdit", { notebook_path: "a.ipynb" }, [{ effect: "write", target: resolve("/user/work/a.ipynb") }]],
  ["Agent", {}, []],
  ["Agent", { isolation: "worktree" }, [{ effect: "tool" }]],
  ["constructor", {}, [{ effect: "tool" }]],
])("what %s %j would do", (name, input, actions) => {
  expect(intentOf(name, input, place).actions).toEqual(actions);
});

test("input that cannot be judged is refused", () => {
  expect(() => intentOf("Bash", { command: ["rm"] }, place)).toThrow("`command` to be a string");
});

test.each([
  [
    { subtype: "success", is_error: true, result: "No", api_error_status: 429 },
    undefined,
    { message: "No", status: 429 },
  ],
  [{ is_error: true, result: "No" }, "billing_error", { message: "No", code: "quota-exceeded" }],
  [{ is_error: true }, "max_output_tokens", { reason: "length" }],
  [{ is_error: true, stop_reason: "refusal" }, undefined, { reason: "refusal" }],
  [{ is_error: false }, undefined, { reason: "done" }],
])("the result %j after %s", (result, kind, ending) => {
  expect(endingOf({ type: "result", ...result }, kind)).toEqual(ending);
});

test("a plan follows either set of todo tools", () => {
  const plan = new Plan();
  for (const id of ["1", "2"]) plan.apply("TaskCreate", { subject: `Task ${id}` }, id);
  plan.apply("TaskUpdate", { taskId: "1", status: "deleted" }, undefined);
  expect(plan.apply("TaskUpdate", { taskId: "2", status: "in_progress" }, undefined)).toEqual([
    { text: "Task 2", status: "running" },
  ]);
  expect(plan.apply("TodoWrite", { todos: [{ content: "All", status: "completed" }] }, undefined)).toEqual([
    { text: "All", status: "completed" },
  ]);
});

test("seeded history has no reasoning, blank text or illegal id, and parallel results share a message", () => {
  const calls = [
    { id: "a:1", name: "refund", input: {} },
    { id: "b", name: "x.y", input: "raw" },
  ];
  const results = calls.map(({ id, name }) => ({ role: "tool", callId: id, name, text: "", isError: false }) as const);
  expect(
    toApiMessages([{ role: "assistant", text: " ", reasoning: "Unsigned", calls }, ...results], new Set(["refund"])),
  ).toEqual([
    {
      role: "assistant",
      content: [
        { type: "tool_use", id: "a_1", name: "mcp__turnwise__refund", input: {} },
        { type: "tool_use", id: "b", name: "x_y", input: { input: "raw" } },
      ],
    },
    {
      role: "user",
      content: ["a_1", "b"].map((id) => ({ type: "tool_result", tool_use_id: id, content: [], is_error: false })),
    },
  ]);
});

test.each([
  ["as written", (lines: string[]) => lines.join("\n")],
  [
    "with a BOM, CRLF, blank lines and a cut last line",
    (lines: string[]) => `\uFEFF${lines.join("\r\n\r\n")}\r\n{"type":"us`,
  ],
])("a stored session %s loads its current branch, across a compaction", async (_form, save) => {
  const config = await mkdtemp(join(tmpdir(), "turnwise-"));
  onTestFinished(() => rm(config, { recursive: true }));
  const id = crypto.randomUUID();
  const said = (uuid: string, parentUuid: string | null, role: string, content: string, more = {}) => ({
    uuid,
    parentUuid,
    cwd: "/user/work",
    message: { role, content },
    ...more,
  });
  const entries = [
    said("1", null, "user", "First"),
    said("2", "1", "assistant", "Rewound"),
    said("3", "1", "assistant", "Kept"),
    said("4", "3", "user", "[Request interrupted by user]"),
    { uuid: "5", parentUuid: null, logicalParentUuid: "4" },
    said("6", "5", "user", "A summary", { isCompactSummary: true }),
    said("7", "a line that was lost", "user", "Last"),
    said("8", null, "user", "A sub-agent's", { isSidechain: true }),
    { type: "custom-title", customTitle: "Named" },
  ];
  await mkdir(join(config, "projects/-user-work"), { recursive: true });
  await writeFile(join(config, `projects/-user-work/${id}.jsonl`), save(entries.map((entry) => JSON.stringify(entry))));
  const { info, messages } = await loadSession(config, id);
  expect(messages).toMatchObject([{ parts: [{ text: "First" }] }, { text: "Kept" }, { parts: [{ text: "Last" }] }]);
  expect(info).toMatchObject({ id, title: "Named", cwd: "/user/work" });
  expect([
    await listSessions(config, { cwd: "/user/work" }),
    await listSessions(config, { cwd: "/user-work" }),
  ]).toEqual([[info], []]);
  await writeFile(join(config, `projects/-user-work/${id}.jsonl`), JSON.stringify(entries));
  await expect(loadSession(config, id)).rejects.toMatchObject({ code: "invalid-input" });
});
