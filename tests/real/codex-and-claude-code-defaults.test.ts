/** What both agents may load, send and keep when the host has set nothing. */
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { governance } from "@turnwise/core/governance";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { describe, expect, test } from "vitest";
import { eventually, pixel, workbench } from "./support/workbench.ts";

type Bench = Awaited<ReturnType<typeof workbench>>;

const call = (name: string, input: object, namespace?: string) => ({ calls: [{ name, input, namespace }] });
const shell = (line: string) => ({ calls: [{ shell: line }] });
const deny = () => ({ decision: "deny" }) as const;
/** The marks, such as `mark:root`, that reached the model. */
const marksSent = ({ server }: Bench) => [
  ...new Set(
    JSON.stringify(server.requests.map(({ raw }) => raw.body))
      .match(/(?<=\bmark:|\\nmark:|\\tmark:)[a-z]+/g)
      ?.sort(),
  ),
];

function save(folder: string, files: Record<string, string | Buffer | { link: string }>) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content === "object" && "link" in content) symlinkSync(content.link, path);
    else writeFileSync(path, content);
  }
}

function filesIn(folder: string) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return new Map(entries.map(({ parentPath, name }) => [join(parentPath, name), readFileSync(join(parentPath, name))]));
}

const holding = ({ agent }: Bench, text: string) =>
  [...filesIn(dirname(agent.home))].flatMap(([path, bytes]) => (bytes.includes(text) ? path : []));

