// examples/best-of-three.ts as a user runs it, on three real agents.
import { execFile } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { realAgent } from "./support/agents.ts";

const code = (operator: string) => `export const add = (a, b) => a ${operator} b;\n`;

test("the example merges the one fix that passes the test", async () => {
  // Each agent speaks another wire, and only Codex's answer is right.
  const operators = { responses: "+", chat: "*" };
  const server = await scriptedServer(({ wire, messages }) =>
    messages.some(({ role }) => role === "tool")
      ? "Fixed."
      : { calls: [{ write: "add.mjs", content: code(operators[wire] ?? "/") }] },
  );
  const agents = await Promise.all((["pi", "codex", "claude-code"] as const).map((name) => realAgent(name, server)));
  onTestFinished(async () => void (await Promise.all([server, ...agents].map((part) => part.close()))));
  const { cwd } = agents[0];
  const env = Object.assign({}, ...agents.map(({ options }) => options.env));
  await writeFile(join(cwd, "test.mjs"), 'import { add } from "./add.mjs";\nprocess.exit(add(2, 3) === 5 ? 0 : 1);\n');

  const example = join(import.meta.dirname, "../../examples/best-of-three.ts");
  const args = ["--conditions=@turnwise/source", example, "node test.mjs"];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env });
  expect(stdout.split("\n")).toEqual([
    "claude-code: failed (add.mjs)",
    "codex: passed (add.mjs)",
    "pi: failed (add.mjs)",
    "Merged the fix of codex.",
    "",
  ]);
  expect(await readFile(join(cwd, "add.mjs"), "utf8")).toBe(code("+"));
  expect(server.rejections).toEqual([]);
});
