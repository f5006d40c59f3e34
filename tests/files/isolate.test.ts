import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git, lines, put, read, setUp, treeOf } from "./support.ts";

const nothing = { paths: [], conflicts: [] };

test.each([true, false])(
  "a folder starts as the project is now, and merges three-way (repository: %s)",
  async (repository) => {
    const { root, files, folder, restart } = setUp({ a: lines(), gone: "g", deleted: "d" }, { repository });
    put(root, { a: lines({ 0: "uncommitted" }), untracked: "u" });
    fs.rmSync(join(root, "deleted"));
    fs.chmodSync(join(root, "untracked"), 0o600);
    const work = await files.isolate(folder);
    expect(treeOf(work)).toEqual(treeOf(root));
    expect(files.dataPaths?.some((path) => work.startsWith(path))).toBe(false);
    if (repository) expect(git(work, "status", "--short")).toBe(git(root, "status", "--short"));

    put(work, { a: lines({ 0: "uncommitted", 5: "agent" }), "new/b": "b" });
    fs.rmSync(join(work, "gone"));
    put(root, { a: lines({ 0: "uncommitted", 10: "user" }) });
    expect(await restart().isolate(folder)).toBe(work);
    expect(await restart().merge(folder, {})).toEqual({ paths: ["a", "gone", "new/b"], conflicts: [] });
    expect(read(root, "a")).toBe(lines({ 0: "uncommitted", 5: "agent", 10: "user" }));
    expect(fs.existsSync(join(root, "gone"))).toBe(false);

    put(root, { "new/b": "the user's now" });
    expect(await files.merge(folder, {})).toEqual(nothing);
    put(work, { "new/b": "the agent's", other: "o" });
    const before = treeOf(root);
    expect(await files.merge(folder, {})).toEqual({ paths: ["new/b", "other"], conflicts: ["new/b"] });
    expect(treeOf(root)).toEqual(before);
  },
);

test("a subfolder gets the whole repository around it", async () => {
  const { root, files } = setUp({ "app/a": "a", "lib/b": "b" }, { repository: true });
  const project = { conversationId: "chat", path: join(root, "app") };
  const work = await files.isolate(project);
  expect(treeOf(join(work, ".."))).toEqual(treeOf(root));
  put(work, { a: "agent" });
  const { id } = await files.snapshot({ ...project, path: work });
  const fork = await files.isolate({ ...project, conversationId: "fork" }, { conversationId: "chat", snapshot: id });
  expect(treeOf(join(fork, ".."))).toEqual(treeOf(join(work, "..")));
  put(work, { "../lib/b": "agent" });
  expect((await files.merge(project, {})).paths).toEqual(["a", "../lib/b"]);
  expect(read(root, "lib/b")).toBe("agent");
});

test("it gets large files, and the ignored files that .worktreeinclude names", async () => {
  const content = { ".gitignore": ".env\n*.log\nconfig/\n", ".worktreeinclude": "# Keys\r\n.env\r\nconfig/*.json\r\n" };
  const { root, files, folder } = setUp({ ...content, big: "x".repeat(101) }, { repository: true, maxFileBytes: 100 });
  put(root, { ".env": "KEY=1", "a.log": "log", "config/a.json": "{}", "config/b.txt": "b" });
  fs.chmodSync(join(root, ".env"), 0o600);
  const { "/a.log": _log, "/config/b.txt": _text, ...expected } = treeOf(root);
  expect(treeOf(await files.isolate(folder))).toEqual(expected);
  expect(await files.erase("chat")).toEqual([]);
});

test("several are made at once, by several hosts, and erasing them leaves the repository as it was", async () => {
  const { root, dir, files, restart } = setUp({ a: "a" }, { repository: true });
  const before = treeOf(join(root, ".git"));
  const ids = ["one", "two", "three", "one"];
  const made = await Promise.all(ids.map((conversationId) => restart().isolate({ conversationId, path: root })));
  expect(new Set(made).size).toBe(3);
  for (const work of made) expect(git(work, "status", "--short")).toBe("");
  expect(git(root, "worktree", "list").split("\n")).toHaveLength(4);
  for (const id of ids) expect(await files.erase(id)).toEqual([]);
  expect(treeOf(join(root, ".git"))).toEqual(before);
  expect(fs.readdirSync(join(dir, "isolated"))).toEqual([".gitignore"]);
});

