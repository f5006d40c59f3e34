import type { JsonObject } from "@turnwise/transcript";
import { expect, test } from "vitest";
import { intentOf } from "./intents.ts";

test.skipIf(process.platform === "win32").each<["pi" | "omp", string, JsonObject, string[]]>([
  ["pi", "bash", { command: "ls" }, ["command ls"]],
  ["pi", "bash", {}, ["command"]],
  ["pi", "read", { path: "@/etc/hosts" }, ["read /work/@/etc/hosts"]],
  ["pi", "write", { path: "file:///etc/a%20b" }, ["write /etc/a b"]],
  ["pi", "edit", { path: "~/a" }, ["write /home/a"]],
  ["pi", "grep", { pattern: "a" }, ["read /work"]],
  ["pi", "task", {}, ["tool"]],
  ["pi", "mcp__shop__refund", {}, ["tool"]],
  [
    "omp",
    "bash",
    { command: "git log", env: { PAGER: "a 'b'" }, cwd: ".." },
    ["command PAGER='a '\\''b'\\''' git log", "read /"],
  ],
  ["omp", "read", { path: ".env:1-5" }, ["read /work/.env", "read /work/.env:1-5"]],
  ["omp", "read", { path: ":../a" }, ["read /a"]],
  ["omp", "read", { path: "ssh://box/etc/hosts" }, ["read", "network"]],
  ["omp", "read", { path: "artifact://4" }, []],
  ["omp", "grep", { path: "src; /etc" }, ["read /work/src; /etc", "read /work/src", "read /etc"]],
  ["omp", "write", { path: "[../a#1F2E]" }, ["write /a"]],
  ["omp", "write", { path: "local://../../a" }, ["write", "network"]],
  ["omp", "write", { path: "skill://mine/SKILL.md" }, ["write", "network"]],
  ["omp", "edit", { input: "a patch", paths: ["a", "b"] }, ["write /work/a", "write /work/b", "write"]],
  ["omp", "eval", { code: "1" }, ["command"]],
  ["omp", "hub", { op: "start", application: "sh" }, ["command"]],
  ["omp", "lsp", { action: "rename" }, ["write"]],
])("%s %s %j", (dialect, name, input, expected) => {
  const { actions } = intentOf(name, input, { dialect, cwd: "/work", home: "/home" });
  expect(actions.map(({ effect, target }) => (target ? `${effect} ${target}` : effect))).toEqual(expected);
});
