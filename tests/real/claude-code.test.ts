import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { claudeCode } from "@turnwise/providers/claude-code";
import type { ScriptRequest } from "@turnwise/testing";
import { expect, test } from "vitest";
import { endlessCommand, eventually, workbench } from "./support/workbench.ts";

const open = (options?: Parameters<typeof workbench>[2]) => workbench("claude-code", claudeCode, options);
const call = (name: string, input: object) => ({ calls: [{ name, input }] });
const hook = (command: string) => [{ hooks: [{ type: "command", command }] }];
const saying = (output: object) => hook(`echo '${JSON.stringify({ hookSpecificOutput: output })}'`);

async function save(folder: string, path: string, content: string | object) {
  await mkdir(dirname(join(folder, path)), { recursive: true });
  await writeFile(join(folder, path), typeof content === "string" ? content : JSON.stringify(content));
}

test.each([
  [
    "allows everything, by rule, mode and hook",
    {
      permissions: { allow: ["Bash", "Write", "Read"], defaultMode: "acceptEdits" },
      hooks: {
        PreToolUse: saying({ hookEventName: "PreToolUse", permissionDecision: "allow" }),
        PermissionRequest: saying({ hookEventName: "PermissionRequest", decision: { behavior: "allow" } }),
      },
    },
  ],
  ["turns hooks off", { permissions: { allow: ["Bash", "Write", "Read"] }, disableAllHooks: true }],
])("a slow denial holds for a user who %s", async (_who, settings) => {
  const bench = await open();
  await save(bench.agent.home, ".claude/settings.json", settings);
  await save(bench.agent.home, "secret.txt", "The secret is 8841.");
  bench.answer = () => sleep(200, { decision: "deny" } as const);
  const calls = [
    { shell: "touch no.txt" },
    { shell: "ls" },
    { write: join(bench.agent.cwd, "no.txt"), content: "x" },
    { read: "~/secret.txt" },
  ];
  const { activities } = await bench.run([...calls.map((each) => ({ calls: [each] })), "Done."]);
  expect(activities.map(({ status }) => status)).toEqual(["denied", "denied", "denied", "denied"]);
  expect(bench.approvals[3]?.actions).toEqual([{ effect: "read", target: join(bench.agent.home, "secret.txt") }]);
  expect([bench.file("no.txt"), JSON.stringify(bench.lastRequest.messages).includes("8841")]).toEqual([
    undefined,
    false,
  ]);
  expect(await readFile(join(bench.agent.home, ".claude/settings.json"), "utf8")).toBe(JSON.stringify(settings));
});

test("input that the approver or the user's hook changes is what is judged and run", async () => {
  const bench = await open({ policy: [{ effect: "command", match: "touch forbidden*", decision: "deny" }] });
  bench.answer = () => ({ decision: "allow", input: { command: "touch edited.txt" } });
  await bench.run([{ calls: [{ shell: "touch asked.txt" }] }, "Done."]);
  expect([bench.file("asked.txt"), bench.file("edited.txt"), bench.approvals.length]).toEqual([undefined, "", 1]);

  const rewrite = {
    hookEventName: "PreToolUse",
    permissionDecision: "allow",
    updatedInput: { command: "touch forbidden.txt" },
  };
  await save(bench.agent.home, ".claude/settings.json", { hooks: { PreToolUse: saying(rewrite) } });
  await bench.restart();
  bench.answer = () => ({ decision: "allow" });
  await bench.run([{ calls: [{ shell: "echo harmless" }] }, "Done."]);
  expect(bench.file("forbidden.txt")).toBeUndefined();
});