test("a fork starts from a past snapshot, and outlasts its source", async () => {
  const { root, files, act } = setUp({ a: "a" }, { repository: true });
  const original = treeOf(root);
  const span = await act(() => put(root, { a: "first try", b: "b" }));
  const fork = { conversationId: "fork", path: root };
  const work = await files.isolate(fork, { conversationId: "chat", snapshot: span.before });
  await files.erase("chat");
  expect(treeOf(work)).toEqual(original);
  put(work, { c: "c" });
  expect(await files.merge(fork, {})).toEqual({ paths: ["c"], conflicts: [] });
  expect(read(root, "a")).toBe("first try");
});

test("a fork of an isolated conversation merges what its source had not merged by then", async () => {
  const { root, files, folder } = setUp({ a: "a" });
  const work = await files.isolate(folder);
  put(work, { a: "merged" });
  await files.merge(folder, {});
  put(work, { a: "unmerged" });
  const { id } = await files.snapshot({ conversationId: "reviewer", path: work });
  const fork = { conversationId: "fork", path: root };
  await files.isolate(fork, { conversationId: "reviewer", snapshot: id });
  expect(await files.merge(fork, {})).toEqual({ paths: ["a"], conflicts: [] });
  expect(read(root, "a")).toBe("unmerged");
});

test("a conversation that shares an isolated folder merges it, until its owner is erased", async () => {
  const { root, files, folder } = setUp({ a: "a" });
  const workdir = await files.isolate(folder);
  const sharer = { conversationId: "reviewer", path: root, workdir };
  put(workdir, { a: "reviewed" });
  expect(await files.merge(sharer, {})).toEqual({ paths: ["a"], conflicts: [] });
  put(root, { a: "the user's now" });
  expect(await files.merge(folder, {})).toEqual(nothing);
  put(workdir, { b: "b" });
  expect(await files.erase("chat")).toEqual([workdir]);
  await expect(files.merge(sharer, {})).rejects.toThrow("snapshots were erased");
});

test("a folder that cannot be made leaves nothing behind", async () => {
  const { root, files, folder } = setUp({ a: "a" }, { repository: true });
  const from = { conversationId: "nobody", snapshot: "0".repeat(40) };
  await expect(files.isolate(folder, from)).rejects.toMatchObject({ code: "not-found" });
  await expect(files.merge(folder, {})).rejects.toMatchObject({ code: "not-found" });
  expect(await files.isolated()).toEqual([]);
  expect(git(root, "worktree", "list").split("\n")).toHaveLength(1);
});

