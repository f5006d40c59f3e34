import { json, text } from "node:stream/consumers";
import { MCPHost, type MCPOAuthOptions } from "@turnwise/tools/mcp";
import { expect, onTestFinished, test, vi } from "vitest";
import { call, serve } from "./support/harness.ts";
import { type Message, scriptedMCP } from "./support/mcp-server.ts";
import { startProxy } from "./support/proxy.ts";

/** An MCP server that is its own authorization server. */
async function protectedServer() {
  const { handle } = scriptedMCP();
  const grants: (string | null)[] = [];
  let [access, refresh, issued] = ["", "", 0];
  const { url, port } = await serve(async (request, response) => {
    const answer = (body: unknown) =>
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (request.url === "/register") return answer({ ...((await json(request)) as object), client_id: "client" });
    if (request.url === "/token") {
      const form = new URLSearchParams(await text(request));
      grants.push(form.get("grant_type"));
      // A refresh token is good once.
      if (form.has("refresh_token") && form.get("refresh_token") !== refresh) {
        return response.writeHead(400).end('{"error":"invalid_grant"}');
      }
      [access, refresh] = [`access-${++issued}`, `refresh-${issued}`];
      return answer({ access_token: access, refresh_token: refresh, token_type: "Bearer" });
    }
    if (request.url !== "/mcp" || request.method !== "POST")
      return response.writeHead(request.url === "/mcp" ? 405 : 404).end();
    if (request.headers.authorization !== `Bearer ${access}`) return response.writeHead(401).end();
    const message = (await json(request)) as Message;
    return message.id === undefined ? response.writeHead(202).end() : handle(message, answer);
  });
  const accept = (tokens: { access?: string; refresh?: string }) => {
    ({ access = access, refresh = refresh } = tokens);
  };
  return { url: `${url}/mcp`, port, grants, accept, expire: () => accept({ access: "none" }) };
}

function comeBack(page: URL, query: Record<string, string>) {
  const state = page.searchParams.get("state") ?? "";
  return fetch(`${page.searchParams.get("redirect_uri")}?${new URLSearchParams({ state, ...query })}`);
}

function newHost(oauth: MCPOAuthOptions) {
  const host = new MCPHost({ oauth });
  onTestFinished(() => host.close());
  return host;
}

test("signs in once, keeps the tokens for the next run, and refreshes them", async () => {
  const server = await protectedServer();
  const store = new Map<string, string>();
  const open = vi.fn(async (page: URL) => {
    expect((await comeBack(page, { code: "stray", state: "another" })).status).toBe(404);
    await comeBack(page, { code: "code" });
  });
  await newHost({ open, store }).connect(server.url, "s");

  const next = newHost({ open, store });
  await next.connect(server.url, "s");
  server.expire();
  expect((await call(next.getTools(), "s__reply", {})).status).toBe("completed");
  expect(open).toHaveBeenCalledTimes(1);
  expect(server.grants).toEqual(["authorization_code", "refresh_token"]);
});

test("a refused sign-in is reported", async () => {
  const host = newHost({ open: async (page) => void (await comeBack(page, { error: "access_denied" })) });
  await expect(host.connect((await protectedServer()).url, "s")).rejects.toMatchObject({
    code: "not-signed-in",
    message: expect.stringContaining("access_denied"),
  });
});

const agree = () => vi.fn(async (page: URL) => void (await comeBack(page, { code: "code" })));
const reply = (host: MCPHost, input = {}) => call(host.getTools(), "s__reply", input);

test("calls of several hosts that share a store refresh a token once", async () => {
  const [server, open, entries] = [await protectedServer(), agree(), new Map<string, string>()];
  const store = { get: async (key) => entries.get(key), set: async (key, value) => entries.set(key, value) };
  const hosts = [1, 2, 3].map(() => newHost({ open, store }));
  for (const host of hosts) await host.connect(server.url, "s");
  for (const _round of [1, 2]) {
    server.expire();
    const results = await Promise.all([...hosts, ...hosts].map((host) => reply(host)));
    expect(results.map(({ status }) => status)).toEqual(Array(6).fill("completed"));
  }
  expect(server.grants).toEqual(["authorization_code", "refresh_token", "refresh_token"]);
  expect(open).toHaveBeenCalledTimes(1);
});

test("a sign-in of version 1 opens past a dead process's lock, and one that is revoked is made again", async () => {
  const [server, open] = [await protectedServer(), agree()];
  const issuer = new URL("/", server.url).href;
  const stored = {
    version: 1,
    redirectUrl: "",
    client: { client_id: "client", issuer },
    tokens: { access_token: "old", refresh_token: "kept", token_type: "Bearer", issuer },
  };
  const store = new Map([
    [`mcp:s:${server.url}`, JSON.stringify(stored)],
    [`lock:mcp:s:${server.url}`, JSON.stringify({ at: Date.now() - 60_000 })],
  ]);
  server.accept({ refresh: "kept" });
  const host = newHost({ open, store });
  await host.connect(server.url, "s");
  expect(open).not.toHaveBeenCalled();
  server.accept({ access: "none", refresh: "none" });
  expect((await reply(host)).status).toBe("completed");
  expect(open).toHaveBeenCalledTimes(1);
});

test("a sign-in and its refresh go through the proxy, and a token that the server repeats is hidden", async () => {
  const server = await protectedServer();
  const proxied = await startProxy(server.port);
  const host = newHost({ open: agree(), store: Object.assign(new Map(), { dataPaths: ["/data/sign-ins.json"] }) });
  await host.connect("http://tools.test/mcp", "s");
  server.expire();
  expect((await reply(host, { content: [{ type: "text", text: "I got access-2" }] })).output).toBe("I got [redacted]");
  expect(proxied.filter((line) => line === "POST http://tools.test/token")).toHaveLength(2);
  expect(host.dataPaths).toEqual(["/data/sign-ins.json"]);
});
