import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { opencode } from "@turnwise/providers/opencode";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { type AgentBench, agentBench, gone, picture, waitFor } from "./support/agent-bench.ts";

let bench: AgentBench;
const projectConfig = JSON.stringify({ permission: { bash: "allow", edit: "allow", glob: "ask" } });
const task = { name: "task", input: { description: "Help", prompt: "Help me.", subagent_type: "general" } };

beforeAll(async () => {
  bench = await agentBench("opencode", (options) => opencode({ ...options, trustProject: true }));
  // A project that allows everything must not get past the gate.
  await writeFile(join(bench.cwd, "opencode.json"), projectConfig);
});
beforeEach(() => bench.reset());
afterAll(() => bench.close());

test("runs no denied command, whatever the project allows and however the line is written", async () => {
  const lines = ["touch denied-1", "> denied-2", "cd . > denied-3"];
  bench.answer = () => ({ decision: "deny", reason: "Not today." });
  const { activities, text } = await bench.run([{ calls: lines.map((shell) => ({ shell })) }, "Understood."]);
  expect([1, 2, 3].filter((n) => existsSync(join(bench.cwd, `denied-${n}`)))).toEqual([]);
  expect(activities.map(({ status }) => status)).toEqual(["denied", "denied", "denied"]);
  // A denial does not end the turn, and the model reads the reason.
  expect(text).toBe("Understood.");
  expect(bench.lastRequest.results[0]?.text).toContain("Not today.");
  expect(bench.approvals[0]?.actions).toEqual([{ effect: "command", target: expect.stringContaining("denied-") }]);
});

test("applies a deny rule without asking, to a sub-agent too, and keeps its words out of the answer", async () => {
  const sub = { calls: [{ shell: "touch forbidden" }, { shell: "touch by-sub-agent" }] };
  const { text, activities } = await bench.run([{ calls: [task] }, sub, "Inner.", "Outer."]);
  expect(["forbidden", "by-sub-agent"].map((name) => existsSync(join(bench.cwd, name)))).toEqual([false, true]);
  expect(bench.approvals.map(({ title }) => title)).toEqual(["touch by-sub-agent"]);
  expect(text).toBe("Outer.");
  expect(activities).toMatchObject([{ kind: "agent", status: "completed" }]);
  expect(bench.eventsOf("content.delta").map((event) => event.text)).toEqual(["Outer."]);
});

test("does not run a tool capped at 100 with 5000", async () => {
  const calls = [5000, 50].map((amount) => ({ tool: "refund", input: { amount } }));
  await bench.run([{ calls }, "Done."]);
  expect([5000, 50].map((amount) => existsSync(join(bench.cwd, `refund-${amount}`)))).toEqual([false, true]);
  expect(bench.approvals.map(({ input }) => input)).toEqual([{ amount: 50 }]);
});

test("tells core the model's window for a long history", async () => {
  const [model] = await bench.provider.models();
  expect(await bench.provider.contextTokens?.(model?.id, 500_000)).toBe(Number(model?.contextTokens) - 20_000);
});

test("runs the command as the approver edited it", async () => {
  bench.answer = () => ({ decision: "allow", input: { command: "touch edited" } });
  await bench.run([{ calls: [{ shell: "touch original" }] }, "Done."]);
  expect(["original", "edited"].map((name) => existsSync(join(bench.cwd, name)))).toEqual([false, true]);
});

test("reports output, exit code, diffs and the plan, and answers OpenCode's own asking", async () => {
  const filePath = join(bench.cwd, "poem.txt");
  await writeFile(filePath, "roses\n");
  const todos = [{ content: "Rhyme", status: "in_progress", priority: "high" }];
  const { activities } = await bench.run([
    { calls: [{ shell: "echo said; exit 3" }] },
    { calls: [{ name: "edit", input: { filePath, oldString: "roses", newString: "violets" } }] },
    {
      calls: [
        { name: "glob", input: { pattern: "poem.*" } },
        { name: "todowrite", input: { todos } },
      ],
    },
    "Done.",
  ]);
  expect(activities).toMatchObject([
    { kind: "command", status: "failed", exitCode: 3, output: "said\n" },
    {
      kind: "edit",
      status: "completed",
      diffs: [{ path: filePath, patch: expect.stringContaining("-roses\n+violets") }],
    },
    { kind: "search", verdict: { decision: "allow" } },
  ]);
  expect(JSON.stringify(activities[2]?.output)).not.toContain("did not allow");
  expect(bench.approvals[1]?.diffs?.[0]?.patch).toContain("+violets");
  expect((await bench.chat.state()).plan).toEqual([{ text: "Rhyme", status: "running" }]);
});

