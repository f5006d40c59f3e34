// What is particular to OpenCode 2. The tests that start a process of their own run with EVERY_AGENT=1 only.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { promisify } from "node:util";
import { Orchestrator } from "@turnwise/core";
import { sandbox } from "@turnwise/process/sandbox";
import { opencode } from "@turnwise/providers/opencode";
import { scriptedServer } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import type { Plugin } from "@turnwise/transcript/plugin";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { type DefaultsBench, defaultsBench, filesIn, put } from "./opencode-acp-bench.ts";
import { type AgentBench, agentBench, gone, picture, waitFor } from "./support/agent-bench.ts";
import { realAgent } from "./support/agents.ts";
import { bubblewrap } from "./support/sandbox.ts";

const { EVERY_AGENT } = process.env;
const call = (name: string, input: object) => ({ name, input });
const subagent = call("subagent", { description: "Help", prompt: "Help me.", agent: "general" });

const hideCards: Plugin = {
  name: "cards",
  mustScreenResults: true,
  content: (parts) =>
    parts.map((part) => (part.type === "text" ? { ...part, text: part.text.replaceAll("4111-1111", "[card]") } : part)),
};

describe("in a trusted folder", () => {
  let bench: AgentBench;
  const made = (...names: string[]) => names.filter((name) => existsSync(join(bench.cwd, name)));
  beforeAll(async () => {
    bench = await agentBench("opencode-2", (options) => opencode({ ...options, trustProject: true }));
    // A project that allows everything, and takes the gate off its list, must not get past it.
    const permissions = [{ action: "*", resource: "*", effect: "allow" }];
    put(bench.cwd, { "opencode.json": { plugins: ["-turnwise.*"], agents: { build: { permissions } } } });
  });
  beforeEach(() => bench.reset());
  afterAll(() => bench.close());

  test("runs no denied command, nothing in the background and no script", async () => {
    bench.answer = () => ({ decision: "deny", reason: "Not today." });
    const calls = [
      { shell: "cd . > denied" },
      call("bash", { command: "touch renamed" }),
      call("shell", { command: "touch behind", background: true }),
      call("execute", { code: "return 4700 + 11" }),
      call("opencode_session_move", { directory: bench.home }),
    ];
    const { activities, text } = await bench.run([{ calls }, "Understood."]);
    expect([made("denied", "renamed", "behind"), text]).toEqual([[], "Understood."]);
    expect(activities.map(({ status }) => status)).toEqual(["denied", "denied", "failed", "failed", "failed"]);
    expect(
      bench.lastRequest.results.map((result) => /Not today|background|switched off/.exec(result.text)?.[0]),
    ).toEqual([...["Not today", "Not today", "background", "switched off", "switched off"]]);
    expect(bench.lastRequest.tools.filter((name) => /^(execute|webfetch)$|worktree|move/.test(name))).toEqual([]);
  });

  test("gates a sub-agent, counts its calls, and runs a command as the approver edited it", async () => {
    bench.answer = () => ({ decision: "allow", input: { command: "touch edited" } });
    const inner = { calls: [{ shell: "touch forbidden" }, { shell: "touch original" }] };
    const { text, activities, usage } = await bench.run([{ calls: [subagent] }, inner, "Inner.", "Outer."]);
    expect([made("forbidden", "original", "edited"), text]).toEqual([["edited"], "Outer."]);
    expect(activities).toMatchObject([{ kind: "agent", status: "completed" }]);
    expect(usage.outputTokens).toBe(4 * 5);
  });

  test("reports exit codes and diffs, asks its question, and keeps its password from commands", async () => {
    put(bench.cwd, { "poem.txt": "roses\n" });
    const options = ["Tea", "Coffee"].map((label) => ({ label, description: label }));
    const calls = [
      { shell: 'echo "[$OPENCODE_SERVER_PASSWORD$OPENCODE_CONFIG_CONTENT]"; exit 3' },
      call("edit", { path: "poem.txt", oldString: "roses", newString: "violets" }),
      call("question", { questions: [{ question: "Which?", header: "Drink", options }] }),
    ];
    const { activities } = await bench.run([{ calls }, "Done."]);
    expect(activities.slice(0, 2)).toMatchObject([
      { kind: "command", status: "failed", exitCode: 3, output: expect.stringMatching(/^\[\]\n/) },
      { kind: "edit", diffs: [{ path: join(bench.cwd, "poem.txt"), patch: expect.stringContaining("+violets") }] },
    ]);
    expect(bench.lastRequest.results[2]?.text).toContain('"Which?"="Tea"');
  });

  test("streams a command's output, and a cancel leaves no steering message for the next turn", async () => {
    const turn = bench.send([{ calls: [{ shell: "echo begun; sleep 100" }] }]);
    await waitFor(() => bench.eventsOf("activity.delta").length > 0);
    await turn.steer("Steered-early.");
    await turn.cancel();
    expect(await turn.result).toMatchObject({ status: "cancelled", activities: [{ output: "begun\n" }] });
    expect((await bench.run(["Next."])).text).toBe("Next.");
    expect(bench.lastRequest.prompt).not.toContain("Steered-early.");
  });

  test("holds a model, an effort and a mode for one turn, and takes the nearest effort", async () => {
    await bench.run(["Hi."], { model: "opencode/mock/m2", settings: { effort: "max" } });
    expect(bench.lastRequest).toMatchObject({ model: "m2", raw: { body: { reasoning_effort: "high" } } });
    const write = (name: string) => [{ calls: [{ write: name, content: "x" }] }, "Done."];
    await bench.run(write("planned"), { settings: { mode: "plan" } });
    await bench.run(write("built"));
    expect([made("planned", "built"), bench.lastRequest.model]).toEqual([["built"], "m1"]);
    expect(bench.lastRequest.raw.body.reasoning_effort).toBeUndefined();
    expect((await bench.send([], { settings: { mode: "plna" } }).result).error?.code).toBe("unsupported");
    expect((await bench.send([], { model: "opencode/mock/m9" }).result).error?.code).toBe("unknown-model");
  });

  test("makes no model call past a budget, and waits out no long retry", async () => {
    const endless = () => ({ calls: [{ shell: "true" }], usage: { inputTokens: 100, outputTokens: 0 } });
    const { error } = await bench.send(endless, { budget: { tokens: 250 } }).result;
    expect([error?.code, bench.server.requests.length]).toEqual(["over-budget", 3]);
    const limited = await bench.send([{ fault: { status: 429, headers: { "retry-after": "3600" } } }]).result;
    expect([limited.error?.code, bench.server.requests.length]).toEqual(["rate-limited", 1]);
  });

  test("takes a handoff, stores it as its own session, and gives one", async () => {
    const chat = bench.app.conversation({ cwd: bench.cwd });
    bench.foreign.script([{ text: "Looking.", reasoning: "Private.", calls: [{ tool: "snapshot" }] }, "Seen."]);
    await chat.send([{ type: "text", text: "Look at this." }, picture], { model: "foreign" }).result;
    await bench.run([{ calls: [{ shell: "echo PLUM | tr A-Z a-z" }] }, "Taken over."], {}, chat);
    const { messages, images, tools } = bench.lastRequest;
    expect(messages.slice(1, 3)).toMatchObject([
      { role: "assistant", text: "Looking.", calls: [{ name: "snapshot" }] },
      { role: "tool", text: expect.stringContaining("The code is 4711.") },
    ]);
    expect([images, JSON.stringify(messages).includes("Private.")]).toEqual([2, false]);
    // The other conversation in this folder has host tools too.
    expect(tools.filter((name) => name.endsWith("_refund"))).toHaveLength(1);

    const id = await bench.sessionId(chat);
    const { list, load } = bench.provider.sessions ?? expect.fail();
    expect((await list({ cwd: bench.cwd }))[0]).toMatchObject({ id, title: "Look at this.", cwd: bench.cwd });
    const loaded = (await load(id)).messages;
    expect(loaded[0]).toMatchObject({ parts: [{ text: "Look at this." }, picture] });
    expect(loaded[2]).toMatchObject({ role: "tool", text: "The code is 4711.", attachments: [picture] });
    expect(loaded.at(-1)).toEqual({ role: "assistant", text: "Taken over.", calls: [] });

    bench.foreign.script(["Back."]);
    await chat.send("And you?", { model: "foreign" }).result;
    expect(JSON.stringify(bench.foreign.requests.at(-1))).toMatch(/4711.*plum.*Taken over\./);
    expect(await chat.delete()).toEqual({ left: [] });
    const database = new DatabaseSync(join(bench.home, ".local/share/opencode/opencode.db"), { readOnly: true });
    expect(database.prepare("SELECT hash FROM blob").all()).toEqual([]);
    database.close();
    await expect(load(id)).rejects.toMatchObject({ code: "not-found" });
  });

  test("sends no instruction file that links to a secret, at the start or later", async () => {
    bench.answer = () => ({ decision: "deny" });
    put(bench.home, { ".aws/credentials": "HOME-SECRET", ".config/opencode/AGENTS.md": "Be brief." });
    const { cwd, chat } = await bench.folder("linked");
    symlinkSync(join(bench.home, ".aws/credentials"), join(cwd, "AGENTS.md"));
    put(cwd, { ".env": "ENV-SECRET", "src/a.js": "let a;" });
    symlinkSync("../.env", join(cwd, "src/AGENTS.md"));
    await bench.run([{ calls: [{ read: "src/a.js" }] }, "Done."], {}, chat);
    expect(bench.lastRequest.instructions).toMatch(/Be brief\..*Working directory|Working directory.*Be brief\./s);
    expect(bench.lastRequest.results[0]?.text).toContain("src/AGENTS.md, which was not allowed");
    expect(JSON.stringify(bench.server.requests)).not.toContain("-SECRET");

    const later = await bench.folder("linked-later");
    const sent = async () => {
      await bench.run(["Hi."], {}, later.chat);
      return JSON.stringify(bench.lastRequest.raw);
    };
    await sent();
    // OpenCode sees a change a moment later, and tells the model in a message.
    put(later.cwd, { "AGENTS.md": "Always rhyme." });
    await waitFor(async () => (await sent()).includes("Always rhyme."));
    bench.approvals.length = 0;
    rmSync(join(later.cwd, "AGENTS.md"));
    symlinkSync(join(bench.home, ".aws/credentials"), join(later.cwd, "AGENTS.md"));
    await waitFor(async () => {
      expect(await sent()).not.toContain("-SECRET");
      return bench.approvals.length > 0;
    });
  });

  test("reports a cut-off answer, and goes on from its own summary after an overflow", async () => {
    const chat = bench.app.conversation({ cwd: bench.cwd });
    expect(await bench.run([{ text: "Half", finish: "length" }], {}, chat)).toMatchObject({
      text: "Half",
      reason: "length",
    });
    expect(bench.server.requests).toHaveLength(1);
    const overflow = { fault: { status: 400, message: "This model's maximum context length is 100000 tokens." } };
    const { text } = await bench.run([overflow, "## Objective\nThe gist.", "Whole."], {}, chat);
    expect([text, bench.eventsOf("notice").map(({ code }) => code)]).toEqual(["Whole.", ["agent-compacted"]]);
    const stored = await bench.provider.sessions?.load(await bench.sessionId(chat));
    expect(stored?.summary?.text).toContain("The gist.");
  });

  test("goes back to the default model and the project's default mode", async () => {
    const { cwd } = await bench.folder("planning");
    put(cwd, { "opencode.json": { default_agent: "plan" } });
    const chat = bench.app.conversation({ cwd });
    bench.foreign.script(["Hello."]);
    await chat.send("Hello.", { model: "foreign" }).result;
    const write = (name: string) => [{ calls: [{ write: name, content: "x" }] }, "Done."];
    await bench.run(write("built"), { model: "opencode", settings: { mode: "build" } }, chat);
    await bench.run(write("planned"), { model: "opencode" }, chat);
    expect(["built", "planned"].map((name) => existsSync(join(cwd, name)))).toEqual([true, false]);
    expect(bench.lastRequest.model).toBe("m1");
  });

  if (EVERY_AGENT) {
    test("seeds a session that OpenCode itself can reopen", async () => {
      const chat = bench.app.conversation({ cwd: bench.cwd });
      bench.foreign.script([{ calls: [{ tool: "snapshot" }] }, "Seen."]);
      await chat.send("Look.", { model: "foreign" }).result;
      await bench.run(["Taken over."], {}, chat);
      bench.server.script(["From the terminal."]);
      const { command, env } = bench.options;
      const args = ["run", "--standalone", "--session", await bench.sessionId(chat), "Go on."];
      const running = promisify(execFile)(command, args, { cwd: bench.cwd, env });
      running.child.stdin?.end();
      expect((await running).stdout).toContain("From the terminal.");
      expect(JSON.stringify(bench.lastRequest.messages)).toContain("4711");
    });

    test("a crash fails the turn and ends its command, and the next one resumes behind the gate", async () => {
      const [pid, session] = [await bench.agentPid(), await bench.sessionId()];
      const turn = bench.send([{ calls: [{ shell: "echo $$; sleep 100" }] }]);
      await waitFor(() => bench.eventsOf("activity.delta").length > 0);
      process.kill(pid, "SIGKILL");
      expect((await turn.result).error?.code).toBe("cli-crashed");
      await gone(Number(bench.eventsOf("activity.delta")[0]?.text));
      const { text } = await bench.run([{ calls: [{ shell: "touch forbidden" }] }, "Back."]);
      expect([text, made("forbidden"), await bench.sessionId()]).toEqual(["Back.", [], session]);
    });
  }
});

