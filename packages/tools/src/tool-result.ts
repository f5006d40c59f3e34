import type { ToolResult } from "@turnwise/transcript/plugin";

const MARK = Symbol.for("turnwise.toolResult");

/** About 100,000 tokens. More would crowd everything else out of a model's window. */
const MAX_OUTPUT_CHARACTERS = 400_000;

/** Return this from `execute` to add images, file cards, diffs or an exit code, or to report failure without throwing. */
export function toolResult(result: ToolResult): ToolResult {
  return { ...result, [MARK]: true } as ToolResult;
}

/** Makes what a tool returned fit for the log: plain JSON of a bounded size. Throws if it is not JSON. */
export function normalizeResult(returned: unknown): ToolResult {
  const isRich = typeof returned === "object" && returned !== null && MARK in returned;
  const result = isRich ? (returned as unknown as ToolResult) : { output: returned };
  const text = outputText(result.output);
  if (text.length > MAX_OUTPUT_CHARACTERS) {
    const kept = text.slice(0, MAX_OUTPUT_CHARACTERS).toWellFormed();
    return { ...result, output: `${kept}\n[Cut: the result had ${text.length} characters. Ask for less at a time.]` };
  }
  return { ...result, output: typeof result.output === "string" || text === "" ? text : JSON.parse(text) };
}

/** An output as a model reads it. */
export function outputText(output: unknown): string {
  return typeof output === "string" ? output : (JSON.stringify(output) ?? "");
}
