import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { git, put, read, setUp, treeOf } from "./support.ts";

/** A file that has only just changed is always read again, which would hide a fault in the stat cache. */
const settle = () => sleep(80);

test("what a snapshot cannot cover is reported, and undo leaves it", async () => {
  const { root, files, folder, act, undo } = setUp({ ".gitignore": "*.log\n" }, { maxFileBytes: 100 });
  const span = await act(() => {
    put(root, { "new/a.log": "log", "new/big": "x".repeat(101), "new/lib/code": "code", "new/plain": "plain" });
    git(join(root, "new/lib"), "init");
    execFileSync("mkfifo", [join(root, "new/pipe")]);
  });
  expect((await files.snapshot(folder)).uncovered).toEqual([
    { path: "new/a.log", reason: "ignored" },
    { path: "new/big", reason: "too-large" },
    { path: "new/lib", reason: "nested-repository" },
    { path: "new/pipe", reason: "unreadable" },
  ]);
  const { "/new/plain": _plain, ...rest } = treeOf(root);
  expect((await undo(span)).paths).toEqual(["new/plain"]);
  expect(treeOf(root)).toEqual(rest);
});

test("a turn that un-ignores files does not get them deleted by undo", async () => {
  const { root, act, undo } = setUp({ ".gitignore": ".env\ndata/\n", "app/.env": "KEY=1", "data/db": "rows" });
  await settle();
  const original = treeOf(root);
  const span = await act(() => put(root, { ".gitignore": "" }));
  expect((await undo(span)).paths).toEqual([".gitignore"]);
  expect(treeOf(root)).toEqual(original);
});

test("an edit is undone in a file that has been ignored since", async () => {
  const { root, act, undo } = setUp({ notes: "mine" });
  const span = await act(() => put(root, { notes: "agent" }));
  put(root, { ".gitignore": "notes" });
  await undo(span);
  expect(read(root, "notes")).toBe("mine");
});

test("every source of ignore rules counts, also when it changes, and tracked files are covered", async () => {
  const content = { "app/dist/tracked": "t", "app/kept.log": "k" };
  const { root, home, files } = setUp(content, { repository: true });
  put(root, { "app/dist/built": "", "app/local": "", "app/x.swp": "", "app/y.log": "" });
  const folder = { conversationId: "chat", path: join(root, "app") };
  const ignored = async () => {
    await settle();
    return (await files.snapshot(folder)).uncovered.map(({ path }) => path);
  };
  expect(await ignored()).toEqual([]);
  put(root, { ".gitignore": "\ufeffdist/\r\n\r\n# Logs\r\n*.log  \r\n", ".git/info/exclude": "local" });
  put(home, { ".gitconfig": "[core]\nexcludesFile = ~/ignored", ignored: "*.swp" });
  expect(await ignored()).toEqual(["dist/built", "local", "x.swp", "y.log"]);
  git(root, "add", "--force", "app/y.log");
  git(root, "commit", "--message=Track a log");
  expect(await ignored()).toEqual(["dist/built", "local", "x.swp"]);
  expect((await files.snapshot(folder)).head).toBe(git(root, "rev-parse", "HEAD"));
});

test("a folder that its repository ignores is covered", async () => {
  const { root, files, act } = setUp({ ".gitignore": "scratch", "scratch/a": "a" }, { repository: true });
  const folder = { conversationId: "chat", path: join(root, "scratch") };
  expect(await files.paths(folder, await act(() => put(root, { "scratch/a": "b" }), folder))).toEqual(["a"]);
});

test("a repository is noticed when it starts, and when it gets its first commit", async () => {
  const { root, files, folder } = setUp({ a: "a" });
  const { id } = await files.snapshot(folder);
  git(root, "init");
  await settle();
  expect(await files.snapshot(folder)).toEqual({ id, uncovered: [] });
  expect(treeOf(await files.isolate(folder))).toEqual(treeOf(root));
  git(root, "commit", "--allow-empty", "--message=First");
  expect(await files.snapshot(folder)).toEqual({ id, head: git(root, "rev-parse", "HEAD"), uncovered: [] });
});

test("an edit of the same size is seen when its mtime is put back, and when git is told to assume none", async () => {
  const { root, files, folder, act } = setUp({ "src/a": "000" }, { repository: true });
  git(root, "update-index", "--assume-unchanged", "src/a");
  const edit = (text: string) => {
    put(root, { "src/a": text });
    fs.utimesSync(join(root, "src/a"), 1000, 1000);
  };
  edit("111");
  await settle();
  expect(await files.paths(folder, await act(() => edit("222")))).toEqual(["src/a"]);
  edit("333");
  expect(await files.paths(folder, await act(() => edit("444")))).toEqual(["src/a"]);
});
