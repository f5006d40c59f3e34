import { resolve } from "node:path";
import { expect, test } from "vitest";
import { intentOf } from "./tools.ts";

const patch = (...lines: string[]) => ({ patchText: ["*** Begin Patch", ...lines, "*** End Patch"].join("\r\n") });

test.each([
  ["a path in the home folder", "write", { path: "~/.bashrc", content: "" }, ["/home/me/.bashrc"]],
  ["a name that only begins with a tilde", "edit", { path: "~a" }, ["/work/~a"]],
  ["the path it uses, not version 1's key", "read", { path: "../a", filePath: "b" }, ["/a"]],
  ["a search of the home folder", "grep", { pattern: "x", path: "~" }, ["/home/me"]],
  [
    "an indented header",
    "patch",
    patch("*** Add File: a", "+x", " \t*** Delete File: ~/b "),
    ["/work/a", "/home/me/b"],
  ],
  ["both ends of a move", "patch", patch("*** Update File: a", "*** Move to: ../b"), ["/work/a", "/b"]],
])("the policy sees %s", (_behaviour, tool, input, targets) => {
  const { actions } = intentOf(tool, input, "/work", () => "", "/home/me");
  expect(actions.map(({ target }) => target)).toEqual(targets.map((target) => resolve(target)));
});

test.each([
  ["read", {}, /needs "path"/],
  ["patch", patch(), /names no file/],
  ["subagent", { background: true }, /background/],
])("%s is refused with %j", (tool, input, message) => {
  expect(() => intentOf(tool, input, "/work", () => "", "/home/me")).toThrow(message);
});
