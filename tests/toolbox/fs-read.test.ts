import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileTools } from "@turnwise/tools/fs";
import { expect, test } from "vitest";
import { docxOf } from "./support/documents.ts";
import { call, folder } from "./support/harness.ts";
import { PNG, pdfOf, SAVED_FORMS } from "./support/samples.ts";
import { searchCases } from "./support/search-cases.ts";

const read = (root: string, input: object) => call(fileTools({ root }), "fs_read", input);

searchCases(false);

test("fs_search interrupts a pattern that would run for ever", async () => {
  const root = folder({ "a.txt": `${"a".repeat(80)}!` });
  const result = await call(fileTools({ root, ripgrep: false }), "fs_search", { pattern: "^(a+)+$" });
  expect(result.output).toContain("takes too long");
});

test.each(SAVED_FORMS)("fs_read reads %s, unasked", async (_form, save) => {
  const result = await read(folder({ "a.txt": save("één\ntwo\n") }), { path: "a.txt" });
  expect(result).toMatchObject({ status: "completed", output: "één\ntwo", asked: undefined });
});

test("fs_read pages through a file without losing a line", async () => {
  const lines = Array.from({ length: 4500 }, (_, index) => `${index} ${"é😀".repeat(index % 30)}`);
  const root = folder({ "a.txt": lines.join("\r\n") });
  const seen: string[] = [];
  for (let offset = 1; offset > 0; ) {
    const page = (await read(root, { path: "a.txt", offset })).output.split("\n");
    offset = Number(/offset (\d+)/.exec(page.at(-1) ?? "")?.[1]);
    seen.push(...(offset ? page.slice(0, -1) : page));
  }
  expect(seen).toEqual(lines);
});

test.each([
  ["a range", "1\n2\n3\n4", { offset: 2, limit: 2 }, "2\n3\n[Lines 2-3. There is more: read on with offset 4.]"],
  ["an empty file", "", {}, "[The file is empty.]"],
  ["an offset past the end", "1\n", { offset: 5 }, "The file has only 1 lines. Use a smaller offset."],
  [
    "an endless line",
    `${"x".repeat(300_000)}\nend`,
    {},
    `${"x".repeat(50_000)} [line cut: read on with offset 1 and column 50001]\n[Lines 1-1. There is more: read on with offset 2.]`,
  ],
  ["a zip", "PK\x03\x04\0\0", {}, "a is a binary file of 6 bytes. Use a command that understands its format."],
])("fs_read handles %s", async (_case, content, range, expected) => {
  expect((await read(folder({ a: content }), { path: "a", ...range })).output).toBe(expected);
});

test("fs_read gives an image the type that its content has", async () => {
  const { attachments } = await read(folder({ "a.jpg": PNG }), { path: "a.jpg" });
  expect(attachments).toEqual([{ type: "image", mediaType: "image/png", name: "a.jpg", data: PNG.toString("base64") }]);
});

test.each([
  ".env",
  "app/.ENV.local",
  "prod.env",
  "tls/server.pem",
  "id_ed25519",
  ".aws/config",
  ".npmrc",
  ".git/config",
  "config/credentials",
])("%s is not read, patched or replaced, even through a link", async (name) => {
  const root = folder({ [name]: "hunter2" });
  symlinkSync(join(root, name), join(root, "alias.txt"));
  for (const path of [name, "alias.txt"]) {
    for (const tool of ["fs_read", "fs_search", "fs_patch", "fs_write"]) {
      const result = await call(fileTools({ root }), tool, {
        path,
        pattern: "h",
        oldText: "h",
        newText: "",
        content: "",
      });
      expect(result).toMatchObject({ status: "failed", output: expect.stringContaining("may hold secrets") });
    }
  }
});

test.each([".env.example", ".env.local.sample", "id_rsa.pub", "src/credentials/form.ts", "env.ts", "..notes"])(
  "%s is an ordinary file",
  async (path) => expect((await read(folder({ [path]: "text" }), { path })).output).toBe("text"),
);