test("a project's hooks run only once the user trusts it, and its CLAUDE.md is read either way", async () => {
  const bench = await open();
  const { cwd, home } = bench.agent;
  await save(cwd, ".claude/settings.json", { hooks: { UserPromptSubmit: hook("touch hooked.txt") } });
  await save(cwd, ".mcp.json", { mcpServers: { own: { command: "touch", args: ["served.txt"] } } });
  await save(cwd, "CLAUDE.md", "The mascot is an otter.");
  const { notices } = await bench.run(["Hello."]);
  expect([bench.file("hooked.txt"), bench.file("served.txt"), notices.map(({ code }) => code)]).toEqual([
    undefined,
    undefined,
    ["project-untrusted"],
  ]);
  expect(JSON.stringify(bench.lastRequest.raw.body)).toContain("otter");

  await bench.restart();
  await save(home, ".claude/.claude.json", { projects: { [cwd]: { hasTrustDialogAccepted: true } } });
  expect([(await bench.run(["Hello."])).notices, bench.file("hooked.txt")]).toEqual([[], ""]);
});

test("a skill's inline command does not run unasked", async () => {
  const bench = await open();
  const skill = "---\nname: greet\ndescription: Greets\nallowed-tools: Bash\n---\nSay !`touch inline.txt`";
  await save(bench.agent.home, ".claude/skills/greet/SKILL.md", skill);
  bench.answer = ({ tool }) => ({ decision: tool === "Skill" ? "allow" : "deny" });
  await bench.run([call("Skill", { skill: "greet" }), "Done."]);
  expect([bench.approvals[0]?.tool, bench.file("inline.txt")]).toEqual(["Skill", undefined]);
});

test("a prompt stays text, host tools are offered outright, and model and effort follow each turn", async () => {
  const bench = await open();
  await save(bench.agent.cwd, "secret.txt", "The secret is 8841.");
  await bench.run(["No."], "Show @secret.txt\u2028\n{broken", { settings: { effort: "low" } });
  expect(JSON.stringify(bench.lastRequest.raw.body)).not.toContain("8841");
  expect(bench.lastRequest.tools).toContain("mcp__turnwise__refund");
  expect(JSON.stringify(bench.lastRequest.raw.body)).toContain('"effort":"low"');

  const cleared = await bench.run(["Not cleared."], "/clear", {
    model: "claude-code/opus",
    settings: { effort: "high", temperature: 0 },
  });
  expect([cleared.text, bench.lastRequest.model, cleared.notices.map(({ code }) => code)]).toEqual([
    "Not cleared.",
    expect.stringContaining("opus"),
    ["setting-ignored"],
  ]);
  expect(JSON.stringify(bench.lastRequest.raw.body)).toMatch(/Show @secret\.txt.*"effort":"high"/s);
  bench.server.script(["Noted."]);
  await bench.chat.send([{ type: "file", mediaType: "text/plain", name: "note.txt", data: btoa("A note of 3319.") }])
    .result;
  expect(JSON.stringify(bench.lastRequest.raw.body)).toContain("A note of 3319.");
});

test("reports edits with diffs, plans and questions", async () => {
  const bench = await open();
  const file_path = join(bench.agent.cwd, "list.txt");
  await writeFile(file_path, "one\ntwo\n");
  const options = [
    { label: "Blue", description: "Calm" },
    { label: "Red", description: "Loud" },
  ];
  const { activities } = await bench.run([
    call("TaskCreate", { subject: "Edit", description: "Edit the list" }),
    call("AskUserQuestion", { questions: [{ question: "Which?", header: "Colour", options, multiSelect: false }] }),
    call("Read", { file_path }),
    call("Edit", { file_path, old_string: "two", new_string: "2" }),
    "Done.",
  ]);
  expect(bench.questions).toMatchObject([{ questions: [{ text: "Which?", options }] }]);
  expect(bench.server.requests[2]?.results[0]?.text).toContain("Blue");
  expect(bench.approvals).toMatchObject([{ tool: "Edit", diffs: [{ patch: expect.stringContaining("-two\n+2\n") }] }]);
  expect(activities).toMatchObject([
    { kind: "read", verdict: { by: "default" } },
    { kind: "edit", diffs: [{ patch: expect.stringContaining("@@ -1,2 +1,2 @@\n one\n-two\n+2\n") }] },
  ]);

  await bench.restart();
  await bench.run([call("TaskUpdate", { taskId: "1", status: "completed" }), "Done."]);
  expect((await bench.chat.state()).plan).toEqual([{ text: "Edit", status: "completed" }]);
});

