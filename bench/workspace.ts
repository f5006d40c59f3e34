// The built workspace with a long conversation, in Chromium: opening it, scrolling it, and streaming into it.
// An argument sets the number of messages.
import assert from "node:assert/strict";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { scriptedServer } from "@turnwise/testing";
import type { Message } from "@turnwise/transcript/provider";
import { chromium } from "playwright-core";
import { built, endpoint, machine } from "../tests/workspace/support.ts";

const count = Number(process.argv[2] ?? 5000);
const messages = Array.from({ length: count }, (_, index): Message => {
  const text = `Answer ${index}, with **a list**:\n\n- one\n- two\n\n\`\`\`js\nconst answer = ${index};\n\`\`\``;
  if (index % 2 === 1) return { role: "assistant", text, calls: [] };
  return { role: "user", parts: [{ type: "text", text: `Question ${index}` }] };
});
const words = Array.from({ length: 300 }, (_, index) => `word${index} `);
const server = await scriptedServer([{ text: words, delayMs: 10 }], { models: [{ id: "m1", contextTokens: 1e7 }] });
const host = machine(built);
const browser = await chromium.launch({ executablePath: join(import.meta.dirname, "../.toolchain/chromium/chromium") });

try {
  const app = new Orchestrator({ providers: [], store: sqliteStore(join(host.data, "conversations.db")) });
  await app.conversations.import({ messages }, { id: "long", cwd: host.project });
  await app.close();
  host.write(join(host.data, "turnwise.toml"), `${endpoint(server)}context_tokens = 10_000_000`);
  const { link } = await host.start();
  const page = await browser.newPage();
  page.setDefaultTimeout(90_000);
  const devtools = await page.context().newCDPSession(page);
  // The thread's own clock, so that other programs on the machine do not count.
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  async function busyMs(work: () => Promise<unknown>): Promise<number> {
    const read = async (): Promise<number> =>
      (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration")?.value ??
      Number.NaN;
    const before = await read();
    await work();
    return ((await read()) - before) * 1000;
  }

  const started = performance.now();
  await page.goto(`${link.origin}/chat/local/long${link.hash}`);
  await page.getByText(`Answer ${count - 1},`).waitFor();
  console.log(`open ${count} messages: ${Math.round(performance.now() - started)} ms (target 2000)`);

  const frames = 200;
  const scrolling = await busyMs(() =>
    page.getByRole("region", { name: "Transcript" }).evaluate(async (element, left) => {
      while (left-- > 0) await new Promise(requestAnimationFrame).then(() => element.scrollBy(0, -60));
    }, frames),
  );
  assert.equal(await page.getByText(`Answer ${count - 1},`).count(), 0);
  console.log(`scroll: ${(scrolling / frames).toFixed(1)} ms of the main thread a frame (target 16)`);

  await page.getByRole("button", { name: /^Agent: / }).click();
  await page.getByRole("menuitemradio", { name: "local" }).click();
  await page.getByLabel("Message", { exact: true }).fill("Go on");
  const streaming = await busyMs(async () => {
    await page.keyboard.press("Enter");
    await page.waitForFunction(() => document.body.textContent.includes("word298 word299"), null, { polling: 200 });
  });
  console.log(`stream: ${(streaming / words.length).toFixed(1)} ms of the main thread a delta (target 16)`);
  const rows = await page.locator(".row").count();
  assert.ok(rows < 100);
  console.log(`rows in the document: ${rows} (target under 100)`);
} finally {
  await Promise.all([browser.close(), host.close(), server.close()]);
}
