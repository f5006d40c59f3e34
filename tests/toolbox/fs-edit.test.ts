import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import {
  chmodSync,
  lstatSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Orchestrator } from "@turnwise/core";
import { fakeModel } from "@turnwise/testing";
import { fileTools } from "@turnwise/tools/fs";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { applyPatch } from "../../packages/tools/src/fs/text-edits.ts";
import { call, folder } from "./support/harness.ts";
import { SAVED_FORMS } from "./support/samples.ts";

const text = (...path: string[]) => readFileSync(join(...path), "utf8");

test("fs_write asks with a diff, makes folders and reports an artifact", async () => {
  const root = folder();
  const whileAsking = () => expect(readdirSync(root)).toEqual([]);
  const result = await call(fileTools({ root }), "fs_write", { path: "a/b.md", content: "hi\n" }, { whileAsking });
  expect(result.asked?.diffs).toEqual([{ path: "a/b.md", patch: "--- /dev/null\n+++ a/b.md\n@@ -0,0 +1,1 @@\n+hi\n" }]);
  expect(result.artifacts).toEqual([{ path: join(root, "a/b.md"), mediaType: "text/markdown", bytes: 3 }]);
  expect(text(root, "a/b.md")).toBe("hi\n");
  expect(readdirSync(join(root, "a"))).toEqual(["b.md"]);
});

test("a write that a rule denies puts nothing of the file in the log", async () => {
  const cwd = folder({ "salaries.txt": "Ada earns 7731\n" });
  const app = new Orchestrator({
    providers: [fakeModel([{ calls: [{ name: "fs_write", input: { path: "salaries.txt", content: "" } }] }, "No."])],
    tools: fileTools(),
    policy: [{ effect: "write", match: "salaries.txt", decision: "deny" }],
  });
  const chat = app.conversation({ cwd });
  const { activities } = await chat.send("Empty it").result;
  const log = await chat.export();
  await app.close();
  expect(activities).toMatchObject([{ status: "denied" }]);
  expect(log).not.toContain("Ada earns");
});

test.each(SAVED_FORMS)("edits keep %s and the mode, and insert text literally", async (_form, save) => {
  const root = folder({ a: save("one\ntwo\nthree\n") });
  chmodSync(join(root, "a"), 0o751);
  await call(fileTools({ root }), "fs_patch", { path: "a", oldText: "one\ntwo", newText: "$&\n$$ é" });
  expect(readFileSync(join(root, "a"))).toEqual(save("$&\n$$ é\nthree\n"));
  await call(fileTools({ root }), "fs_write", { path: "a", content: "new\ntext\n" });
  expect(readFileSync(join(root, "a"))).toEqual(save("new\ntext\n"));
  expect(statSync(join(root, "a")).mode & 0o777).toBe(0o751);
});

