import { webTools } from "@turnwise/tools/web";
import { expect, test, vi } from "vitest";
import { call, serve } from "./support/harness.ts";
import { startProxy } from "./support/proxy.ts";

// Only the proxy hears of this address, and it passes everything to the test's own server.
const PUBLIC = "203.0.114.1";
// Should the proxy be passed over, the connection still stays on this machine.
vi.mock("../../packages/tools/src/web/routes.ts", async (original) => {
  const routes = await original<typeof import("../../packages/tools/src/web/routes.ts")>();
  return { ...routes, directTo: () => routes.directTo(["127.0.0.1"]) };
});

async function resolve(name: string) {
  if (name === "unknown.test") throw new Error("ENOTFOUND");
  return [name === "site.test" ? PUBLIC : "127.0.0.1"];
}

async function setUp(proxyOptions = {}) {
  const { port } = await serve((request, response) => {
    if (request.url === "/inward") response.writeHead(302, { location: "http://inside.test/" }).end();
    else response.end(`Page of ${request.headers.host}`);
  });
  const proxied = await startProxy(port, proxyOptions);
  const get = (url: string, allowPrivate?: "ask" | string[]) =>
    call(
      webTools({ env: {}, resolve, allowPrivate }),
      "web_fetch",
      { url },
      {
        policy: [{ tool: "web_fetch", decision: "allow" }],
      },
    );
  return { port, proxied, get };
}

test("the proxy is asked for the address that was checked, and the site sees its name", async () => {
  const { proxied, get } = await setUp();
  expect((await get("http://site.test/")).output).toContain("Page of site.test");
  expect(proxied).toEqual([`CONNECT ${PUBLIC}:80`]);
});

test("a private address is refused, also after a redirect, and the proxy never hears of it", async () => {
  const { proxied, get } = await setUp();
  for (const url of ["http://inside.test/", "http://site.test/inward"]) {
    expect((await get(url)).output).toContain("is a private or local address");
  }
  expect(proxied).toEqual([`CONNECT ${PUBLIC}:80`]);
});

test.each([
  ["only the proxy can look it up", "unknown.test", true],
  ["the proxy takes only names", "site.test", false],
])("a name counts as private if %s", async (_, name, tunnels) => {
  const { proxied, get } = await setUp({ tunnels });
  const url = `http://${name}/`;
  expect((await get(url)).output).toContain("may be a private address");
  expect(proxied).not.toContain(`GET ${url}`);
  expect(await get(url, "ask")).toMatchObject({
    asked: { actions: [{ target: name, private: true }] },
    output: expect.stringContaining(`Page of ${name}`),
  });
  expect(await get(url, [name])).toMatchObject({ status: "completed", asked: undefined });
  expect(proxied.at(-1)).toBe(`GET ${url}`);
});

test("NO_PROXY is honoured", async () => {
  const { port, proxied, get } = await setUp({ except: "inside.test" });
  expect((await get(`http://inside.test:${port}/`, ["inside.test"])).status).toBe("completed");
  expect(proxied).toEqual([]);
});
