import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { scriptedServer } from "@turnwise/testing";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "turnwise-browser-"));
const patience = { timeout: 60_000 };
const words = Array.from({ length: 150 }, (_, index) => `word${index} `);
const wholeAnswer = words.join("").trim();
let model: Awaited<ReturnType<typeof scriptedServer>>;
let browser: Browser;
let server: ChildProcess;
let address: URL;

async function startServer() {
  const env = {
    BASE_URL: model.baseURL,
    API_KEY: "dummy",
    MODEL: "m1",
    TOKEN: "test",
    DATABASE: join(folder, "chats.db"),
    PORT: address?.port ?? "0",
  };
  server = spawn(process.execPath, ["--conditions=@turnwise/source", inRepository("examples/react-chat/server.ts")], {
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const [line] = await once(server.stdout, "data");
  address = new URL(String(line));
}

async function killServer() {
  server.kill("SIGKILL");
  await once(server, "exit");
}

beforeAll(async () => {
  model = await scriptedServer([]);
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
  [browser] = await Promise.all([
    chromium.launch({ executablePath: inRepository(".toolchain/chromium/chromium"), args }),
    startServer(),
  ]);
});

afterAll(async () => {
  await Promise.all([browser?.close(), server && killServer(), model?.close()]);
  rmSync(folder, { recursive: true, force: true });
});

async function openTab(chat) {
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  page.setDefaultTimeout(patience.timeout);
  onTestFinished(() => page.close().then(() => expect(errors).toEqual([])));
  await page.goto(`${address}&chat=${chat}`);
  const texts = (selector) => page.locator(selector).allTextContents();
  return {
    page,
    texts,
    click: (name) => page.getByRole("button", { name }).click(),
    async send(text) {
      await page.getByLabel("Message").fill(text);
      await page.keyboard.press("Enter");
    },
    shows: (expected) => expect.poll(() => texts("[data-part=message]"), patience).toEqual(expected),
    ended: (status = "completed") => page.locator(`[data-part=turn][data-status=${status}]`).waitFor(),
  };
}

test("a reload in mid-answer, and a second tab, end with exactly the answer", async () => {
  model.script([{ text: words, delayMs: 20, hold: true }]);
  const tab = await openTab("reload");
  await tab.send("Count");
  await tab.page.getByText("word5 ").waitFor();
  await tab.page.reload();
  const second = await openTab("reload");
  for (const each of [tab, second]) await each.shows(["Count", wholeAnswer]);
  model.release();
  for (const each of [tab, second]) {
    await each.ended();
    await each.shows(["Count", wholeAnswer]);
  }
  expect(model.requests).toHaveLength(1);
});

test("an approval outlives a reload and a killed server, and its tool runs once", async () => {
  model.script([{ text: "Checking.", calls: [{ name: "refund", input: { amount: 5 } }] }, "It is **done**."]);
  const tab = await openTab("approval");
  await tab.send("Refund");
  await tab.page.getByText("Allow once").waitFor();
  await tab.page.reload();
  await tab.page.getByText("Allow once").waitFor();
  await killServer();
  await startServer();
  await tab.click("Allow once");
  await tab.ended();
  await tab.shows(["Refund", "Checking.", "It is done."]);
  expect([await tab.texts("[data-part=output]"), await tab.texts("[data-part=approval]")]).toEqual([
    ["Refunded 5"],
    [],
  ]);
  expect(model.requests.map(({ results }) => results.length)).toEqual([0, 1]);
});

test("a server killed in mid-answer comes back, and the open page ends with exactly the answer", async () => {
  model.script([{ text: words.slice(0, 20), hold: true }, { text: words }]);
  const tab = await openTab("restart");
  await tab.send("Count");
  await tab.page.getByText("word19").waitFor();
  await killServer();
  await startServer();
  await tab.ended();
  await tab.shows(["Count", wholeAnswer]);
});

test("Stop works from another tab, and history is there offline", async () => {
  model.script([{ text: "Half", hold: true }]);
  const [tab, second] = [await openTab("stop"), await openTab("stop")];
  await tab.send("Go");
  await second.shows(["Go", "Half"]);
  await second.click("Stop");
  await tab.ended("cancelled");
  await tab.page.route("**/api/**", (route) => route.abort());
  await tab.page.reload();
  await tab.shows(["Go", "Half"]);
  await tab.page.getByText("The gateway did not answer.").waitFor();
});

test("a model's HTML stays text, and its image loads only on a click", async () => {
  const html = `<img src="/from-html.png" onerror="document.title='ran'">`;
  model.script([`${html}\n\n![chart](${address.origin}/chart.png)`]);
  const tab = await openTab("safe");
  const images = [];
  tab.page.on("request", (request) => request.url().endsWith(".png") && images.push(new URL(request.url()).pathname));
  await tab.send("Show me");
  await tab.ended();
  await tab.shows(["Show me", expect.stringContaining(html)]);
  expect(images).toEqual([]);
  await tab.click("Load image");
  await expect.poll(() => images, patience).toEqual(["/chart.png"]);
});
