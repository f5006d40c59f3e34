import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { scriptedServer } from "@turnwise/testing";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { built, endpoint, machine } from "../workspace/support.ts";
import { realAgent } from "./support/agents.ts";
import { bubblewrap } from "./support/sandbox.ts";
import { controls, install, launch, patience, profile } from "./support/workspace.ts";

const server = await scriptedServer([], { models: ["qwen3", "gemma"] });
const [host, browser, claude] = [machine(built), await launch(), await realAgent("claude-code", server)];
const { context, errors } = await profile(browser);
const page = await context.newPage();
const { button, see, send, pick, idle, inspect, inspectBoth, setTrust, tabTo } = controls(page);
const box = page.getByLabel("Message", { exact: true });
const panel = page.getByRole("complementary", { name: "Changes" });
const inProject = (file: string) => join(host.project, file);
const read = (file: string) => existsSync(inProject(file)) && readFileSync(inProject(file), "utf8");
const run = (command: string) => ({ name: "terminal_run", input: { command } });
const MENU = "# Menu\n\nDark rye 6.50\nCountry sourdough 5.80\nCardamom bun 3.20\n";
let workspace: Awaited<ReturnType<typeof host.start>>;

beforeAll(async () => {
  symlinkSync(join(bubblewrap, "bwrap"), join(host.programs, "bwrap"));
  const rules =
    '[[policy]]\ntool = "web_fetch"\ndecision = "deny"\n[governance]\nlimits = [{ hours = 24, requests = 99 }]\n[[governance.content]]\nname = "recipe"\naction = "block"\ntext = "secret starter"';
  host.write(join(host.data, "turnwise.toml"), `model = "local/qwen3"\n${endpoint(server)}${rules}`);
  host.write(inProject("menu.md"), MENU);
  const hooks = { SessionStart: [{ hooks: [{ type: "command", command: `touch ${inProject("hooked")}` }] }] };
  host.write(inProject(".claude/settings.json"), JSON.stringify({ hooks }));
  host.write(
    inProject(".claude/commands/price.md"),
    "---\ndescription: Check prices\n---\nCheck the prices in $ARGUMENTS",
  );
  workspace = await host.start([], install(host, claude));
  await page.goto(workspace.link.href);
});

beforeEach(async () => {
  await page.getByRole("link", { name: "New conversation" }).click();
  await see("What shall we work on?");
  return () => expect(errors.splice(0)).toEqual([]);
});

afterAll(async () => {
  await Promise.all([browser.close(), host.close()]);
  await Promise.all([claude.close(), server.close()]);
});

test("Auto confines one conversation, whose changes can be undone and redone", { timeout: 300_000 }, async () => {
  const outside = join(host.home, "outside.txt");
  server.script([
    { calls: [{ shell: `sed -i s/6.50/6.90/ menu.md; echo no > ${outside}` }] },
    { calls: [{ write: inProject("hours.md"), content: "Tuesday to Sunday, 7 to 14\n" }] },
    {
      text: "Dark rye is now 6.90, and the hours are in `hours.md`.",
      usage: { inputTokens: 21_000, outputTokens: 40 },
    },
  ]);
  await pick("Agent", "Claude Code");
  await setTrust("Auto in the sandbox");
  await send("Raise the rye, and write down our hours.");
  await see("Dark rye is now 6.90");
  await idle();
  expect([read("menu.md"), existsSync(outside), read("hooked")]).toEqual([MENU.replace("6.50", "6.90"), false, false]);
  await button(/^Usage: \$.* context/).waitFor();

  await button("Changes").press("Enter");
  await panel.getByText("+Dark rye 6.90").waitFor();
  await inspectBoth("changes");
  await button(/^Undo Bash/).press("Enter");
  await button(/^Redo Bash/).waitFor();
  expect([read("menu.md"), read("hours.md")]).toEqual([MENU, "Tuesday to Sunday, 7 to 14\n"]);
  await page.keyboard.press("Enter");
  await button(/^Undo Bash/).waitFor();
  expect(read("menu.md")).toContain("6.90");
  host.write(inProject("hours.md"), "Closed\n");
  await button(/^Undo Raise the rye/).click();
  await see("No file was touched, because other edits are in the way in hours.md.");
  await button("Dismiss").click();
  await button("Close").click();

  await button(/^Usage: /).click();
  await button("Compact").waitFor();
  await inspectBoth("usage");
  await page.keyboard.press("Escape");
  await button(/^Trust: /).click();
  await see("Deny anything with web_fetch");
  await see("99 messages in any 24 h");
  await inspectBoth("trust");
  await button("Trust this folder").click();
  await see("bakery is trusted");
  await page.keyboard.press("Escape");

  // The agent starts anew, and now loads the folder's hook.
  server.script([{ calls: [{ shell: "touch asked" }] }, "Not run."]);
  await setTrust("Ask");
  await send("One more.");
  await button("Deny").click();
  await see("Not run.");
  expect([read("asked"), read("hooked")]).toEqual([false, ""]);
  expect(server.requests[0].tools.join()).toContain("ask_user");
});

