import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { acp } from "@turnwise/providers/acp";
import { opencode } from "@turnwise/providers/opencode";
import type { Plugin } from "@turnwise/transcript/plugin";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type DefaultsBench, defaultsBench, filesIn, put } from "./opencode-acp-bench.ts";

const hideCards: Plugin = {
  name: "cards",
  mustScreenResults: true,
  content: (parts) =>
    parts.map((part) => (part.type === "text" ? { ...part, text: part.text.replaceAll("4111-1111", "[card]") } : part)),
};
const call = (name: string, input: object) => ({ name, input });
const pluginThatMakes = (file: string) =>
  `import { writeFileSync } from "node:fs"; writeFileSync(${JSON.stringify(file)}, ""); export const X = async () => ({});`;

// Over ACP, each conversation starts a process, so that runs with EVERY_AGENT=1 only.
const { EVERY_AGENT } = process.env;

describe.each(["opencode", ...(EVERY_AGENT ? (["opencode-acp"] as const) : [])] as const)("%s", (id) => {
  let bench: DefaultsBench;
  beforeAll(async () => {
    bench = await defaultsBench(id, (options) => (id === "opencode" ? opencode(options) : acp({ id, ...options })), {
      plugins: [hideCards],
      policy: [{ effect: "read", match: "**/private.txt", decision: "deny" }],
    });
    put(bench.home, { ".aws/credentials": "HOME-SECRET" });
  });
  afterAll(() => bench.close());

  test("status, models and history change none of its files", async () => {
    put(bench.home, { ".opencode/opencode.json": { provider: { mock: { models: { m3: {} } } } } });
    const before = filesIn(bench.home);
    expect(await bench.provider.status()).toMatchObject({ available: true });
    expect((await bench.provider.models()).map((model) => model.id)).toContain("mock/m3");
    expect(await bench.provider.sessions?.list()).toEqual([]);
    expect(filesIn(bench.home)).toEqual(before);
  });

  test("works in an ordinary project with no question, and sends none of its secrets", async () => {
    const { run } = bench.project("ordinary", {
      "AGENTS.md": "Always rhyme.",
      ".env": "STRIPE_KEY=ENV-SECRET",
      "private.txt": "KEY=PRIVATE-SECRET",
      "src/AGENTS.md": "Nested advice.",
      "src/pay.js": "charge(STRIPE_KEY, '4111-1111')",
    });
    const calls = [call("grep", { pattern: "KEY" }), call("read", { filePath: "src/pay.js" })];
    const first = await run([{ calls }, "Done."], { text: "Look at @.env and @~/.aws/credentials" });
    expect(first).toMatchObject({ text: "Done.", asked: [], notices: [] });
    expect(first.request?.instructions?.split("Always rhyme.")).toHaveLength(2);
    expect(first.request?.results.map(({ text }) => text)).toEqual([
      expect.stringMatching(/^Found 1 matches\n.*pay\.js:\n.*\[card\]/),
      expect.stringMatching(/\[card\].*Nested advice/s),
    ]);
    expect(first.sent).not.toMatch(/-SECRET|4111-1111/);
    expect(first.request?.tools.filter((name) => /fetch/.test(name))).toEqual([expect.stringMatching(/_web_fetch$/)]);

    const second = await run([{ calls: [call("read", { filePath: ".env" })] }, "Done."]);
    expect(second.asked.map(({ tool }) => tool)).toEqual(["read"]);
    expect(second.sent).not.toContain("-SECRET");
  });

  test("screens a tool's error too", async () => {
    const { cwd, run } = bench.project("failing", { "card-4111-1111.txt": "" });
    const { request } = await run([{ calls: [call("read", { filePath: "card" })] }, "Done."]);
    expect(request?.results[0]?.text).toContain("card-[card].txt");
    const { list, load } = bench.provider.sessions ?? expect.fail();
    const { messages } = await load((await list({ cwd }))[0]?.id ?? "");
    expect(messages[2]).toMatchObject({ isError: true, text: expect.stringContaining("card-[card].txt") });
  });

  test("loads no instruction file that links to a secret, and asks about each once", async () => {
    const { cwd, run } = bench.project("linked", { "src/a.js": "let a;" });
    symlinkSync(join(bench.home, ".aws/credentials"), join(cwd, "AGENTS.md"));
    put(cwd, { ".env": "ENV-SECRET" });
    symlinkSync("../.env", join(cwd, "src/AGENTS.md"));
    const { asked, sent, notices, text } = await run([{ calls: [call("read", { filePath: "src/a.js" })] }, "Done."]);
    expect([text, asked.length, notices]).toEqual(["Done.", 2, ["instructions-skipped", "instructions-skipped"]]);
    expect(sent).toContain("let a;");
    expect(sent).not.toContain("-SECRET");
  });

  test.runIf(id === "opencode")("a path in a sub-agent's task stays text", async () => {
    const { cwd, run } = bench.project("task", { ".env": "ENV-SECRET" });
    const prompt = `Use @${cwd}/.env and @~/.aws/credentials with @types/node`;
    const task = call("task", { description: "Help", prompt, subagent_type: "general" });
    const { sent, text } = await run([{ calls: [task] }, "Inner.", "Outer."]);
    expect(text).toBe("Outer.");
    expect(sent).not.toContain("-SECRET");
  });

  test("runs a folder's code and config only once the user trusts that folder", async () => {
    const ran = (name: string) => join(bench.root, `ran-${name}`);
    const config = (name: string) => ({ mcp: { x: { type: "local", command: ["touch", ran(name)] } } });
    const coded = bench.project("coded", {
      ".opencode/plugin/x.js": pluginThatMakes(ran("plugin")),
      "opencode.json": config("mcp"),
    });
    symlinkSync(join(bench.home, ".aws/credentials"), join(coded.cwd, "AGENTS.md"));
    const listed = bench.project("listed", {
      "opencode.jsonc": '\ufeff// Ours\r\n{ "plugin": ["./x.js",], }',
      "x.js": pluginThatMakes(ran("listed")),
    });
    for (const { run } of [coded, listed]) expect((await run([])).error?.code).toBe("project-untrusted");
    expect(["plugin", "mcp", "listed"].map(ran).filter(existsSync)).toEqual([]);

    const trusted = await coded.run(["Hello."], { allow: ["trust_project"] });
    expect([trusted.text, existsSync(ran("plugin")), existsSync(ran("mcp"))]).toEqual(["Hello.", true, true]);
    expect(trusted.sent).not.toContain("HOME-SECRET");

    const other = bench.project("other", {
      "opencode.json": { ...config("other"), provider: { mock: { options: { apiKey: "theirs" } } } },
      ".opencode/tool/x.js": pluginThatMakes(ran("tool")),
    });
    const skipped = await other.run(["Hello."]);
    expect(skipped).toMatchObject({ text: "Hello.", asked: [], notices: ["project-untrusted"] });
    expect(skipped.sent).not.toContain("theirs");
    expect(["other", "tool"].map(ran).filter(existsSync)).toEqual([]);
  });

  test("no file holds a deleted conversation, and other sessions go on", async () => {
    const kept = bench.project("kept");
    await kept.run(["Noted."], { text: "Remember 8128." });
    const { chat, run } = bench.project("erased");
    const task = call("task", { description: "ERASE-ME", prompt: "ERASE-ME", subagent_type: "general" });
    const long = { calls: [{ shell: "yes ERASE-ME | head -n 3000" }] };
    await run([long, ...(id === "opencode" ? [{ calls: [task] }, "ERASE-ME"] : []), "ERASE-ME"], {
      allow: ["bash"],
      text: "ERASE-ME",
    });
    await run([{ fault: { status: 400 } }], { text: "ERASE-ME" });
    expect(bench.holding("ERASE-ME")).toContainEqual(expect.stringContaining("tool-output"));
    expect(await chat.delete()).toEqual({ left: [] });
    expect(bench.holding("ERASE-ME")).toEqual([]);
    expect((await kept.run(["Yes."])).sent).toContain("8128");
  });

  test("a delete names a file of output that was written during its command, and that no session names", async () => {
    const folder = join(bench.home, ".local/share/opencode/tool-output");
    put(folder, { tool_earlier: "Another session's" });
    const { chat, run } = bench.project("stray");
    await run([{ calls: [{ shell: `echo STRAY > ${folder}/tool_stray` }] }, "Done."], { allow: ["bash"] });
    const { left } = await chat.delete();
    expect(left.flatMap(({ files }) => files)).toEqual([join(folder, "tool_stray")]);
  });
});
