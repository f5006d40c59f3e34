import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promptAssembly } from "@turnwise/core/prompt";
import { fakeModel } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { open, setUp } from "./support.ts";

function project() {
  const home = mkdtempSync(join(tmpdir(), "turnwise-prompt-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const root = join(home, "repo");
  for (const folder of [".git", "app"]) mkdirSync(join(root, folder), { recursive: true });
  return { home, root, cwd: join(root, "app") };
}

const documents = (text) => ({
  name: "docs",
  sections: (given) => [...given, { name: "documents", placement: "turn", text }],
});

test("sections come in order, with the stable ones in instructions that do not change", async () => {
  const { root, cwd } = project();
  writeFileSync(join(root, "AGENTS.md"), "\uFEFFUse tabs.\r\nTest first.\r\n");
  writeFileSync(join(cwd, "agents.md"), "This is the app.");
  let tick = 0;
  const plugins = [
    documents("Docs"),
    promptAssembly({ project: "Be kind.", user: ({ owner }) => owner, live: () => `tick ${tick++} </live>` }),
  ];
  const { app, model } = setUp(() => "ok", { plugins });
  const chat = app.conversation({ cwd, owner: "ada" });
  const { sections } = await chat.preview("Write a report on sales");
  expect(sections.map(({ name }) => name)).toEqual([
    "project",
    "user",
    "workspace",
    "steps",
    "live",
    "documents",
    "file",
  ]);
  expect(sections[0].text).toBe("Be kind.\n\nUse tabs.\nTest first.\n\nThis is the app.");
  await chat.send("Hello").result;
  await chat.send("Again").result;
  expect(model.requests[1].instructions).toBe(model.requests[0].instructions);
  expect(model.requests[1].prompt).toMatch(/<live>\ntick 2 <\\\/live>\n<\/live>\nDocs\nAgain$/);
});

test("the largest section is cut to the budget and stays closed", async () => {
  const plugins = [
    documents(`<documents>\n${"語".repeat(50_000)}\n</documents>`),
    promptAssembly({ maxTokens: 1000, live: "small" }),
  ];
  const chat = setUp(["ok"], { plugins }).app.conversation({ cwd: project().cwd });
  const { sections } = await chat.preview("Hi");
  expect(Buffer.byteLength(sections.map(({ text }) => text).join(""))).toBeLessThanOrEqual(3500);
  expect(sections.slice(-2).map(({ text }) => text)).toEqual([
    expect.stringContaining("small"),
    expect.stringMatching(/語\n\[Cut to fit the prompt.\]\n<\/documents>$/),
  ]);
  await chat.send("Hi").result;
  expect(await chat.events()).toContainEqual(expect.objectContaining({ code: "prompt-cut" }));
});

test.each([
  [
    "links out of the project",
    ({ home, root }) => symlinkSync(join(home, "private.md"), join(root, "AGENTS.md")),
    /links to/,
  ],
  ["is UTF-16", ({ root }) => writeFileSync(join(root, "AGENTS.md"), "\uFEFFprivate", "utf16le"), /Save it as UTF-8/],
])("an AGENTS.md that %s is left out, with a notice", async (_, make, message) => {
  const folders = project();
  writeFileSync(join(folders.home, "private.md"), "private");
  make(folders);
  const { app, model } = setUp(["ok"], { plugins: [promptAssembly()] });
  const events = await Array.fromAsync(app.conversation({ cwd: folders.cwd }).send("Hi"));
  expect(model.requests[0].instructions).toMatch(/^The working folder/);
  expect(events.find(({ type }) => type === "notice").message).toMatch(message);
});

test("AGENTS.md files are whole for a model with room, and lose their middle for a fallback without", async () => {
  const { root, cwd } = project();
  const rules = `First rule.\n${"A convention.\n".repeat(5000)}`.trim();
  writeFileSync(join(root, "AGENTS.md"), rules);
  writeFileSync(join(cwd, "AGENTS.md"), "Nearest rule.");
  const big = fakeModel([{ fault: { status: 503 } }], { id: "big", contextTokens: 40_000 });
  const small = fakeModel(["ok"], { id: "small", contextTokens: 8000 });
  const chat = open({ providers: [big, small], plugins: [promptAssembly()] }).conversation({ cwd });
  await chat.send("Hi", { model: ["big", "small"] }).text();
  expect(big.requests[0].instructions).toContain(`${rules}\n\nNearest rule.`);
  expect(small.requests[0].instructions).toMatch(/^First rule.*\[Cut to fit the prompt.\].*Nearest rule/s);
  expect(small.requests[0].instructions.length).toBeLessThan(8000 * 3.5 * 0.7);
  expect((await chat.events()).filter(({ type }) => type === "notice")).toMatchObject([{ code: "prompt-cut" }]);
});

test("an unknown option is refused", () => {
  expect(() => promptAssembly({ maxToken: 1 })).toThrow(/maxToken/);
});