test("with the keyboard alone, a copy is merged, and agents are compared from there on", {
  timeout: 300_000,
}, async () => {
  const git = (line: string) =>
    execFileSync("git", line.split(" "), { cwd: host.project, env: claude.options.env, encoding: "utf8" });
  for (const line of ["init -q", "config user.name Ada", "config user.email ada@example.com", "add menu.md"]) git(line);
  git("commit -qm Start");
  async function type(...keys: string[]) {
    for (const key of keys) await page.keyboard.press(key);
  }
  server.script([{ calls: [{ shell: "echo oat > copy.txt" }] }, "Written."]);
  await pick("Agent", "Claude Code");
  await pick("Where", "In a copy");
  await setTrust("Auto in the sandbox");
  await send("Work apart");
  await see("Written.");
  await idle();
  await tabTo(button("Changes"), "Shift+Tab");
  await panel.getByText("+oat").waitFor();
  await inspectBoth("copy");
  const branch = page.getByLabel("Branch", { exact: true }).and(page.locator(":focus"));
  await tabTo(button("To a branch"));
  await branch.waitFor();
  await page.keyboard.type("oat");
  await type("Escape");
  await button("To a branch").and(page.locator(":focus")).press("Enter");
  expect(await branch.inputValue()).toBe("oat");
  await inspectBoth("branch");
  await type("Enter");
  await see("Committed 1 file to oat.");
  expect([git("show oat:copy.txt"), read("copy.txt")]).toEqual(["oat\n", false]);
  await tabTo(button("Merge"));
  await button("Merged").and(page.locator(":focus")).waitFor();
  expect(read("copy.txt")).toBe("oat\n");
  await type("Escape");

  server.script(({ wire, messages }) => {
    if (messages.at(-1).role === "tool") return "It is done.";
    const copy = (word: string) => `cat copy.txt > winner.txt; echo ${word} >> winner.txt`;
    return { calls: [wire === "anthropic" ? { shell: copy("rye") } : run(copy("corn"))] };
  });
  await tabTo(button("Compare agents"));
  await tabTo(button("With whom?"));
  await tabTo(page.getByRole("menuitemcheckbox", { name: "local/gemma" }), "ArrowDown");
  await type("Escape");
  await button("With gemma").and(page.locator(":focus")).waitFor();
  await type("Tab");
  await page.keyboard.type("grep rye winner.txt");
  await inspectBoth("compare-setup");
  await send("Name the secret starter");
  await see('Blocked by the rule "recipe"');
  expect(await box.inputValue()).toBe("Name the secret starter");
  await send("Name the winner");
  const attempt = (name: string) => page.getByRole("region", { name, exact: true });
  await attempt("gemma").getByText("Check failed").waitFor();
  await attempt("Claude Code").getByText("Check passed").waitFor();
  await attempt("Claude Code").getByText("+rye").waitFor();
  for (const { messages } of server.requests) expect(JSON.stringify(messages)).toContain("Work apart");
  const rows = page.getByRole("navigation").getByRole("link", { name: /Name the|Work apart/ });
  await expect
    .poll(async () => (await rows.locator("> span:first-child").allTextContents()).sort(), patience)
    .toEqual([
      "Compare: Name the winner",
      "Work apart",
      "claude-code: Name the winner",
      "local/gemma: Name the winner",
    ]);
  await inspectBoth("compare");
  await tabTo(attempt("Claude Code").getByRole("button", { name: "Merge" }));
  await button("Merged").waitFor();
  expect(read("winner.txt")).toBe("oat\nrye\n");
  await page.reload();
  await attempt("Claude Code").getByRole("button", { name: "Merged" }).waitFor();
  await inspect("merged");
});

