import { readFile, stat } from "node:fs/promises";
import { type JsonObject, messageOf, TurnwiseError } from "@turnwise/transcript";
import { decode } from "../fs/encoding.ts";

const MAX_FILE_BYTES = 50_000_000;

/** Reads JSON with comments, or TOML. It throws `invalid-config`. */
export async function parseFile(path: string): Promise<unknown> {
  let text: string;
  try {
    if ((await stat(path)).size > MAX_FILE_BYTES) throw new Error("it is over 50 MB");
    text = decode(await readFile(path));
  } catch (error) {
    throw invalid(path, `cannot be read (${messageOf(error)})`);
  }
  if (path.endsWith(".toml")) return parseToml(text, path);
  const { parse, printParseErrorCode } = await import("jsonc-parser");
  const errors: import("jsonc-parser").ParseError[] = [];
  let document: unknown;
  try {
    document = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {};
  } catch {
    throw invalid(path, "is nested too deeply");
  }
  const [first] = errors;
  if (first) {
    // The text itself is not quoted, since it may be a key.
    const line = text.slice(0, first.offset).split(/\r\n?|\n/).length;
    throw invalid(path, `is not valid JSON (${printParseErrorCode(first.error)} on line ${line})`);
  }
  return document;
}

async function parseToml(text: string, path: string): Promise<JsonObject> {
  const { parse } = await import("smol-toml");
  try {
    return parse(text);
  } catch (error) {
    throw invalid(path, `is not valid TOML (on line ${(error as { line?: number }).line})`);
  }
}

export function invalid(path: string, problem: string): TurnwiseError {
  return new TurnwiseError({
    code: "invalid-config",
    problem: `The MCP config ${path} ${problem}.`,
    remedy: 'It should look like { "mcpServers": { "name": { "command": "…" } } }.',
  });
}
