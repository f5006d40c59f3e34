import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type CheckpointsOptions, checkpoints } from "@turnwise/files";
import { expect, test } from "vitest";
import { git, put, read, setUp, treeOf } from "./support.ts";

const unavailable = (text: string) => ({ code: "files-unavailable", message: expect.stringContaining(text) });

function storesIn(dir: string) {
  const folder = join(dir, "snapshots/v1/conversations");
  return fs.readdirSync(folder).map((name) => join(folder, name));
}

test("home, what holds it, root, a missing folder and `dir` itself are refused", async () => {
  const { base, home, dir, files } = setUp({});
  fs.symlinkSync(home, join(base, "alias"));
  for (const path of [home, join(base, "alias"), base, "/", join(base, "missing"), dir]) {
    const folder = { conversationId: "chat", path };
    await expect(files.snapshot(folder)).rejects.toMatchObject({ code: "files-unavailable" });
    await expect(files.isolate(folder)).rejects.toMatchObject({ code: "files-unavailable" });
  }
});

test("a `dir` inside the project is left out of its snapshots, its isolated folders and git's status", async () => {
  const { root, folder } = setUp({ a: "a", ".worktreeinclude": "*" }, { repository: true });
  const files = checkpoints({ dir: join(root, "data") });
  const first = await files.snapshot(folder);
  expect(first.uncovered).toEqual([{ path: "data", reason: "ignored" }]);
  const work = await files.isolate(folder);
  expect(fs.readdirSync(work).sort()).toEqual([".git", ".worktreeinclude", "a"]);
  expect(await files.snapshot(folder)).toEqual(first);
  expect(git(root, "status", "--short")).toBe("");
  put(work, { a: "b" });
  expect((await files.merge(folder, {})).paths).toEqual(["a"]);
});

test("with no git, the error says how to install it", async () => {
  const { files, folder } = setUp({}, { command: "/nowhere/git" });
  await expect(files.snapshot(folder)).rejects.toMatchObject(unavailable("apt install git"));
});

test.each([
  [undefined, "`dir`"],
  [{ dir: "" }, "`dir`"],
  [{ dir: "data", maxFile: 1 }, 'Did you mean "maxFiles"?'],
  [{ dir: "data", maxTotalBytes: Number.NaN }, "`maxTotalBytes`"],
])("the options %j are refused", (options, message) => {
  expect(() => checkpoints(options as CheckpointsOptions)).toThrow(message);
});

test("prune refuses an unknown option, and force without a conversation", async () => {
  const { files } = setUp({});
  for (const options of [{ all: true }, { force: true }]) {
    await expect(files.prune(options)).rejects.toMatchObject({ code: "invalid-input" });
  }
});

test("too many files are refused, and ignored ones do not count", async () => {
  const { root, files, folder } = setUp({ "out/a": "", "out/b": "", "out/c": "" }, { maxFiles: 3 });
  await expect(files.snapshot(folder)).rejects.toMatchObject(unavailable("more than 3 files"));
  put(root, { ".gitignore": "out" });
  expect((await files.snapshot(folder)).uncovered).toHaveLength(1);
});

test("the total is bounded: undo still works, and erasing makes room", async () => {
  const { root, files, folder, act, undo } = setUp({ a: "a" }, { maxTotalBytes: 100_000 });
  const span = await act(() => put(root, { first: randomBytes(60_000) }));
  put(root, { second: randomBytes(60_000) });
  await expect(files.snapshot(folder)).rejects.toMatchObject(unavailable("maxTotalBytes"));
  expect((await undo(span)).paths).toEqual(["first"]);
  await files.erase("chat");
  expect((await files.snapshot(folder)).uncovered).toEqual([]);
});

test("snapshots are owner-only, and no id leads out of `dir`", async () => {
  const { base, root, dir, files } = setUp({ a: "a" });
  await files.snapshot({ conversationId: "../../../../out", path: root });
  const open = Object.entries(treeOf(dir)).filter(([, entry]) => !/^\d+00 /.test(entry));
  expect(open.map(([path]) => path)).toEqual([]);
  expect(fs.readdirSync(base).sort()).toEqual(["data", "home", "project"]);
});

test("a second conversation shares what it can, and erasing the first leaves nothing that only it had", async () => {
  const many = Object.fromEntries(Array.from({ length: 300 }, (_, at) => [`src/${at}`, `file ${at}`]));
  const { root, dir, files, folder, act, restart } = setUp({ ...many, secret: "hunter2" });
  await sleep(80);
  const first = await files.snapshot(folder);
  expect(await restart().snapshot({ conversationId: "same", path: root })).toEqual(first);
  const packs = storesIn(dir).flatMap((store) => fs.globSync(join(store, "objects/pack/*.pack")));
  expect(packs.filter((pack) => fs.statSync(pack).nlink === 2)).toHaveLength(2);

  fs.rmSync(join(root, "secret"));
  const later = { conversationId: "later", path: root };
  const original = treeOf(root);
  const span = await act(() => fs.rmSync(join(root, "src"), { recursive: true }), later);
  const stored = () =>
    storesIn(dir)
      .map((store) => git(store, "cat-file", "--batch-all-objects", "--batch"))
      .join();
  expect(stored()).toContain("hunter2");
  for (const id of ["chat", "same"]) await restart().erase(id);
  expect(stored() + JSON.stringify(treeOf(dir))).not.toMatch(/hunter2|secret/);
  await expect(files.paths(folder, { before: first.id, after: span.after })).rejects.toMatchObject({
    code: "not-found",
  });

  await restart().revert(later, [span], { preview: false });
  expect(treeOf(root)).toEqual(original);
  await files.erase("later");
  expect(Object.keys(treeOf(dir)).filter((path) => path.split("/").length > 4)).toEqual([]);
});

test("a conversation that another host erased starts again whole", async () => {
  const { root, files, folder, act, undo, restart } = setUp({ a: "a" });
  await sleep(80);
  await files.snapshot(folder);
  await restart().erase("chat");
  await undo(await act(() => put(root, { a: "b" })));
  expect(read(root, "a")).toBe("a");
});

test("calls may overlap, a damaged cache is no harm, and what a crash left is swept", async () => {
  const { dir, files, folder, restart } = setUp({ a: "a" });
  const [first, ...others] = await Promise.all([files, files, restart()].map((host) => host.snapshot(folder)));
  expect(others).toEqual([first, first]);
  const [store = ""] = storesIn(dir);
  for (const walk of fs.globSync(join(store, "walks/*"))) fs.writeFileSync(walk, "{");
  const leftover = join(store, "objects/pack/tmp_pack_1");
  fs.writeFileSync(leftover, "half");
  fs.utimesSync(leftover, 0, 0);
  expect(await restart().snapshot(folder)).toEqual(first);
  expect(fs.existsSync(leftover)).toBe(false);
});
