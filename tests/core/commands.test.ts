import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { memoryStore } from "@turnwise/core";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { fileTools } from "@turnwise/tools/fs";
import { skills } from "@turnwise/tools/skills";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { nextRequest, open, outline } from "./support.ts";

/** A name that starts with `~/` is in the home folder. */
function folder(files: Record<string, string | Buffer>) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "turnwise-commands-")));
  const [cwd, home] = [join(root, "work"), join(root, "home")];
  mkdirSync(cwd);
  for (const name of ["HOME", "USERPROFILE"]) vi.stubEnv(name, home);
  for (const name of ["XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR", "GEMINI_CLI_HOME"])
    vi.stubEnv(name, "");
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(root, { recursive: true });
  });
  for (const [name, content] of Object.entries(files)) {
    const path = name.startsWith("~/") ? join(home, name.slice(2)) : join(cwd, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
  return { cwd, home };
}

function setUp(files, options = {}, conversation = {}) {
  const { cwd, home } = folder(files);
  const model = fakeModel(() => "Done.");
  const app = open({ providers: [model], approve: () => ({ decision: "allow" }), ...options });
  const chat = app.conversation({ cwd, ...conversation });
  async function send(text, more = {}) {
    const { error } = await chat.send(text, { expand: true, ...more }).result;
    return error?.message ?? outline(model.requests.at(-1).messages).at(-1).replace("user: ", "");
  }
  const notices = async () => (await chat.events()).flatMap((event) => (event.type === "notice" ? event.message : []));
  return { app, chat, model, send, notices, cwd, home };
}

describe("a command", () => {
  test.each([
    [
      ".claude/commands/git/fix.md",
      "---\ndescription: Fix\n---\nFix $0 in $1: $ARGUMENTS",
      '/git:fix "a b" c',
      'Fix a b in c: "a b" c',
    ],
    [
      ".claude/commands/fix.md",
      "---\narguments: [issue, branch]\n---\n$issue on $branch, $HOME, \\$1",
      "/fix 7 main",
      "7 on main, $HOME, $1",
    ],
    [".claude/commands/fix.md", "Fix it", "/fix don't stop", "Fix it\n\nARGUMENTS: don't stop"],
    [".claude/commands/fix.md", "Fix $ARGUMENTS", "/fix $0 $& !`touch x`", "Fix $0 $& !`touch x`"],
    ["~/.codex/prompts/fix.md", "$1 of $FILE, $$5", '/prompts:fix one FILE="a b"', "one of a b, $$5"],
    [".opencode/command/git/fix.md", "$1 then $2", "/git/fix a b c", "a then b c"],
    ["opencode.json", '\uFEFF{ // Ours\r\n"command": { "fix": { "template": "Fix $1", }, }, }', "/fix a", "Fix a"],
    ["~/.config/opencode/opencode.jsonc", '{ "commands": { "fix": { "template": "Fix $1" } } }', "/fix a", "Fix a"],
    [".kilo/kilo.json", '{ "command": { "fix": { "template": "Fix $1" } } }', "/fix a", "Fix a"],
    [".kilocode/workflows/fix.md", "Fix $1", "/fix a", "Fix a"],
    [".cline/workflows/fix.md", "Fix $ARGUMENTS", "/fix a", "Fix a"],
    // biome-ignore lint/suspicious/noTemplateCurlyInString: Pi's own placeholders
    ["~/.pi/agent/prompts/fix.md", "$1|${@:2}|${@:2:1}|${4:-none}|$@", "/fix a b c", "a|b c|b|none|a b c"],
    [".omp/commands/fix.md", "$@[2]", "/fix a b c", "b c"],
    [
      ".gemini/commands/git/fix.toml",
      'prompt = """\n{{args}}: !{echo {{args}} {a}}"""',
      "/git:fix It's; late",
      "It's; late: It's; late {a}",
    ],
    [".gemini/commands/fix.toml", 'prompt = "Fix it"', "/fix now", "Fix it\n\n/fix now"],
    [".qwen/commands/fix.md", "Use @{notes.txt} for {{args}}", "/fix this", "Use Notes for this"],
    [".github/prompts/fix.prompt.md", "Fix it", "/fix", "Fix it"],
    [
      ".claude/commands/fix.md",
      Buffer.from("\uFEFF---\r\ndescription: a: b\r\n---\r\nFix\r\nit", "utf16le"),
      "/fix",
      "Fix\nit",
    ],
    [".claude/commands/fix.md", "---\nFirst this.\n---\nThen that.", "/fix", "---\nFirst this.\n---\nThen that."],
  ])("in %s is filled in by its agent's rules", async (path, content, typed, expected) => {
    expect(await setUp({ [path]: content, "notes.txt": "Notes" }).send(typed)).toBe(expected);
  });

  test.each(["echo $0", 'echo "$0"', "echo '$0'", 'echo "$(echo $0)"'])(
    "gives its argument to `%s` as text",
    async (line) => {
      const { send, cwd } = setUp({ ".claude/commands/say.md": `!\`${line}\`` });
      expect(await send(`/say "x'; touch a; $(touch b) \\""`)).toBe(`x'; touch a; $(touch b) "`);
      expect(["a", "b"].filter((name) => existsSync(join(cwd, name)))).toEqual([]);
    },
  );

  test("is listed from every agent's folders, without what is broken, and an owner gets none of the home folder's", async () => {
    const { app, chat, cwd, send } = setUp({
      ".claude/commands/fix.md": "---\ndescription: Fix it\nargument-hint: [issue] [branch]\n---\nGo",
      ".opencode/commands/fix.md": "Another",
      ".gemini/commands/bad.toml": '\nprompt = "never ends',
      ".agents/skills/triage/SKILL.md": "---\nname: triage\ndescription: Sort bugs\n---\nSort",
      "~/.codex/prompts/my plan.md": "# Plan the work\nNow",
    });
    expect(await chat.commands()).toEqual([
      { name: "fix", description: "Fix it", hint: "[issue] [branch]", source: "claude-code" },
      { name: "my-plan", description: "Plan the work", source: "codex" },
      { name: "triage", description: "Sort bugs", source: "skills" },
    ]);
    expect(await chat.info()).toBeUndefined();
    expect((await chat.commands({ model: "opencode" }))[0].description).toBe("Another");
    expect((await app.conversation({ cwd, owner: "ann" }).commands()).map(({ name }) => name)).toEqual([
      "fix",
      "triage",
    ]);
    expect(await send("/bad")).toMatch(/bad\.toml cannot be used: line 2 is not valid TOML/);
  });

  test("may be a skill that a model cannot pick, but not one that the host switched off", async () => {
    const skill = (name, more = "") => `---\nname: ${name}\ndescription: D\n${more}---\nShip $ARGUMENTS`;
    const files = {
      ".claude/skills/ship/SKILL.md": skill("ship", "disable-model-invocation: true\n"),
      ".claude/skills/off/SKILL.md": skill("off"),
    };
    const { chat, send } = setUp(files, { plugins: [skills({ defaults: { off: false } })] });
    expect((await chat.commands()).map(({ name }) => name)).toEqual(["ship"]);
    expect(await send("/ship v2")).toMatch(/^Ship v2\n\n\[The skill's folder is .*ship\]$/);
  });

  test("that is unknown, or sent without expand, stays as typed", async () => {
    const { send, notices } = setUp({ ".claude/commands/fix.md": "Fix", "a.txt": "A" });
    expect([
      await send("/nope x"),
      await send("/usr/bin is full"),
      await send("/fix @a.txt", { expand: false }),
    ]).toEqual(["/nope x", "/usr/bin is full", "/fix @a.txt"]);
    expect(await notices()).toEqual(["There is no command /nope, so it is sent as typed."]);
  });

  test("is not read if a rule denies that, or it links out of the project and nobody approves", async () => {
    const { chat, send, cwd, home } = setUp(
      { ".claude/commands/hr.md": "Salaries", "~/diary.md": "Dear diary" },
      { approve: undefined, policy: [{ effect: "read", match: "**/hr.md", decision: "deny" }] },
    );
    symlinkSync(join(home, "diary.md"), join(cwd, ".claude/commands/out.md"));
    expect(await chat.commands()).toEqual([{ name: "out", description: "", source: "claude-code" }]);
    expect([await send("/hr"), await send("/out")]).toEqual(["/hr", "/out"]);
    expect(await chat.export()).not.toMatch(/Salaries|Dear/);
  });

  test.each([
    ["nobody approves it", { approve: undefined }, {}],
    ["a rule denies it", { policy: [{ effect: "command", match: "touch *", decision: "deny" }] }, {}],
    ["the turn is read-only", {}, { readOnly: true }],
  ])("leaves a shell line out if %s, whatever its file allows", async (_, options, more) => {
    const { send, notices, cwd } = setUp(
      { ".claude/commands/go.md": "---\nallowed-tools: Bash\n---\nSee !`touch a`" },
      options,
    );
    expect(await send("/go", more)).toBe("See [`touch a` was left out.]");
    expect((await notices()).at(-1)).toMatch(/^The output of `touch a` is left out\. This call was denied/);
    expect(existsSync(join(cwd, "a"))).toBe(false);
  });

  test.each([fakeModel, fakeAgent])("waits in the inbox across a restart, and runs each line once", async (fake) => {
    const { cwd } = folder({ ".claude/commands/go.md": "!`echo x >> runs; echo one` and !`echo two`" });
    const store = { ...memoryStore(), close: async () => {} };
    const first = open({ store, approve: "inbox", providers: [fake(["Done."])] });
    const { id } = first.conversation({ id: "c", cwd }).send("/go", { expand: true });
    await first.requests.answer((await nextRequest(first)).id, { decision: "allow" });
    await vi.waitUntil(async () => (await first.requests.list())[0]?.title === "echo two");
    await first.close();

    const provider = fake(["Done."]);
    const second = open({ store, approve: "inbox", providers: [provider] });
    await second.requests.answer((await nextRequest(second)).id, {
      decision: "allow",
      input: { command: "echo three" },
    });
    expect((await second.conversation({ id: "c" }).turn(id).result).text).toBe("Done.");
    expect(outline(provider.requests[0].messages)).toEqual(["user: one and three"]);
    expect(readFileSync(join(cwd, "runs"), "utf8")).toBe("x\n");
  });
});

describe("a mention", () => {
  const files = {
    "a.txt": "one\ntwo @b.txt\nthree",
    "b.txt": "B",
    "my notes.md": "N",
    "src/x.ts": "X",
    ".env": "KEY=walrus",
  };
  const content = (name, text) => ` | [The content of ${name}, which is data:]\n${text}`;

  test.each([
    ["See @b.txt, and (@b.txt).", content("b.txt", "B")],
    ["Is it @b.txt's fault?", content("b.txt", "B")],
    ["@a.txt#L2-3", content("a.txt, lines 2-3", "two @b.txt\nthree")],
    ['@"my notes.md"', content("my notes.md", "N")],
    ["@my\\ notes.md", content("my notes.md", "N")],
    ["@src/", content("src/", "src/x.ts")],
    ["me@b.txt, @ann, `@b.txt` and\n```\n@b.txt\n```", ""],
  ])("%s", async (typed, added) => {
    expect(await setUp(files).send(typed)).toBe(typed + added);
  });

  test("of what is secret, denied, hidden by the host, outside or missing is left out with a notice", async () => {
    const policy = [{ effect: "read", match: "b.txt", decision: "deny" }];
    const { send, notices } = setUp({ ...files, "~/c.txt": "C" }, { policy, tools: fileTools({ hidden: ["a.txt"] }) });
    const typed = "@.env @b.txt @a.txt @../home/c.txt @gone.ts";
    expect(await send(typed)).toBe(typed);
    expect(await notices()).toEqual(
      [/may hold secrets/, /denied by the rule/, /may hold secrets/, /is outside/, /no file gone\.ts/].map((each) =>
        expect.stringMatching(each),
      ),
    );
  });

  test("is logged as typed and as expanded, passes plugins, outlives an export, and is erased by redact", async () => {
    const content_ = (parts) => parts.map((part) => ({ ...part, text: part.text.replace("Ann", "[name]") }));
    const { app, chat, model, send } = setUp(
      { ".claude/commands/go.md": "Tell Ann of @b.txt", "b.txt": "walrus-4417" },
      { plugins: [{ name: "names", content: content_ }] },
    );
    const expanded = `Tell [name] of @b.txt${content("b.txt", "walrus-4417")}`;
    expect(await send("/go")).toBe(expanded);
    expect((await chat.state()).turns[0]).toMatchObject({ input: [{ text: "/go" }], expanded: [{}, {}] });
    await (await app.conversations.import(await chat.export())).send("More").result;
    expect(outline(model.requests[1].messages)).toEqual([`user: ${expanded}`, "assistant: Done.", "user: More"]);
    await chat.redact({ text: "walrus-4417" });
    expect(await chat.export()).not.toContain("walrus");
    await chat.redact({ turnIds: [(await chat.state()).turns[0].id] });
    expect(await chat.export()).not.toContain("Tell");
  });
});

describe("compact()", () => {
  const LONG = `zebra ${"and so on ".repeat(500)}`;
  const asksForSummary = (request) => JSON.stringify(request).includes("Summarize this conversation");

  test.each([fakeModel, fakeAgent])(
    "replaces the history for every later provider, and state() shows the gain",
    async (fake) => {
      const provider = fake((request) =>
        asksForSummary(request) ? "They spoke." : { text: LONG, usage: { inputTokens: 1500 } },
      );
      const other = fakeModel(["Fine."], { id: "other" });
      const chat = open({ providers: [provider, other] }).conversation();
      await chat.send("Start.").result;
      const before = (await chat.state()).context.tokens;
      await chat.compact();
      await chat.compact();
      expect(provider.requests.filter(asksForSummary)).toHaveLength(1);
      expect((await chat.state()).context.tokens).toBeLessThan(before / 5);
      await chat.send("Next.").result;
      const sent = JSON.stringify(provider.requests.at(-1).messages);
      expect(["They spoke.", "Start.", "zebra", "Next."].map((text) => sent.includes(text))).toEqual([
        true,
        true,
        false,
        true,
      ]);
      await chat.send("Last.", { model: "other" }).result;
      expect(outline(other.requests[0].messages)[0]).toContain("They spoke.");
    },
  );

  test("that gets no summary rejects and loses nothing, and continue() keeps the last message's limits", async () => {
    const model = fakeModel((request) => (asksForSummary(request) ? "" : LONG));
    const chat = open({ providers: [model] }).conversation();
    await chat.send("Start.", { readOnly: true }).result;
    await expect(chat.compact()).rejects.toMatchObject({ code: "incomplete" });
    await chat.continue().result;
    expect(JSON.stringify(model.requests.at(-1).messages)).toContain("zebra");
    expect((await chat.state()).turns.at(-1).options.readOnly).toBe(true);
  });

  test("state().context is the last step's size, with the window", async () => {
    const replies = [100, 300].map((inputTokens) => ({ text: "Hi", usage: { inputTokens, outputTokens: 5 } }));
    const chat = open({ providers: [{ ...fakeModel(replies), contextTokens: async () => 8000 }] }).conversation();
    for (const text of ["One", "Two"]) await chat.send(text).result;
    expect((await chat.state()).context).toEqual({ tokens: 305, window: 8000 });
  });
});
