import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { scriptedServer } from "@turnwise/testing";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { built, endpoint, machine } from "../workspace/support.ts";
import { realAgent } from "./support/agents.ts";
import { controls, install, launch, patience, profile } from "./support/workspace.ts";

const server = await scriptedServer([], { models: ["qwen3", "gemma"] });
const [host, browser, claude] = [machine(built), await launch(), await realAgent("claude-code", server)];
const { context, errors } = await profile(browser);
const page = await context.newPage();
const { button, see, send, pick, idle, inspect, switchTools, tabTo } = controls(page);
const box = page.getByLabel("Message", { exact: true });
const go = (name: string | RegExp) => page.getByRole("link", { name }).click();
const logTo = (file: string, word: string) => ({ shell: `echo ${word} >> ${file}` });
const read = (file: string) => readFileSync(join(host.project, file), "utf8");
const rows = (title: string) => button(`Options for ${title}`).count();
let origin: string;

/** The server gets the next such request, and the page no reply. */
function loseReply(path: string) {
  return page.route(`**${path}`, (route) => route.fetch().then(() => route.abort()), { times: 1 });
}

beforeAll(async () => {
  const rule = '[[governance.content]]\nname = "recipe"\naction = "block"\ntext = "secret starter"';
  host.write(join(host.data, "turnwise.toml"), `model = "claude-code"\n${endpoint(server)}${rule}`);
  const { link } = await host.start([], install(host, claude));
  origin = link.origin;
  await page.goto(link.href);
  await button("Agent: Claude Code").waitFor();
});

beforeEach(async () => {
  await page.setViewportSize({ width: 1280, height: 800 });
  await go("New conversation");
  await see("What shall we work on?");
  return () => expect(errors.splice(0)).toEqual([]);
});

afterAll(async () => {
  await Promise.all([browser.close(), host.close()]);
  await Promise.all([claude.close(), server.close()]);
});

test("an action happens once, and to what was on screen", async () => {
  server.script([
    { calls: [logTo("once.log", "first"), logTo("once.log", "second")] },
    { fault: { status: 401 } },
    { text: "Both logged.", hold: true },
    "Corrected.",
    { text: "Once more.", hold: true },
    "Edited.",
  ]);
  await loseReply("/session/prompt");
  await send("Log twice");
  await see("Turnwise is not answering.");
  await button("Retry").click();
  await button("Allow once").first().dblclick();
  await expect
    .poll(() => page.getByRole("region", { name: "Approval" }).allTextContents(), patience)
    .toEqual([expect.stringContaining("second")]);
  await send("Yes, go on");
  await see("Answer the card above first. Your message stays here.");
  expect([read("once.log"), await rows("Log twice"), await box.inputValue()]).toEqual(["first\n", 1, "Yes, go on"]);
  await box.fill("");

  // Another tab's Allow arrives just before this Deny.
  const allowFirst = async (route) => {
    await route.fetch({ postData: { ...route.request().postDataJSON(), decision: "allow" } });
    await expect.poll(() => read("once.log"), patience).toContain("second");
    await route.continue();
  };
  await page.route("**/api/chat/permission", allowFirst, { times: 1 });
  await button("Deny").click();
  await see("Already allowed.");
  await button("Dismiss").click();

  await button("Retry").dblclick();
  await see("Both logged.");
  expect(server.requests.at(-1)?.messages.filter(({ role }) => role === "tool")).toHaveLength(2);
  await loseReply("/session/steer");
  await send("Use capitals");
  await page.getByRole("alert").getByRole("button", { name: "Retry" }).click();
  await expect.poll(() => box.inputValue(), patience).toBe("");
  await see("Use capitals");
  server.release();
  await see("Corrected.");
  await idle();
  expect(await page.getByText("Use capitals").count()).toBe(1);

  await button("Regenerate").dblclick();
  await see("Once more.");
  await see("2 of 2");
  expect(server.requests.at(-1)?.prompt).toMatch(/Log twice.*Use capitals/s);
  await button("Edit").click();
  await page.getByLabel("Edited message").fill("  ");
  expect(await button("Send edit").isDisabled()).toBe(true);
  await page.getByLabel("Edited message").fill("Log the secret starter");
  await page.keyboard.press("Enter");
  await see('Blocked by the rule "recipe"');
  await page.getByLabel("Edited message").fill("Log nothing");
  await page.keyboard.press("Enter");
  await see("Edited.");
  await see("3 of 3");
  await button("Previous version").click();
  await see("Stopped.");
  expect([read("once.log"), server.requests.length, await rows("Log twice")]).toEqual(["first\nsecond\n", 6, 1]);
});

