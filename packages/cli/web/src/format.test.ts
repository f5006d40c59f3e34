import { expect, test } from "vitest";
import { chatAt, chatPath, formatUsage, revealed, within, withoutColours } from "./format.ts";
import { forUser } from "./plain-words.ts";
import { writtenIn } from "./transcript/written.ts";

test("an approval spells out what would hide or reorder its text", () => {
  expect(revealed("ls\r\n\trm \u202Ex\u200B\ry\u001B")).toBe("ls\r\n\trm \\u{202e}x\\u{200b}\\u{d}y\\u{1b}");
});

test("unknown usage is left out, and a tiny cost is not shown as none", () => {
  expect([{}, { outputTokens: 0 }, { inputTokens: 1500, costUsd: 0.0002 }].map(formatUsage)).toEqual([
    "",
    "0 out",
    "1.5K in · <$0.001",
  ]);
});

test.each(["order:42", "team/notes", "50% off?", "%3A", "résumé #2"])("the link to %s leads back to it", (id) => {
  expect(chatAt(chatPath("local/qwen3", id))).toEqual({ agentId: "local", sessionId: id });
});

test("an error's remedy speaks of the workspace's settings", () => {
  const missing = 'Pi was not found: there is no "pi" in /a/.b, /c. Install it with `x`, or set `command` to its path.';
  expect(forUser(missing)).toBe('Pi was not found: there is no "pi" on PATH. Install it with `x`.');
  expect(forUser('See app.policy.explain("pi"). Accept the gap with allowUnenforced: ["pi"].')).toBe(
    'Accept the gap with `allow_unenforced = ["pi"]` in turnwise.toml.',
  );
});

test("output loses a terminal's colours", () => {
  expect(withoutColours("\u001B[1;32mok\u001B[0m [2]")).toBe("ok [2]");
});

test("a path is shortened only inside the folder", () => {
  expect(["/shop/a", "/shopping/a"].map((path) => within("/shop", path))).toEqual(["a", "/shopping/a"]);
});

test("a file gets one card, and none if its write was denied or it was deleted", () => {
  const edit = (seq, path, patch = "", status = "completed") => ({
    type: "activity",
    seq,
    activity: { status, diffs: [{ path, patch }] },
  });
  const entries = [
    edit(1, "/shop/a.html"),
    edit(2, "b.txt"),
    edit(3, "c.txt", "", "denied"),
    edit(4, "b.txt", "--- b.txt\n+++ /dev/null"),
    { type: "marker", seq: 5, event: { type: "artifact.created", artifact: { path: "a.html" } } },
  ];
  expect(writtenIn(entries, "/shop")).toEqual([{ path: "a.html", seq: 5 }]);
});
