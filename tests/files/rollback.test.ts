import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { put, read, setUp, treeOf } from "./support.ts";

const content = { a: "a", "b/inner": "b", c: "c", "gone/d": "d", y: "y", z: "z" };

function change(root: string) {
  for (const path of ["b", "c", "gone"]) fs.rmSync(join(root, path), { recursive: true });
  put(root, { a: "A", b: "now a file", "c/inner": "now a folder", "new/e": "e", y: "Y", z: "Z" });
}

function runFailing(job: object) {
  const script = join(import.meta.dirname, "failing-disk.ts");
  const args = ["--conditions=@turnwise/source", script, JSON.stringify({ ...job, failsAt: "/project/y" })];
  return spawnSync(process.execPath, args, { encoding: "utf8" });
}

test("a locked file in mid-undo is named, and the rest is put back", async () => {
  const { root, dir, folder, act } = setUp(content);
  const span = await act(() => change(root));
  const before = treeOf(root);
  expect(runFailing({ dir, folder, span, failure: "locked" }).stdout).toMatch(
    /^files-unavailable No file .*project\/y/,
  );
  expect(treeOf(root)).toEqual(before);
});

test("a crash in mid-undo is rolled back by the next call, but for what the user has edited since", async () => {
  const { root, dir, files, folder, act } = setUp(content);
  const span = await act(() => change(root));
  const before = treeOf(root);
  expect(runFailing({ dir, folder, span, failure: "crash" }).signal).toBe("SIGKILL");
  expect([read(root, "a"), read(root, "z")]).toEqual(["a", "Z"]);
  put(root, { a: "user" });
  await files.snapshot(folder);
  expect(treeOf(root)).toEqual({ ...before, "/a": before["/a"]?.replace("A", "user") });
});

test("a crash in mid-merge is rolled back at the next start, and the merge can be made again", async () => {
  const { root, dir, files, folder, restart } = setUp(content);
  const before = treeOf(root);
  const work = await files.isolate(folder);
  change(work);
  expect(runFailing({ dir, folder, failure: "crash" }).signal).toBe("SIGKILL");
  expect(read(root, "a")).toBe("A");
  expect(await restart().isolated()).toMatchObject([{ unmerged: true }]);
  expect(treeOf(root)).toEqual(before);
  await files.merge(folder, {});
  expect(treeOf(root)).toEqual(treeOf(work));
});