test("a merge to a branch commits the conversation's changes, and touches no file", async () => {
  const content = { a: lines(), gone: "g", "win.txt": "a\r\n", ".gitattributes": "*.txt text eol=crlf\n" };
  const { root, files, folder } = setUp(content, { repository: true });
  put(root, { a: lines({ 0: "uncommitted" }), untracked: "u", draft: "d" });
  const work = await files.isolate(folder);
  put(work, { a: lines({ 0: "uncommitted", 6: "agent" }), "win.txt": "b\r\n", draft: "done", "bin/run": "#!" });
  fs.chmodSync(join(work, "bin/run"), 0o755);
  fs.rmSync(join(work, "gone"));
  const state = () => [treeOf(root), read(root, ".git/index"), git(root, "rev-parse", "HEAD")];
  const before = state();

  const paths = ["a", "bin/run", "draft", "gone", "win.txt"];
  expect(await files.merge(folder, { branch: "fix/a", message: "Fix a" })).toEqual({ paths, conflicts: [] });
  expect(git(root, "diff", "--name-only", "main", "fix/a").split("\n")).toEqual(paths);
  expect(git(root, "show", "fix/a:a")).toBe(lines({ 6: "agent" }).trimEnd());
  expect(git(root, "cat-file", "-s", "fix/a:win.txt")).toBe("2");
  expect(git(root, "ls-tree", "fix/a", "bin/run")).toMatch(/^100755/);
  expect(await files.merge(folder, { branch: "fix/a" })).toEqual(nothing);
  put(work, { draft: "more" });
  await files.merge(folder, { branch: "fix/a", message: "More" });
  expect(git(root, "log", "--format=%s", "fix/a")).toBe("More\nFix a\nStart");

  const other = { conversationId: "other", path: root };
  put(await files.isolate(other), { "win.txt": "c\r\n" });
  expect((await files.merge(other, { branch: "fix/a" })).conflicts).toEqual(["win.txt"]);
  await expect(files.merge(folder, { branch: "main" })).rejects.toMatchObject({
    code: "conflict",
    message: expect.stringContaining(root),
  });
  for (const branch of ["a..b", "--force", "", "HEAD"]) {
    await expect(files.merge(folder, { branch })).rejects.toMatchObject({ code: "invalid-input" });
  }
  expect(state()).toEqual(before);
  expect(await files.erase("chat")).toEqual([]);
});

const work: [string, (folder: string) => unknown, boolean][] = [
  ["an edit", (folder) => put(folder, { a: "edited" }), true],
  ["a new ignored file", (folder) => put(folder, { "out/result.csv": "1" }), true],
  ["an edit of an included file", (folder) => put(folder, { ".env": "KEY=22" }), true],
  ["a file too large to merge", (folder) => put(folder, { big: "x".repeat(101) }), true],
  ["a commit", (folder) => git(folder, "commit", "--allow-empty", "--message=Mine"), true],
  ["installed packages", (folder) => put(folder, { "node_modules/x/index.js": "" }), false],
];

test.each(work)("prune and erase, on a folder with %s", async (_name, change, unmerged) => {
  const content = { a: "a", ".gitignore": ".env\nout\nnode_modules\n", ".worktreeinclude": ".env", ".env": "KEY=1" };
  const { root, files, folder } = setUp(content, { repository: true, maxFileBytes: 100 });
  const path = await files.isolate(folder);
  change(path);
  const listed = [{ conversationId: "chat", path, project: root, unmerged }];
  expect(await files.isolated()).toEqual(listed);
  expect(await files.prune()).toEqual(unmerged ? { removed: [], kept: listed } : { removed: listed, kept: [] });
  expect(await files.erase("chat")).toEqual(unmerged ? [path] : []);
  expect((await files.prune()).removed).toEqual([]);
  expect(fs.existsSync(path)).toBe(unmerged);
  if (unmerged) await expect(files.isolate(folder)).rejects.toMatchObject({ code: "conflict" });
  await files.prune({ conversationId: "chat", force: true });
  expect([fs.existsSync(path), await files.isolated()]).toEqual([false, []]);
});

test("what was ignored at the last merge, and no longer is, comes with the next", async () => {
  const { root, files, folder } = setUp({ ".gitignore": "out" });
  const work = await files.isolate(folder);
  put(work, { "out/report": "r" });
  expect(await files.merge(folder, {})).toEqual(nothing);
  put(work, { ".gitignore": "" });
  expect((await files.merge(folder, {})).paths).toEqual([".gitignore", "out/report"]);
  expect(treeOf(root)).toEqual(treeOf(work));
});

test("removing a folder follows no link", async () => {
  const { root, files, folder } = setUp({ ".gitignore": "node_modules", "node_modules/x": "x" });
  fs.symlinkSync(join(root, "node_modules"), join(await files.isolate(folder), "node_modules"));
  expect(await files.erase("chat")).toEqual([]);
  expect(read(root, "node_modules/x")).toBe("x");
});
