import { createSocket } from "node:dgram";
import { once } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { fakeModel, scriptedServer } from "@turnwise/testing";
import { TurnwiseError } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { built, endpoint, machine } from "../workspace/support.ts";
import { controls, launch, patience, profile } from "./support/workspace.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const server = await scriptedServer([], { models: ["qwen3", "gemma"] });
const [host, browser] = [machine(built), await launch()];
const { context, errors } = await profile(browser);
const page = await context.newPage();
const { button, see, send, pick, idle, inspect, inspectBoth, setTrust, switchTools } = controls(page);
const go = (name: string | RegExp) => page.getByRole("link", { name }).click();
let origin: string;

beforeAll(async () => {
  const team = '[[teams]]\nid = "crew"\nplanner = "local/qwen3"\nstrategy = "plan"';
  host.write(
    join(host.data, "turnwise.toml"),
    `model = "local/qwen3"\nmax_steps = 3\n${endpoint(server)}${team}\n[governance]\npii = "warn"`,
  );
  host.write(
    join(host.project, ".agents/skills/proofread/SKILL.md"),
    "---\nname: proofread\ndescription: Checks spelling\n---\nRead twice.",
  );
  const { link } = await host.start();
  origin = link.origin;
  await page.goto(link.href);
  await button("Agent: local").waitFor();
  expect(page.url()).toBe(`${origin}/`);
});

beforeEach(async () => {
  await page.setViewportSize({ width: 1280, height: 800 });
  await page.goto(origin);
  await button("Model: qwen3").waitFor();
  return () => expect(errors.splice(0)).toEqual([]);
});

afterAll(() => Promise.all([browser.close(), host.close(), server.close()]));

test("with nothing found, it offers the labelled tour; a browser without the link is told how to sign in", async () => {
  const bare = machine(built);
  try {
    const { link } = await bare.start();
    await page.goto(link.origin);
    await see("Sign in from your terminal");
    await page.goto(link.href);
    await see("Set ANTHROPIC_API_KEY");
    await see("No keyring");
    await inspect("nothing-found");
    await button("Take the offline tour").click();
    await button("Allow once").click();
    await see("replies are scripted. The tools");
    await page.frameLocator("iframe").getByText("You approved this file").waitFor();
    bare.write(join(bare.data, "tour", "tour.html"), "Changed on disk");
    await button("Reload").click();
    await page.frameLocator("iframe").getByText("Changed on disk").waitFor();
    await button("Close").click();
    expect(await page.locator("iframe").count()).toBe(0);
  } finally {
    await bare.close();
  }
});

test("the composer's choices reach the model, and a message can be edited in a branch", async () => {
  await button("Agent: local").click();
  await page.getByRole("menuitemradio", { name: /Anthropic.*ANTHROPIC_API_KEY/, disabled: true }).waitFor();
  await inspect("agents");
  await page.keyboard.press("Escape");
  await pick("Model", "gemma");
  await button("proofread").click();
  await page.getByLabel("Message", { exact: true }).evaluate((field, pixel) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([Uint8Array.fromBase64(pixel)], "crumb.png", { type: "image/png" }));
    field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
  }, PIXEL);
  await inspect("new");
  const answer =
    '## Crumb\n\nIt is <b>dense</b> ([notes](src/notes.md), [run](javascript:void(0)), [guide](http://localhost/guide)). Try:\n\n| Step | Hours |\n|---|---|\n| Bulk | 5 |\n\n```js\n// by weight\nconst water = Math.round(flour * 0.78, "g");\n```';
  server.script([{ reasoning: "The holes are small.", text: answer }, "No tools here.", "A fine crust."]);
  await send("Judge this crumb for ada@example.com");
  await see("It is <b>dense</b>");
  await idle();
  expect(server.requests[0]).toMatchObject({ model: "gemma", images: 1, tools: expect.arrayContaining(["fs_read"]) });
  expect(server.requests[0].instructions).not.toContain("proofread");
  expect(await page.getByRole("region", { name: "Transcript" }).getByRole("link").allTextContents()).toEqual(["guide"]);
  expect(await page.locator(".hljs-keyword").textContent()).toBe("const");
  await page.getByRole("img", { name: "Warning" }).waitFor();
  await button("Reasoning").click();
  await see("The holes are small.");
  await inspect("answer");

  await switchTools();
  await send("And now?");
  await see("No tools here.");
  expect(server.requests[1].tools).toEqual([]);

  await button("Edit").last().click();
  await page.getByLabel("Edited message").fill("And the crust?");
  await button("Send edit").click();
  await see("A fine crust.");
  expect(JSON.stringify(server.requests[2].messages)).not.toContain("And now?");
  await see("2 of 2");
  await expect.poll(() => button(/^Options for Judge this crumb/).count(), patience).toBe(1);
  await inspect("versions");
  await button("Previous version").click();
  await see("No tools here.");
  await see("1 of 2");
  await button("Next version").click();
  await see("A fine crust.");
});