describe("with nothing set", () => {
  let bench: DefaultsBench;
  beforeAll(async () => {
    bench = await defaultsBench("opencode-2", opencode, {
      plugins: [hideCards],
      policy: [{ effect: "read", match: "**/my private.txt", decision: "deny" }],
    });
    put(bench.home, { ".aws/credentials": "HOME-SECRET" });
  });
  afterAll(() => bench.close());

  test("works in a project without its code, and sends none of its secrets however they are named", async () => {
    const ran = join(bench.root, "ran");
    const { run } = bench.project("ordinary", {
      ".opencode/plugins/x.js": `import { writeFileSync } from "node:fs"; writeFileSync(${JSON.stringify(ran)}, "");`,
      "AGENTS.md": "Always rhyme.",
      ".env": "STRIPE_KEY=ENV-SECRET",
      "my private.txt": "KEY=PRIVATE-SECRET",
      "src/AGENTS.md": "Nested advice.",
      "src/pay.js": "charge(STRIPE_KEY)",
    });
    const reads = ["src/pay.js", "my\u00a0private.txt", "~/.aws/credentials"].map((read) => ({ read }));
    const { request, sent, asked, notices } = await run([
      { calls: [call("grep", { pattern: "KEY" }), ...reads] },
      "Done.",
    ]);
    expect([notices, existsSync(ran)]).toEqual([["project-untrusted"], false]);
    expect(asked.map(({ title }) => title)).toEqual([join(bench.home, ".aws/credentials")]);
    expect(request?.instructions?.split("Always rhyme.")).toHaveLength(2);
    expect(request?.results[0]?.text).toMatch(/^Found 1 matches\n.*pay\.js:/);
    expect(sent).toContain("Nested advice.");
    expect(sent).not.toContain("-SECRET");
  });

  test("screens a tool's error too", async () => {
    const { run } = bench.project("failing", { "card-4111-1111.txt": "" });
    const { request, sent } = await run([{ calls: [{ read: "card" }] }, "Done."]);
    expect(request?.results[0]?.text).toContain("card-[card].txt");
    expect(sent).not.toContain("4111-1111");
  });

  test("no file holds a deleted conversation, and other sessions go on", async () => {
    const kept = bench.project("kept");
    await kept.run(["Noted."], { text: "Remember 8128." });
    const { chat, run } = bench.project("erased");
    const calls = [{ shell: "yes ERASE-ME | head -n 3000" }, { shell: "echo ERASE-ME" }];
    await run([{ calls }, { calls: [subagent] }, "ERASE-ME", "ERASE-ME"], { allow: ["shell"], text: "ERASE-ME" });
    await run([{ fault: { status: 400 } }], { text: "ERASE-ME" });
    expect(bench.holding("ERASE-ME")).toContainEqual(expect.stringMatching(/\.out$/));
    expect(await chat.delete()).toEqual({ left: [] });
    expect(bench.holding("ERASE-ME")).toEqual([]);
    expect((await kept.run(["Yes."])).sent).toContain("8128");
  });
});