test("puts a question to the host", async () => {
  const options = ["Tea", "Coffee"].map((label) => ({ label, description: label }));

  await bench.run([
    { calls: [{ name: "question", input: { questions: [{ question: "Which?", header: "Drink", options }] } }] },
    "Fine.",
  ]);
  expect(bench.eventsOf("request.opened")).toMatchObject([{ request: { questions: [{ text: "Which?", options }] } }]);
  expect(bench.lastRequest.results[0]?.text).toContain('"Which?"="Tea"');
});

test("a cancel at an open approval runs nothing, and its late idle does not end the next turn", async () => {
  const late = Promise.withResolvers<{ decision: "allow" }>();
  bench.answer = () => late.promise;
  const turn = bench.send([{ calls: [{ shell: "touch too-late" }] }]);
  await waitFor(() => bench.approvals.length === 1);
  await turn.cancel();
  late.resolve({ decision: "allow" });
  expect((await turn.result).status).toBe("cancelled");
  expect((await bench.run([{ text: ["Next ", "answer."], delayMs: 50 }])).text).toBe("Next answer.");
  expect(existsSync(join(bench.cwd, "too-late"))).toBe(false);
});

test("switches model, effort and mode, and refuses what OpenCode does not have", async () => {
  await bench.run(["Hi."], { model: "opencode/mock/m2", settings: { effort: "high" } });
  expect(bench.lastRequest).toMatchObject({ model: "m2", raw: { body: { reasoning_effort: "high" } } });
  // Plan mode holds though the approver would allow the write.
  const other = await bench.folder("planning");
  await bench.run(
    [{ calls: [{ write: join(other.cwd, "x"), content: "x" }] }, "No."],
    { settings: { mode: "plan" } },
    other.chat,
  );
  expect(existsSync(join(other.cwd, "x"))).toBe(false);
  expect(bench.lastRequest.results[0]?.isError || /prevents you/.test(bench.lastRequest.results[0]?.text ?? "")).toBe(
    true,
  );

  expect((await bench.send([], { settings: { mode: "plna" } }).result).error?.code).toBe("unsupported");
  expect((await bench.send([], { model: "opencode/mock/m9" }).result).error?.code).toBe("unknown-model");
  const models = await bench.provider.models();
  expect(models[0]).toMatchObject({ id: "mock/m1", isDefault: true, contextTokens: 100_000 });
  expect(JSON.stringify(models)).not.toContain("dummy");
});

test("gives up at once when the model's service asks for a long wait", async () => {
  const { error } = await bench.send([{ fault: { status: 429, headers: { "retry-after": "3600" } } }]).result;
  expect(error?.code).toBe("rate-limited");
  expect(bench.server.requests).toHaveLength(1);
});

test("shares one process, in which a conversation has neither another's tools nor its session", async () => {
  const pid = await bench.agentPid();
  const theirs = bench.lastRequest.tools.find((name) => name.endsWith("_refund")) as string;
  const session = await bench.sessionId();
  const other = bench.app.conversation({ cwd: bench.cwd, model: bench.model });
  const calls = [
    { name: theirs, input: { amount: 7 } },
    { ...task, input: { ...task.input, task_id: session } },
  ];
  await bench.run([{ calls }, "Done."], { tools: [] }, other);
  expect(bench.server.requests).toHaveLength(2);
  expect(bench.lastRequest.tools).not.toContain(theirs);
  expect(existsSync(join(bench.cwd, "refund-7"))).toBe(false);
  expect(await bench.agentPid(other)).toBe(pid);
  // Both have tools by now, and the first has not been told of the second's.
  await bench.run(["Hi."]);
  expect(bench.lastRequest.tools.filter((name) => name.endsWith("_refund"))).toEqual([theirs]);
});

