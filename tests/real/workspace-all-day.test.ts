import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { scriptedServer } from "@turnwise/testing";
import type { Page } from "playwright-core";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { built, endpoint, machine } from "../workspace/support.ts";
import { realAgent } from "./support/agents.ts";
import { controls, install, launch, patience, profile } from "./support/workspace.ts";

const server = await scriptedServer([], { models: ["qwen3"] });
const [host, browser, claude] = [machine(built), await launch(), await realAgent("claude-code", server)];
const { context, errors } = await profile(browser);
const page = await context.newPage();
const { button, see, send, pick, idle, inspectBoth } = controls(page);
const box = page.getByLabel("Message", { exact: true });
// Only a subscription reports its limits, and a key would take its place.
const { ANTHROPIC_API_KEY: _key, ...agentEnv } = install(host, claude);
const env = { ...agentEnv, TURNWISE_TOKEN: "the-same-after-a-restart" };
let workspace: Awaited<ReturnType<typeof host.start>>;

beforeAll(async () => {
  const signIn = '[agents.claude-code]\nenv = { CLAUDE_CODE_OAUTH_TOKEN = "dummy-token" }\n';
  const limits = "[governance]\nlimits = [{ hours = 24, cost_usd = 12.5, tokens = 2000000 }]";
  host.write(join(host.data, "turnwise.toml"), `model = "claude-code"\n${endpoint(server)}${signIn}${limits}`);
  workspace = await host.start([], env);
  await page.goto(workspace.link.href);
});

beforeEach(async () => {
  await page.getByRole("link", { name: "New conversation" }).click();
  await see("What shall we work on?");
  await pick("Agent", "Claude Code");
  return () => expect(errors.splice(0)).toEqual([]);
});

afterAll(async () => {
  await Promise.all([browser.close(), host.close()]);
  await Promise.all([claude.close(), server.close()]);
});

async function exchange(message: string, answer: string) {
  server.script([answer]);
  await send(message);
  await see(answer);
  await idle();
}

test("a limit shows how much of it all conversations have used", async () => {
  for (const [text, used] of [
    ["Priced.", "100K"],
    ["Priced again.", "200K"],
  ]) {
    await page.getByRole("link", { name: "New conversation" }).click();
    await see("What shall we work on?");
    server.script([{ text, usage: { inputTokens: 99_990, outputTokens: 10 } }]);
    await send("Price the menu");
    await see(text);
    await idle();
    await button(/^Usage: /).click();
    await see(new RegExp(`^\\$[\\d.]+ of \\$12\\.50 · ${used} of 2M tokens`));
    await page.keyboard.press("Escape");
  }
  await button(/^Trust: /).click();
  await see("$12.50, 2,000,000 tokens in any 24 h");
  await page.keyboard.press("Escape");
});

test("a folder's hook runs from the turn after it is trusted, until it no longer is", async () => {
  const [settings, marker] = [join(host.project, ".claude/settings.json"), join(host.project, "hooked")];
  const hooks = { UserPromptSubmit: [{ hooks: [{ type: "command", command: `touch ${marker}` }] }] };
  host.write(settings, JSON.stringify({ hooks }));
  onTestFinished(() => rmSync(settings));
  async function hasRunAfter(click: string, standing: string) {
    await button(/^Trust: /).click();
    await button(click).click();
    await see(standing);
    await page.keyboard.press("Escape");
    rmSync(marker, { force: true });
    await exchange("Go on", `Answered after ${click}.`);
    return existsSync(marker);
  }
  await exchange("Look around", "Looked.");
  await see("To load them, click “Trust this folder”");
  await inspectBoth("untrusted");
  expect(existsSync(marker)).toBe(false);
  expect(await hasRunAfter("Trust this folder", "bakery is trusted")).toBe(true);
  expect(await hasRunAfter("Stop trusting", "bakery is not trusted")).toBe(false);
  expect(JSON.stringify(server.requests[0].messages)).toContain("Looked.");
});

test("a menu that closes leaves the keyboard in the message box, if it is there already", async () => {
  await button(/^Agent: /).click();
  // The menu's button gets the focus in a timer that starts as the menu goes.
  const moved = await box.evaluateHandle((field) => ({
    done: new Promise((resolve) =>
      new MutationObserver((_, observer) => {
        if (document.querySelector("[role=menu]")) return;
        observer.disconnect();
        field.focus();
        setTimeout(() => setTimeout(resolve, 100));
      }).observe(document.body, { childList: true, subtree: true }),
    ),
  }));
  await page.getByRole("menuitemradio", { name: "local" }).click();
  await moved.evaluate(({ done }) => done);
  expect(await page.evaluate(() => document.activeElement?.ariaLabel)).toBe("Message");

  await button(/^Agent: /).click();
  await page.getByRole("menu").press("Escape");
  await button(/^Agent: /)
    .and(page.locator(":focus"))
    .waitFor();
});

