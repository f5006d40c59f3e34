import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { openaiCompatible } from "@turnwise/providers/openai";
import { scriptedServer } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { fileTools } from "@turnwise/tools/fs";
import { MCPHost } from "@turnwise/tools/mcp";
import { skills } from "@turnwise/tools/skills";
import { terminalTools } from "@turnwise/tools/terminal";
import { expect, onTestFinished, test, vi } from "vitest";
import { folder } from "./support/harness.ts";

const calls = (name: string, input = {}) => ({ calls: [{ name, input }] });

async function start(script: Parameters<typeof scriptedServer>[0], options: object) {
  const server = await scriptedServer(script);
  const app = new Orchestrator({
    providers: [openaiCompatible({ id: "local", baseURL: server.baseURL, model: "m1" })],
    approve: () => ({ decision: "allow" }),
    ...options,
  });
  onTestFinished(async () => {
    await app.close();
    await server.close();
  });
  return { app, server };
}

test("a model fixes a failing test with these tools alone", async () => {
  const cwd = folder({
    "src/total.mjs":
      "export function total(prices) {\r\n  return prices.reduce((sum, price) => sum - price, 0);\r\n}\r\n",
    "total.test.mjs": `import assert from "node:assert"; import { total } from "./src/total.mjs";
      assert.equal(total([2, 3]), 5, "total is wrong");`,
  });
  const runTests = calls("terminal_run", { command: `"${process.execPath}" total.test.mjs` });
  // The model is scripted, but it takes each step from what the last tool told it.
  const { app } = await start(
    ({ results }) => {
      const last = JSON.stringify(results.at(-1) ?? "");
      const [, broken] = /Error.*?: (\w+) is wrong/.exec(last) ?? [];
      const [, path] = /([\w/.]+):\d+:export function/.exec(last) ?? [];
      const [oldText] = /sum - \w+/.exec(last) ?? [];
      if (broken) return calls("fs_search", { pattern: `function ${broken}` });
      if (path) return calls("fs_read", { path });
      if (oldText) return calls("fs_patch", { path: "src/total.mjs", oldText, newText: oldText.replace("-", "+") });
      return results.length === 0 || last.includes("Updated") ? runTests : "Done";
    },
    { tools: [...fileTools(), ...terminalTools()] },
  );
  const chat = app.conversation({ model: "local", cwd });
  const { activities } = await chat.send("Make the tests pass").result;

  expect(activities.map(({ name, status, verdict }) => `${name} ${status} ${verdict?.by}`)).toEqual([
    "terminal_run failed hook",
    "fs_search completed default",
    "fs_read completed default",
    "fs_patch completed hook",
    "terminal_run completed hook",
  ]);
  expect(readFileSync(join(cwd, "src/total.mjs"), "utf8")).toContain("sum + price, 0);\r\n");
  expect((await chat.events()).filter(({ type }) => type === "artifact.created")).toHaveLength(1);
});

test("a write approved in the inbox does not clobber what was saved while it waited", async () => {
  const cwd = folder({ a: "old" });
  const { app } = await start([calls("fs_write", { path: "a", content: "new" }), "Done"], {
    tools: fileTools(),
    approve: "inbox",
  });
  const turn = app.conversation({ model: "local", cwd }).send("Write");
  const request = await vi.waitUntil(async () => (await app.requests.list())[0], 30_000);
  writeFileSync(join(cwd, "a"), "theirs");
  await app.requests.answer(request.id, { decision: "allow" });
  expect((await turn.result).activities).toMatchObject([
    { status: "failed", output: expect.stringContaining("changed after") },
  ]);
  expect(readFileSync(join(cwd, "a"), "utf8")).toBe("theirs");
});

test("an MCP server's new tool is in the next request, and a dead server is one notice", async () => {
  const mcp = new MCPHost();
  const program = { command: process.execPath, args: [join(import.meta.dirname, "support/mcp-server.ts")] };
  const { app, server } = await start([calls("s__grow"), "Done"], { plugins: [mcp] });
  await mcp.connectAll({ s: program, dead: "no-such-mcp-server" });
  const chat = app.conversation({ model: "local" });
  await chat.send("Grow").text();

  expect(server.requests.map(({ tools }) => tools.includes("s__grown"))).toEqual([false, true]);
  expect(server.requests[0].instructions).toContain("Be brief.");
  expect(JSON.stringify(await chat.events()).match(/mcp-unavailable|mcp-tool-skipped/g)).toEqual([
    "mcp-tool-skipped",
    "mcp-unavailable",
  ]);
  await app.close();
  expect(mcp.servers()).toEqual([]);
});

test("a skill is indexed, loaded on demand, and switched off for a turn with its tools", async () => {
  const cwd = folder({ ".agents/skills/review/SKILL.md": "---\ndescription: Reviews a diff\n---\nCheck the names." });
  const lint = defineTool({ name: "lint", description: "Lint", execute: () => "Clean" });
  const plugins = [skills({ tools: { review: [lint] } })];
  const { app, server } = await start([calls("skill_load", { name: "review" }), "Done", "Plain"], { plugins });
  const chat = app.conversation({ model: "local", cwd });
  expect((await chat.send("Review").result).activities).toMatchObject([
    { output: "Check the names.", verdict: { by: "default" } },
  ]);
  await chat.send("Chat", { context: { skills: [] } }).text();

  const [first, , last] = server.requests;
  expect(first.instructions).toMatch(/- review: Reviews a diff$/);
  expect([first.tools, last.tools]).toEqual([["skill_load", "lint"], []]);
  expect(last.instructions ?? "").not.toContain("review");
});
