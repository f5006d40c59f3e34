import { MCPHost, type MCPOAuthOptions } from "@turnwise/tools/mcp";
import { expect, onTestFinished, test, vi } from "vitest";
import { linesIn } from "../formats/read.ts";
import { call, serve } from "./support/harness.ts";
import { comeBack, protectedServer } from "./support/oauth-server.ts";
import { startProxy } from "./support/proxy.ts";

function newHost(oauth: MCPOAuthOptions) {
  const host = new MCPHost({ oauth });
  onTestFinished(() => host.close());
  return host;
}

test("signs in once, keeps the tokens for the next run, and refreshes them", async () => {
  const server = await protectedServer(serve);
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
  await expect(host.connect((await protectedServer(serve)).url, "s")).rejects.toMatchObject({
    code: "not-signed-in",
    message: expect.stringContaining("access_denied"),
  });
});

const agree = () => vi.fn(async (page: URL) => void (await comeBack(page, { code: "code" })));
const reply = (host: MCPHost, input = {}) => call(host.getTools(), "s__reply", input);

test("calls of several hosts that share a store refresh a token once", async () => {
  const [server, open, entries] = [await protectedServer(serve), agree(), new Map<string, string>()];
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

test("a sign-in that release 0.1.0 stored is used, and refreshed, with no new visit", async () => {
  const [server, open] = [await protectedServer(serve), agree()];
  const here = (text) => text.replaceAll(":47312", `:${server.port}`);
  const store = new Map<string, string>(linesIn("0.1.0/mcp-sign-ins.jsonl").map((entry) => entry.map(here)));
  server.accept({ access: "access-1", refresh: "refresh-1", issued: 1 });
  const host = newHost({ open, store });
  await host.connect(server.url, "s");
  expect(server.grants).toEqual([]);
  server.expire();
  expect((await reply(host)).status).toBe("completed");
  expect(server.grants).toEqual(["refresh_token"]);
  expect(open).not.toHaveBeenCalled();
});

test("a sign-in of version 1 opens past a dead process's lock, and one that is revoked is made again", async () => {
  const [server, open] = [await protectedServer(serve), agree()];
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
  const server = await protectedServer(serve);
  const proxied = await startProxy(server.port);
  const host = newHost({ open: agree(), store: Object.assign(new Map(), { dataPaths: ["/data/sign-ins.json"] }) });
  await host.connect("http://tools.test/mcp", "s");
  server.expire();
  expect((await reply(host, { content: [{ type: "text", text: "I got access-2" }] })).output).toBe("I got [redacted]");
  expect(proxied.filter((line) => line === "POST http://tools.test/token")).toHaveLength(2);
  expect(host.dataPaths).toEqual(["/data/sign-ins.json"]);
});
