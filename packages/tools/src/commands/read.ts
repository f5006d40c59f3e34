import { readFile, realpath, stat } from "node:fs/promises";
import { messageOf, TurnwiseError } from "@turnwise/transcript";
import { decode } from "../fs/encoding.ts";
import { parseFrontMatter, splitFrontMatter } from "../skills/front-matter.ts";

/** What a command's file says. */
export interface Template {
  description: string;
  /** What to type after its name. */
  hint?: string | undefined;
  body: string;
  /** The names of its arguments, in order. */
  argumentNames: string[];
  /** Set for a skill that only a model may pick. */
  isHidden: boolean;
  /** The fields that would choose a model, an agent or permissions, which only the host does. */
  ignored: string[];
}

const MAX_FILE_BYTES = 256_000;
const MAX_DESCRIPTION_CHARACTERS = 300;

/** Throws `invalid-input`, with the cause, for a file that is not a command. `entry` names one in a settings file. */
export async function readCommand(path: string, entry?: string): Promise<Template> {
  try {
    const { fields, body } = await (entry === undefined ? fromFile(path) : fromConfig(path, entry));
    const description = fields.description?.trim() || /[^\s#].*/.exec(body)?.[0];
    if (!description) throw new Error("it has no prompt");
    return {
      description: description.replace(/\s+/g, " ").trim().slice(0, MAX_DESCRIPTION_CHARACTERS).toWellFormed(),
      hint: fields["argument-hint"]?.trim() || undefined,
      body: body.trim() || description,
      argumentNames: fields.arguments?.match(/[A-Za-z_][\w-]*/g) ?? [],
      isHidden: /^(false|no|off|0)$/i.test(fields["user-invocable"] ?? ""),
      ignored: ["model", "agent", "allowed-tools", "disallowed-tools", "tools"].filter((name) => fields[name]),
    };
  } catch (cause) {
    const problem = `The command ${path} cannot be used: ${messageOf(cause).replace(/\.$/, "")}.`;
    throw new TurnwiseError({ code: "invalid-input", problem, remedy: "Mend the file, and send again." });
  }
}

type Parsed = { fields: Record<string, string | undefined>; body: string };

/** The commands in OpenCode's or Kilo's settings, by name. OpenCode 2 has them under the plural. */
export async function commandsInConfig(path: string): Promise<Record<string, unknown>> {
  const text = await readText(path, /\.jsonc?$/i);
  const { parse } = await import("jsonc-parser");
  const { command, commands } = Object(parse(text));
  const isTable = (value: unknown): boolean => typeof value === "object" && !Array.isArray(value);
  return Object.fromEntries([command, commands].filter(isTable).flatMap((table) => Object.entries(table ?? {})));
}

async function readText(path: string, kind: RegExp): Promise<string> {
  if (!kind.test(await realpath(path))) throw new Error("it links to another kind of file");
  const stats = await stat(path);
  if (!stats.isFile() || stats.size > MAX_FILE_BYTES) throw new Error("it is not a file of at most 256 KB");
  const text = decode(await readFile(path)).replace(/\r\n?/g, "\n");
  if (/[\0\uFFFD]/.test(text)) throw new Error("it is not UTF-8 text");
  return text;
}

async function fromFile(path: string): Promise<Parsed> {
  const text = await readText(path, /\.(md|markdown|toml)$/i);
  return /\.toml$/i.test(path) ? fromToml(text) : fromMarkdown(text);
}

async function fromConfig(path: string, entry: string): Promise<Parsed> {
  const { template, description, model, agent } = Object((await commandsInConfig(path))[entry]);
  if (typeof template !== "string") throw new Error(`"${entry}" has no \`template\``);
  const fields = {
    description: typeof description === "string" ? description : "",
    model: model && "set",
    agent: agent && "set",
  };
  return { fields, body: template };
}

async function fromMarkdown(text: string): Promise<Parsed> {
  const { head, body } = splitFrontMatter(text);
  const fields = head ? await parseFrontMatter(head) : {};
  // Prose between two rules is not front matter.
  const isProse = Object.keys(fields).length === 0 && head?.some((line) => /^\s*[^\s#]/.test(line));
  return { fields, body: isProse ? text : body };
}

async function fromToml(text: string): Promise<Parsed> {
  const { parse, TomlError } = await import("smol-toml");
  try {
    const { prompt, description } = parse(text);
    if (typeof prompt !== "string") throw new Error("it has no `prompt`");
    return { fields: typeof description === "string" ? { description } : {}, body: prompt };
  } catch (error) {
    // The parser's message goes on to quote the file.
    throw error instanceof TomlError ? new Error(`line ${error.line} is not valid TOML`) : error;
  }
}
