import { expect, test } from "vitest";
import { type OfferedTool, resolveCall } from "./calls.ts";
import type { Call } from "./script.ts";

const tool = (name: string, ...required: string[]): OfferedTool => ({
  name,
  schema: { properties: Object.fromEntries(required.map((key) => [key, {}])), required },
});
const write = { write: "a.txt", content: "one\ntwo\n" };

const cases: [string, Call, OfferedTool[], object][] = [
  [
    "a shell by another name",
    { shell: "ls" },
    [tool("exec_command", "cmd")],
    { name: "exec_command", input: { cmd: "ls" } },
  ],
  [
    "a shell known by its input",
    { shell: "ls" },
    [tool("run", "command"), tool("look", "path")],
    { name: "run", input: { command: "ls" } },
  ],
  [
    "a write tool known by its input",
    write,
    [tool("look", "path"), tool("save", "path", "content")],
    { name: "save", input: { path: "a.txt", content: "one\ntwo\n" } },
  ],
  [
    "a required purpose",
    { shell: "ls" },
    [tool("Bash", "command", "i")],
    { name: "Bash", input: { command: "ls", i: "Scripted call" } },
  ],
  [
    "a write tool's own key",
    write,
    [tool("write", "filePath")],
    { name: "write", input: { filePath: "a.txt", content: "one\ntwo\n" } },
  ],
  [
    "a write as a patch",
    write,
    [{ name: "apply_patch", freeform: true }],
    { name: "apply_patch", freeform: true, input: "*** Begin Patch\n*** Add File: a.txt\n+one\n+two\n*** End Patch" },
  ],
  [
    "a read through the shell",
    { read: "it's" },
    [tool("bash", "command")],
    { name: "bash", input: { command: "cat 'it'\\''s'" } },
  ],
  [
    "a prefixed host tool",
    { tool: "refund" },
    [tool("prerefund"), tool("mcp__host__refund")],
    { name: "mcp__host__refund", input: {} },
  ],
  [
    "an exact name before a prefixed one",
    { tool: "refund" },
    [tool("x_refund"), tool("refund")],
    { name: "refund", input: {} },
  ],
  [
    "a host tool in code mode",
    { tool: "refund" },
    [{ name: "exec", freeform: true }],
    { name: "exec", freeform: true, input: 'text(await tools["refund"]({}));' },
  ],
  ["a tool that is not on offer", { name: "nope" }, [], { name: "nope", input: {} }],
];

test.each(cases)("resolves %s", (_name, call, tools, expected) => {
  expect(resolveCall(call, tools)).toEqual(expected);
});

test("names the tools on offer when none fits", () => {
  expect(() => resolveCall({ shell: "ls" }, [tool("refund")])).toThrow(/run a command.*\(refund\)/);
});
