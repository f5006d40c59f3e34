import { existsSync } from "node:fs";
import type { Diff, JsonObject } from "@turnwise/transcript";
import { z } from "zod";
import { presentText } from "../agent/index.ts";

const MAX_CHANGED_LINES = 2000;
const NOT_SHOWN = "[The present content may not be read.]\n";

const change = z.union([
  z.object({ edits: z.array(z.object({ oldText: z.string(), newText: z.string() })) }),
  z.object({ old_string: z.string(), new_string: z.string(), replace_all: z.boolean().optional() }),
  z.object({ content: z.string() }),
]);

/** Loads the diff library, and gives a function that says what an `edit` or `write` would change in a file. */
export async function loadPreview(): Promise<
  (path: string | undefined, input: JsonObject, mayRead: boolean) => Diff[] | undefined
> {
  const { createTwoFilesPatch } = await import("diff");
  return (path, input, mayRead) => {
    const wanted = change.safeParse(input).data;
    const current = path === undefined ? undefined : mayRead || !existsSync(path) ? presentText(path) : NOT_SHOWN;
    if (!wanted || path === undefined || current === undefined) return undefined;
    const [before, after] = apply(wanted, current);
    const patch = createTwoFilesPatch(path, path, before, after, undefined, undefined, {
      maxEditLength: MAX_CHANGED_LINES,
    });
    return patch === undefined ? undefined : [{ path, patch }];
  };
}

function apply(wanted: z.infer<typeof change>, current: string): [before: string, after: string] {
  if ("content" in wanted) return [current, wanted.content];
  const edits = "edits" in wanted ? wanted.edits : [{ oldText: wanted.old_string, newText: wanted.new_string }];
  const before = current.replaceAll("\r\n", "\n");
  // The agents also match loosely. Where we cannot, the pieces themselves are the best account.
  if (!edits.every(({ oldText }) => before.includes(oldText))) {
    return [edits.map(({ oldText }) => `${oldText}\n`).join(""), edits.map(({ newText }) => `${newText}\n`).join("")];
  }
  const method = "replace_all" in wanted && wanted.replace_all ? "replaceAll" : "replace";
  return [before, edits.reduce((text, { oldText, newText }) => text[method](oldText, () => newText), before)];
}