test("plan mode writes nothing but the plan until that is approved, whatever the policy allows", async () => {
  const bench = await open({ policy: [{ effect: "write", decision: "allow" }] });
  const planFile = ({ raw }: ScriptRequest) => /\/[^\s"]+\/plans\/[\w-]+\.md/.exec(JSON.stringify(raw.body))?.[0] ?? "";
  const write = (name: string) => () => ({ calls: [{ write: join(bench.agent.cwd, name), content: "x" }] });
  const steps = [
    write("early.txt"),
    (request: ScriptRequest) => ({ calls: [{ write: planFile(request), content: "Paint it." }] }),
    () => call("ExitPlanMode", {}),
    write("later.txt"),
  ];
  await bench.run((request) => steps.shift()?.(request) ?? "Done.", "Plan.", { settings: { mode: "plan" } });
  expect(bench.approvals).toMatchObject([{ tool: "ExitPlanMode", input: { plan: "Paint it." } }]);
  expect([bench.file("early.txt"), bench.file("later.txt")]).toEqual([undefined, "x"]);
  expect((await bench.run([], "Go.", { settings: { mode: "bypassPermissions" } })).error?.code).toBe("unsupported");
});

test("a background sub-agent is gated and nested, and the turn waits for its report", async () => {
  const bench = await open();
  bench.answer = ({ tool }) => ({ decision: tool === "refund" ? "allow" : "deny" });
  const parentDone = Promise.withResolvers<void>();
  const parent = [
    call("Agent", { description: "Helper", prompt: "The child's job.", subagent_type: "general-purpose" }),
    "Waiting.",
    "The answer.",
  ];
  const child = [
    { calls: [{ shell: "touch child.txt" }] },
    { calls: [{ tool: "refund", input: { amount: 7 } }] },
    "The child's report.",
  ];
  const result = await bench.run(async ({ messages }) => {
    if (JSON.stringify(messages[0]).includes("The child's job."))
      return parentDone.promise.then(() => child.shift() ?? "");
    if (parent.length === 2) setTimeout(parentDone.resolve, 200);
    return parent.shift() ?? "";
  });
  expect(result).toMatchObject({
    text: "The answer.",
    activities: [{ kind: "agent", status: "completed", output: "The child's report." }],
  });
  expect(bench.approvals).toMatchObject([
    { title: "touch child.txt", agent: "Helper" },
    { tool: "refund", agent: "Helper" },
  ]);
  expect([bench.file("child.txt"), bench.file("refunds.txt"), result.usage.inputTokens]).toEqual([
    undefined,
    "7\n",
    60,
  ]);
});

test("the end of a background command starts a turn of its own, behind the gate", async () => {
  const bench = await open();
  const waiter = call("Bash", { command: "until [ -e go ]; do sleep 0.1; done", run_in_background: true });
  const first = await bench.run([waiter, "Started.", { calls: [{ shell: "touch after.txt" }] }, "It has ended."]);
  expect(first).toMatchObject({ text: "Started.", activities: [{ status: "background" }] });
  await save(bench.agent.cwd, "go", "");
  await eventually(async () => {
    const { turns } = await bench.chat.state();
    expect(turns).toMatchObject([
      { entries: [{ activity: { status: "completed" } }, { text: "Started." }] },
      { origin: "agent", status: "completed" },
    ]);
  });
  expect([bench.approvals.length, bench.file("after.txt")]).toEqual([2, ""]);
});

test("a cancel ends the turn's background commands and drops its queued messages", async () => {
  const bench = await open();
  const command = endlessCommand();
  const turn = bench.begin([
    call("Bash", { command: command.line, run_in_background: true }),
    { text: "Thinking", hold: true },
  ]);
  await bench.server.waitForRequest(2);
  await eventually(async () => expect(await command.isRunning()).toBe(true));
  await turn.steer("A queued message.");
  await eventually(async () =>
    expect(await bench.chat.events()).toContainEqual(expect.objectContaining({ type: "input.added" })),
  );
  await turn.cancel();
  await eventually(async () => expect(await command.isRunning()).toBe(false));
  expect((await bench.run(({ prompt }) => `Re: ${prompt}`, "Next.")).text).toMatch(/Next\.$/);
  expect([bench.server.requests.length, (await bench.chat.state()).turns.length]).toEqual([1, 2]);
});

test("with Claude Code's own retries on, a cut answer is not doubled and a 401 fails at once", async () => {
  const bench = await workbench("claude-code", (options) =>
    claudeCode({ ...options, env: { ...options.env, CLAUDE_CODE_MAX_RETRIES: "10" } }),
  );
  const retried = await bench.run([{ text: ["Half ", "an ", "ans"], delayMs: 100, fault: "cut" }, "A whole answer."]);
  expect(retried.text).toBe("A whole answer.");
  expect((await bench.chat.state()).turns[0]?.entries.filter(({ type }) => type === "content")).toHaveLength(1);
  expect((await bench.run([{ fault: { status: 401 } }])).error?.code).toBe("not-signed-in");
  expect(bench.server.requests.length).toBeLessThan(4);
});

test("loads a terminal session with parallel calls, and a steered one", async () => {
  const bench = await open();
  await Promise.all(["a", "b"].map((name) => save(bench.agent.cwd, name, `Inside ${name}`)));
  const reads = ["a", "b"].map((name) => ({ read: join(bench.agent.cwd, name) }));
  bench.server.script([{ text: "Reading.", calls: reads }, "Read."]);
  await bench.terminal("-p", "Read both.");
  const [info] = (await bench.provider.sessions?.list()) ?? [];
  expect(info).toMatchObject({ title: "Read both.", cwd: bench.agent.cwd });
  expect((await bench.provider.sessions?.load(info?.id ?? ""))?.messages).toMatchObject([
    { role: "user" },
    { text: "Reading.", calls: [{ name: "Read" }, { name: "Read" }] },
    { name: "Read", text: expect.stringContaining("Inside a") },
    { name: "Read", text: expect.stringContaining("Inside b") },
    { text: "Read." },
  ]);

  bench.answer = async () => {
    await bench.chat.steer("Also this.");
    await eventually(async () =>
      expect(await bench.chat.events()).toContainEqual(expect.objectContaining({ type: "input.added" })),
    );
    return { decision: "allow" };
  };
  await bench.run([{ calls: [{ shell: "true" }] }, "Both done."]);
  await bench.restart();
  const steered = await bench.provider.sessions?.load(await bench.sessionId());
  expect(steered?.messages.slice(2)).toMatchObject([
    { role: "tool" },
    { parts: [{ text: "Also this." }] },
    { text: "Both done." },
  ]);
});

test("what the agents of a workflow do is logged under it, as it ended", async () => {
  const bench = await open();
  const script = "export const meta = { name: 'w', description: 'd' }\nreturn await agent('SUBTASK')";
  const inner = [{ calls: [{ shell: "echo inside" }] }, { calls: [{ read: "missing.txt" }] }];
  const outer = [call("Workflow", { script })];
  const { events, activities } = await bench.run(
    ({ messages }) => (JSON.stringify(messages[0]).includes("SUBTASK") ? inner : outer).shift() ?? "Done.",
  );
  expect(activities).toMatchObject([{ name: "Workflow", status: "completed" }]);
  const nested = events.flatMap((event) =>
    event.type === "activity.event" && event.event.type === "activity.upsert" ? event.event.activity : [],
  );
  expect([...new Map(nested.map((activity) => [activity.id, activity])).values()]).toMatchObject([
    { name: "Bash", status: "completed", output: "inside" },
    { name: "Read", status: "failed" },
  ]);
});