test("what says that the server is not answering goes once it is back", async () => {
  await exchange("Hello", "Hello there.");
  await workspace.stop();
  await send("Still there?");
  await button("Conversation options").click();
  await page.getByRole("menuitem", { name: "Export as Markdown" }).click();
  const toast = page.locator(".toast");
  await toast.getByText("Turnwise is not answering.").waitFor();
  workspace = await host.start(["--port", workspace.link.port], env);
  await toast.getByText("may not have gone through").waitFor();
  await inspectBoth("back");
  await toast.waitFor({ state: "detached" });
  await expect.poll(() => page.getByText("is not answering").count(), patience).toBe(0);

  server.script(["Yes."]);
  await page.locator(".composer").getByRole("button", { name: "Retry" }).click();
  await see(/^Yes\.$/);
});

test("a turn that fails on a subscription's limit can wait for the reset", async () => {
  const reset = String(Math.ceil(Date.now() / 1000) + 3 * 3600);
  const report = {
    status: "rejected",
    reset,
    "representative-claim": "five_hour",
    "5h-utilization": "1.0",
    "5h-reset": reset,
  };
  const headers = Object.fromEntries(
    Object.entries(report).map(([name, value]) => [`anthropic-ratelimit-unified-${name}`, value]),
  );
  server.script(() => ({ fault: { status: 429, headers } }));
  await send("Cost the new menu");
  await button("Go on when it resets").waitFor();
  await inspectBoth("spent");
  await button(/^Usage: .*100% of plan/).click();
  await see(/100% used · resets/);
  await see("All conversations");
  await inspectBoth("spent-usage");
  await page.keyboard.press("Escape");

  const asked = server.requests.length;
  await button("Go on when it resets").click();
  await see(/Claude Code has reached its usage limit.*goes on at/);
  await page
    .getByRole("navigation")
    .getByRole("img", { name: /^Waits until/ })
    .waitFor();
  expect([server.requests.length, await button(/^(Retry|Go on when it resets)$/).count()]).toEqual([asked, 0]);
  await inspectBoth("spent-waiting");
  await button("Cancel").click();
  await see("Stopped.");

  server.script(() => ({ fault: { status: 402, message: "Out of credit" } }));
  await pick("Agent", "local");
  await send("And you?");
  await button("Go on when it resets").click();
  await see("There is no known reset to wait for.");
  expect(await button("Go on when it resets").count()).toBe(0);
});

test("a tab tells of a turn only while the user is in no other tab of the workspace", async () => {
  await context.grantPermissions(["notifications"]);
  const other = await context.newPage();
  onTestFinished(() => other.close());
  await other.goto(`${workspace.link.origin}/tasks`);
  // A browser without a screen gives every tab the focus.
  const setFocus = (tab: Page, has: boolean) =>
    tab.evaluate(`document.hasFocus = () => ${has}; dispatchEvent(new Event("${has ? "focus" : "blur"}"))`);
  await other.evaluate(`window.told = [];
    window.Notification = class extends Notification { constructor(...args) { super(...args); told.push(this) } }`);
  const told = () => other.evaluate("told.map(({ title, body }) => [title, body])");
  /** The sidebar asks for the same list as often, so two rounds take four answers. */
  async function lookTwice() {
    for (const _ of [1, 2, 3, 4]) await (await other.waitForResponse(/\/api\/conversations(\?.*)?$/)).finished();
  }
  await other.getByRole("heading", { name: "Tasks", exact: true }).waitFor();
  await setFocus(other, false);
  await setFocus(page, true);
  await pick("Agent", "local");
  await exchange("Watched", "You saw this.");
  await lookTwice();
  expect([await told(), await other.title()]).toEqual([[], "Tasks · Turnwise"]);

  server.script([
    { text: "One moment.", calls: [{ name: "terminal_run", input: { command: "touch late" } }], hold: true },
  ]);
  await send("Unwatched");
  await see("One moment.");
  await setFocus(page, false);
  await lookTwice();
  server.release();
  await expect.poll(told, patience).toEqual([["Watched", "It is waiting for you."]]);
  await expect.poll(() => other.title(), patience).toBe("(1) Tasks · Turnwise");
  await other.evaluate('told[0].dispatchEvent(new Event("click"))');
  await controls(other).button("Allow once").waitFor();
});