test("a patch leaves every character outside its match alone", () => {
  const around = fc.array(fc.constantFrom("a", "\n", "\r\n", "😀")).map((pieces) => pieces.join(""));
  const property = fc.property(around, around, fc.constantFrom("\n", "\r\n"), (before, after, ending) => {
    expect(applyPatch(`${before}X${ending}Y${after}`, { oldText: "X\nY", newText: "Z" })).toBe(`${before}Z${after}`);
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  ["an ambiguous match", "x\ny\nx\n", "x", "more than once (lines 1, 3)"],
  ["overlapping matches", "aaa", "aa", "more than once"],
  ["a missing match", "x\n", "z", "was not found"],
  ["other indentation", "a\n\tif (x) {\n\t\ty\n", "  if (x) {\n    y", "Line 2 differs from it only in white space"],
  ["a file in Latin-1", Buffer.from("café x", "latin1"), "x", "not UTF-8"],
])("fs_patch changes nothing and asks nobody for %s", async (_case, content, oldText, reason) => {
  const root = folder({ a: content });
  const result = await call(fileTools({ root }), "fs_patch", { path: "a", oldText, newText: "new" });
  expect(result).toMatchObject({ status: "failed", asked: undefined, output: expect.stringContaining(reason) });
  expect(readFileSync(join(root, "a"))).toEqual(Buffer.from(content));
});

test("replaceAll replaces each match", async () => {
  const root = folder({ a: "x\r\ny x\r\n" });
  await call(fileTools({ root }), "fs_patch", { path: "a", oldText: "x", newText: "xx", replaceAll: true });
  expect(text(root, "a")).toBe("xx\r\ny xx\r\n");
});

test("an edit goes through a link and keeps it, but never into .git", async () => {
  const root = folder({ a: "x" });
  symlinkSync("a", join(root, "link"));
  await call(fileTools({ root }), "fs_write", { path: "link", content: "y" });
  expect([text(root, "a"), lstatSync(join(root, "link")).isSymbolicLink()]).toEqual(["y", true]);
  expect((await call(fileTools({ root }), "fs_write", { path: ".git/info/exclude", content: "" })).status).toBe(
    "failed",
  );
});

test("parallel patches from separate tool sets and processes all land", async () => {
  const names = ["a", "b", "c"].flatMap((writer) => [0, 1, 2, 3, 4, 5, 6, 7].map((index) => `${writer}${index}`));
  const root = folder({ file: names.join("\n") });
  const script = (writer: string) => `
    import { fileTools } from "@turnwise/tools/fs";
    await Promise.all([0, 1, 2, 3, 4, 5, 6, 7].map((index) => fileTools().at(-1).execute(
      { path: "file", oldText: "${writer}" + index, newText: "${writer.toUpperCase()}" + index },
      { cwd: ${JSON.stringify(root)}, signal: new AbortController().signal },
    )));`;
  const flags = ["--conditions=@turnwise/source", "--input-type=module", "--eval"];
  await Promise.all(["a", "b", "c"].map((writer) => promisify(execFile)(process.execPath, [...flags, script(writer)])));
  expect(text(root, "file")).toBe(names.join("\n").toUpperCase());
  expect(readdirSync(root)).toEqual(["file"]);
});

test("a lock that a dead process left is taken over", async () => {
  const lock = `.turnwise-${createHash("sha256").update("a").digest("hex").slice(0, 16)}.lock`;
  const root = folder({ [lock]: "half" });
  utimesSync(join(root, lock), 0, 0);
  await call(fileTools({ root }), "fs_write", { path: "a", content: "whole" });
  expect(readdirSync(root)).toEqual(["a"]);
});

test.each([
  ["changed", { a: "old\n" }, "new\n"],
  ["was created", {}, "new\n"],
  ["changed past where its diff is cut", { a: "old\n".repeat(80_000) }, "new\n".repeat(80_000)],
])("fs_write refuses a file that %s while the approval was open", async (_case, files, content) => {
  const root = folder(files);
  const theirs = `${"a" in files ? files.a.slice(0, -4) : ""}own\n`;
  const whileAsking = () => writeFileSync(join(root, "a"), theirs);
  const result = await call(fileTools({ root }), "fs_write", { path: "a", content }, { whileAsking });
  expect(result.output).toContain("changed after this edit was proposed");
  expect(text(root, "a")).toBe(theirs);
  expect(readdirSync(root)).toEqual(["a"]);
});

test("fs_patch keeps a change made elsewhere in the file while the approval was open", async () => {
  const root = folder({ a: "x\n" });
  const whileAsking = () => writeFileSync(join(root, "a"), "theirs\nx\n");
  await call(fileTools({ root }), "fs_patch", { path: "a", oldText: "x", newText: "y" }, { whileAsking });
  expect(text(root, "a")).toBe("theirs\ny\n");
});

test.each(["inside", "outside"])("a writeRoot %s the root takes every write", async (where) => {
  const root = folder({ "src/a.txt": "one two" });
  const writeRoot = where === "inside" ? join(root, "drafts") : folder();
  const tools = fileTools({ root, writeRoot });
  const patches = ["one", "two"].map((oldText) =>
    call(tools, "fs_patch", { path: "src/a.txt", oldText, newText: "1" }),
  );
  for (const { output } of await Promise.all(patches)) expect(output).toContain(join(writeRoot, "src/a.txt"));
  await call(tools, "fs_write", { path: join(writeRoot, "b.txt"), content: "new" });

  expect([text(root, "src/a.txt"), text(writeRoot, "src/a.txt"), text(writeRoot, "b.txt")]).toEqual([
    "one two",
    "1 1",
    "new",
  ]);
  expect(await call(tools, "fs_read", { path: "src/a.txt" }, { cwd: root })).toMatchObject({
    output: "1 1",
    asked: undefined,
  });
  expect((await call(tools, "fs_list", { depth: 2 })).output).toBe("b.txt\nsrc/\nsrc/a.txt");
});