test("requests are answered from anywhere, and the step limit offers to continue", async () => {
  const question = { question: "Which oven?", options: ["Deck", "Fan"] };
  const echo = { calls: [{ name: "terminal_run", input: { command: "echo $((6 * 7)) loaves" } }] };
  server.script([
    { calls: [{ name: "terminal_run", input: { command: "touch denied" } }] },
    { calls: [{ name: "ask_user", input: question }] },
    echo,
    "All baked.",
  ]);
  await send("Count the loaves");
  await page.getByRole("region", { name: "Approval" }).getByText("touch denied", { exact: true }).waitFor();
  await go("Tasks");
  await go("1 waiting");
  await page.getByLabel("Reason for denying").fill("Not that file");
  await inspect("inbox");
  await page.keyboard.press("Enter");
  await page.getByLabel("Deck").check();
  expect(server.requests[1].results[0].text).toContain("Not that file");
  expect(existsSync(join(host.project, "denied"))).toBe(false);
  await inspect("question");
  await button("Answer").click();
  await page.getByRole("navigation").getByRole("link", { name: "Count the loaves" }).click();
  await page.setViewportSize({ width: 390, height: 780 });
  await button("Always allow").waitFor();
  await inspect("phone");
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  await button("Always allow").click();
  await button("Continue").click();
  await see("All baked.");
  expect(server.requests[2].results[0].text).toContain("Deck");
  await button("Menu").click();
  await inspect("phone-menu");
  await go("Audit log");
  await page.setViewportSize({ width: 1280, height: 800 });
  await page.getByRole("row", { name: /touch denied.*Denied by user/ }).waitFor();
  await inspect("audit");
  await page.goBack();
  await button(/echo .* loaves/).click();
  await see("42 loaves");
  await inspect("calls");
});

test("a turn is steered and stopped, a failure names its remedy, and a conversation is renamed and deleted", async () => {
  mkdirSync(join(host.home, "mill"));
  await button(/^Project folder/).click();
  await page.getByLabel("Path of a folder").fill("~/mill");
  await inspect("folder");
  await button("Use").click();
  await button("Project folder: mill").waitFor();
  server.script([
    { text: "Grinding", hold: true },
    { text: "Finer, then", hold: true },
    { fault: { status: 401 } },
    "Ground.",
  ]);
  await send("Grind the rye");
  await see("Grinding");
  await page.getByRole("navigation").getByRole("img", { name: "Running" }).waitFor();
  await page.getByRole("heading", { name: "mill" }).waitFor();
  await send("Make it finer");
  await expect.poll(() => page.getByLabel("Message", { exact: true }).inputValue(), patience).toBe("");
  await page.reload();
  await see("Waiting for its next step");
  await inspect("steering");
  server.release();
  await see("Finer, then");
  expect(server.requests[1].prompt).toContain("Make it finer");
  await inspect("running");
  await button("Stop").click();
  await see("Stopped.");
  await send("Again");
  await see("Check its key in Settings");
  await inspect("failure");
  await button("Retry").click();
  await see("Ground.");

  await button(/^Options for/)
    .first()
    .click();
  await page.getByRole("menuitem", { name: "Rename" }).click();
  await page.getByLabel("Title").fill("Flour notes");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Flour notes" }).waitFor();
  await page.getByLabel("Search conversations").fill("flour grind");
  await expect.poll(() => button(/^Options for/).count(), patience).toBe(1);
  await button("Options for Flour notes").click();
  await page.getByRole("menuitem", { name: "Delete" }).click();
  await button("Delete").click();
  await see("Nothing matches.");
  await go("Settings");
  await see("turnwise.toml");
  await inspect("settings");
});

