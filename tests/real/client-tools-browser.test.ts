import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { serve } from "@hono/node-server";
import { createGateway } from "@turnwise/server";
import { defineTool } from "@turnwise/tools";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { eventually, orchestrator } from "../gateway/setup.ts";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** A page whose tool waits for a click. */
const contents = `
  import { createClient, runClientTool } from "@turnwise/react/client";
  runClientTool(createClient({ token: "test" }), "c", "pick", () => new Promise((onclick) =>
    document.body.append(Object.assign(document.createElement("button"), { textContent: "Pick", onclick })),
  ).then(() => location.hash));`;

test("one tab of two runs a client tool, and runs it again after a reload", async () => {
  const tools = [defineTool({ name: "pick", description: "Has the user pick", client: true })];
  const { app } = orchestrator([{ calls: [{ name: "pick" }] }, "Done"], { tools });
  const gateway = createGateway(app, { token: "test" });
  const stdin = { contents, resolveDir: inRepository("") };
  const { outputFiles } = await build({ stdin, conditions: ["@turnwise/source"], bundle: true, write: false });
  const html = `<!doctype html><body><script>${outputFiles[0].text}</script>`;
  const claims = [];
  async function respond(request) {
    const { pathname } = new URL(request.url);
    if (pathname === "/") return new Response(html, { headers: { "content-type": "text/html" } });
    const response = await gateway.fetch(request);
    if (pathname === "/api/chat/claim") claims.push((await response.clone().json()).claimed);
    return response;
  }
  const server = serve({ fetch: respond, hostname: "127.0.0.1", port: 0 });
  await once(server, "listening");
  const browser = await chromium.launch({ executablePath: inRepository(".toolchain/chromium/chromium") });
  onTestFinished(async () => {
    await browser.close();
    server.closeAllConnections();
    server.close();
  });
  const context = await browser.newContext();
  const tabs = [await context.newPage(), await context.newPage()];
  for (const [index, tab] of tabs.entries()) await tab.goto(`http://127.0.0.1:${server.address().port}/#${index}`);

  const turn = app.conversation({ id: "c" }).send("Go");
  const buttons = () => Promise.all(tabs.map((tab) => tab.locator("button").count()));
  await eventually(async () =>
    expect([claims.toSorted(), (await buttons()).sort()]).toEqual([
      [false, true],
      [0, 1],
    ]),
  );
  const winner = (await buttons()).indexOf(1);
  await tabs[1 - winner].reload();
  await eventually(() => expect(claims.slice(2)).toEqual([false]));
  await tabs[winner].reload();
  await tabs[winner].getByText("Pick").click();
  expect((await turn.result).activities).toMatchObject([{ status: "completed", output: `#${winner}` }]);
});
