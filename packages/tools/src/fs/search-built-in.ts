import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { messageOf } from "@turnwise/transcript";
import { timeLimited } from "../process/time-limit.ts";
import { decode } from "./encoding.ts";
import { readText, splitLines } from "./lines.ts";
import { refusal } from "./refusal.ts";
import type { Match, Query } from "./search-query.ts";
import type { Tree } from "./walk.ts";

const MAX_LINE_CHARACTERS = 1_000_000;
const BATCH_CHARACTERS = 256 * 1024;
const BATCH_TIMEOUT_MS = 2000;
const SMALL_FILE_BYTES = 256 * 1024;
const MAX_BUSY_MS = 10;

export async function* searchBuiltIn(
  tree: Tree,
  isOneFile: boolean,
  matchesGlob: (name: string) => boolean,
  query: Query,
  signal: AbortSignal,
): AsyncGenerator<Match> {
  const select = selectorFor(query);
  const entries = isOneFile ? [{ name: tree.start, kind: "file" }] : tree.walk(Number.POSITIVE_INFINITY, signal);
  let batch: Match[] = [];
  let characters = 0;
  let busySince = performance.now();
  for await (const { name, kind } of entries) {
    if (performance.now() - busySince > MAX_BUSY_MS) {
      await nextTurn(undefined, { signal });
      busySince = performance.now();
    }
    if (kind !== "file" || !matchesGlob(name)) continue;
    let line = 0;
    for await (const lines of textLines(join(tree.layer, name), signal)) {
      for (const text of lines) {
        batch.push({ name, line: ++line, text });
        characters += text.length + 1;
      }
      if (characters < BATCH_CHARACTERS) continue;
      yield* select(batch);
      batch = [];
      characters = 0;
    }
  }
  yield* select(batch);
}

/** Stops at the first sign that the file is binary, and passes over one that cannot be read. */
async function* textLines(path: string, signal: AbortSignal): AsyncGenerator<string[]> {
  try {
    // For a small file, trips through the thread pool cost many times more than the read.
    const isSmall = statSync(path).size <= SMALL_FILE_BYTES;
    const batches = isSmall
      ? [linesOf(decode(readFileSync(path)))]
      : splitLines(readText(path, signal), MAX_LINE_CHARACTERS);
    for await (const lines of batches) {
      if (lines.some((line) => line.includes("\0"))) return;
      yield lines;
    }
  } catch {
    signal.throwIfAborted();
  }
}

function linesOf(text: string): string[] {
  return text === "" ? [] : text.replace(/\r?\n$/, "").split(/\r?\n/);
}

/** A pattern such as `(a+)+$` can run for ever. */
function selectorFor(query: Query): (lines: Match[]) => Match[] {
  const expression = compile(query);
  const attempt = timeLimited(BATCH_TIMEOUT_MS);
  return (lines) => {
    const matches = attempt(() => lines.filter(({ text }) => expression.test(text)));
    if (matches) return matches;
    throw refusal("The pattern takes too long to match.", "Simplify it: avoid a repeat inside a repeat.");
  };
}

function compile({ pattern, literal, ignoreCase }: Query): RegExp {
  const source = literal ? pattern.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") : pattern.replace(/^\(\?i\)/, "");
  const caseless = ignoreCase || (!literal && source !== pattern);
  try {
    // The `u` flag refuses harmless escapes such as `\-`, so it is set only where it is needed.
    return new RegExp(source, `${caseless ? "i" : ""}${/\\p\{/i.test(source) && !literal ? "u" : ""}`);
  } catch (error) {
    throw refusal(`${messageOf(error)}.`, "Fix the pattern, or set `literal`.");
  }
}
