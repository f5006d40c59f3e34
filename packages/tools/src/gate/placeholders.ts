/** A model that was shown `[redacted email]` must not write that back over the real address. */

import { resolve } from "node:path";
import type { Intent } from "@turnwise/transcript/plugin";
import { fs } from "../builtins.ts";
import { statOf } from "../policy/places.ts";
import { matchesWildcard } from "../policy/wildcard.ts";
import { quotesFile } from "./diffs.ts";

const PLACEHOLDER = /\[redacted(?: [^\]\n]{1,100})?\]/g;
const MAX_FILE_BYTES = 10_000_000;
/** Each such line is compared with every line that is lost. With more, the write is refused without that. */
const MAX_LINES_COMPARED = 200;

interface Change {
  path: string;
  removed: string[];
  added: string[];
}

type Screen = (text: string) => Promise<string>;

/** What to tell the model, if the call would put a placeholder where a real value is. */
export async function placeholderProblem(
  input: unknown,
  intent: Intent,
  cwd: string,
  screen?: Screen,
): Promise<string | undefined> {
  if (!intent.actions.some(({ effect }) => effect === "write" || effect === "command")) return undefined;
  const text = [...textsIn(input), ...(intent.diffs ?? []).map(({ patch }) => patch)].join("\n");
  if (!text.includes("[redacted")) return undefined;
  for (const change of await changesOf(textsIn(input), intent, cwd)) {
    if (!(await losesValue(change, screen))) continue;
    return (
      `Nothing was written: it would put a placeholder such as [redacted] in ${change.path} where a real value is. ` +
      "That value is hidden from you. Edit only the lines that you need to change, and leave those with a placeholder out."
    );
  }
  return undefined;
}

async function losesValue({ removed, added }: Change, screen?: Screen): Promise<boolean> {
  const [before, after] = [new Set(removed), new Set(added)];
  const lost = [...before].filter((line) => line !== "" && !after.has(line));
  const suspects = [...after].filter((line) => !before.has(line) && countIn([line]) > 0);
  if (lost.length === 0 || countIn(suspects) <= countIn(lost)) return false;
  if (suspects.length > MAX_LINES_COMPARED) return true;
  const templates = suspects.map((line) => line.replace(PLACEHOLDER, "*"));
  if (templates.some((template) => lost.some((line) => matchesWildcard(template, line)))) return true;
  // The line was changed in other ways too, so ask the plugins whether they hide anything in what is lost.
  const screened = await screen?.(lost.join("\n")).catch(() => undefined);
  return screened !== undefined && countIn([screened]) > countIn(lost);
}

/** From the diffs if they show what is replaced. Otherwise each file is compared with the text of the call. */
async function changesOf(texts: string[], { actions, diffs = [] }: Intent, cwd: string): Promise<Change[]> {
  if (diffs.length > 0 && diffs.every((diff) => quotesFile(diff) && !diff.patch.includes("\n\\ Cut"))) {
    return diffs.map(({ path, patch }) => {
      const lines = patch.slice(Math.max(0, patch.indexOf("@@"))).split("\n");
      const side = (sign: string): string[] => lines.flatMap((line) => (line[0] === sign ? line.slice(1).trim() : []));
      return { path, removed: side("-"), added: side("+") };
    });
  }
  const lines = texts.flatMap((text) => text.split("\n"));
  // The call may hold a patch, whose lines start with a sign.
  const isPatch = lines.some((line) => /^(@@|\*\*\* )/.test(line));
  const added = lines.map((line) => (isPatch ? line.replace(/^\+/, "") : line).trim());
  const changes: Change[] = [];
  for (const path of await filesReplaced(actions, cwd)) {
    const stats = statOf(path);
    if (!stats?.isFile() || stats.size > MAX_FILE_BYTES) continue;
    const removed = (await fs.promises.readFile(path, "utf8").catch(() => "")).split("\n").map((line) => line.trim());
    changes.push({ path, removed, added });
  }
  return changes;
}

async function filesReplaced(actions: Intent["actions"], cwd: string): Promise<string[]> {
  const paths: string[] = [];
  for (const { effect, target, cwd: folder = "." } of actions) {
    if (effect === "write" && target) paths.push(resolve(cwd, target));
    if (effect !== "command" || !target) continue;
    const { filesOf, readLine } = await import("../policy/shell/index.ts");
    const line = readLine(target);
    const redirects = (line && filesOf(line, resolve(cwd, folder))?.redirects) ?? [];
    paths.push(...redirects.filter((file) => file.effect === "write" && file.replaces).map(({ path }) => path));
  }
  return paths;
}

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null && !ArrayBuffer.isView(value)
    ? Object.values(value).flatMap(textsIn)
    : [];
}

function countIn(lines: readonly string[]): number {
  return lines.reduce((count, line) => count + (line.match(PLACEHOLDER)?.length ?? 0), 0);
}
