import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileTools } from "@turnwise/tools/fs";
import { expect, test } from "vitest";
import { call, folder } from "./harness.ts";

const FILES = {
  ".gitignore": "dist/\n*.log\n/src/generated.ts\n",
  ".env": "needle=secret",
  ".env.example": "needle=",
  ".git/HEAD": "needle",
  "deploy/plain-name": "-----BEGIN OPENSSH PRIVATE KEY-----\nneedle\n",
  "binary.bin": "needle\0",
  "dist/out.js": "needle",
  "notes:1.md": "Needle a.b\r\n--flag\r\n",
  "src/.gitignore": "!kept.log\n",
  "src/a.ts": "one\nneedle two\n",
  "src/debug.md.txt": "aXb",
  "src/generated.ts": "needle",
  "src/kept.log": "needle",
  "src/deep/other.log": "needle",
  "wide.txt": Buffer.from("\uFEFFwide é\n", "utf16le"),
};

const CASES: [behaviour: string, input: object, expected: string][] = [
  [
    "leaves out what is ignored, secret, binary or behind a link",
    { pattern: "needle" },
    ".env.example:1:needle=\nsrc/a.ts:2:needle two\nsrc/kept.log:1:needle",
  ],
  [
    "applies the root's ignores in a folder",
    { pattern: "needle", path: "src" },
    "src/a.ts:2:needle two\nsrc/kept.log:1:needle",
  ],
  ["looks into an ignored folder that is named", { pattern: "needle", path: "dist" }, "dist/out.js:1:needle"],
  ["searches one file", { pattern: "^one$", path: "src/a.ts" }, "src/a.ts:1:one"],
  ["keeps to the ignores under a glob", { pattern: "needle", glob: "*.ts" }, "src/a.ts:2:needle two"],
  ["takes a glob with folders", { pattern: "needle", glob: "src/**/*.{ts,js}" }, "src/a.ts:2:needle two"],
  ["takes plain text", { pattern: "a.b", literal: true }, "notes:1.md:1:Needle a.b"],
  ["ignores case, and ends a line at CRLF", { pattern: "NEEDLE A.B$", ignoreCase: true }, "notes:1.md:1:Needle a.b"],
  ["takes a pattern that looks like an option", { pattern: "--flag" }, "notes:1.md:2:--flag"],
  ["reads UTF-16", { pattern: "wide é" }, "wide.txt:1:wide é"],
  ["says when nothing matches", { pattern: "absent" }, "[No matches.]"],
];

/** Both engines must give the same answers. */
export function searchCases(ripgrep: string | false) {
  test.each(CASES)("fs_search %s", async (_behaviour, input, expected) => {
    const root = folder(FILES);
    symlinkSync(folder({ "outside.txt": "needle" }), join(root, "link"));
    expect((await call(fileTools({ root, ripgrep }), "fs_search", input)).output).toBe(expected);
  });

  test("fs_search explains a broken pattern", async () => {
    const result = await call(fileTools({ root: folder(FILES), ripgrep }), "fs_search", { pattern: "a(" });
    expect(result).toMatchObject({ status: "failed", output: expect.stringContaining("set `literal`") });
  });

  test("fs_search stops at its limits, and says so", async () => {
    const root = folder({ "many.txt": `hit ${"x".repeat(400)}\n`.repeat(5000) });
    const lines = (await call(fileTools({ root, ripgrep }), "fs_search", { pattern: "hit" })).output.split("\n");
    expect(lines).toHaveLength(201);
    expect(lines[0]).toBe(`many.txt:1:hit ${"x".repeat(296)} [line cut]`);
    expect(lines[200]).toContain("Only 200 matches");
  });

  test("fs_search does not show a file that the policy keeps from being read", async () => {
    const cwd = folder({ "a.txt": "hit", "payroll/b.txt": "hit", "legal/c.txt": "hit" });
    const policy = [
      { effect: "read", match: "payroll/*.txt", decision: "deny" },
      { effect: "read", match: "legal/*.txt", decision: "ask" },
    ] as const;
    const result = await call(fileTools({ ripgrep }), "fs_search", { pattern: "hit" }, { cwd, policy: [...policy] });
    expect(result.output).toBe("a.txt:1:hit");
  });

  test("fs_search sees the copies under writeRoot in place of the originals", async () => {
    const root = folder({ "a.txt": "hit old", "b.txt": "hit", "out/a.txt": "hit new", "out/c.txt": "hit" });
    const result = await call(fileTools({ root, writeRoot: "out", ripgrep }), "fs_search", { pattern: "hit" });
    expect(result.output).toBe("a.txt:1:hit new\nb.txt:1:hit\nc.txt:1:hit");
  });
}