test("nothing typed, chosen or attached is lost", async () => {
  const [mill, moved] = [join(host.home, "mill"), join(host.home, "old-mill")];
  host.write(join(mill, "readme"), "");
  await button(/^Project folder/).click();
  await page.getByLabel("Path of a folder").fill(mill);
  await page.keyboard.press("Enter");
  await button("Project folder: mill").waitFor();
  await pick("Model", "Haiku");
  await switchTools();
  await context.setOffline(true);
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "order.txt", mimeType: "text/plain", buffer: Buffer.from("Nine loaves") });
  await button("Remove order.txt").waitFor();
  await context.setOffline(false);
  await page.reload();
  await send("Use the secret starter");
  await see('Blocked by the rule "recipe"');
  await inspect("blocked");
  expect(await rows("Untitled")).toBe(0);

  const tab = await context.newPage();
  const other = controls(tab);
  await tab.goto(origin);
  await other.button("Model: Haiku").waitFor();
  expect(await tab.getByLabel("Message", { exact: true }).inputValue()).toBe("Use the secret starter");
  server.script(["Ordered.", "Moved."]);
  await other.send("Fill the order");
  await other.see("Ordered.");
  expect(server.requests[0]).toMatchObject({
    model: expect.stringContaining("haiku"),
    tools: expect.not.arrayContaining([expect.stringContaining("ask_user")]),
    prompt: expect.stringContaining("Nine loaves"),
  });
  await tab.getByRole("main").getByTitle(mill).waitFor();

  renameSync(mill, moved);
  await other.see("The folder is gone");
  await other.inspect("folder-gone");
  await other.button("Choose another folder").click();
  await tab.getByLabel("Path of a folder").fill(moved);
  await tab.keyboard.press("Enter");
  await tab.getByRole("main").getByTitle(moved, { exact: true }).waitFor();
  await other.send("Go on here");
  await other.see("Moved.");
  await tab.getByLabel("Message", { exact: true }).fill("One more thing");

  await page.bringToFront();
  // The row moves to its new folder's group, which would close its menu.
  await page.getByTitle(moved, { exact: true }).first().waitFor();
  await button("Options for Fill the order").click();
  await page.getByRole("menuitem", { name: "Rename" }).click();
  await page.route("**/versions", (route) => route.abort(), { times: 1 });
  await page.getByLabel("Title").fill("Orders");
  await page.keyboard.press("Enter");
  await button("Retry").click();
  await tab.getByRole("heading", { name: "Orders" }).waitFor();
  await button("Options for Orders").click();
  await page.getByRole("menuitem", { name: "Delete" }).click();
  await button("Delete").dblclick();
  await page.locator("textarea:focus").waitFor();
  await other.see("This conversation is gone");
  await other.button("Take this message to a new conversation").click();
  await expect.poll(() => box.inputValue(), patience).toBe("One more thing");
  await tab.close();
  await box.fill("");
});

