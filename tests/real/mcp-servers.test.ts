import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { MCPHost, readMCPConfig } from "@turnwise/tools/mcp";
import { expect, onTestFinished, test, vi } from "vitest";
import { call, folder, serve } from "../toolbox/support/harness.ts";

const entry = (name: string) =>
  join(import.meta.dirname, `../../.toolchain/mcp/node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const everything = { command: process.execPath, args: [entry("everything")] };

function newHost() {
  const host = new MCPHost({ connectTimeoutMs: 120_000 });
  onTestFinished(() => host.close());
  return { host, use: (name: string, input = {}, options = {}) => call(host.getTools(), `s__${name}`, input, options) };
}

async function listen(transport: string, port: number) {
  const server = spawn(process.execPath, [entry("everything"), transport], {
    env: { PORT: String(port) },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(server, "exit");
  const stop = async () => {
    server.kill("SIGKILL");
    await exited;
  };
  onTestFinished(stop);
  let printed = "";
  server.stderr.on("data", (text) => {
    printed += text;
  });
  await vi.waitFor(() => expect(printed).toContain(`port ${port}`), 120_000);
  return stop;
}

test("server-everything: tools, images, progress, questions, resources and prompts", async () => {
  const { host, use } = newHost();
  await host.connect(everything, "s");
  expect((await use("get-sum", { a: 2, b: 3 })).output).toContain("5");
  expect((await use("get-sum", { a: "two" })).output).toContain("Invalid arguments");
  expect((await use("get-tiny-image")).attachments).toMatchObject([{ type: "image", mediaType: "image/png" }]);
  expect((await use("trigger-long-running-operation", { duration: 1, steps: 4 })).streamed).toContain("1/4\n");

  // The server adds this tool after the handshake, and announces it.
  await vi.waitFor(() => expect(host.servers()[0].tools).toContain("s__trigger-elicitation-request"), 60_000);
  const ask = async (questions: unknown[]) => questions.map((_question, index) => (index === 0 ? ["Ada"] : []));
  expect((await use("trigger-elicitation-request", {}, { ask })).output).toContain("Name: Ada");

  const [{ uri }] = await host.listResources("s");
  const [{ text }] = (await host.readResource("s", String(uri))) as { text: string }[];
  expect((await use("resources")).output).toContain(uri);
  expect((await use("resources", { uri })).output).toBe(text);
  expect((await host.listPrompts("s")).map(({ name }) => name)).toContain("args-prompt");
  expect(await host.getPrompt("s", "args-prompt", { city: "Leith" })).toEqual([
    { type: "text", text: expect.stringContaining("Leith") },
  ]);
  await expect(host.getPrompt("s", "absent")).rejects.toMatchObject({ code: "mcp-error" });
});

test.each([
  ["streamableHttp", "/mcp"],
  ["sse", "/sse"],
])("server-everything over %s, before and after a restart", async (transport, path) => {
  const { port, stop: free } = await serve(() => {});
  free();
  const stop = await listen(transport, port);
  const { host, use } = newHost();
  await host.connect(`http://127.0.0.1:${port}${path}`, "s");
  expect((await use("echo", { message: "one" })).output).toBe("Echo: one");

  const cut = await use("trigger-long-running-operation", { duration: 100, steps: 1000 }, { progress: stop });
  expect(cut.output).toContain("may have partly run");
  await listen(transport, port);
  expect((await use("echo", { message: "two" })).output).toBe("Echo: two");
});

test("server-filesystem, from a project's config", async () => {
  const server = { command: process.execPath, args: [entry("filesystem"), "."] };
  const root = folder({ ".cursor/mcp.json": JSON.stringify({ mcpServers: { s: server } }) });
  const { host, use } = newHost();
  const statuses = await host.connectAll(
    (await readMCPConfig(join(root, ".cursor/mcp.json"), { trustProject: true })).servers,
  );
  expect(statuses).toMatchObject([{ status: "connected", skipped: [] }]);
  await use("write_file", { path: join(root, "a.txt"), content: "é" });
  expect(readFileSync(join(root, "a.txt"), "utf8")).toBe("é");
  expect((await use("read_text_file", { path: join(root, "a.txt") })).output).toBe("é");
  expect((await use("read_text_file", { path: join(root, "absent") })).status).toBe("failed");
});

test.each([
  ["1.x", Client1, Stdio1],
  ["2.x", Client2, Stdio2],
])("a %s client that the host connected is used, and left open", async (_line, Client, Stdio) => {
  const client = new Client({ name: "host", version: "1" });
  onTestFinished(() => client.close());
  await client.connect(new Stdio({ ...everything, stderr: "ignore" }));
  const { host, use } = newHost();
  await host.connect(client, "s");
  expect((await use("trigger-long-running-operation", { duration: 0.5, steps: 2 })).streamed).toContain("1/2\n");
  expect(await host.listResources("s")).not.toEqual([]);
  await expect(host.getPrompt("s", "absent")).rejects.toMatchObject({ code: "mcp-error" });
  await host.close();
  expect(await client.ping()).toEqual({});
});
