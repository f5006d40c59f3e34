/** Describes edits as files and patches. */
import type { FileChange } from "@turnwise/transcript/files";
import { type Edit, type Entry, hasContent, isSame } from "./listings.ts";
import { byPath } from "./names.ts";
import type { Objects } from "./objects.ts";
import { CONFLICT, chainsOf, replay } from "./three-way.ts";

const MAX_FILE_BYTES = 2 ** 20;
/** Files past this much, in one call, have no patch. */
const MAX_TOTAL_BYTES = 32 * 2 ** 20;

export async function changesOf(objects: Objects, edits: readonly Edit[]): Promise<FileChange[]> {
  const fileOf = (entry: Entry | undefined): Entry | undefined => (hasContent(entry) ? entry : undefined);
  const ofFiles = edits.map(({ path, before, after }) => ({ path, before: fileOf(before), after: fileOf(after) }));
  const files: { path: string; kind: FileChange["kind"]; steps: Edit[] }[] = [];
  for (const [path, chain] of chainsOf(ofFiles)) {
    const before = chain[0]?.before;
    const merged = await replay(objects, before, chain);
    const after = merged === CONFLICT ? chain.at(-1)?.after : merged;
    if (merged === CONFLICT ? !before && !after : isSame(before, after)) continue;
    // Where the user's edits in between cannot be told apart from these, each step has its own patch.
    const steps = merged === CONFLICT ? chain : [{ path, before, after }];
    files.push({ path, kind: !before ? "added" : !after ? "deleted" : "modified", steps });
  }
  files.sort(byPath);

  const patches = await patchesOf(objects, withinLimits(files.flatMap(({ steps }) => steps)));
  return files.map(({ path, kind, steps }) => {
    const parts = steps.map((step) => patches.get(step));
    return parts.includes(undefined) ? { path, kind } : { path, kind, patch: parts.join("") };
  });
}

function withinLimits(edits: readonly Edit[]): Edit[] {
  let total = 0;
  return edits.filter(({ before, after }) => {
    const size = Math.max(before?.size ?? 0, after?.size ?? 0);
    if (size > MAX_FILE_BYTES) return false;
    total += size;
    return total <= MAX_TOTAL_BYTES;
  });
}

/** One diff of two trees, in which each file is named by its number. A binary file gets no patch. */
async function patchesOf(objects: Objects, edits: readonly Edit[]): Promise<Map<Edit, string>> {
  if (edits.length === 0) return new Map();
  await objects.save();
  const output = await objects.withScratch(async (folder) => {
    const env = { GIT_OBJECT_DIRECTORY: folder, GIT_ALTERNATE_OBJECT_DIRECTORIES: "objects" };
    const treeOf = async (side: "before" | "after"): Promise<string> => {
      const input = edits.map((edit, at) => (edit[side] ? `100644 blob ${edit[side].id}\t${at}\n` : "")).join("");
      return (await objects.git(["mktree"], { input, env })).line;
    };
    const trees = await Promise.all([treeOf("before"), treeOf("after")]);
    return (await objects.git(["diff-tree", "--patch", "--no-renames", ...trees], { env })).output.toString();
  });
  const sections = new Map(
    output.split(/(?:^|(?<=\n))diff --git a\//).map((text) => [Number.parseInt(text, 10), text]),
  );

  const patches = new Map<Edit, string>();
  for (const [at, edit] of edits.entries()) {
    const section = sections.get(at) ?? "";
    const start = section.indexOf("\n@@ ");
    if (start === -1 && section.includes("\nBinary files ")) continue;
    patches.set(edit, headerOf(edit) + (start === -1 ? "" : section.slice(start + 1)));
  }
  return patches;
}

function headerOf({ path, before, after }: Edit): string {
  const name = /[\p{Cc}"\\]/u.test(path) ? JSON.stringify(path) : path;
  const modeOf = ({ type, mode }: Entry): string => (type === "link" ? 0o120000 : 0o100000 | mode).toString(8);
  const [from, to] = [before && modeOf(before), after && modeOf(after)];
  const modes = from && to && from !== to ? `old mode ${from}\nnew mode ${to}\n` : "";
  return `${modes}--- ${before ? name : "/dev/null"}\n+++ ${after ? name : "/dev/null"}\n`;
}
