import { expect, test } from "vitest";
import { formatUsage, revealed, within } from "./format.ts";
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
