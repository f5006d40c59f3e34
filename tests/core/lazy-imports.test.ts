import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";

/** The URL of each module that this code loads, Node's own included, in a process of its own. */
async function loadedBy(code: string): Promise<string[]> {
  const source = `
    import { registerHooks } from "node:module";
    const loaded = new Set();
    registerHooks({
      load(url, context, next) {
        loaded.add(url);
        return next(url, context);
      },
    });
    const before = process.moduleLoadList.length;
    ${code};
    for (const name of process.moduleLoadList.slice(before)) loaded.add(name.replace("NativeModule ", "node:"));
    console.log(JSON.stringify([...loaded]));`;
  const args = ["--conditions=@turnwise/source", "--input-type=module", "-e", source];
  return JSON.parse((await promisify(execFile)(process.execPath, args, { cwd: import.meta.dirname, env: {} })).stdout);
}

test("execa and the MCP SDK are loaded only once they are needed", async () => {
  const heavy = (urls: string[]) => new Set(urls.join().match(/(?<=node_modules\/)(execa|@modelcontextprotocol)/g));
  const entries = ["core", "process", "providers", "providers/discover", "tools/terminal"];
  const imports = entries.map((entry) => `await import("@turnwise/${entry}")`).join(";");
  expect(heavy(await loadedBy(imports))).toEqual(new Set());
  const run = 'await (await import("@turnwise/process")).launch({ command: process.execPath, args: ["-v"], env: {} })';
  expect(heavy(await loadedBy(run))).toEqual(new Set(["execa"]));
});

test("a plain model turn on SQLite loads no other package, no heavy part of Node, and none of our rarer parts", async () => {
  const server = await scriptedServer(["Hello", "Hello"]);
  const folder = mkdtempSync(join(tmpdir(), "turnwise-"));
  onTestFinished(() => server.close().then(() => rmSync(folder, { recursive: true })));
  const loaded = await loadedBy(`
    const { Orchestrator } = await import("@turnwise/core");
    const { sqliteStore } = await import("@turnwise/core/sqlite");
    const { anthropic } = await import("@turnwise/providers/anthropic");
    const { openaiCompatible } = await import("@turnwise/providers/openai");
    const baseURL = "${server.baseURL}";
    const app = new Orchestrator({
      providers: [openaiCompatible({ id: "chat", baseURL }), anthropic({ apiKey: "key", baseURL: new URL(baseURL).origin })],
      store: sqliteStore(${JSON.stringify(join(folder, "chats.db"))}),
    });
    for (const model of ["chat/m1", "anthropic/m1"]) await app.chat("Hi", { model });
    await app.close()`);

  const heavy = [
    /\/node_modules\//,
    /^node:(child_process|crypto|fs\/promises|https|perf_hooks|worker_threads|internal\/(fs\/promises|deps\/undici.*))$/,
    /core\/src\/(api\/archive\/(?!update)|api\/files|turn\/(agent-loop|expand|compact-now))/,
    /tools\/src\/(commands|convert|fs|mcp|terminal|web|policy\/shell)\//,
    /process\/src\/(?!proxy-for)/,
  ];
  expect(loaded).toContain("node:sqlite");
  expect(loaded.filter((url) => heavy.some((pattern) => pattern.test(url)))).toEqual([]);
});
