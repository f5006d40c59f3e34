import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { messageOf, TurnwiseError } from "@turnwise/transcript";
import { type AST, getStaticTOMLValue, type ParseError, parseTOML } from "toml-eslint-parser";
import type { z } from "zod";
import { dataFolder, type Environment } from "../environment.ts";
import { type Config, configSchema, fold } from "./schema.ts";

const NAME = "turnwise.toml";
const MAX_BYTES = 1_000_000;

export interface LoadedConfig {
  config: Config;
  /** The file that was read, or where the user's own would be. */
  configPath: string;
  /** A file in the working folder that was left unread. */
  ignoredConfig?: string;
}

/** Reads the named file, or else the user's own. A project's is never read unasked, since it can launch commands. */
export async function loadConfig(named: string | undefined, env: Environment, cwd: string): Promise<LoadedConfig> {
  const path = resolve(cwd, named ?? join(dataFolder(), NAME));
  const text = named !== undefined || existsSync(path) ? await readText(path) : "";
  const local = join(cwd, NAME);
  const ignored = named === undefined && local !== path && existsSync(local) ? local : undefined;
  return { config: parseConfig(text, path, env), configPath: path, ignoredConfig: ignored };
}

async function readText(path: string): Promise<string> {
  try {
    if ((await stat(path)).size > MAX_BYTES) throw new Error("it is over 1 MB");
    return new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path));
  } catch (error) {
    throw invalid(`${path} cannot be read: ${messageOf(error)}.`, "Check the path, and save the file as UTF-8.");
  }
}

/** Its errors name the key and the line. They never quote a value, which may be a secret. */
export function parseConfig(text: string, path: string, env: Environment): Config {
  const document = parseDocument(text, path);
  const result = configSchema(dirname(path), env).safeParse(getStaticTOMLValue(document), { error: explain });
  if (result.success) return result.data;
  const lines = linesOf(document);
  const problems = result.error.issues.slice(0, 10).map(({ path: keys, message }) => {
    // A missing key has no line, so it gets that of its table.
    const line = keys.map((_, index) => lines.get(placeOf(keys.slice(0, index + 1)))).findLast(Boolean);
    const key = keys.filter((each) => typeof each === "string").join(".");
    return `${path}, line ${line}, ${key}: ${message.replace(/\.?$/, ".")}`;
  });
  throw invalid(problems.join("\n"), "Correct the file and start again.");
}

function parseDocument(text: string, path: string): AST.TOMLProgram {
  try {
    return parseTOML(text);
  } catch (error) {
    const { lineNumber, message } = error as ParseError;
    const line = text.split("\n")[lineNumber - 1] ?? "";
    const key = /^\s*([\w.-]+)\s*=/.exec(line)?.[1];
    const place = [path, lineNumber && `line ${lineNumber}`, key].filter(Boolean).join(", ");
    throw invalid(`${place}: this is not valid TOML (${message}).`, syntaxRemedy(line, message));
  }
}

function syntaxRemedy(line: string, message: string): string {
  if (message.includes("multiple times")) return "Give it once, or write [[double brackets]] for a list of tables.";
  if (/\r./.test(line)) return "Save the file with LF or CRLF line endings.";
  if (line.startsWith("```")) return "Remove the Markdown fence.";
  if (/[^\S \t\r]|\p{Cf}/u.test(line)) return "Type the line again: it holds a no-break space or a hidden character.";
  return `Text goes in straight quotes, and a Windows path in single ones: 'C:\\work'.`;
}

const KINDS: Record<string, string> = {
  string: "text in quotes",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list: [ … ] for values, or [[double brackets]] for tables",
  object: "a table, in [single brackets]",
  record: "a table, in [single brackets]",
};

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return "it is missing";
  if (issue.code === "invalid_type") return `it must be ${KINDS[issue.expected] ?? issue.expected}`;
  if (issue.code === "invalid_value") return `it must be one of ${issue.values.join(", ")}`;
  if (issue.code === "too_small") return "it is too small";
}

function placeOf(keys: PropertyKey[]): string {
  return JSON.stringify(keys.map(fold));
}

/** The line on which each key, table and list item first appears. */
function linesOf(document: AST.TOMLProgram): Map<string, number> {
  const lines = new Map<string, number>();
  function visit(node: AST.TOMLNode, keys: PropertyKey[]): void {
    for (let depth = keys.length; depth > 0 && !lines.has(placeOf(keys.slice(0, depth))); depth--) {
      lines.set(placeOf(keys.slice(0, depth)), node.loc.start.line);
    }
    if (node.type === "TOMLArray") for (const [index, item] of node.elements.entries()) visit(item, [...keys, index]);
    if (node.type !== "TOMLTopLevelTable" && node.type !== "TOMLTable" && node.type !== "TOMLInlineTable") return;
    for (const child of node.body) {
      if (child.type === "TOMLTable") visit(child, child.resolvedKey);
      else visit(child.value, [...keys, ...getStaticTOMLValue(child.key)]);
    }
  }
  visit(document.body[0], []);
  return lines;
}

function invalid(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "invalid-config", problem, remedy });
}
