import { createHash } from "node:crypto";
import type { Diff } from "@turnwise/transcript";

const MAX_PATCH_CHARACTERS = 200_000;
const MAX_CHANGED_LINES = 1000;

/** The same texts always give the same diff, and different ones never do: an approval is checked against it. */
export async function diffOf(path: string, before: string | undefined, after: string): Promise<Diff> {
  const { structuredPatch, formatPatch, FILE_HEADERS_ONLY } = await import("diff");
  const from = before === undefined ? "/dev/null" : path;
  // The search for a shortest diff takes quadratic time, so past a point the whole file is shown as replaced.
  const shortest = structuredPatch(from, path, before ?? "", after, undefined, undefined, {
    context: 3,
    maxEditLength: MAX_CHANGED_LINES,
  });
  const patch = shortest
    ? formatPatch(shortest, FILE_HEADERS_ONLY)
    : `--- ${from}\n+++ ${path}\n${replacement(before ?? "", after)}`;
  if (patch.length <= MAX_PATCH_CHARACTERS) return { path, patch };
  const digest = createHash("sha256").update(patch).digest("hex");
  const kept = patch.slice(0, MAX_PATCH_CHARACTERS).toWellFormed();
  return { path, patch: `${kept}\n\\ Cut: the whole diff has ${patch.length} characters, SHA-256 ${digest}\n` };
}

function replacement(before: string, after: string): string {
  const side = (sign: string, text: string): { range: string; body: string } => {
    if (text === "") return { range: `${sign}0,0`, body: "" };
    const lines = text.replace(/\n$/, "").split("\n");
    const ending = text.endsWith("\n") ? "" : "\\ No newline at end of file\n";
    return { range: `${sign}1,${lines.length}`, body: `${sign}${lines.join(`\n${sign}`)}\n${ending}` };
  };
  const [removed, added] = [side("-", before), side("+", after)];
  return `@@ ${removed.range} ${added.range} @@\n${removed.body}${added.body}`;
}