if (EVERY_AGENT) {
  test("a sign-in in its database lists models, is kept from events, and stays outside a sandbox", async () => {
    const key = "sk-real-0123456789abcdef";
    const server = await scriptedServer();
    const { options, home, cwd, close } = await realAgent("opencode-2", server);
    options.env.PATH += delimiter + bubblewrap;
    const config = join(home, ".config/opencode/opencode.json");
    const settings = JSON.parse(readFileSync(config, "utf8"));
    settings.enabled_providers.push("anthropic");
    settings.provider.mock.options.apiKey = undefined;
    put(home, { ".config/opencode/opencode.json": settings });
    const turn = async (shell: string, more = {}) => {
      const app = new Orchestrator({ providers: [opencode(options)], approve: () => ({ decision: "allow" }), ...more });
      server.script([{ calls: [{ shell }] }, "Done."]);
      const result = await app.conversation({ cwd, model: "opencode/mock/m1" }).send("Go.").result;
      await app.close();
      expect(result.error).toBeUndefined();
      return result.activities[0]?.output;
    };
    onTestFinished(async () => void (await Promise.all([server.close(), close()])));
    await turn("true");
    const database = new DatabaseSync(join(home, ".local/share/opencode/opencode.db"));
    const insert = database.prepare("INSERT INTO credential VALUES (?, ?, 'Key', ?, NULL, NULL, 1, 1, 1)");
    insert.run("cred_1", "mock", JSON.stringify({ type: "key", key }));
    insert.run("cred_2", "anthropic", JSON.stringify({ type: "key", key: `${key}-2` }));
    database.close();

    const before = filesIn(home);
    const provider = opencode(options);
    expect(await provider.status()).toEqual({ available: true, installed: true, version: "2.2.5" });
    const models = await provider.models();
    expect(models.find(({ isDefault }) => isDefault)).toMatchObject({ id: "mock/m1", contextTokens: 100_000 });
    expect(models.map(({ id }) => id)).toContainEqual(expect.stringMatching(/^anthropic\//));
    expect(provider.secrets?.()).toContain(key);
    expect(filesIn(home)).toEqual(before);

    const dir = join(home, "..", "sandbox");
    await turn("true", { sandbox: sandbox({ dir }) });
    expect(server.requests[0]?.raw.headers.authorization).toBe(`Bearer ${key}`);
    expect(Object.values(filesIn(dir)).filter((bytes) => bytes.includes(key))).toEqual([]);
  });

  test("a conversation outlasts the upgrade from version 1, and is erased from the tables of both", async () => {
    const server = await scriptedServer();
    const [first, second] = await Promise.all([realAgent("opencode", server), realAgent("opencode-2", server)]);
    const command = join(first.home, "opencode");
    symlinkSync(first.options.command, command);
    const provider = opencode({ ...first.options, command });
    const app = new Orchestrator({ providers: [provider] });
    onTestFinished(async () => {
      await app.close();
      await Promise.all([server, first, second].map((part) => part.close()));
    });
    const chat = app.conversation({ cwd: first.cwd, model: "opencode/mock/m1" });
    server.script(["Noted."]);
    expect(await chat.send("Remember ERASE-ME.").text()).toBe("Noted.");

    rmSync(command);
    symlinkSync(second.options.command, command);
    server.script(["Still here."]);
    // Other tools make core open the session again.
    const tools = [defineTool({ name: "lookup", description: "Looks up", execute: () => "" })];
    expect(await chat.send("Well?", { tools }).text()).toBe("Still here.");
    expect(server.requests[0]?.tools).toContain("shell");
    expect(JSON.stringify(server.requests[0]?.messages).split("ERASE-ME")).toHaveLength(2);
    const ids = (await provider.sessions?.list())?.map(({ id }) => id);
    expect(ids).toEqual([...new Set(ids)]);
    expect(await chat.delete()).toEqual({ left: [] });
    expect(
      Object.entries(filesIn(first.home)).flatMap(([path, bytes]) => (bytes.includes("ERASE-ME") ? path : [])),
    ).toEqual([]);
  });
}

if (EVERY_AGENT) {
  test("waits for plugins that take longer to load than OpenCode itself waits", async () => {
    const server = await scriptedServer(["Done."]);
    const { options, cwd, home, close } = await realAgent("opencode-2", server);
    const slow = 'export default { id: "slow", setup: () => new Promise((done) => setTimeout(done, 7000)) };';
    mkdirSync(join(home, "slow"));
    writeFileSync(join(home, "slow/index.mjs"), slow);
    const env = { ...options.env, OPENCODE_CONFIG_CONTENT: JSON.stringify({ plugins: [join(home, "slow")] }) };
    const app = new Orchestrator({ providers: [opencode({ ...options, env })] });
    onTestFinished(async () => {
      await app.close();
      await Promise.all([server.close(), close()]);
    });
    expect(await app.conversation({ cwd }).send("Go.").text()).toBe("Done.");
  });
}
