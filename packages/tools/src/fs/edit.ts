import { access, constants, readFile, stat } from "node:fs/promises";
import { extname } from "node:path";
import type { Diff } from "@turnwise/transcript";
import type { Intent, Tool, ToolContext, ToolResult } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { defineTool } from "../define-tool.ts";
import { toolResult } from "../tool-result.ts";
import { diffOf } from "./diff.ts";
import { decode, encodeLike } from "./encoding.ts";
import { spelledOut } from "./look-alike.ts";
import { ifMissing, refusal } from "./refusal.ts";
import { type Replacement, replaceFile } from "./replace-file.ts";
import { startsLikeKey } from "./secrets.ts";
import { applyPatch, withEndingsOf } from "./text-edits.ts";
import { type FileToolsOptions, nameWithin, type Place, secretRefusal, Workspace } from "./workspace.ts";

const MAX_FILE_BYTES = 10_000_000;

const MEDIA_TYPES: Record<string, string> = {
  ".csv": "text/csv",
  ".html": "text/html",
  ".json": "application/json",
  ".md": "text/markdown",
  ".svg": "image/svg+xml",
};

interface Edit {
  path: string;
  /** `before` is absent for a file that does not exist. */
  change(before: string | undefined): string;
  /** Such an edit would wipe out changes made since it was approved. A patch keeps them, or no longer matches. */
  replacesAll: boolean;
}

export function writeTool(options: FileToolsOptions): Tool {
  const editOf = ({ path, content }: { path: string; content: string }): Edit => ({
    path,
    change: (before) => (before === undefined ? content : withEndingsOf(before, content.replace(/^\uFEFF/, ""))),
    replacesAll: true,
  });
  return defineTool({
    name: "fs_write",
    description:
      "Create a text file with its folders, or replace a whole file, up to 10 MB. To change a part, use fs_patch.",
    input: z.object({ path: z.string().min(1), content: z.string() }),
    kind: "edit",
    describe: (input, { cwd }) => preview(editOf(input), options, cwd),
    execute: (input, context) => apply(editOf(input), options, context),
  });
}

export function patchTool(options: FileToolsOptions): Tool {
  const input = z.object({
    path: z.string().min(1),
    oldText: z.string().min(1).describe("Copied exactly from the file, with enough around it to match only once"),
    newText: z.string(),
    replaceAll: z.boolean().optional().describe("Replace every match"),
  });
  const editOf = ({ path, ...patch }: z.infer<typeof input>): Edit => ({
    path,
    change(before) {
      if (before === undefined) throw refusal(`${path} does not exist.`, "Create it with fs_write.");
      return applyPatch(before, patch);
    },
    replacesAll: false,
  });
  return defineTool({
    name: "fs_patch",
    description: "Replace one piece of text in a file of up to 10 MB. If it is missing or ambiguous, nothing changes.",
    input,
    kind: "edit",
    describe: (value, { cwd }) => preview(editOf(value), options, cwd),
    execute: (value, context) => apply(editOf(value), options, context),
  });
}

async function preview(edit: Edit, options: FileToolsOptions, cwd: string): Promise<Intent> {
  const { place, shown, isRedirected } = await locate(edit, options, cwd);
  const { diff } = await plan(edit, place, shown);
  // A redirected edit changes only the copy, but the first one reads the original to make it.
  const targets = isRedirected ? [place.destination] : [...new Set([place.target, place.destination])];
  const actions = targets.map((target) => ({ effect: "write", target }) as const);
  const copied = place.source === place.destination ? [] : [{ effect: "read", target: place.target } as const];
  return { actions: [...actions, ...(isRedirected ? copied : [])], title: shown, diffs: [diff] };
}

async function apply(edit: Edit, options: FileToolsOptions, context: ToolContext): Promise<ToolResult> {
  const { place, isRedirected } = await locate(edit, options, context.cwd);
  const { bytes, diff, attributes } = await replaceFile(place.destination, context.signal, async () => {
    // An edit that was ahead in the queue may have made the copy under `writeRoot`.
    const current = await locate(edit, options, context.cwd);
    const planned = await plan(edit, current.place, current.shown);
    const approved = context.approvedDiffs?.[0] ?? planned.diff;
    if (approved.path !== planned.diff.path || (edit.replacesAll && approved.patch !== planned.diff.patch)) {
      throw refusal(
        `${edit.path} changed after this edit was proposed, so nothing was written.`,
        "Read it again first.",
      );
    }
    return planned;
  });
  const summary = `${attributes ? "Updated" : "Created"} ${place.name} (${bytes.length} bytes).`;
  const mediaType = MEDIA_TYPES[extname(place.name).toLowerCase()] ?? "text/plain";
  return toolResult({
    output: isRedirected ? `${summary} It was written to ${place.destination}; the project is unchanged.` : summary,
    diffs: [diff],
    artifacts: [{ path: place.destination, mediaType, bytes: bytes.length }],
  });
}

async function locate(
  { path, replacesAll }: Edit,
  options: FileToolsOptions,
  cwd: string,
): Promise<{ place: Place; shown: string; isRedirected: boolean }> {
  const workspace = await Workspace.open(options, cwd);
  const place = await workspace.locate(path);
  // Git runs what its hooks and settings name, so a write there is a command in disguise.
  if (/(^|\/)\.git(\/|$)/i.test(place.name)) throw refusal(`${path} is Git's own data.`, "Use a git command.");
  if (place.name === "" || /[/\\]$/.test(path)) throw refusal(`${path} is a folder.`, "Name a file in it.");
  // It may have been meant as a new file, and replacing the other would lose it.
  if (replacesAll && place.isLookAlike) {
    throw refusal(
      `${path} does not exist, but ${spelledOut(place.name)} looks the same.`,
      "Use that exact name to replace it, or another name.",
    );
  }
  const shown = nameWithin(workspace.root, place.destination) ?? place.destination;
  return { place, shown, isRedirected: workspace.layers.length > 1 };
}

async function plan(edit: Edit, place: Place, shown: string): Promise<Replacement & { diff: Diff }> {
  const tooLarge = (): Error => refusal(`${edit.path} is, or would be, over 10 MB.`, "Change it with a command.");
  const attributes = await stat(place.source).catch(ifMissing);
  if (attributes && !attributes.isFile()) throw refusal(`${edit.path} is not an ordinary file.`, "Use another path.");
  if (attributes && attributes.size > MAX_FILE_BYTES) throw tooLarge();
  // A rename would get past the file's own permissions.
  if (attributes && place.source === place.destination) await access(place.source, constants.W_OK);

  const original = attributes && (await readFile(place.source));
  const before = original && decode(original);
  if (original && (before?.includes("\0") || !encodeLike(original, before ?? "").equals(original))) {
    throw refusal(
      `${edit.path} is not UTF-8 or UTF-16 text, and an edit would damage it.`,
      "Convert it with a command.",
    );
  }
  if (before && startsLikeKey(before.slice(0, 8192))) throw secretRefusal(edit.path);

  const after = edit.change(before);
  if (after.length > MAX_FILE_BYTES) throw tooLarge();
  const bytes = original ? encodeLike(original, after) : Buffer.from(after);
  return { bytes, attributes, diff: await diffOf(shown, before, after) };
}