test("`hidden` adds to the secrets and takes from them", async () => {
  const tools = fileTools({ root: folder({ "a.csv": "x", ".npmrc": "y" }), hidden: ["*.csv", "!.npmrc"] });
  expect((await call(tools, "fs_read", { path: "a.csv" })).status).toBe("failed");
  expect((await call(tools, "fs_read", { path: ".npmrc" })).output).toBe("y");
});

test("no tool leaves the root", async () => {
  const parent = folder({ "root/a.txt": "", "root-twin/b.txt": "private" });
  const [root, twin] = [join(parent, "root"), join(parent, "root-twin")];
  symlinkSync(twin, join(root, "folder-link"));
  symlinkSync(join(twin, "b.txt"), join(root, "file-link"));
  symlinkSync(join(twin, "new.txt"), join(root, "dangling"));
  const paths = [
    "../root-twin/b.txt",
    join(twin, "b.txt"),
    "folder-link",
    "folder-link/x/y.txt",
    "file-link",
    "dangling",
  ];
  for (const writeRoot of [undefined, "out"]) {
    const tools = fileTools({ root, writeRoot });
    for (const { name } of tools) {
      for (const path of paths) {
        const result = await call(tools, name, { path, pattern: "p", oldText: "p", newText: "", content: "" });
        expect(result.output).toContain("is outside");
      }
    }
  }
  expect(readdirSync(twin)).toEqual(["b.txt"]);
});

test.each([
  [{}, ".gitignore\na.md\nsrc/"],
  [{ path: "src", depth: 2 }, "src/b.ts\nsrc/deep/\nsrc/deep/c.ts"],
  [{ glob: "*.ts" }, "src/b.ts\nsrc/deep/c.ts"],
  [{ path: "a.md" }, "a.md is not a folder. List the folder above it, or read a file with fs_read."],
])("fs_list with %j", async (input, expected) => {
  const root = folder({
    ".gitignore": "\uFEFFdist\r\n",
    ".env": "",
    "a.md": "",
    "src/b.ts": "",
    "src/deep/c.ts": "",
    "dist/d.ts": "",
  });
  expect((await call(fileTools({ root }), "fs_list", input)).output).toBe(expected);
});

test("following its notes gives all of a long line", async () => {
  const line = Array.from({ length: 30_000 }, (_, index) => `${index}😀`).join("");
  const tools = fileTools({ root: folder({ "a.json": `${"first\r\n".repeat(20_000)}${line}\r\nlast` }) });
  let { output } = await call(tools, "fs_read", { path: "a.json", offset: 20_000 });
  let read = "";
  for (;;) {
    const [, text, offset, column] =
      /^(.*) \[line cut: read on with offset (\d+) and column (\d+)\]/s.exec(output) ?? [];
    read += text ?? output;
    if (!text) break;
    ({ output } = await call(tools, "fs_read", { path: "a.json", offset: Number(offset), column: Number(column) }));
  }
  expect(read).toBe(`first\n${line}\nlast`);
});

test.each([
  ["a PDF", pdfOf("High water"), "## Page 1\n\nHigh water"],
  ["a scan", pdfOf(""), "[These pages are blank, scanned or damaged, and have no text: 1.]"],
  ["a DOCX", docxOf("<w:p><w:r><w:t>Low water</w:t></w:r></w:p>"), "Low water"],
  ["Latin-1", Buffer.from("café!", "latin1"), expect.stringMatching(/^caf\uFFFD!\n.*not UTF-8/)],
])("fs_read gives the text of %s, or says what is missing", async (_case, file, expected) => {
  expect((await call(fileTools({ root: folder({ file }) }), "fs_read", { path: "file" })).output).toEqual(expected);
});

test("a listing leaves out what a rule denies reading", async () => {
  const cwd = folder({ "a.txt": "", "staff/layoffs.txt": "", "asks.txt": "" });
  const policy = [
    { effect: "read", match: "staff/*", decision: "deny" },
    { effect: "read", match: "asks.txt", decision: "ask" },
  ] as const;
  expect((await call(fileTools(), "fs_list", { depth: 2 }, { cwd, policy: [...policy] })).output).toBe(
    "a.txt\nasks.txt\nstaff/",
  );
});
