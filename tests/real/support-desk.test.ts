// examples/support-desk in Chromium, with only the model scripted.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createClient } from "@turnwise/react/client";
import { scriptedServer } from "@turnwise/testing";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "turnwise-desk-"));
const patience = { timeout: 60_000 };
const refund = (orderId) => ({ calls: [{ name: "refund", input: { orderId, why: "It came broken" } }] });
let model: Awaited<ReturnType<typeof scriptedServer>>;
let browser: Browser;
let server: ChildProcess;
let links: Record<string, URL>;

async function startServer() {
  const env = {
    BASE_URL: model.baseURL,
    API_KEY: "dummy",
    MODEL: "m1",
    SECRET: "test",
    DATABASE: join(folder, "desk.db"),
    PORT: links?.ann.port ?? "0",
  };
  server = spawn(process.execPath, ["--conditions=@turnwise/source", inRepository("examples/support-desk/server.ts")], {
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const lines = String(await once(server.stdout, "data")).matchAll(/(\w+) (\S+)/g);
  links = Object.fromEntries([...lines].map(([, name, link]) => [name, new URL(link)]));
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

const clientOf = (name) => createClient({ url: links[name].origin, token: links[name].hash.slice(1) });

async function signIn(name) {
  const page = await browser.newPage();
  const errors = [];
  const streams = new Set();
  page.on("pageerror", (error) => errors.push(error));
  page.on("request", (request) => request.url().includes("stream") && streams.add(request));
  page.on("requestfailed", (request) => streams.delete(request));
  page.setDefaultTimeout(patience.timeout);
  onTestFinished(() => page.close().then(() => expect(errors).toEqual([])));
  await page.goto(links[name].href);
  return {
    page,
    streams,
    async says(text, answer) {
      await page.getByLabel("Message").fill(text);
      await page.keyboard.press("Enter");
      await page.getByText(answer).waitFor();
    },
    hasRows: (table, rows) =>
      expect.poll(() => page.getByLabel(table).locator("tr").allTextContents(), patience).toEqual(rows),
  };
}

test("a refund waits for the shop's own manager, across a restart, while the customer goes on chatting", async () => {
  model.script([refund("A-2"), "I have asked.", { calls: [{ name: "list_orders", input: {} }] }, "Here they are."]);
  const ann = await signIn("ann");
  await ann.says("Refund A-2", "I have asked.");
  await ann.says("What did I spend?", "Here they are.");
  await ann.hasRows("Spending", ["October$40", "November$120", "December$75"]);
  await ann.page.getByText("A manager will look").waitFor();
  expect(JSON.stringify(model.requests)).not.toContain("label");

  const [request] = await clientOf("mia").requests.list();
  for (const name of ["ann", "gus", "eve", "ops"])
    expect(await clientOf(name).requests.answer(request.id, { decision: "allow" })).toBe(false);
  await expect(clientOf("eve").conversations.get(request.conversationId)).rejects.toMatchObject({ code: "not-found" });
  const eve = await signIn("eve");
  await eve.page.getByText("No conversations").waitFor();

  await ann.page.locator("[data-part=turn][data-status=completed]").nth(1).waitFor();
  await killServer();
  await startServer();
  model.script(["Your money is on its way.", "Hello, Gus."]);
  const mia = await signIn("mia");
  await mia.page.getByRole("group", { name: "Refund A-2?" }).getByText("Approve").click();
  await ann.page.getByText("Your money is on its way.").waitFor();
  expect(await ann.page.getByText("A manager will look").count()).toBe(0);
  expect(JSON.stringify(model.requests.at(-1))).toContain("Refunded $120");
  const audit = await clientOf("mia").audit({ tool: "refund", status: "completed" });
  expect(audit.items).toMatchObject([{ owner: "ann", approver: "mia" }]);

  const gus = await signIn("gus");
  await gus.says("Hello", "Hello, Gus.");
  await gus.page.locator("[data-part=turn][data-status=completed]").waitFor();
  // Each of the model's calls is 15 tokens.
  await (await signIn("ops")).hasRows("Usage", ["acme75 tokens", "globex15 tokens"]);
  await eve.page.reload();
  await eve.hasRows("Usage", ["globex15 tokens"]);
  await eve.page.getByText("Hello, Gus.").waitFor();
  expect(await eve.page.locator("body").innerText()).not.toMatch(/\bann\b|acme|A-2/);
});

test("a page follows 50 conversations on one connection, and a click still arrives", async () => {
  model.script(({ prompt, messages }) => {
    if (prompt === "Refund" && messages.at(-1).role === "user") return refund("G-1");
    return prompt.includes("Refunded") ? "It is paid." : `Answer to ${prompt}.`;
  });
  const gus = clientOf("gus");
  const ids = Array.from({ length: 50 }, (_, index) => `ticket-${index}`);
  await Promise.all(ids.map((id) => gus.configure(id, {})));
  const { page, streams } = await signIn("eve");
  await expect.poll(() => page.getByRole("heading", { name: "gus" }).count(), patience).toBe(50);

  await Promise.all(ids.map((id, index) => gus.send(id, index === 49 ? "Refund" : id)));
  await expect.poll(() => page.getByText(/^Answer to ticket/).count(), patience).toBe(49);
  await page.getByText("Approve").click();
  await page.getByText("It is paid.").waitFor();
  expect(streams.size).toBe(1);
});
