import type { JsonObject } from "@turnwise/transcript";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import { isObject, objectOf, parseJson, textOf } from "./json.ts";

export interface PastedCall {
  name: string;
  input: JsonObject;
}

/** Each parser gives `undefined` unless all of its text is complete calls. Nothing is ever patched up. */
type Parsed = PastedCall[] | undefined;
type Tools = readonly ToolSchema[];

interface Format {
  open: string;
  /** Absent where the calls run to the end of the answer. */
  close?: string;
  parse(body: string, tools: Tools): Parsed;
}

const formats: Format[] = [
  { open: "<tool_call>", close: "</tool_call>", parse: parseWrapped },
  { open: "<minimax:tool_call>", close: "</minimax:tool_call>", parse: parseWrapped },
  { open: "<function_calls>", close: "</function_calls>", parse: parseWrapped },
  { open: "<function=", close: "</function>", parse: parseElement },
  { open: "<invoke name=", close: "</invoke>", parse: parseElement },
  { open: "<|tool_call>", close: "<tool_call|>", parse: parseGemma },
  { open: "[TOOL_CALLS]", parse: parseBareCalls },
  { open: "<|python_tag|>", parse: parseBareCalls },
];

/** How a tagged call may begin. */
export const tags: string[] = formats.map(({ open }) => open);

export function parseTaggedCalls(text: string, tools: Tools, allowed = formats): Parsed {
  const calls: PastedCall[] = [];
  for (let rest = text.trim(); rest !== ""; ) {
    const format = allowed.find(({ open }) => rest.startsWith(open));
    const end = format?.close ? rest.indexOf(format.close) : rest.length;
    const found = format && end !== -1 && format.parse(rest.slice(format.open.length, end).trim(), tools);
    if (!found) return undefined;
    calls.push(...found);
    rest = rest.slice(end + (format.close?.length ?? 0)).trimStart();
    // Qwen often drops the tag that opens the wrapper, and keeps the one that closes it.
    if (rest.startsWith("</tool_call>")) rest = rest.slice("</tool_call>".length).trimStart();
  }
  return calls;
}

/** One JSON call, a list of them, or one a line, perhaps in a code fence. */
export function parseBareCalls(text: string): Parsed {
  const isFenced = text.startsWith("```") && text.endsWith("```");
  const json = isFenced ? text.slice(text.indexOf("\n"), -3).trim() : text;
  const calls = [parseJson(json) ?? json.split(/\n+/).map(parseJson)].flat().map(callIn);
  return calls.every((call) => call !== undefined) ? calls : undefined;
}

function callIn(value: unknown): PastedCall | undefined {
  const call = objectOf(objectOf(value).function ?? value);
  // With a description it is the tool's definition, which a model may well be asked to show.
  if ("description" in call) return undefined;
  const given = call.arguments ?? call.parameters;
  const input = typeof given === "string" ? parseJson(given) : given;
  return isObject(input) && textOf(call.name) ? { name: textOf(call.name), input } : undefined;
}

function parseWrapped(body: string, tools: Tools): Parsed {
  const elements = formats.filter(({ parse }) => parse === parseElement);
  return body.startsWith("<") ? parseTaggedCalls(body, tools, elements) : parseBareCalls(body);
}

/** `name><parameter=key>value</parameter>`, or the same with `name="key"`, or `name>{json}`. */
function parseElement(body: string, tools: Tools): Parsed {
  const [head, name] = /^["']?([\w.:-]+)["']?>\s*/.exec(body) ?? [];
  if (!head || !name) return undefined;
  const rest = body.slice(head.length);
  const json = parseJson(rest);
  if (isObject(json)) return [{ name, input: json }];

  const properties = objectOf(tools.find((tool) => tool.name === name)?.inputSchema.properties);
  const pieces = rest.split("</parameter>");
  if (pieces.pop()?.trim() !== "") return undefined;
  const entries: [string, unknown][] = [];
  for (const piece of pieces) {
    const [tag, key] = /^\s*<parameter(?:=| name=)["']?([^"'>]+)["']?>/.exec(piece) ?? [];
    if (!tag || !key) return undefined;
    entries.push([key, typed(piece.slice(tag.length).replace(/^\r?\n|\r?\n$/g, ""), objectOf(properties[key]))]);
  }
  return [{ name, input: Object.fromEntries(entries) }];
}

/** These formats quote nothing, so only the schema can say whether `42` is text. */
function typed(text: string, schema: JsonObject): unknown {
  const types = [schema, schema.anyOf].flat().flatMap((option) => objectOf(option).type);
  const value = types.includes("string") ? undefined : parseJson(text);
  return value === undefined ? text : value;
}

/** `call:name{key:<|"|>text<|"|>,count:2}`: JSON with bare keys and a quotation mark of its own. */
function parseGemma(body: string): Parsed {
  const [head, name] = /^call:([\w.:-]+)\s*(?=\{)/.exec(body) ?? [];
  if (!head || !name) return undefined;
  const pieces = body.slice(head.length).split('<|"|>');
  const quoteKeys = (piece: string): string =>
    piece.replace(/"(?:[^"\\]|\\.)*"|([{,]\s*)([\w-]+)(?=\s*:)/g, (all, lead, key) => (key ? `${lead}"${key}"` : all));
  const input = parseJson(
    pieces.map((piece, index) => (index % 2 ? JSON.stringify(piece) : quoteKeys(piece))).join(""),
  );
  return isObject(input) && pieces.length % 2 === 1 ? [{ name, input }] : undefined;
}