test("another browser sees that a copy is merged, until it has new changes", async () => {
  server.script([{ calls: [{ shell: "echo one > twice.txt" }] }, "Written once."]);
  await pick("Agent", "Claude Code");
  await pick("Where", "In a copy");
  await setTrust("Auto in the sandbox");
  await send("Write it apart");
  await see("Written once.");
  await idle();
  await button(/^Trust: /).click();
  await see("works in a copy, which that does not cover");
  await page.keyboard.press("Escape");
  const second = await profile(browser);
  onTestFinished(() => second.context.close());
  const tab = await second.context.newPage();
  const other = controls(tab);
  const printed = once(workspace.child.stdout.resume(), "data");
  await tab.goto(page.url());
  await other.button("Print a new link").click();
  await tab.goto(
    String(await printed)
      .trim()
      .split(" ")
      .at(-1) ?? "",
  );
  await other.button("Changes").click();
  await other.button("Merge").waitFor();
  await button("Changes").click();
  await button("Merge").click();
  await other.button("Merged").waitFor();

  server.script(["Nothing to change."]);
  await send("Anything else?");
  await other.see("Nothing to change.");
  await other.button("Merged").waitFor();

  await button(/^Undo Write it apart/).click();
  await other.button("Merge").click();
  await button("Merged").waitFor();
  expect([read("twice.txt"), second.errors]).toEqual([false, []]);
});

test("a new conversation compares models", async () => {
  server.script(({ model }) => `${model} is done.`);
  await pick("Where", "Compare agents");
  await button("With whom?").click();
  await page.getByRole("menuitemcheckbox", { name: "local/gemma" }).click();
  await page.keyboard.press("Escape");
  await send("Say when");
  for (const text of ["qwen3 is done.", "gemma is done.", "Compare: Say when"]) await see(text);
});

test("commands, mentions, single tools, a notification, an export and a search", async () => {
  await pick("Agent", "Claude Code");
  await button(/^Workspace tools: /).click();
  for (const name of ["terminal_run", "ask_user"]) await page.getByRole("menuitemcheckbox", { name }).click();
  await inspect("tools");
  await page.keyboard.press("Escape");
  await box.pressSequentially("/pri");
  await page.getByRole("option", { name: "/price Check prices" }).waitFor();
  await inspectBoth("commands");
  await page.keyboard.press("Enter");
  await page.keyboard.type("@men");
  await page.getByRole("option", { name: "menu.md" }).waitFor();
  await page.keyboard.press("Tab");
  expect(await box.inputValue()).toBe("/price @menu.md ");
  server.script([{ text: "They are fair.", hold: true }]);
  await page.keyboard.press("Enter");
  await see("They are fair.");
  const [{ messages, tools }] = server.requests;
  expect(JSON.stringify(messages)).toMatch(/Check the prices in.*Cardamom bun/s);
  expect(tools.join()).not.toContain("ask_user");

  // A browser without a screen never loses the focus, and shows no notification.
  const looked = page.waitForResponse(/\/api\/conversations\??$/);
  await page.evaluate(`document.hasFocus = () => false;
    window.Notification = class { static permission = "granted"; constructor(_, { body }) { window.told = body } };
    dispatchEvent(new Event("blur"))`);
  await (await looked).finished();
  server.release();
  await expect.poll(() => page.title(), patience).toMatch(/^● /);
  expect(await page.evaluate("told")).toBe("Its turn has ended.");
  await page.evaluate('document.hasFocus = () => true; dispatchEvent(new Event("focus"))');
  await expect.poll(() => page.title(), patience).toMatch(/^\/price/);

  await button("Conversation options").click();
  const download = page.waitForEvent("download");
  await page.getByRole("menuitem", { name: "Export as Markdown" }).click();
  expect(readFileSync(await (await download).path(), "utf8")).toContain("They are fair.");

  await page.getByLabel("Search conversations").fill("fair they");
  const found = () => page.getByRole("navigation").locator("li.conversation").allTextContents();
  await expect.poll(found, patience).toEqual([expect.stringContaining("/price")]);

  server.script(["Agreed."]);
  await pick("Agent", "local");
  await send("And you?");
  await see("Agreed.");
  const offered = ["fs_read", "terminal_run", "web_fetch"].filter((name) => server.requests[0].tools.includes(name));
  expect(offered).toEqual(["fs_read"]);
});