test("a preview has the files written beside it and storage of its own, and cannot go to the gateway", async () => {
  const write = (path: string, content: string) => ({ name: "fs_write", input: { path: `site/${path}`, content } });
  const html = '<!doctype html><link rel="stylesheet" href="a.css?v=1"><h1></h1><a href="more.html">More</a>';
  const script = 'localStorage.setItem("a", "é"); document.querySelector("h1").append(JSON.stringify(localStorage))';
  server.script([
    { calls: [write("index.html", `${html}<script src="./a.js"></script>`)] },
    { calls: [write("a.js", script), write("a.css", "h1 { color: rgb(1, 2, 3) }")] },
    "Written.",
  ]);
  await send("Make a site");
  const approvals = page.getByRole("region", { name: "Approval" });
  await button("Allow once").press("Enter");
  await expect.poll(() => approvals.count(), patience).toBe(2);
  // The second card slides under the pointer.
  await button("Allow once").first().dblclick();
  const written = () => ["a.js", "a.css"].filter((name) => existsSync(join(host.project, "site", name))).length;
  await expect.poll(async () => [written(), await approvals.count()], patience).toEqual([1, 1]);
  await button("Allow once").press("Enter");
  await see("Written.");
  await page.locator("textarea:focus").waitFor();
  const heading = page.frameLocator("iframe").getByText('{"a":"é"}');
  await expect.poll(() => heading.evaluate((each) => getComputedStyle(each).color), patience).toBe("rgb(1, 2, 3)");
  await page.frameLocator("iframe").getByText("More").click();
  const refusal = page.waitForEvent("console", (message) => /frame-src/.test(message.text()));
  await heading.evaluate(() => location.assign("/health"));
  await refusal;
});

test("a preview reaches no server through WebRTC, and a browser that cannot block it runs no script unasked", async () => {
  const listener = createSocket("udp4").bind(0, "127.0.0.1");
  await once(listener, "listening");
  onTestFinished(() => void listener.close());
  let packets = 0;
  listener.on("message", () => packets++);
  const call = `const peer = new RTCPeerConnection({ iceServers: [{ urls: "stun:127.0.0.1:${listener.address().port}" }] });
    peer.oniceconnectionstatechange = () => document.body.append(peer.iceConnectionState);
    document.body.append("Calling ");
    peer.createDataChannel("a");
    peer.setLocalDescription();`;
  const script = `<body><script>${call}</script>`;
  const content = `<h1>Phone</h1>${script}`;
  server.script([{ calls: [{ name: "fs_write", input: { path: "phone.html", content } }] }, "Written."]);
  await send("Make a phone");
  await button("Allow once").click();
  const preview = page.frameLocator("iframe");
  await preview.getByText("Calling failed").waitFor();
  expect(packets).toBe(0);

  // A frame within the page must not get round it either.
  host.write(join(host.project, "phone.html"), `${content}<iframe srcdoc='${script}'></iframe>`);
  // Without the header, this is a browser that does not know it.
  await page.route("**/preview", async (route) => {
    const response = await route.fetch();
    const { "connection-allowlist": _dropped, ...headers } = response.headers();
    await route.fulfill({ response, headers });
  });
  onTestFinished(() => page.unrouteAll());
  await button("Reload").click();
  await see("Scripts are off");
  await preview.getByText("Phone").waitFor();
  const shown = [preview, preview.frameLocator("iframe")].map((frame) => frame.locator("body").innerText());
  expect([(await Promise.all(shown)).join("").trim(), packets]).toEqual(["Phone", 0]);
  await inspect("scripts-off");
  await button("Run scripts").click();
  await expect.poll(() => packets, patience).toBeGreaterThan(0);
});

