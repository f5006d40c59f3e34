import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { afterEach, expect, test, vi } from "vitest";
import { type HostTools, serveHostTools } from "./host-tools.ts";
import { bypassProxy } from "./server.ts";

const opened: HostTools[] = [];
afterEach(() => Promise.all(opened.splice(0).map((endpoint) => endpoint.close())));

async function serve(name: string, callTool: Parameters<typeof serveHostTools>[1]) {
  const endpoint = await serveHostTools([{ name, description: "", inputSchema: { type: "object" } }], callTool);
  opened.push(endpoint);
  const post = (message: unknown, authorization = endpoint.authorization) =>
    fetch(endpoint.url, { method: "POST", headers: { authorization }, body: JSON.stringify(message) });
  return { ...endpoint, post };
}
const call = (name: string) => ({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name } });

test("refuses a call with no token, or with another session's", async () => {
  const callTool = vi.fn();
  const [mine, theirs] = [await serve("a", callTool), await serve("a", callTool)];
  for (const token of ["", theirs.authorization]) expect((await mine.post(call("a"), token)).status).toBe(401);
  expect((await mine.post("not a message")).status).toBe(400);
  expect(await (await mine.post(call("b"))).json()).toMatchObject({ error: { code: -32602 } });
  expect(callTool).not.toHaveBeenCalled();
});

test("shortens a long name, and calls the tool by its own", async () => {
  const long = "a".repeat(64);
  const attachments = [{ type: "image", mediaType: "image/png", data: "AAAA" } as const];
  const { post } = await serve(long, async ({ name }) => ({ text: name, isError: false, attachments }));
  const { name } = (await (await post({ jsonrpc: "2.0", id: 0, method: "tools/list" })).json()).result.tools[0];
  expect(name).toHaveLength(48);
  expect((await (await post(call(name))).json()).result.content).toEqual([
    { type: "text", text: long },
    { type: "image", mimeType: "image/png", data: "AAAA" },
  ]);
});

test("a cancellation reaches the running call", async () => {
  const started = Promise.withResolvers<void>();
  const { post } = await serve("a", ({ signal }) => {
    started.resolve();
    return new Promise((resolve) => signal?.addEventListener("abort", () => resolve({ text: "", isError: true })));
  });
  const running = post(call("a"));
  await started.promise;
  expect((await post({ method: "notifications/cancelled", params: { requestId: 1 } })).status).toBe(202);
  expect((await (await running).json()).result.isError).toBe(true);
});

test("the SDK's client connects, lists and calls", async () => {
  const { url, authorization, wasListed, post } = await serve("a", async ({ input }) => ({
    text: JSON.stringify(input),
    isError: false,
  }));
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { authorization } } }),
  );
  expect([wasListed(), (await client.listTools()).tools.length, wasListed()]).toEqual([false, 1, true]);
  expect((await client.callTool({ name: "a", arguments: { n: 1 } })).content).toEqual([
    { type: "text", text: '{"n":1}' },
  ]);
  await client.close();
  expect(await (await post({ id: 1, method: "ping" })).json()).toMatchObject({ id: 1, error: { code: -32600 } });
});

test("keeps loopback away from a proxy, and otherwise changes nothing", () => {
  expect(bypassProxy({ NO_PROXY: "a" })).toEqual({});
  expect(bypassProxy({ http_proxy: "http://proxy.example", NO_PROXY: "a" }).no_proxy).toBe("a,127.0.0.1");
});