test("a file is downloaded as its turn left it, and a preview shows the page as it is", async () => {
  const html =
    '<link rel="stylesheet" href="old.css"><img src="none.png"><h1></h1><script type="module" src="app.js"></script>';
  host.write(join(host.project, "old.css"), "h1 { color: rgb(1, 2, 3) }");
  host.write(
    join(host.project, "app.js"),
    'import { word } from "./lib/word.js"; document.querySelector("h1").append(word);',
  );
  host.write(join(host.project, "lib/word.js"), 'export const word = confirm("Rye?") ? "Rye" : "Oat";');
  const edit = { calls: [{ shell: "echo '<p>Added' >> menu.html" }] };
  server.script([{ calls: [{ write: join(host.project, "menu.html"), content: html }] }, "Written.", edit, "Changed."]);
  page.on("dialog", (dialog) => dialog.accept());
  await send("Make a menu");
  await button("Allow once").click();
  await see("Written.");
  const preview = page.frameLocator("iframe");
  await expect
    .poll(() => preview.getByText("Rye").evaluate((each) => getComputedStyle(each).color), patience)
    .toBe("rgb(1, 2, 3)");
  await see("none.png");
  await inspect("preview-problems");
  await idle();
  await send("Add to it");
  await button("Allow once").click();
  await preview.getByText("Added").waitFor();
  await idle();
  const [download] = await Promise.all([page.waitForEvent("download"), button("Download menu.html").first().click()]);
  expect(readFileSync(await download.path(), "utf8")).toBe(html);

  // With the keyboard alone, on a phone, where the preview takes the conversation's place.
  await button("Close").press("Escape");
  await page.setViewportSize({ width: 390, height: 780 });
  await tabTo(button("Preview menu.html"));
  // The browser drops keys while the page's question is open, and "Rye" is its answer.
  await preview.getByText("Rye").waitFor();
  await Promise.all([page.waitForEvent("dialog"), tabTo(button("Reload"))]);
  await preview.getByText("Rye").waitFor();
  await preview.getByText("Added").waitFor();
  await page.keyboard.press("Escape");
  await page.getByRole("main").locator(":scope:focus-within").waitFor();
});

test("a result that a rule withholds is said in plain words, and is under Denied", async () => {
  host.write(join(host.project, "recipe.txt"), "Our secret starter");
  server.script([{ calls: [{ read: join(host.project, "recipe.txt") }] }, "Unread."]);
  await send("Read the recipe");
  await see('Blocked by the rule "recipe"');
  await button(/recipe\.txt output withheld/).waitFor();
  await go("Audit log");
  await page.getByRole("radio", { name: "Denied" }).click();
  await page
    .getByRole("row", { name: /menu\.html/ })
    .first()
    .waitFor({ state: "detached" });
  await page.getByRole("row", { name: /recipe\.txt.*output withheld/ }).waitFor();
  await inspect("withheld");
});

test("each provider can be picked as soon as it has answered", async () => {
  await page.route("**/api/acp/agents?wait=false", async (route) => {
    const { agents } = await (await route.fetch()).json();
    const silent = (agent) => ({ ...agent, available: false, pending: true, models: [] });
    await route.fulfill({ json: { agents: agents.map((each) => (each.kind === "agent" ? silent(each) : each)) } });
  });
  await page.reload();
  await pick("Agent", "local");
  await button("Agent: local").click();
  await page.getByRole("menuitemradio", { name: "Claude Code Checking…", disabled: true }).waitFor();
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await page.getByRole("menuitemradio", { name: "Claude Code", exact: true }).click();
});

test("a list that fails to load says so, and the keyboard and a phone reach everything", async () => {
  const lists = /\/api\/(requests|conversations|acp\/agents)(\?|$)/;
  await page.route(lists, (route) => route.fulfill({ status: 500 }));
  await page.goto(`${origin}/inbox`);
  await see("Conversations did not load.");
  await see("Approvals did not load.");
  expect(await page.getByText("Nothing is waiting for you").count()).toBe(0);
  await inspect("failed-lists");
  await go("Settings");
  await see("Agents and models did not load.");
  await page.unroute(lists);
  await page.getByRole("main").getByRole("button", { name: "Retry" }).click();
  await see("2 models");

  server.script([{ calls: [logTo("never.log", "never")] }]);
  await go("New conversation");
  await send("Ask and stop");
  await button("Allow once").waitFor();
  for (const [width, height] of [
    [390, 780],
    [667, 320],
  ]) {
    await page.setViewportSize({ width, height });
    await page.getByRole("region", { name: "Approval" }).getByText(host.project).waitFor();
    await inspect(`approval-${width}`);
  }
  await button("Menu").click();
  await inspect("menu-667");
  expect((await page.getByRole("dialog").locator(".sidebar-list").boundingBox())?.height).toBeGreaterThan(80);
  await page.keyboard.press("Escape");
  await page.setViewportSize({ width: 1280, height: 800 });
  await box.press("Escape");
  await see("Stopped.");
  await box.press("ArrowUp");
  expect(await box.inputValue()).toBe("Ask and stop");

  await page.getByLabel("Search conversations").focus();
  for (const key of ["Tab", "Tab", "Home", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await page.getByRole("row", { name: /never\.log.*Ask and stop.*Claude Code.*Not answered/ }).waitFor();
  await inspect("audit-rows");
});
