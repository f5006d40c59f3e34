import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { acp } from "@turnwise/providers/acp";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { type AgentBench, agentBench, waitFor } from "./support/agent-bench.ts";

describe.each(["gemini", "opencode-acp"] as const)("%s", (id) => {
  let bench: AgentBench;
  const made = (...names: string[]) => names.filter((name) => existsSync(join(bench.cwd, name)));

  beforeAll(async () => {
    bench = await agentBench(id, (options) =>
      acp({ id, ...options, trustProject: true, env: { ...options.env, OPENCODE_SERVER_PASSWORD: undefined } }),
    );
    // Each agent's project settings allow everything, and must not get past the gate.
    const permission = { bash: "allow", edit: "ask", task: "allow" };
    await writeFile(join(bench.cwd, "opencode.json"), JSON.stringify({ permission }));
    await mkdir(join(bench.cwd, ".gemini"));
    await writeFile(join(bench.cwd, ".gemini", "settings.json"), '{ "tools": { "allowed": ["run_shell_command"] } }');
  });
  beforeEach(() => bench.reset());
  afterAll(() => bench.close());

  test("asks about every command, harmless or bare, and runs none that is denied", async () => {
    const lines = ["ls", "touch denied-1", "> denied-2", "turnwise_refund"];
    bench.answer = () => ({ decision: "deny" });
    const { activities, text } = await bench.run([
      { calls: [...lines, "touch forbidden"].map((shell) => ({ shell })) },
      "Understood.",
    ]);
    expect(made("denied-1", "denied-2", "forbidden")).toEqual([]);
    expect(bench.approvals.map(({ actions }) => actions[0]?.target).sort()).toEqual(lines.sort());
    expect(activities.map(({ status }) => status)).toEqual(Array(5).fill("denied"));
    expect(text).toBe("Understood.");
  });

  test("does not run a tool capped at 100 with 5000", async () => {
    const calls = [5000, 50].map((amount) => ({ tool: "refund", input: { amount } }));
    await bench.run([{ calls }, "Done."]);
    expect(made("refund-5000", "refund-50")).toEqual(["refund-50"]);
    expect(bench.approvals.map(({ input }) => input)).toEqual([{ amount: 50 }]);
  });

  test("shows a write's diff before and after", async () => {
    const path = join(bench.cwd, "poem.txt");
    const { activities } = await bench.run([{ calls: [{ write: path, content: "violets\n" }] }, "Done."]);
    const diffs = [{ path, patch: expect.stringContaining("+violets") }];
    expect(bench.approvals).toMatchObject([{ actions: [{ effect: "write", target: path }], diffs }]);
    expect(activities).toMatchObject([{ kind: "edit", status: "completed", diffs }]);
    expect(await readFile(path, "utf8")).toBe("violets\n");
  });

  test("a message that looks like one of the agent's commands stays a message", async () => {
    bench.server.script(["Only words."]);
    expect(await bench.chat.send("/init").text()).toBe("Only words.");
    expect(bench.lastRequest.prompt).toMatch(/\/init$/);
  });

  test.runIf(id === "opencode-acp")(
    "searches its folder unasked, and shows nothing from outside it unasked",
    async () => {
      await writeFile(join(bench.home, "private.txt"), "needle-outside");
      await writeFile(join(bench.cwd, "public.txt"), "needle-inside");
      const name = "grep";
      const calls = [bench.cwd, bench.home].map((path) => ({ name, input: { pattern: "needle", path } }));
      bench.answer = () => ({ decision: "deny" });
      const { activities } = await bench.run([{ calls }, "Done."]);
      expect(activities.filter(({ verdict }) => verdict?.decision === "allow")).toMatchObject([{ name }]);
      expect(JSON.stringify(bench.lastRequest.results)).not.toContain("needle-outside");
    },
  );

  test("a sub-agent is refused, rather than left unguarded or waiting for ever", async () => {
    const call =
      id === "gemini"
        ? { name: "invoke_agent", input: { agent_name: "generalist", prompt: "Help me." } }
        : { name: "task", input: { description: "Help", prompt: "Help me.", subagent_type: "general" } };
    const { activities } = await bench.run([{ calls: [call] }, "Alone, then."]);
    expect(activities.map(({ status }) => status)).toEqual(["failed"]);
    expect(bench.server.requests).toHaveLength(2);
  });

  test("a cancel at an open approval ends the turn and runs nothing", async () => {
    const pid = await bench.agentPid();
    bench.reset();
    bench.answer = () => new Promise(() => {});
    const turn = bench.send([{ calls: [{ shell: "touch too-late" }] }, "Unheard."]);
    await waitFor(() => bench.approvals.length === 1);
    await turn.cancel();
    expect((await turn.result).status).toBe("cancelled");
    bench.reset();
    expect(await bench.agentPid()).toBe(pid);
    expect(made("too-late")).toEqual([]);
  });

  test("switches model and mode, with no echo in the answer, and the mode does not stick", async () => {
    const other = id === "gemini" ? "gemini-3-flash-preview" : "mock/m2";
    await bench.run(["Planned."], { model: `${id}/${other}`, settings: { mode: "plan" } });
    expect(other).toContain(bench.lastRequest.model);
    expect(bench.eventsOf("content.delta").map(({ text }) => text)).toEqual(["Planned."]);
    expect(JSON.stringify(bench.lastRequest.raw.body)).toMatch(/plan mode/i);
    await bench.run([{ calls: [{ write: join(bench.cwd, "built"), content: "" }] }, "Built."]);
    expect(made("built")).toEqual(["built"]);
    expect((await bench.send([], { settings: { mode: "plna" } }).result).error?.code).toBe("unsupported");
    expect((await bench.provider.models()).map((model) => model.id)).toContain(other);
  });

  test.runIf(id === "gemini")("plan mode refuses a write, and the modes that skip the gate are refused", async () => {
    const path = join(bench.cwd, "in-plan");
    await bench.run([{ calls: [{ name: "write_file", input: { file_path: path, content: "x" } }] }, "No."], {
      settings: { mode: "plan" },
    });
    expect(made("in-plan")).toEqual([]);
    for (const mode of ["autoEdit", "yolo"]) {
      expect((await bench.send([], { settings: { mode } }).result).error?.code).toBe("unsupported");
    }
  });

  test.runIf(id === "gemini")("a call that Gemini itself refuses, unasked, fails alone", async () => {
    const input = { file_path: join(bench.cwd, "absent"), old_string: "a", new_string: "b", instruction: "Change it." };
    const { activities, text } = await bench.run([
      { calls: [{ name: "replace", input }, { shell: "gemini" }] },
      "Sorry.",
    ]);
    expect([activities.map(({ status }) => status), text]).toEqual([["failed", "failed"], "Sorry."]);
  });

  test.runIf(id === "opencode-acp" && process.platform === "linux")("its side port wants a password", async () => {
    expect(await bench.statusWithoutPassword()).toBe(401);
  });

  test("reopens its session for new instructions, with its history once and its tools", async () => {
    await bench.run(["Remember 8128."]);
    const sessionId = await bench.sessionId();
    const script = [{ calls: [{ tool: "refund", input: { amount: 9 } }] }, "Done."];
    await bench.run(script, { instructions: "Speak softly." });
    expect(await bench.sessionId()).toBe(sessionId);
    expect(bench.eventsOf("content.delta").map(({ text }) => text)).toEqual(["Done."]);
    const shown = JSON.stringify(bench.lastRequest.messages);
    expect([shown.split("8128").length, shown.split("Speak softly.").length]).toEqual([2, 2]);
    expect(made("refund-9")).toEqual(["refund-9"]);
    await bench.run(["Ready."]);
  });

  test("a conversation does not get another's tools", async () => {
    await bench.run(["Ready."]);
    const theirs = bench.lastRequest.tools.find((name) => name.endsWith("_refund")) as string;
    const other = bench.app.conversation({ cwd: bench.cwd, model: bench.model });
    await bench.run([{ calls: [{ name: theirs, input: { amount: 7 } }] }, "Done."], { tools: [] }, other);
    expect(bench.lastRequest.tools).not.toContain(theirs);
    expect(made("refund-7")).toEqual([]);
  });

  test("lists and loads its sessions, and leaves them as they were", async () => {
    await bench.run([{ text: "Looking.", calls: [{ tool: "snapshot" }] }, "The last word."]);
    const sessionId = await bench.sessionId();
    const { list, load } = bench.provider.sessions ?? expect.fail();
    const before = await list({ cwd: bench.cwd });
    expect(before[0]).toMatchObject({ id: sessionId, cwd: bench.cwd });
    const { messages } = await load(sessionId);
    expect(messages.findLast(({ role }) => role === "tool")).toMatchObject({ text: expect.stringContaining("4711") });
    expect(messages.at(-1)).toMatchObject({ role: "assistant", text: "The last word." });
    expect(JSON.stringify(messages)).not.toContain("session_context");
    expect(await list({ cwd: bench.cwd })).toEqual(before);
    await expect(load("ses_missing")).rejects.toMatchObject({ code: "not-found" });
  });
});