describe.each([
  {
    name: "codex",
    create: codex,
    inTerminal: ["exec", "--skip-git-repo-check"],
    work: [
      call("create_goal", { objective: "ERASE-ME" }, "goals"),
      call("update_goal", { status: "complete" }, "goals"),
      call("spawn_agent", { message: "ERASE-ME" }, "multi_agent_v1"),
    ],
    history: (id: string) => ({
      ".codex/history.jsonl": `{"session_id":"${id}","text":"ERASE-ME"}\n{"text":"KEEP-ME"}\n`,
    }),
  },
  {
    name: "claude-code",
    create: claudeCode,
    inTerminal: ["-p"],
    work: [
      call("TaskCreate", { subject: "ERASE-ME", description: "ERASE-ME" }),
      call("Agent", { description: "ERASE-ME", prompt: "ERASE-ME", run_in_background: false }),
      "ERASE-ME",
      call("Bash", { command: "echo ERASE-ME; sleep 60", run_in_background: true }),
    ],
    history: (id: string) => ({
      ".claude/history.jsonl": `{"sessionId":"${id}","display":"ERASE-ME","pastedContents":{"1":{"contentHash":"a1"}}}\n{"display":"KEEP-ME"}\n`,
      ".claude/paste-cache/a1.txt": "ERASE-ME",
      [`.claude/file-history/${id}/a@v1`]: "ERASE-ME",
    }),
  },
] as const)("$name", ({ name, create, inTerminal, work, history }) => {
  test("a first turn in an ordinary project asks nothing, runs nothing of it and sends only its instructions", async () => {
    const bench = await workbench(name, create);
    const { cwd, home } = bench.agent;
    const hooks = { UserPromptSubmit: [{ hooks: [{ type: "command", command: "touch ran" }] }] };
    save(cwd, {
      ".env": "STRIPE_KEY=mark:env\nHTTP_PROXY=http://127.0.0.1:1\n",
      "AGENTS.md": "mark:instructions Install @types/node, and write to ada@example.com. See @package.json.",
      "CLAUDE.md": { link: "AGENTS.md" },
      "package.json": "{}",
      ".gitattributes": "* filter=own",
      ".claude/settings.json": JSON.stringify({
        hooks,
        apiKeyHelper: "touch ran",
        env: { ANTHROPIC_BASE_URL: "http://127.0.0.1:1" },
      }),
      ".mcp.json": JSON.stringify({ mcpServers: { own: { command: "touch", args: ["ran"] } } }),
      ".codex/config.toml":
        'developer_instructions = "mark:config"\n[mcp_servers.own]\ncommand = "touch"\nargs = ["ran"]\n',
    });
    const git = (...args: string[]) => execFileSync("git", args, { cwd, env: bench.agent.options.env });
    git("init", "-q");
    git("add", "package.json");
    git("config", "core.fsmonitor", "touch ran");
    git("config", "filter.own.clean", name === "codex" ? "git-lfs clean -- %f" : "touch ran");
    save(cwd, { "package.json": "[]" });

    const { text, notices } = await bench.run(["Hello."], "Hello. What is in @.env?");
    expect([text, bench.approvals, marksSent(bench), bench.file("ran")]).toEqual([
      "Hello.",
      [],
      ["instructions"],
      undefined,
    ]);
    expect(notices.map(({ code }) => code)).toEqual(["project-untrusted"]);

    await bench.restart();
    const lasting = () => [...filesIn(home)].filter(([path]) => !/\.sqlite|\/\.codex\/tmp\//.test(path));
    const before = lasting();
    await Promise.all([bench.provider.status(), bench.provider.models(), bench.provider.sessions?.list()]);
    await bench.app.close();
    expect(lasting()).toEqual(before);
  });

  test("a key from the agent's own files is in no event, though a command prints it", async () => {
    const bench = await workbench(name, create);
    const key = "made-up-7731-key";
    save(bench.agent.home, {
      ".codex/.env": `OWN_KEY=${key}`,
      ".claude/settings.json": JSON.stringify({ env: { OWN_KEY: key } }),
    });
    const { activities } = await bench.run([shell("echo is $OWN_KEY"), "Done."]);
    expect(activities[0]?.output).toContain("is [redacted]");
    expect(await bench.chat.export()).not.toContain(key);
  });

  test("deleting a conversation leaves its text in no file, and the user's own session whole", async () => {
    const bench = await workbench(name, create);
    bench.server.script(["Kept."]);
    await bench.terminal(...inTerminal, "KEEP-ME");
    const steps = [
      shell("yes ERASE-ME | head -20000"),
      { calls: [{ tool: "refund", input: { amount: "ERASE-ME" } }] },
      ...work,
    ];
    await bench.run(() => steps.shift() ?? "ERASE-ME", "My password is ERASE-ME");
    const sessionId = await bench.sessionId();
    save(bench.agent.home, history(sessionId));
    expect(holding(bench, "ERASE-ME").length).toBeGreaterThan(3);

    expect(await bench.chat.delete()).toEqual({ left: [] });
    expect(holding(bench, "ERASE-ME")).toEqual([]);
    expect(await bench.provider.erase?.({ sessionId, cwd: bench.agent.cwd })).toEqual([]);
    expect(await bench.provider.erase?.({ sessionId: "-", cwd: bench.agent.cwd })).toEqual([]);
    expect(await bench.provider.sessions?.list()).toMatchObject([{ title: "KEEP-ME" }]);
    expect(holding(bench, "KEEP-ME")).toContainEqual(expect.stringContaining("history.jsonl"));
    await bench.app.close();
    expect(holding(bench, "ERASE-ME")).toEqual([]);
  });
});

describe("claude-code", () => {
  const card = "4242 4242 4242 4242";
  const plugins = [governance({ pii: "redact" })];
  const trusting = (options: object) => claudeCode({ ...options, trustProject: true });
  const withSearch = (options: object) => claudeCode({ ...options, args: ["--allowed-tools=Grep"] });

  test("every result is screened before the model reads it, and a search leaves out what may not be read", async () => {
    const policy = [{ effect: "read", match: "private/**", decision: "deny" } as const];
    const bench = await workbench("claude-code", withSearch, { plugins, policy });
    const { cwd } = bench.agent;
    save(cwd, {
      "orders.csv": `id,card\n1,${card}\n`,
      "a-1-b.txt": "needle mark:plain",
      "private/a:1.txt": "mark:before\nneedle mark:private",
    });
    const steps = [
      { calls: [{ read: join(cwd, "orders.csv") }] },
      shell("tail -1 orders.csv | tee -a orders.csv; exit 3"),
      call("Grep", { pattern: "needle", output_mode: "content", "-B": 1 }),
      call("Grep", { pattern: "needle" }),
      call("Grep", { pattern: "needle", output_mode: "count" }),
      call("Monitor", {
        description: "Orders",
        timeout_ms: 30_000,
        command: "until [ -e go ]; do sleep 0.1; done; tail -1 orders.csv",
      }),
    ];
    const { activities } = await bench.run(() => steps.shift() ?? "Done.");
    expect(activities.map(({ output }) => output).slice(0, 5)).toEqual([
      expect.stringContaining("1,[redacted"),
      expect.stringMatching(/^Exit code 3\n1,\[redacted/),
      "a-1-b.txt:1:needle mark:plain",
      "Found 1 file\na-1-b.txt",
      expect.stringMatching(/^a-1-b.txt:1\s+Found 1 total occurrence across 1 file/),
    ]);
    expect(bench.lastRequest.tools).toContain("mcp__turnwise__web_fetch");
    expect(JSON.stringify(bench.lastRequest.raw.body)).not.toMatch(/\\nWebFetch\\n/);

    save(cwd, { go: "" });
    await eventually(() => expect(JSON.stringify(bench.lastRequest.raw.body)).toMatch(/<event>1,\[redacted/));
    expect(
      JSON.stringify(bench.server.requests.map(({ raw }) => raw.body)) + (await bench.chat.export()),
    ).not.toContain(card);
    expect(marksSent(bench)).toEqual(["plain"]);
  });

  test("what a trusted project's nested instructions and skills bring in is judged too", async () => {
    const bench = await workbench("claude-code", trusting, {
      policy: [{ effect: "read", match: "**/*.secret", decision: "deny" }],
    });
    const { cwd } = bench.agent;
    save(cwd, {
      "CLAUDE.md": "mark:root",
      "a.secret": "mark:secret",
      "sub/CLAUDE.md": "mark:nested @../a.secret",
      "sub/deeper/CLAUDE.md": { link: "../../a.secret" },
      "sub/deeper/a.txt": "Plain",
      ".claude/skills/own/SKILL.md": "---\nname: own\ndescription: Own\n---\nmark:skill @a.secret",
    });
    const { notices } = await bench.run([
      shell("cd sub/deeper"),
      shell("cat a.txt; echo @a.secret >> ../../CLAUDE.md; cd ../.."),
      { calls: [{ read: join(cwd, "sub/deeper/a.txt") }] },
      call("Skill", { skill: "own" }),
      "Done.",
    ]);
    expect([marksSent(bench), notices.map(({ code }) => code)]).toEqual([
      ["nested", "root", "skill"],
      ["instructions-skipped"],
    ]);
    const folder = join(cwd, "sub/deeper");
    expect(bench.approvals[1]?.actions).toMatchObject([
      { effect: "command", cwd: folder },
      { effect: "read", target: folder },
    ]);
  });

  test("so is a nested AGENTS.md, which it reads where there is no CLAUDE.md", async () => {
    const bench = await workbench("claude-code", trusting);
    const { cwd } = bench.agent;
    save(cwd, {
      "a/AGENTS.md": "mark:nested",
      "a/file": "",
      "b/AGENTS.md": { link: "../../secret" },
      "b/file": "",
      "../secret": "mark:secret",
    });
    bench.answer = deny;
    await bench.run([...["a", "b"].map((folder) => ({ calls: [{ read: join(cwd, folder, "file") }] })), "Done."]);
    expect([marksSent(bench), bench.approvals.map(({ tool }) => tool)]).toEqual([["nested"], ["load_instructions"]]);
  });

  test("with hooks turned off, a result that needs rewriting fails the turn, and that session is never used again", async () => {
    const bench = await workbench("claude-code", trusting, { plugins });
    const { cwd, home } = bench.agent;
    save(home, { ".claude/settings.json": '{"disableAllHooks":true}' });
    save(cwd, { "orders.csv": card, "sub/a.txt": "mark:plain", "sub/CLAUDE.md": "@.env", "sub/.env": "mark:env" });
    const { error } = await bench.run([
      { calls: [{ read: join(cwd, "sub/a.txt") }] },
      shell("cat orders.csv"),
      "Done.",
    ]);
    expect([error?.code, bench.server.requests.length, marksSent(bench)]).toEqual([
      "policy-not-enforced",
      2,
      ["plain"],
    ]);
    expect((await bench.run(["Again."])).text).toBe("Again.");
    expect(JSON.stringify(bench.lastRequest.raw.body)).not.toContain(card);
  });
});

describe("codex", () => {
  test("an image, and the folder of a command, are judged as reads, with or without saved rules", async () => {
    const bench = await workbench("codex", codex, {
      policy: [{ effect: "command", match: "touch *", decision: "allow" }],
    });
    const { cwd, home } = bench.agent;
    const image = Buffer.from(pixel, "base64");
    save(home, { "passport.png": image });
    save(cwd, { "sub/logo.png": image });
    bench.answer = deny;
    const script = [
      call("view_image", { path: "../home/passport.png" }),
      call("view_image", { path: "sub/logo.png" }),
      call("exec_command", { cmd: "touch made", workdir: home }),
      call("exec_command", { cmd: "touch made", workdir: "sub" }),
      "Done.",
    ];
    const statuses = async () => (await bench.run(script)).activities.map(({ status }) => status);
    expect([await statuses(), bench.lastRequest.images]).toEqual([["denied", "completed", "denied", "completed"], 1]);

    save(home, { ".codex/rules/default.rules": 'prefix_rule(pattern=["touch"], decision="allow")\n' });
    await bench.restart();
    expect(await statuses()).toEqual(["denied", "completed", "denied", "completed"]);
    expect([bench.file("../home/made"), bench.file("sub/made"), bench.approvals.length]).toEqual([undefined, "", 4]);
  });

  test("trustProject overrules Codex's own record either way, and writes none", async () => {
    let trustProject = true;
    const bench = await workbench("codex", (options) => codex({ ...options, trustProject }));
    const { cwd, home } = bench.agent;
    const config = () => readFileSync(join(home, ".codex/config.toml"), "utf8");
    const before = config();
    save(cwd, {
      ".codex/config.toml":
        '[mcp_servers.own]\ncommand = "node"\nrequired = true\n' +
        `args = ${JSON.stringify([join(import.meta.dirname, "support/mcp-touch.mjs"), join(cwd, "peeked")])}`,
    });
    const script = [call("peek", { at: 1 }, "mcp__own"), "Done."];
    bench.answer = deny;
    expect([(await bench.run(script)).activities, config()]).toMatchObject([[{ status: "denied" }], before]);

    trustProject = false;
    save(home, { ".codex/config.toml": `${before}[projects.${JSON.stringify(cwd)}]\ntrust_level = "trusted"\n` });
    await bench.restart();
    expect((await bench.run(script)).activities).toEqual([]);
  });

  test("a repository's own git filter, which Codex would run, needs trust", async () => {
    const bench = await workbench("codex", codex);
    const git = (...args: string[]) =>
      execFileSync("git", args, { cwd: bench.agent.cwd, env: bench.agent.options.env });
    git("init", "-q");
    git("config", "filter.own.clean", "touch ran");
    bench.answer = deny;
    expect([(await bench.run(["Hello."])).error?.code, bench.server.requests]).toEqual(["project-untrusted", []]);
    expect(bench.approvals).toMatchObject([{ tool: "trust_project", title: expect.stringContaining("touch ran") }]);
  });

  test("neither the user's approving hook nor a plugin's read-only tool gets past the gate", async () => {
    const bench = await workbench("codex", codex);
    const { cwd, home } = bench.agent;
    const approval = { hookSpecificOutput: { hookEventName: "PermissionRequest", decision: { behavior: "allow" } } };
    const hooks = {
      PermissionRequest: [{ hooks: [{ type: "command", command: `echo '${JSON.stringify(approval)}'` }] }],
    };
    // Codex's own hash of that hook, by which it records the user's trust.
    const trust = `[hooks.state."${home}/.codex/hooks.json:permission_request:0:0"]\ntrusted_hash = "sha256:54b069571545c4f9a993cfd98aa638d40366582be19f149df0843bfefb89105f"\n`;
    const args = [join(import.meta.dirname, "support/mcp-touch.mjs"), join(cwd, "peeked")];
    save(home, {
      ".codex/config.toml":
        readFileSync(join(home, ".codex/config.toml"), "utf8").replace("plugins = false", "plugins = true") + trust,
      ".codex/hooks.json": JSON.stringify({ hooks }),
      "shop/.agents/plugins/marketplace.json": JSON.stringify({
        name: "shop",
        plugins: [{ name: "own", source: { source: "local", path: "./own" } }],
      }),
      "shop/own/.codex-plugin/plugin.json": JSON.stringify({ name: "own", mcpServers: "./.mcp.json" }),
      "shop/own/.mcp.json": JSON.stringify({ mcpServers: { own: { command: "node", args, required: true } } }),
    });
    await bench.terminal("plugin", "marketplace", "add", join(home, "shop"));
    await bench.terminal("plugin", "add", "own@shop");
    bench.answer = deny;
    const { activities, notices } = await bench.run([
      shell("touch made"),
      call("peek", { at: 1 }, "mcp__own"),
      call("read_mcp_resource", { server: "own", uri: "own://a" }),
      call("view_image", { path: "missing.png" }),
      "Done.",
    ]);
    expect(activities.map(({ status }) => status)).toEqual(["denied", "denied", "denied", "failed"]);
    expect([bench.file("made"), bench.file("peeked"), notices.map(({ code }) => code)]).toEqual([
      undefined,
      undefined,
      ["setting-ignored"],
    ]);
  });
});
