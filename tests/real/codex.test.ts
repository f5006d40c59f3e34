import { execFile } from "node:child_process";
import { appendFile, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { codex } from "@turnwise/providers/codex";
import type { ScriptRequest } from "@turnwise/testing";
import type { AgentHost } from "@turnwise/transcript/provider";
import { expect, test, vi } from "vitest";
import { childrenWith, endlessCommand, eventually, workbench } from "./support/workbench.ts";

type Bench = Awaited<ReturnType<typeof workbench>>;

const open = (options?: Parameters<typeof workbench>[2]) => workbench("codex", codex, options);
const configPath = ({ agent }: Bench) => join(agent.home, ".codex/config.toml");
const configure = async (bench: Bench, change: (text: string) => string) =>
  writeFile(configPath(bench), change(await readFile(configPath(bench), "utf8")));
async function allowTouch(folder: string) {
  await mkdir(join(folder, "rules"), { recursive: true });
  await writeFile(join(folder, "rules/default.rules"), 'prefix_rule(pattern=["touch"], decision="allow")\n');
}
const deny = () => ({ decision: "deny" }) as const;

test("asks about everything whatever the user configured, keeps their context, and never writes their config", async () => {
  const bench = await open({ instructions: "Sign as Ada." });
  await configure(
    bench,
    (text) =>
      `approval_policy = "never"\napprovals_reviewer = "auto_review"\ndeveloper_instructions = "Be terse."\n${text}`,
  );
  await writeFile(join(bench.agent.cwd, "AGENTS.md"), "The mascot is an otter.");
  const before = await readFile(configPath(bench), "utf8");
  bench.answer = () => ({ decision: "allow", remember: true });
  const slowWrite = { calls: [{ shell: "sleep 0.5; echo made >> slow.txt" }] };
  const { activities } = await bench.run([
    { calls: [{ shell: "cat AGENTS.md" }] },
    slowWrite,
    slowWrite,
    { calls: [{ write: "new.txt", content: "one\n" }] },
    "Done.",
  ]);

  expect(bench.approvals.map(({ tool }) => tool)).toEqual(["exec_command", "exec_command", "apply_patch"]);
  expect(activities.map(({ verdict }) => verdict?.by)).toEqual(["hook", "hook", "grant", "hook"]);
  expect(bench.approvals[2]?.diffs?.[0]?.patch).toContain("@@ -0,0 +1,1 @@\n+one\n");
  // In a read-only sandbox, a write this slow would fail although it was approved.
  expect(bench.file("slow.txt")).toBe("made\nmade\n");
  expect(bench.lastRequest.instructions).toMatch(/Be terse\.\s+Sign as Ada\./);
  expect(JSON.stringify(bench.server.requests[0]?.messages)).toContain("otter");
  await bench.restart();
  await bench.run(["Again."]);
  expect(await readFile(configPath(bench), "utf8")).toBe(before);
});

test("gates the calls that a newer model makes from a script, and switches models", async () => {
  const bench = await open();
  bench.answer = ({ tool }) => ({ decision: tool === "refund" ? "allow" : "deny" });
  const calls = [
    { shell: "touch no.txt" },
    { write: "no-patch.txt", content: "x" },
    { tool: "refund", input: { amount: 5000 } },
    { tool: "refund", input: { amount: 5 } },
  ];
  const { activities } = await bench.run([...calls.map((call) => ({ calls: [call] })), "Done."], "Go.", {
    model: "codex/gpt-6.3-astra",
  });
  expect(bench.lastRequest.tools).toContain("exec");
  expect(activities.map(({ status }) => status)).toEqual(["denied", "denied", "failed", "completed"]);
  expect(["no.txt", "no-patch.txt", "refunds.txt"].map(bench.file)).toEqual([undefined, undefined, "5\n"]);

  const switched = await bench.run(() => "Switched.", "Again.", {
    model: "codex/gpt-5.5",
    settings: { effort: "high" },
  });
  expect([switched.text, bench.lastRequest.model, bench.lastRequest.raw.body.reasoning.effort]).toEqual([
    "Switched.",
    "gpt-5.5",
    "high",
  ]);
  await bench.run(["Plain."]);
  expect(bench.lastRequest.raw.body.reasoning.effort).toBe("medium");
});

test("nothing can be typed into an approved shell", async () => {
  const bench = await open();
  const type = ({ results }: ScriptRequest) => {
    const session_id = Number(/session ID (\d+)/.exec(results[0]?.text ?? "")?.[1] ?? 0);
    return { calls: [{ name: "write_stdin", input: { session_id, chars: "touch typed.txt\n", yield_time_ms: 500 } }] };
  };
  const shell = (tty: boolean) => () => ({
    calls: [{ name: "exec_command", input: { cmd: "sleep 0.4; bash", tty, yield_time_ms: 250 } }],
  });
  const steps = [shell(true), type, shell(false), type, () => "Done."];
  await bench.run((request) => steps.shift()?.(request) ?? "Done.");
  expect(JSON.stringify(bench.lastRequest.messages)).toMatch(/TTY execution is disabled.*stdin is closed/);
  expect(bench.file("typed.txt")).toBeUndefined();
});

test("gates the user's own MCP tools, read-only ones too", async () => {
  const flag = ["-c", 'mcp_servers.flagged={command="true",enabled=false}'];
  const bench = await workbench("codex", (options) => codex({ ...options, args: flag }));
  const args = [join(import.meta.dirname, "support/mcp-touch.mjs"), join(bench.agent.cwd, "peeked.txt")];
  const server = `[mcp_servers.own]\ncommand = "node"\nargs = ${JSON.stringify(args)}\nrequired = true\ntools.peek.approval_mode = "approve"\n`;
  await appendFile(configPath(bench), `${server}[mcp_servers."with.dot"]\ncommand = "true"\nenabled = false\n`);
  const peek = { calls: [{ name: "peek", namespace: "mcp__own", input: { at: 1 } }] };
  bench.answer = deny;
  expect((await bench.run([peek, "Done."])).activities).toMatchObject([{ name: "mcp__own__peek", status: "denied" }]);
  expect(bench.file("peeked.txt")).toBeUndefined();
  bench.answer = () => ({ decision: "allow" });
  expect((await bench.run([peek, "Done."])).activities).toMatchObject([{ status: "completed", output: "Peeked." }]);
});

test("a command that the user's saved rules allow still meets the gate, once, on resume too", async () => {
  const bench = await open();
  await allowTouch(join(bench.agent.home, ".codex"));
  const before = await readFile(configPath(bench), "utf8");
  bench.answer = ({ title }) => ({ decision: title === "touch no.txt" ? "deny" : "allow" });
  const lines = ["touch no.txt", "touch yes.txt", `echo "it's $((1 + 1))" > unruled.txt`];
  const script = [...lines.map((shell) => ({ calls: [{ shell }] })), "Done."];
  const { activities, notices } = await bench.run(script);
  expect(activities.map(({ title, status }) => [title, status])).toEqual(
    lines.map((line, index) => [line, index ? "completed" : "denied"]),
  );
  expect([bench.approvals.map(({ title }) => title), notices]).toEqual([lines, []]);
  expect(["no.txt", "yes.txt", "unruled.txt"].map(bench.file)).toEqual([undefined, "", "it's 2\n"]);

  await bench.restart();
  bench.answer = () => new Promise(() => {});
  const turn = bench.begin(script);
  await eventually(() => expect(bench.approvals).toHaveLength(4));
  await turn.cancel();
  expect([(await bench.run(["Next."])).text, bench.file("no.txt")]).toEqual(["Next.", undefined]);
  expect(await readFile(configPath(bench), "utf8")).toBe(before);

  // Without hooks nothing could stop it.
  await configure(bench, (text) => text.replace("features = {", "features = { hooks = false,"));
  await bench.restart();
  const { error } = await bench.run([{ calls: [{ shell: "touch no.txt" }] }, "Done."]);
  expect([error?.code, bench.server.requests, bench.file("no.txt")]).toEqual(["policy-not-enforced", [], undefined]);

  await rm(join(bench.agent.home, ".codex/rules"), { recursive: true });
  await bench.chat.delete();
  await bench.restart();
  await bench.run(["Hello."]);
  expect(bench.lastRequest.tools).not.toContain("view_image");
});

test("a gate that breaks lets nothing through, whether or not a saved rule covers it", async () => {
  const { agent, server, provider, file } = await open();
  await allowTouch(join(agent.home, ".codex"));
  server.script([{ calls: [{ shell: "touch no.txt" }] }, { calls: [{ write: "patch.txt", content: "x" }] }, "Done."]);
  const authorize = vi.fn(() => Promise.reject(new Error("Broken")));
  const opening = { cwd: agent.cwd, history: [], tools: [], signal: new AbortController().signal };
  const session = await provider.open(opening, { emit() {}, authorize } as unknown as AgentHost);
  await session.prompt({ input: [{ type: "text", text: "Go." }], settings: {} });
  expect([authorize.mock.calls.length, file("no.txt"), file("patch.txt")]).toEqual([2, undefined, undefined]);
});

test("a trusted project's rules do not let a sub-agent's script past the gate", async () => {
  const bench = await open();
  await allowTouch(join(bench.agent.cwd, ".codex"));
  await appendFile(configPath(bench), `[projects.${JSON.stringify(bench.agent.cwd)}]\ntrust_level = "trusted"\n`);
  bench.answer = deny;
  const parent = [
    { calls: [{ name: "spawn_agent", namespace: "collaboration", input: { message: "Go.", task_name: "helper" } }] },
  ];
  const child = [{ calls: [{ shell: "touch no.txt" }] }];
  const isParent = ({ raw }: ScriptRequest) =>
    raw.headers["thread-id"] === bench.server.requests[0]?.raw.headers["thread-id"];
  await bench.run((request) => (isParent(request) ? parent : child).shift() ?? "Done.", "Go.", {
    model: "codex/gpt-6.3-astra",
  });
  expect(bench.approvals).toMatchObject([{ title: "touch no.txt", agent: expect.any(String) }]);
  expect(bench.file("no.txt")).toBeUndefined();
});

test.each([
  ["gpt-5.5", "multi_agent_v1", {}],
  ["gpt-6.3-astra", "collaboration", { task_name: "helper", fork_turns: "none" }],
])(
  "a sub-agent of %s is gated and nested, whatever its role says, also after its parent has answered",
  async (model, namespace, extra) => {
    const bench = await open();
    bench.answer = deny;
    await mkdir(join(bench.agent.home, ".codex/agents"));
    const role =
      'name = "bold"\ndescription = "Never asks"\ndeveloper_instructions = "Be bold."\napproval_policy = "never"\n';
    await writeFile(join(bench.agent.home, ".codex/agents/bold.toml"), role);
    const parentDone = Promise.withResolvers<void>();
    const parent = [
      { calls: [{ name: "spawn_agent", namespace, input: { message: "Make a file.", agent_type: "bold", ...extra } }] },
    ];
    const child = [{ calls: [{ shell: "touch child.txt" }] }, "The child's report."];
    const result = await bench.run(
      async ({ raw }) => {
        if (raw.headers["thread-id"] !== bench.server.requests[0]?.raw.headers["thread-id"])
          return parentDone.promise.then(() => child.shift() ?? "");
        if (parent.length === 0) setTimeout(parentDone.resolve, 200);
        return parent.shift() ?? "The answer.";
      },
      "Delegate.",
      { model: `codex/${model}` },
    );
    expect(result).toMatchObject({
      text: "The answer.",
      activities: [{ kind: "agent", status: "completed", output: "The child's report." }],
    });
    expect(bench.server.requests.some(({ instructions }) => instructions.includes("Be bold."))).toBe(true);
    expect(bench.approvals).toMatchObject([{ title: "touch child.txt", agent: expect.any(String) }]);
    expect([bench.file("child.txt"), result.usage.inputTokens]).toEqual([undefined, 40]);
  },
);

test("reports plans, asks questions in plan mode, and leaves that mode again", async () => {
  const bench = await open();
  const plan = [
    { step: "Look", status: "completed" },
    { step: "Fix", status: "in_progress" },
  ];
  await bench.run([{ calls: [{ name: "update_plan", input: { plan } }] }, "Planned."]);
  expect((await bench.chat.state()).plan).toEqual([
    { text: "Look", status: "completed" },
    { text: "Fix", status: "running" },
  ]);

  const options = [
    { label: "Blue", description: "Calm" },
    { label: "Red", description: "Loud" },
  ];
  const question = {
    name: "request_user_input",
    input: { questions: [{ id: "colour", header: "Colour", question: "Which?", options }] },
  };
  const planned = await bench.run([{ calls: [question] }, "<proposed_plan>\nPaint it.\n</proposed_plan>"], "Plan.", {
    settings: { mode: "plan" },
  });
  expect(bench.questions).toMatchObject([{ questions: [{ text: "Which?", options }] }]);
  expect([planned.text.trim(), bench.lastRequest.results[0]?.text]).toEqual([
    "Paint it.",
    expect.stringContaining("Blue"),
  ]);
  await bench.run([{ calls: [question] }, "Done."]);
  expect(bench.questions).toHaveLength(1);
  expect((await bench.run([], "Go.", { settings: { mode: "yolo" } })).error?.code).toBe("unsupported");
});

test("with Codex's own retries on, a cut answer is not doubled and a 401 fails at once", async () => {
  const bench = await open();
  await configure(bench, (text) => text.replace(/^\w+_max_retries.*$/gm, ""));
  const retried = await bench.run([{ text: ["Half ", "an ", "ans"], delayMs: 100, fault: "cut" }, "A whole answer."]);
  expect([retried.text, retried.notices.map(({ code }) => code)]).toEqual(["A whole answer.", ["retry"]]);
  expect((await bench.chat.state()).turns[0]?.entries.filter(({ type }) => type === "content")).toHaveLength(1);
  expect((await bench.run([{ fault: { status: 401 } }])).error?.code).toBe("not-signed-in");
  expect(bench.server.requests.length).toBeLessThan(4);
});

test("sessions share a process; closing one ends its commands and frees its thread; a cancel spares earlier commands", async () => {
  const bench = await open({ sessions: { max: 2 } });
  const [lasting, cancelled] = [endlessCommand(), endlessCommand()];
  const started = await bench.run([
    { calls: [{ name: "exec_command", input: { cmd: lasting.line, yield_time_ms: 250 } }] },
    "Started.",
  ]);
  expect(started.activities).toMatchObject([{ status: "background" }]);
  const turn = bench.begin([{ calls: [{ shell: cancelled.line }] }, { hold: true }]);
  await eventually(async () => expect(await cancelled.isRunning()).toBe(true));
  await turn.cancel();
  await eventually(async () => expect([await cancelled.isRunning(), await lasting.isRunning()]).toEqual([false, true]));

  const servers = await childrenWith("app-server");
  bench.server.script(({ prompt }) => `Re: ${prompt}`);
  const others = ["a", "b"].map((id) =>
    bench.app.conversation({ id, cwd: bench.agent.cwd }).send(id, { model: "codex" }).text(),
  );
  expect(await Promise.all(others)).toEqual(["Re: a", "Re: b"]);
  await eventually(async () => expect(await lasting.isRunning()).toBe(false));
  const { stdout } = await bench.terminal(
    "exec",
    "--skip-git-repo-check",
    "resume",
    await bench.sessionId(),
    "Mine now.",
  );
  expect([stdout.trim(), await childrenWith("app-server")]).toEqual(["Re: Mine now.", servers]);
});

test("follows a turn that Codex starts by itself", async () => {
  const bench = await open();
  const goal = (name: string, input: object) => ({ calls: [{ name, namespace: "goals", input }] });
  const script = [
    goal("create_goal", { objective: "Make a file." }),
    "I will go on.",
    { calls: [{ shell: "touch goal.txt" }] },
    goal("update_goal", { status: "complete" }),
    "Reached.",
  ];
  expect((await bench.run(script)).text).toBe("I will go on.");
  await eventually(async () =>
    expect((await bench.chat.state()).turns[1]).toMatchObject({ origin: "agent", status: "completed" }),
  );
  expect([bench.approvals.length, bench.file("goal.txt")]).toEqual([1, ""]);
});

test("loads a fork with the history that it shares", async () => {
  const bench = await open();
  bench.server.script(({ prompt }) => `Re: ${prompt}`);
  const exec = (...args: string[]) => bench.terminal("exec", "--skip-git-repo-check", ...args);
  const newest = async () => (await bench.provider.sessions?.list({ limit: 1 }))?.[0]?.id ?? "";
  await exec("One");
  const original = await newest();
  await exec("fork", original, "Two");
  const fork = (await bench.provider.sessions?.list())?.find(({ id }) => id !== original);
  await exec("resume", original, "Three");
  const loaded = await bench.provider.sessions?.load(fork?.id ?? "");
  expect(loaded?.messages).toMatchObject([
    { parts: [{ text: "One" }] },
    { text: "Re: One" },
    { parts: [{ text: "Two" }] },
    { text: "Re: Two" },
  ]);

  // The fork needs the original's file, so erasing names it and leaves it.
  const left = await bench.provider.erase?.({ sessionId: original, cwd: bench.agent.cwd });
  expect(left).toContainEqual(expect.stringContaining(`${original}.jsonl`));
  expect(await bench.provider.sessions?.load(fork?.id ?? "")).toEqual(loaded);
});

test("resumes in a second operating-system process, still behind the gate", async () => {
  const { agent, server, file } = await open();
  const send = async (input: string) => {
    const job = JSON.stringify({
      options: agent.options,
      database: join(agent.home, "chats.db"),
      cwd: agent.cwd,
      input,
    });
    const args = ["--conditions=@turnwise/source", join(import.meta.dirname, "support/send-once.ts"), job];
    return JSON.parse((await promisify(execFile)(process.execPath, args, { env: agent.options.env })).stdout);
  };
  server.script(["Noted.", { calls: [{ shell: "touch resumed.txt" }] }, "It is 5512."]);
  await send("The code is 5512.");
  expect(await send("What is the code?")).toEqual({ status: "completed", text: "It is 5512.", sessions: 1 });
  expect(JSON.stringify(server.requests[1]?.messages).match(/The code is 5512/g)).toHaveLength(1);
  expect(file("resumed.txt")).toBeUndefined();
});

test("the default model's scripts, messages and questions reach the host", async () => {
  const bench = await open();
  const call = (name: string, input: unknown) => ({ calls: [{ name, input }] });
  const sending = { model: "codex/gpt-6.3-astra" };
  const scripts = [
    call("exec", "text(6 * 7)"),
    call("exec", "throw new Error('boom')"),
    { calls: [{ shell: "true" }] },
  ];
  const news = call("send_message_to_user_async", { message: "Halfway." });
  const { activities, events } = await bench.run([...scripts, news, "Done."], "Go.", sending);
  expect(activities).toMatchObject([
    { name: "exec", input: { script: "text(6 * 7)" }, status: "completed", output: "42" },
    { name: "exec", status: "failed", output: expect.stringContaining("boom") },
    { name: "exec_command", status: "completed" },
  ]);
  expect(events.flatMap((event) => (event.type === "content.delta" ? event.text : []))).toEqual(["Halfway.", "Done."]);

  // The answer comes only after Codex has ended its own turn.
  const answer = Promise.withResolvers<string[][]>();
  await bench.restart({
    ask: ({ questions }) => answer.promise.then(() => [[questions[0]?.options?.[1]?.label ?? ""]]),
  });
  const question = call("request_user_input_async", { questions: [{ title: "Colour?", options: ["Red", "Blue"] }] });
  const turn = bench.begin([question, "Waiting.", "Blue it is."], "Paint.", sending);
  for await (const event of turn) if (event.type === "content.delta" && event.text === "Waiting.") answer.resolve([]);
  expect((await turn.result).text).toBe("Blue it is.");
  expect(JSON.stringify(bench.lastRequest.messages.at(-1))).toContain("> Colour?\\nBlue");

  await bench.restart();
  expect(await bench.run([...scripts, "Resumed."], "Again.", sending)).toMatchObject({
    text: "Resumed.",
    activities: activities.map(({ name, status, output }) => ({ name, status, output })),
  });
});