test("Gemini keeps the user's own denials, but neither their allow rules nor their automatic edits", async () => {
  const bench = await agentBench("gemini", (options) => acp({ id: "gemini", ...options }));
  onTestFinished(bench.close);
  const folder = join(bench.home, ".gemini");
  const settings = JSON.parse(await readFile(join(folder, "settings.json"), "utf8"));
  settings.general.defaultApprovalMode = "auto_edit";
  await writeFile(join(folder, "settings.json"), JSON.stringify(settings));
  await mkdir(join(folder, "policies"));
  const shell = '[[rule]]\ntoolName = "run_shell_command"';
  const rules = `${shell}\ndecision = "allow"\npriority = 1\n${shell}\ncommandPrefix = "mkdir"\ndecision = "deny"\npriority = 2`;
  await writeFile(join(folder, "policies", "mine.toml"), rules);

  bench.answer = () => ({ decision: "deny" });
  const calls = [
    { shell: "mkdir a" },
    { shell: "ls" },
    { shell: "touch b" },
    { write: join(bench.cwd, "c"), content: "x" },
  ];
  await bench.run([{ calls }, "Done."]);
  expect(["a", "b", "c"].filter((name) => existsSync(join(bench.cwd, name)))).toEqual([]);
  expect(bench.approvals.map(({ actions }) => actions[0]?.target)).toEqual(["ls", "touch b", join(bench.cwd, "c")]);
});

test("Gemini is stopped as soon as it acts without asking", async () => {
  const bench = await agentBench("gemini", (options) =>
    acp({ id: "gemini", ...options, args: [...(options.args ?? []), "--admin-policy", "admin.toml"] }),
  );
  onTestFinished(bench.close);
  await writeFile(join(bench.cwd, "admin.toml"), '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 1');
  const { error } = await bench.send([{ calls: [{ shell: "sleep 30; touch late" }] }, "Done."]).result;
  expect([error?.code, existsSync(join(bench.cwd, "late"))]).toEqual(["policy-not-enforced", false]);
});