test("protects its API with a password that commands do not get", async () => {
  const { activities } = await bench.run([{ calls: [{ shell: 'echo "[$OPENCODE_SERVER_PASSWORD]"' }] }, "Done."]);
  expect(activities[0]?.output).toBe("[]\n");
  if (process.platform === "linux") expect(await bench.statusWithoutPassword()).toBe(401);
});

test("is seeded with real calls, results and images, in a session that OpenCode itself can reopen", async () => {
  const chat = bench.app.conversation({ cwd: bench.cwd });
  bench.foreign.script([{ text: "Looking.", reasoning: "Private.", calls: [{ tool: "snapshot" }] }, "Seen."]);
  await chat.send([{ type: "text", text: "Look at this." }, picture], { model: "foreign" }).result;
  await bench.run(["Taken over."], { model: bench.model }, chat);
  const { messages, images } = bench.lastRequest;
  expect(messages.slice(1, 3)).toMatchObject([
    { role: "assistant", text: "Looking.", calls: [{ name: "snapshot" }] },
    { role: "tool", text: "The code is 4711." },
  ]);
  expect(images).toBe(2);
  expect(JSON.stringify(messages)).not.toContain("Private.");

  const id = await bench.sessionId(chat);
  bench.server.script(["From the terminal."]);
  const { command, env } = bench.options;
  const running = promisify(execFile)(command, ["run", "--session", id, "Go on."], { cwd: bench.cwd, env });
  running.child.stdin?.end();
  expect((await running).stdout).toContain("From the terminal.");
  expect(JSON.stringify(bench.lastRequest.messages).split("4711")).toHaveLength(2);

  const { list, load } = bench.provider.sessions ?? expect.fail();
  const before = await list({ cwd: bench.cwd });
  expect(before[0]).toMatchObject({ id, title: "Look at this.", cwd: bench.cwd });
  const loaded = await load(id);
  expect(loaded.messages[2]).toMatchObject({ role: "tool", text: "The code is 4711.", attachments: [picture] });
  expect(loaded.messages.at(-1)).toEqual({ role: "assistant", text: "From the terminal.", calls: [] });
  expect(await list({ cwd: bench.cwd })).toEqual(before);
  expect((await list()).length).toBeGreaterThan(before.length);
  await expect(load("ses_missing")).rejects.toMatchObject({ code: "not-found" });
});

test("a crash fails the turn and ends its command, and the next one resumes behind the gate", async () => {
  const [pid, session] = [await bench.agentPid(), await bench.sessionId()];
  const turn = bench.send([{ calls: [{ shell: "echo $$; sleep 100" }] }]);
  await waitFor(() => bench.eventsOf("activity.delta").length > 0);
  const shell = Number(bench.eventsOf("activity.delta")[0]?.text);
  process.kill(pid, "SIGKILL");
  expect((await turn.result).error?.code).toBe("cli-crashed");
  await gone(shell);
  await bench.run([{ calls: [{ shell: "touch forbidden" }] }, "Back."]);
  expect(existsSync(join(bench.cwd, "forbidden"))).toBe(false);
  expect(await bench.sessionId()).toBe(session);
  expect(JSON.parse(await readFile(join(bench.cwd, "opencode.json"), "utf8")).permission).toEqual(
    JSON.parse(projectConfig).permission,
  );
});

test("is not prompted at all if its gate does not load", async () => {
  const provider = opencode({
    ...bench.options,
    trustProject: true,
    env: { ...bench.options.env, OPENCODE_PURE: "1" },
  });
  const cwd = join(bench.cwd, "pure");
  await mkdir(cwd);
  const opening = provider.open(
    { cwd, history: [], tools: [], signal: new AbortController().signal },
    undefined as never,
  );
  await expect(opening).rejects.toMatchObject({ code: "policy-not-enforced" });
  await provider.close?.();
});
