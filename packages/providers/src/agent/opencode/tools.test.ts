import { resolve } from "node:path";
import { expect, test } from "vitest";
import { intentOf } from "./tools.ts";

const cwd = resolve("/project");
const at = (effect: string, path: string) => ({ effect, target: resolve(cwd, path) });
const patchText =
  "*** Begin Patch\r\n*** Add File: a\r\n+*** Delete File: no\r\n*** Update File:b\r\n*** Move to: ../c\r\n*** End Patch";

test.each<[string, object, object[]]>([
  ["bash", { command: "> x" }, [{ effect: "command", target: "> x" }]],
  [
    "bash",
    { command: "ls", workdir: "/etc" },
    [{ effect: "command", target: "ls", cwd: resolve("/etc") }, at("read", "/etc")],
  ],
  ["write", { filePath: "../x", content: "" }, [at("write", "../x")]],
  ["apply_patch", { patchText }, [at("write", "a"), at("write", "b"), at("write", "../c")]],
  ["grep", { pattern: "x" }, [at("read", ".")]],
  ["webfetch", { url: "https://trusted.example@other.example/" }, [{ effect: "network", target: "other.example" }]],
  ["github_delete_repo", {}, [{ effect: "tool" }]],
])("%s %j", (tool, input, actions) => {
  expect(intentOf(tool, input, cwd, () => "").actions).toEqual(actions);
});

test.each<[string, unknown]>([
  ["bash", "ls"],
  ["bash", { command: ["ls"] }],
  ["edit", {}],
  ["write", { filePath: `${cwd}/link/../x`, content: "" }],
  ["apply_patch", { patchText: "nothing" }],
  ["webfetch", { url: "not a url" }],
])("refuses %s %j, which does not say what it touches", (tool, input) => {
  expect(() => intentOf(tool, input, cwd, () => "")).toThrow();
});