test("a pattern is remembered and revoked, and a read-only message changes nothing", async () => {
  const make = (name: string) => ({ calls: [{ name: "terminal_run", input: { command: `mkdir ${name}` } }] });
  server.script([
    make("rye"),
    make("oat"),
    { text: "Made both.", hold: true },
    make("spelt"),
    "Only looked.",
    make("corn"),
    "Asked.",
  ]);
  await send("Make bins");
  await button("Always allow mkdir *").waitFor();
  await inspect("suggestions");
  await button("Always allow mkdir *").click();
  await see("Made both.");

  await setTrust("Read only");
  await send("Look only");
  await see("Queued");
  server.release();
  await see("Only looked.");
  await page.reload();
  await button("Trust: Read only").waitFor();
  await setTrust("Ask");

  await button("Trust: Ask").click();
  await button("Revoke mkdir *").waitFor();
  await inspect("grants");
  await button("Revoke mkdir *").click();
  await see("Nothing is always allowed");
  await page.keyboard.press("Escape");
  await send("One more");
  await button("Deny").click();
  await see("Asked.");
  expect(["rye", "oat", "spelt", "corn"].filter((name) => existsSync(join(host.project, name)))).toEqual([
    "rye",
    "oat",
  ]);
});

test("another program's conversation shows its citations, and a team's plan and trail", async () => {
  const sources = [{ id: "a1b2c3d", title: "Recipes.pdf", location: "page 4" }];
  const other = new Orchestrator({
    providers: [fakeModel(["Rye takes five hours [a1b2c3d]."])],
    plugins: [{ name: "notes", sections: () => [{ name: "notes", text: "Five hours.", placement: "turn", sources }] }],
    store: sqliteStore(join(host.data, "conversations.db")),
  });
  await other.conversation({ id: "notes/rye:1", cwd: host.project }).send("How long does rye take?").text();
  await other.close();
  await page.goto(`${origin}/chat/fake/notes%2Frye%3A1`);
  await see(/Recipes.pdf.*page 4/);
  await page.locator("[aria-current]", { hasText: "How long does rye take?" }).waitFor();

  const tasks = [{ id: "a", role: "architect", task: "Lay out the schedule" }];
  server.script([JSON.stringify({ tasks }), "Mix at two.", "Start at two in the morning."]);
  await pick("Agent", "crew");
  await send("Plan the night");
  await see("Start at two in the morning.");
  await page.getByRole("list", { name: "Plan" }).getByRole("img", { name: "completed" }).waitFor();
  expect(await page.getByText("Mix at two.").count()).toBe(0);
  await button(/^delegate architect/).click();
  await see("Mix at two.");
  await inspect("team");
  await go("Tasks");
  await page.getByRole("row", { name: /Plan the night.*architect/ }).waitFor();
  await inspect("tasks");
});

