// Crawl4AI and its browser are large, so this runs only when CRAWL4AI is the path of `crwl`.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { webTools } from "@turnwise/tools/web";
import { expect, onTestFinished, test } from "vitest";
import { call, folder, serve } from "../toolbox/support/harness.ts";

const { CRAWL4AI: command = "", PLAYWRIGHT_BROWSERS_PATH } = process.env;

function ingestURL(url: string, env = {}) {
  const tools = webTools({
    env: {},
    crawl4ai: {
      command,
      env: {
        CRAWL4_AI_BASE_DIRECTORY: folder(),
        ...(PLAYWRIGHT_BROWSERS_PATH && { PLAYWRIGHT_BROWSERS_PATH }),
        ...env,
      },
    },
    // Every name leads to the test's own server, or nowhere.
    resolve: async (name) => (name === "site.test" ? ["127.0.0.1"] : []),
    allowPrivate: ["site.test"],
  });
  return call(tools, "web_ingest", { url });
}

test.skipIf(!command)("web_ingest runs a page's script, and its browser is held by the guard", async () => {
  const server = await serve((request, response) => {
    const local = `http://127.0.0.1:${server.port}/private`;
    if (request.url === "/moved") return void response.writeHead(302, { location: local }).end();
    const script = `document.querySelector("h1").textContent = "Made by " + "script é"; fetch("${local}")`;
    response.setHeader("content-type", "text/html; charset=utf-8");
    response.end(
      `<html><body><h1></h1><p>${"Some ordinary text. ".repeat(30)}</p><script>${script}</script></body></html>`,
    );
  });
  const ingest = (path: string) => ingestURL(`http://site.test:${server.port}${path}`);
  expect((await ingest("/?a=1;b=$(c)")).output).toContain("# Made by script é");
  expect((await ingest("/moved")).output).toContain("is a private or local address");
  expect(server.paths).toContain("/?a=1;b=$(c)");
  expect(server.paths).not.toContain("/private");
});

test.skipIf(!command).each([
  ["settles", "", /\/\n\n# Arrived/],
  ["never settles", 'fetch("/never")', /still loading.*\n\n# Arrived/],
])("web_ingest waits for what a page fetches, if the page %s", async (_case, more, expected) => {
  const { port } = await serve(({ url }, response) => {
    if (url === "/never") return;
    if (url === "/data") return void setTimeout(() => response.end("Arrived"), 2000);
    const script = `fetch("/data").then(async (data) => { document.querySelector("h1").textContent = await data.text() }); ${more}`;
    response.setHeader("content-type", "text/html");
    response.end(
      `<html><body><h1>Loading...</h1><p>${"Some ordinary text. ".repeat(30)}</p><script>${script}</script></body></html>`,
    );
  });
  expect((await ingestURL(`http://site.test:${port}/`)).output).toMatch(expected);
});

test.skipIf(!command)("web_ingest refuses a certificate that nobody vouches for", async () => {
  const words = "req -x509 -newkey rsa:2048 -nodes -subj /CN=site.test -keyout - -out -".split(" ");
  const pem = execFileSync("openssl", words, { stdio: "pipe" });
  const server = createServer({ key: pem, cert: pem }, (_request, response) => response.end("Forged. ".repeat(50)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { output } = await ingestURL(`https://site.test:${(server.address() as AddressInfo).port}/`);
  expect(output).toContain("ERR_CERT");
});

test.skipIf(!command || process.getuid?.() !== 0)(
  "web_ingest says what to do where the sandbox cannot start",
  async () => {
    const { output } = await ingestURL("http://site.test/", { CRAWL4AI_CHROMIUM_SANDBOX: "true" });
    expect(output).toContain("sandbox cannot start");
  },
);
