import type { ToolResult } from "@turnwise/transcript/plugin";

const MARK: unique symbol = Symbol.for("turnwise.toolResult");

/** What `toolResult()` gives. */
export type MarkedResult<Output> = ToolResult<Output> & { [MARK]: true };

/** About 100,000 tokens. More would crowd everything else out of a model's window. */
const MAX_OUTPUT_CHARACTERS = 400_000;
const UNWRITABLE = "[The result is nested too deeply, or is too large, to write as JSON. Ask for less at a time.]";

/** How deep any JSON in the log may nest, so that what is stored can be exported, imported and redacted. */
export const MAX_DEPTH = 200;

/** Whether a value nests no deeper than `depth`. One with a cycle is always too deep. */
export function withinDepth(value: unknown, depth = MAX_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((inner) => withinDepth(inner, depth - 1));
}

/** Return this from `execute` to add images, file cards, diffs or an exit code, or to report failure without throwing. */
export function toolResult<Output>(result: ToolResult<Output>): MarkedResult<Output> {
  return { ...result, [MARK]: true };
}

/** Makes what a tool returned fit for the log: plain JSON of a bounded size and depth. Throws if it is not JSON. */
export function normalizeResult(returned: unknown): ToolResult {
  const isRich = typeof returned === "object" && returned !== null && MARK in returned;
  const result = isRich ? (returned as unknown as ToolResult) : { output: returned };
  const text = outputText(result.output);
  if (text.length > MAX_OUTPUT_CHARACTERS) {
    const kept = text.slice(0, MAX_OUTPUT_CHARACTERS).toWellFormed();
    return { ...result, output: `${kept}\n[Cut: the result had ${text.length} characters. Ask for less at a time.]` };
  }
  const output: unknown =
    typeof result.output === "string" || text === "" || text === UNWRITABLE ? text : JSON.parse(text);
  // A model reads the same text either way.
  return { ...result, output: withinDepth(output) ? output : text };
}

/** An output as a model reads it. */
export function outputText(output: unknown): string {
  try {
    return typeof output === "string" ? output : (JSON.stringify(output) ?? "");
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return UNWRITABLE;
  }
}
