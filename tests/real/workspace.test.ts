import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { built, endpoint, machine } from "../workspace/support.ts";
import { realAgent } from "./support/agents.ts";
import { controls, install, launch, patience, profile } from "./support/workspace.ts";

const PAGE = `<!doctype html>
<title>Rye & Co.</title>
<style>
  body { margin: 0; padding: 56px 44px; background: #faf5ec; color: #3b2a1a; font: 17px/1.6 Georgia, serif }
  h1 { margin: 0; font-size: 46px; font-weight: 400 }
  li { display: flex; justify-content: space-between; padding: 14px 0; border-top: 1px solid #e2d5bf }
  ul { margin: 36px 0; padding: 0 }
</style>
<h1>Rye &amp; Co.</h1>
<p>Slow bread, out of the oven at seven.</p>
<ul><li>Dark rye <b>6.50</b><li>Country sourdough <b>5.80</b><li>Cardamom bun <b>3.20</b></ul>
<p id="hours"></p>
<script>hours.textContent = "Open Tuesday to Sunday, until two."</script>
`;

test("one conversation goes from a model to Claude Code to Codex", { timeout: 400_000 }, async () => {
  const server = await scriptedServer([], { models: ["qwen3"] });
  const [claude, codex, browser] = await Promise.all([
    realAgent("claude-code", server),
    realAgent("codex", server),
    launch(),
  ]);
  const host = machine(built);
  onTestFinished(async () => {
    await Promise.all([browser.close(), host.close()]);
    await Promise.all([claude.close(), codex.close(), server.close()]);
  });
  host.write(join(host.data, "turnwise.toml"), `model = "local/qwen3"\n${endpoint(server)}`);
  const agentEnv = install(host, claude, codex);
  const workspace = await host.start([], agentEnv);
  const { context, errors } = await profile(browser);
  const page = await context.newPage();
  const { button, see, send, pick, idle, inspect } = controls(page);

  await page.goto(workspace.link.href);
  server.script(["One page: the **name**, three breads with prices, and opening hours."]);
  await send("Plan a landing page for my bakery, Rye & Co.");
  await see("three breads with prices");
  expect(page.url()).toMatch(/\/chat\/local\/[\w-]+$/);
  await idle();

  const file = join(host.project, "index.html");
  server.script([
    { calls: [{ write: file, content: PAGE }], usage: { inputTokens: 4200, outputTokens: 380 } },
    {
      text: "I wrote `index.html` from that plan, with no dependencies.",
      hold: true,
      usage: { inputTokens: 4700, outputTokens: 40 },
    },
  ]);
  await pick("Agent", "Claude Code");
  await send("Build it.");
  const approval = page.getByRole("region", { name: "Approval" });
  await approval.getByText("+<h1>Rye &amp; Co.</h1>").waitFor();
  expect(existsSync(file)).toBe(false);
  expect(server.requests[0].wire).toBe("anthropic");
  expect(JSON.stringify(server.requests[0].messages)).toContain("three breads with prices");
  await inspect("approval");
  await button("Allow once").click();
  await see("with no dependencies");
  expect(readFileSync(file, "utf8")).toBe(PAGE);

  await page.reload();
  await button("Stop").waitFor();
  await see("with no dependencies");
  server.release();
  await idle();
  expect(await page.getByText("with no dependencies").count()).toBe(1);

  await page.frameLocator("iframe").getByText("Open Tuesday to Sunday").waitFor();
  const reach = await page.frames()[1].evaluate(async (origin) => {
    const tries = [
      () => fetch(`${origin}/health`, { mode: "no-cors" }),
      () => document.cookie,
      () => parent.document.title,
    ];
    return (await Promise.allSettled(tries.map(async (each) => each()))).map(({ status }) => status);
  }, workspace.link.origin);
  expect(reach).toEqual(["rejected", "rejected", "rejected"]);

  // Codex would run this repository's filter, so it asks first.
  for (const args of ["init -q", "config filter.own.clean cat"]) {
    execFileSync("git", args.split(" "), { cwd: host.project, env: codex.options.env });
  }
  server.script([
    {
      text: 'It matches the plan. One fix, for phones:\n\n```html\n<meta name="viewport" content="width=device-width">\n```',
      usage: { inputTokens: 5100, outputTokens: 60 },
    },
  ]);
  await pick("Agent", "Codex");
  await send("Review that page.");
  await approval.getByText(/Trust .*bakery, so that Codex loads and runs/).waitFor();
  await inspect("trust");
  await button("Trust in this conversation").click();
  await see("It matches the plan");
  await see("Claude Code handed over to Codex");
  await idle();
  expect(server.requests[0].wire).toBe("responses");
  expect(JSON.stringify(server.requests[0].messages)).toMatch(/three breads with prices.*with no dependencies/s);
  await button("Changes").click();
  await page.getByRole("complementary", { name: "Changes" }).getByText("+<h1>Rye &amp; Co.</h1>").waitFor();
  await page.setViewportSize({ width: 1440, height: 930 });
  await inspect("handover");
  await button("Changes").click();

  server.script(["Nothing else."]);
  await pick("Effort", "high");
  await pick("Mode", "plan");
  await send("Look harder.");
  await see("Nothing else.");
  await idle();
  expect(server.requests[0].raw.body.reasoning.effort).toBe("high");

  await button("Copy link").click();
  await button("Copied").waitFor();
  const link = await page.evaluate(() => navigator.clipboard.readText());
  expect(link).toMatch(/\/chat\/codex\/[\w-]+$/);
  const tab = await context.newPage();
  await tab.goto(link);
  for (const text of ["three breads with prices", "with no dependencies", "It matches the plan"])
    await controls(tab).see(text);
  for (const name of ["Agent: Codex", "Effort: high", "Mode: plan"]) await controls(tab).button(name).waitFor();

  const headers = {
    "x-codex-primary-used-percent": "100",
    "x-codex-primary-window-minutes": "300",
    "x-codex-primary-reset-at": `${Math.round(Date.now() / 1000) + 3600}`,
  };
  server.script([{ fault: { status: 429, headers, body: { error: { type: "usage_limit_reached" } } } }]);
  await send("And again.");
  await button(/^Usage: .*100% of plan/).click();
  await see("Subscription · 5 hours");
  expect(await workspace.stop()).toMatchObject({ code: 0 });

  // With another store, the session is only Codex's own, as if it had been made in a terminal.
  host.write(join(host.data, "turnwise.toml"), '[governance]\npii = "warn"');
  const second = await host.start(["--store", join(host.data, "other.db")], agentEnv);
  await tab.goto(second.link.href);
  await controls(tab).button("Codex").click();
  await tab.getByRole("navigation").locator('a[href^="/chat/codex/"]').click();
  await controls(tab).see("It matches the plan");
  await expect.poll(() => tab.getByRole("button", { name: /^Options for/ }).count(), patience).toBe(1);
  server.script([{ calls: [{ shell: "echo ada@example.com" }] }, "That is her address."]);
  await controls(tab).send("Who owns it?");
  await controls(tab).button("Trust in this conversation").click();
  await controls(tab).see("Codex reads the results of its own tools unchecked.");
  await controls(tab).see('The rule "email" found 1 match in a tool\'s result.');
  await controls(tab).see("That is her address.");
  await controls(tab).inspect("warned");
  await tab.getByRole("button", { name: /^Options for/ }).click();
  await tab.getByRole("menuitem", { name: "Delete" }).click();
  await controls(tab).button("Delete").click();
  await controls(tab).see("A session of Codex may still hold its text");
  await tab.evaluate(
    "for (const key of Object.keys(localStorage)) if (!/token/.test(key)) localStorage.removeItem(key)",
  );
  await tab.reload();
  await controls(tab).button("Codex").click();
  await controls(tab).see("None to open.");
  expect(errors).toEqual([]);
});
