// Crawl4AI and its browser are large, so this runs only when CRAWL4AI is the path of `crwl`.
import { webTools } from "@turnwise/tools/web";
import { expect, test } from "vitest";
import { call, folder, serve } from "../toolbox/support/harness.ts";

const { CRAWL4AI: command = "", PLAYWRIGHT_BROWSERS_PATH } = process.env;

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
  const tools = webTools({
    env: {},
    crawl4ai: {
      command,
      env: { CRAWL4_AI_BASE_DIRECTORY: folder(), ...(PLAYWRIGHT_BROWSERS_PATH && { PLAYWRIGHT_BROWSERS_PATH }) },
    },
    // Every name leads to the test's own server, or nowhere.
    resolve: async (name) => (name === "site.test" ? ["127.0.0.1"] : []),
    allowPrivate: ["site.test"],
  });
  const ingest = (path: string) => call(tools, "web_ingest", { url: `http://site.test:${server.port}${path}` });
  expect((await ingest("/?a=1;b=$(c)")).output).toContain("# Made by script é");
  expect((await ingest("/moved")).output).toContain("is a private or local address");
  expect(server.paths).toContain("/?a=1;b=$(c)");
  expect(server.paths).not.toContain("/private");
});
