import { expect, test } from "vitest";
import { type OwnTools, ownActionsOf } from "./own-tools.ts";

const tools: OwnTools = { run: "command", see: "read", ls: "list", patch: "patch", task: "sub-agent" };
const actionsOf = (name: string, rawInput: unknown) =>
  ownActionsOf(tools, { name, rawInput, kind: "think", title: "ls" }, "/p").map(({ effect, target }) =>
    `${effect} ${target ?? ""}`.trim(),
  );
const posix = test.skipIf(process.platform === "win32");

posix.each<[string, unknown, string[]]>([
  ["run", { commands: ["echo '", "rm x"] }, ["command echo '", "command rm x"]],
  ["run", { command: "make", directory: "/other" }, ["command make", "read /other"]],
  ["see", { files: [{ path: "a" }, { path: "../b" }], paths: ["/c"] }, ["read /c", "read /p/a", "read /b"]],
  ["ls", {}, ["read /p"]],
  ["patch", "*** Add File: a\r\n+x\r\n  *** Delete File: /b", ["write /p/a", "write /b"]],
  ["constructor", { path: "a" }, ["tool"]],
])("%s %j does %j", (name, input, expected) => {
  expect(actionsOf(name, input)).toEqual(expected);
});

posix.each<[string, unknown]>([
  ["run", { commands: [{ command: "rm", args: ["x"] }] }],
  ["run", { cmd: "rm x" }],
  ["see", { files: ["a"] }],
  ["see", { file_paths: ["a"] }],
  ["see", { path: "~/.ssh/id_rsa" }],
  ["see", { path: "/p/link/../a" }],
  ["see", { path: ".env " }],
  ["see", { path: "my\\ secret" }],
  ["patch", { input: "*** Add File: ~/.bashrc" }],
  ["task", {}],
])("%s %j is refused", (name, input) => {
  expect(() => actionsOf(name, input)).toThrow(/^(Give|The input|Sub-agents)/);
});
