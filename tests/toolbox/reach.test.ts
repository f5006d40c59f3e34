import { symlinkSync } from "node:fs";
import { join } from "node:path";
import type { PolicyRule } from "@turnwise/tools";
import { fileTools } from "@turnwise/tools/fs";
import { Policy } from "@turnwise/tools/gate";
import { expect, test } from "vitest";
import { call, folder } from "./support/harness.ts";

const context = { conversationId: "c", turnId: "t", cwd: "/", tool: "any", input: {} };

test("a read in `root` but outside `cwd` runs unasked, unless a rule says otherwise", async () => {
  const root = folder({ "own/a.txt": "A", "other/b.txt": "B" });
  const policy: PolicyRule[] = [
    { effect: "read", match: "**", decision: "allow" },
    { effect: "read", decision: "ask" },
  ];
  const asks = async (path: string, rules?: PolicyRule[]) =>
    Boolean((await call(fileTools({ root }), "fs_read", { path }, { cwd: join(root, "own"), policy: rules })).asked);
  expect([await asks("other/b.txt"), await asks("other/b.txt", policy), await asks("own/a.txt", policy)]).toEqual([
    false,
    true,
    false,
  ]);
});

test("a .gitignore that is a link is not read", async () => {
  const root = folder({ "a.txt": "A" });
  symlinkSync(join(folder({ rules: "a.txt" }), "rules"), join(root, ".gitignore"));
  expect((await call(fileTools({ root }), "fs_list", {})).output).toContain("a.txt");
});

test.each([".claude.json", ".gemini/oauth_creds.json", ".local/share/opencode/auth.json", ".git/modules/a/config"])(
  "%s is a secret",
  async (path) => {
    const { output } = await call(fileTools({ root: folder({ [path]: "x" }) }), "fs_read", { path });
    expect(output).toContain("may hold secrets");
  },
);

test.each([
  ["site.test:443", "site.test", "deny"],
  ["site.test:80", "site.test:80", "deny"],
  ["site.test:443", "site.test:8443", "ask"],
  ["*.bücher.test", "www.xn--bcher-kva.test", "deny"],
])("a deny of %s rules on %s: %s", async (match, target, decision) => {
  const policy = new Policy([{ effect: "network", match, decision: "deny" }]);
  const ruling = await policy.decide({ ...context, actions: [{ effect: "network", target }] }, new Set());
  expect(ruling.decision).toBe(decision);
});

test.each([
  ["bash -c 'echo *'", "allow"],
  ['bash -lc "echo \\"a\\" *"', "allow"],
  ["bash -c 'echo '*", "ask"],
  ["sh -c echo\\ [a-z]", "ask"],
  ["echo a\r#;touch b", "ask"],
  ["echo a\f#;touch b", "ask"],
  ["echo a\v#;touch b", "ask"],
])("under an allow of `echo *`, %j is ruled %s", async (target, decision) => {
  const policy = new Policy([{ effect: "command", match: "echo *", decision: "allow" }]);
  const ruling = await policy.decide({ ...context, actions: [{ effect: "command", target }] }, new Set());
  expect(ruling.decision).toBe(decision);
});