test("a turn that waits for its quota says until when, and can be cancelled", async () => {
  function spent(): never {
    throw new TurnwiseError({ code: "quota-exceeded", problem: "Spent.", remedy: "Wait.", retryAfterMs: 3_600_000 });
  }
  const other = new Orchestrator({
    providers: [fakeModel(spent, { id: "plan" })],
    store: sqliteStore(join(host.data, "conversations.db")),
  });
  other.conversation({ id: "spent", cwd: host.project }).send("Cost the new menu", { waitForQuota: true });
  await expect.poll(() => other.tasks.waiting(), patience).toHaveLength(1);
  await other.close();
  await page.goto(`${origin}/chat/plan/spent`);
  await see(/plan has reached its usage limit.*goes on at/);
  await inspectBoth("quota");
  await button("Cancel").click();
  await see("Stopped.");
});

test("a turn that waits for its time can be cancelled, and a conversation's budget is shown and holds", async () => {
  const other = new Orchestrator({
    providers: [fakeModel([], { id: "local" })],
    store: sqliteStore(join(host.data, "conversations.db")),
  });
  const chat = other.conversation({ id: "nightly", cwd: host.project, budget: { tokens: 20 } });
  chat.send("Nightly report", { model: "local/qwen3", at: new Date(Date.now() + 3_600_000) });
  await expect.poll(async () => (await chat.events()).map(({ type }) => type), patience).toContain("turn.queued");
  await other.close();
  await page.goto(`${origin}/chat/local/nightly`);
  await see("It starts at");
  await inspect("waiting");

  server.script([{ text: "Meanwhile.", hold: true }, "Too much."]);
  await send("Now this");
  await see("Meanwhile.");
  await button("Changes").press("Enter");
  await page.getByRole("complementary", { name: "Changes" }).press("Escape");
  await button("Close").waitFor({ state: "detached" });
  server.release();
  await idle();
  expect(await page.getByText("Stopped.").count()).toBe(0);
  await button("Cancel").click();
  await see("Stopped.");

  await send("And more");
  await see("To go on, start a new conversation.");
  await button(/^Usage: /).click();
  await see(/^\d+ of 20 tokens$/);
  await page.keyboard.press("Escape");
  await button(/^Trust: /).click();
  await see("20 tokens in this conversation");
});

test("a long conversation of uneven rows opens at its end, and follows it until the user scrolls up", async () => {
  const messages = Array.from({ length: 5000 }, (_, index): Message => {
    const text = `Answer ${index}:\n\n${"- one\n".repeat(1 + (index % 37))}\n\`\`\`js\nconst answer = ${index};\n\`\`\``;
    if (index % 2 === 1) return { role: "assistant", text, calls: [] };
    return { role: "user", parts: [{ type: "text", text: `Question ${index}` }] };
  });
  const other = new Orchestrator({ providers: [], store: sqliteStore(join(host.data, "conversations.db")) });
  await other.conversations.import({ messages }, { id: "long", cwd: host.project });
  await other.close();
  const transcript = page.getByRole("region", { name: "Transcript" });
  /** How far it is from the end, once rows are no longer being measured. */
  const settledGap = () =>
    transcript.evaluate(async (element) => {
      for (let [still, last] = [0, ""]; still < 20; ) {
        await new Promise(requestAnimationFrame);
        const now = `${element.scrollTop} ${element.scrollHeight}`;
        [still, last] = [now === last ? still + 1 : 0, now];
      }
      return element.scrollHeight - element.scrollTop - element.clientHeight;
    });
  await page.setViewportSize({ width: 1280, height: 720 });
  await page.goto(`${origin}/chat/local/long`);
  await see("Answer 4999:");
  expect(await settledGap()).toBeLessThan(2);

  await transcript.evaluate((element) => element.scrollTo(0, 0));
  await see("Question 0");
  server.script([{ text: "Still at work.", hold: true }]);
  await pick("Agent", "local");
  await send("Go on");
  await see("Still at work.");
  expect(await settledGap()).toBeLessThan(2);
  await transcript.hover();
  await page.mouse.wheel(0, -300);
  await button("Go to the end").waitFor();
  server.release();
  await idle();
  expect(await settledGap()).toBeGreaterThan(200);
});
