import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { scriptedServer } from "@turnwise/testing";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { built, endpoint, machine } from "../workspace/support.ts";
import { realAgent } from "./support/agents.ts";
import { bubblewrap } from "./support/sandbox.ts";
import { controls, launch, patience, profile } from "./support/workspace.ts";

const server = await scriptedServer([], { models: ["qwen3", "gemma"] });
const [host, browser, claude] = [machine(built), await launch(), await realAgent("claude-code", server)];
const { context, errors } = await profile(browser);
const page = await context.newPage();
const { button, see, send, pick, idle, inspect, setTrust } = controls(page);
const box = page.getByLabel("Message", { exact: true });
const panel = page.getByRole("complementary", { name: "Changes" });
const inProject = (file: string) => join(host.project, file);
const read = (file: string) => existsSync(inProject(file)) && readFileSync(inProject(file), "utf8");
const run = (command: string) => ({ name: "terminal_run", input: { command } });
const { SCREENSHOTS } = process.env;
const MENU = "# Menu\n\nDark rye 6.50\nCountry sourdough 5.80\nCardamom bun 3.20\n";

/** What is on screen, on a desktop and then on a phone. */
async function inspectBoth(name: string) {
  await inspect(name);
  if (!SCREENSHOTS) return;
  await page.setViewportSize({ width: 390, height: 780 });
  await inspect(`${name}-phone`);
  await page.setViewportSize({ width: 1440, height: 900 });
}

beforeAll(async () => {
  symlinkSync(claude.options.command, join(host.programs, "claude"));
  symlinkSync(join(bubblewrap, "bwrap"), join(host.programs, "bwrap"));
  const rules =
    '[[policy]]\ntool = "web_fetch"\ndecision = "deny"\n[governance]\nlimits = [{ hours = 24, requests = 99 }]';
  host.write(join(host.data, "turnwise.toml"), `model = "local/qwen3"\n${endpoint(server)}${rules}`);
  host.write(inProject("menu.md"), MENU);
  const hooks = { SessionStart: [{ hooks: [{ type: "command", command: `touch ${inProject("hooked")}` }] }] };
  host.write(inProject(".claude/settings.json"), JSON.stringify({ hooks }));
  host.write(
    inProject(".claude/commands/price.md"),
    "---\ndescription: Check prices\n---\nCheck the prices in $ARGUMENTS",
  );
  const { PATH: _path, HOME: _home, ...agentEnv } = claude.options.env;
  await page.goto((await host.start([], agentEnv)).link.href);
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

  // Outside the sandbox the agent starts anew, and now loads the folder's hook.
  server.script([{ calls: [{ shell: "touch asked" }] }, "Not run."]);
  await setTrust("Ask");
  await send("One more.");
  await button("Deny").click();
  await see("Not run.");
  expect([read("asked"), read("hooked")]).toEqual([false, ""]);
});

test("a copy is merged, and agents are compared with their checks", async () => {
  server.script([{ calls: [run("echo oat > copy.txt")] }, "Written."]);
  await pick("Agent", "local");
  await pick("Where", "In a copy");
  await send("Work apart");
  await button("Allow once").click();
  await see("Written.");
  await idle();
  await button("Changes").click();
  await panel.getByText("+oat").waitFor();
  expect(read("copy.txt")).toBe(false);
  await inspect("copy");
  await button("Merge").click();
  await expect.poll(() => read("copy.txt"), patience).toBe("oat\n");

  await page.getByRole("link", { name: "New conversation" }).click();
  const reply = ({ model, messages }) =>
    messages.at(-1).role === "tool" ? `${model} is done.` : { calls: [run(`echo ${model} > winner.txt`)] };
  server.script(reply);
  await pick("Model", "qwen3");
  await pick("Where", "Compare agents");
  await button("With whom?").click();
  await page.getByRole("menuitemcheckbox", { name: "local/gemma" }).click();
  await page.keyboard.press("Escape");
  await page.getByLabel("Check", { exact: true }).fill("grep gemma winner.txt");
  await setTrust("Auto in the sandbox");
  await inspectBoth("compare-setup");
  await send("Name the winner");
  const attempt = (name: string) => page.getByRole("region", { name, exact: true });
  await attempt("qwen3").getByText("Check failed").waitFor();
  await attempt("gemma").getByText("Check passed").waitFor();
  await attempt("gemma").getByText("+gemma").waitFor();
  await inspectBoth("compare");
  await attempt("gemma").getByRole("button", { name: "Merge" }).click();
  await expect.poll(() => read("winner.txt"), patience).toBe("gemma\n");
});

test("commands, mentions, single tools, a notification and an export", async () => {
  await button(/^Workspace tools: /).click();
  await page.getByRole("menuitemcheckbox", { name: "terminal_run" }).click();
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
  expect(["fs_read", "terminal_run", "web_fetch"].filter((name) => tools.includes(name))).toEqual(["fs_read"]);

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
});
