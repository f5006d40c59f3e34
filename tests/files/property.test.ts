import * as fs from "node:fs";
import { dirname, join } from "node:path";
import type { Span } from "@turnwise/transcript/files";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { setUp, treeOf } from "./support.ts";

/** Few names, so that files, folders and links keep taking each other's places. */
const path = fc.array(fc.constantFrom("a", "a.b", "é"), { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));
const step = fc.record({
  kind: fc.constantFrom("write", "write", "remove", "rename", "mode", "link", "folder"),
  path,
  other: path,
  bytes: fc.uint8Array({ maxLength: 6 }),
  mode: fc.constantFrom(0o700, 0o750, 0o755, 0o777),
});
const steps = fc.array(step, { minLength: 4, maxLength: 12 });

function perform(root: string, list: typeof steps extends fc.Arbitrary<infer List> ? List : never) {
  const stats = (inside: string) => fs.lstatSync(join(root, inside), { throwIfNoEntry: false });
  /** Puts folders on the way to a path, in the place of files and links. */
  const reach = (inside: string) => {
    const parent = dirname(inside);
    if (parent !== "." && !fs.lstatSync(reach(parent), { throwIfNoEntry: false })?.isDirectory())
      fs.mkdirSync(clear(parent));
    return join(root, inside);
  };
  const clear = (inside: string): string => {
    const place = reach(inside);
    if (stats(inside)?.isDirectory()) fs.rmSync(place, { recursive: true });
    else if (stats(inside)) fs.unlinkSync(place);
    return place;
  };
  for (const { kind, path, other, bytes, mode } of list) {
    const place = reach(path);
    const found = stats(path);
    const areApart = !`${path}/`.startsWith(`${other}/`) && !`${other}/`.startsWith(`${path}/`);
    if (kind === "write") fs.writeFileSync(found?.isFile() ? place : clear(path), bytes, { mode: mode & 0o666 });
    if (kind === "remove") clear(path);
    if (kind === "rename" && found && areApart) fs.renameSync(place, clear(other));
    if (kind === "mode" && found && !found.isSymbolicLink()) fs.chmodSync(place, mode);
    if (kind === "link") fs.symlinkSync(other, clear(path));
    if (kind === "folder") fs.mkdirSync(clear(path), mode);
  }
}

test("after random edits, renames, modes and links, undo gives the tree before, and undoing that the tree after", async () => {
  const { root, files, folder, act, undo } = setUp({});
  const property = fc.asyncProperty(steps, steps, async (first, second) => {
    const before = treeOf(root);
    const spans = [await act(() => perform(root, first)), await act(() => perform(root, second))];
    const after = treeOf(root);

    const undone = await undo(...spans);
    expect(treeOf(root)).toEqual(before);
    await undo(undone.span as Span);
    expect(treeOf(root)).toEqual(after);
    expect((await files.snapshot(folder)).id).toBe(spans[1]?.after);
  });
  // Each run goes on from the last one's tree, so a failure cannot be shrunk.
  await fc.assert(property, { seed: 7, numRuns: 15, endOnFailure: true });
});
