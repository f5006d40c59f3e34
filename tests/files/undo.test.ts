import * as fs from "node:fs";
import { join } from "node:path";
import type { Span } from "@turnwise/transcript/files";
import { expect, test } from "vitest";
import { git, lines, put, read, setUp, treeOf } from "./support.ts";

test.each([
  ["no repository", false, ""],
  ["a repository", true, ""],
  ["a subfolder of a repository", true, "app"],
])("changes, undo and redo work in %s, after a restart", async (_name, repository, inside) => {
  const { root, act, restart } = setUp({ "app/a.txt": "one\n", "app/old/b.txt": "b\n" }, { repository });
  const folder = { conversationId: "chat", path: join(root, inside) };
  const prefix = inside ? "" : "app/";
  const original = treeOf(root);
  const span = await act(() => {
    put(root, { "app/a.txt": "two\n", "app/image.bin": Buffer.of(0, 1) });
    fs.renameSync(join(root, "app/old"), join(root, "app/new"));
  }, folder);
  const edited = treeOf(root);

  const files = restart();
  expect(await files.changes(folder, [span])).toEqual([
    {
      path: `${prefix}a.txt`,
      kind: "modified",
      patch: `--- ${prefix}a.txt\n+++ ${prefix}a.txt\n@@ -1 +1 @@\n-one\n+two\n`,
    },
    { path: `${prefix}image.bin`, kind: "added" },
    { path: `${prefix}new/b.txt`, kind: "added", patch: `--- /dev/null\n+++ ${prefix}new/b.txt\n@@ -0,0 +1 @@\n+b\n` },
    {
      path: `${prefix}old/b.txt`,
      kind: "deleted",
      patch: `--- ${prefix}old/b.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-b\n`,
    },
  ]);
  const paths = await files.paths(folder, span);
  expect(await files.revert(folder, [span], { preview: true })).toEqual({ paths, conflicts: [] });
  expect(treeOf(root)).toEqual(edited);

  const undone = await files.revert(folder, [span], { preview: false });
  expect(undone).toMatchObject({ paths, conflicts: [] });
  expect(treeOf(root)).toEqual(original);
  expect(await files.snapshot(folder)).toEqual({
    id: span.before,
    head: repository ? git(root, "rev-parse", "HEAD") : undefined,
    uncovered: [],
  });
  expect(await files.changes(folder, [span, undone.span as Span])).toEqual([]);
  await restart().revert(folder, [undone.span as Span], { preview: false });
  expect(treeOf(root)).toEqual(edited);
});

test("bytes, modes, links, empty folders and odd names come back", async () => {
  const names = ["-rf", ":(top)x", "a\nb", 'q"\\', "*", " é😀 ", "__proto__", "\ufffd"];
  const { root, act, undo } = setUp({
    ...Object.fromEntries(names.map((name) => [`odd/${name}`, name])),
    ":!x": "colon",
    "crlf.txt": "a\r\nb\n$Id$",
    "private/key": Buffer.of(0, 255, 254),
    ".gitattributes": "* text eol=lf ident\n",
  });
  fs.writeFileSync(Buffer.concat([Buffer.from(`${root}/odd/`), Buffer.of(0xe9, 0xff)]), "not UTF-8");
  fs.chmodSync(join(root, "private/key"), 0o600);
  fs.chmodSync(join(root, "private"), 0o700);
  fs.mkdirSync(join(root, "empty"));
  fs.symlinkSync("../nowhere", join(root, "link"));
  const original = treeOf(root);
  await undo(
    await act(() => {
      fs.rmSync(root, { recursive: true });
      fs.mkdirSync(root);
    }),
  );
  expect(treeOf(root)).toEqual(original);
});

test("what came between and after the spans is kept, and is not among their changes", async () => {
  const { root, files, folder, act, undo } = setUp({ a: lines() });
  const first = await act(() => put(root, { a: lines({ 0: "agent" }), "made/file": "x" }));
  put(root, { a: lines({ 0: "agent", 5: "user" }), "made/mine": "user" });
  const second = await act(() => put(root, { a: lines({ 0: "agent", 5: "user", 8: "again" }) }));
  put(root, { a: lines({ 0: "agent", 5: "user", 8: "again", 11: "later" }) });

  const [change] = await files.changes(folder, [first, second]);
  expect(change?.patch?.match(/^\+\w+/gm)).toEqual(["+agent", "+again"]);
  expect(await undo(first, second)).toMatchObject({ paths: ["a", "made/file"], conflicts: [] });
  expect(read(root, "a")).toBe(lines({ 5: "user", 11: "later" }));
  expect(fs.readdirSync(join(root, "made"))).toEqual(["mine"]);
});

test("a span with paths takes back only those", async () => {
  const { root, act, undo } = setUp({ a: "a" });
  const span = await act(() => put(root, { a: "other", "new/b": "b" }));
  expect((await undo({ ...span, paths: ["new/b"] })).paths).toEqual(["new/b"]);
  expect(fs.readdirSync(root)).toEqual(["a"]);
  expect(read(root, "a")).toBe("other");
});

const conflicts: [string, (root: string) => void, string[]][] = [
  ["the same line was edited", (root) => put(root, { "src/a": "user\n" }), ["src/a"]],
  ["an added file was edited", (root) => put(root, { added: "user" }), ["added"]],
  ["an edited file was deleted", (root) => fs.rmSync(join(root, "src/a")), ["src/a"]],
  ["a folder stands where a file was", (root) => put(root, { "gone/mine": "user" }), ["gone"]],
  ["a file has grown too large", (root) => put(root, { added: "x".repeat(101) }), ["added"]],
  [
    "a link is in the path",
    (root) => {
      fs.renameSync(join(root, "src"), join(root, "../outside"));
      fs.symlinkSync("../outside", join(root, "src"));
    },
    ["src/a", "src/b", "src/c"],
  ],
];

test.each(conflicts)("nothing is touched when %s", async (_name, interfere, expected) => {
  const { base, root, act, undo } = setUp({ "src/a": "a\n", "src/b": "b", gone: "g", z: "z" }, { maxFileBytes: 100 });
  const span = await act(() => {
    put(root, { "src/a": "agent\n", "src/c": "c", added: "agent", z: "agent" });
    for (const path of ["gone", "src/b"]) fs.rmSync(join(root, path));
  });
  interfere(root);
  const outsideData = () => Object.entries(treeOf(base)).filter(([path]) => !path.startsWith("/data"));
  const before = outsideData();
  const outcome = await undo(span);
  expect(outcome.conflicts).toEqual(expected);
  expect(outcome.span).toBeUndefined();
  expect(outsideData()).toEqual(before);
});

test("a folder that an action swapped for a link comes back, and nothing is written through the link", async () => {
  const { base, root, act, undo } = setUp({ "src/a": "a" });
  put(base, { "outside/a": "theirs" });
  const original = treeOf(root);
  const span = await act(() => {
    fs.rmSync(join(root, "src"), { recursive: true });
    fs.symlinkSync("../outside", join(root, "src"));
  });
  await undo(span);
  expect(treeOf(root)).toEqual(original);
  expect(read(base, "outside/a")).toBe("theirs");
});

test("a project that has moved keeps its snapshots", async () => {
  const { base, root, files, act } = setUp({ a: "a" });
  const span = await act(() => put(root, { a: "b" }));
  fs.renameSync(root, join(base, "moved"));
  await files.revert({ conversationId: "chat", path: join(base, "moved") }, [span], { preview: false });
  expect(read(base, "moved/a")).toBe("a");
});
