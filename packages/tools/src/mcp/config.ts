import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { type JsonObject, messageOf, type Notice, TurnwiseError } from "@turnwise/transcript";
import { decode } from "../fs/encoding.ts";
import { type MCPConfigOptions, serverOf } from "./config-entry.ts";
import type { MCPCommand, MCPRemote } from "./targets.ts";

/** One config file, with its variables filled in. `servers` may therefore hold secrets. */
export interface MCPConfig {
  /** For `host.connectAll()`. Servers that the file disables are left out. */
  servers: Record<string, MCPCommand | MCPRemote>;
  /** One for each entry that could not be used. */
  problems: Notice[];
}

const MAX_FILE_BYTES = 50_000_000;

/**
 * The config files of Claude Code, Claude Desktop, Cursor and VS Code that exist: the user's first, then the
 * project's. A project's file names programs to run, so connect its servers only if the user trusts the project.
 */
export function findMCPConfigs({
  cwd = process.cwd(),
  home = homedir(),
}: {
  cwd?: string;
  home?: string;
} = {}): string[] {
  const applications = ["Library/Application Support", "AppData/Roaming", ".config"];
  const paths = [
    ...applications.flatMap((folder) =>
      ["Claude/claude_desktop_config.json", "Code/User/mcp.json"].map((file) => join(home, folder, file)),
    ),
    ...[".cursor/mcp.json", ".claude.json"].map((file) => join(home, file)),
    ...[".vscode/mcp.json", ".cursor/mcp.json", ".mcp.json"].map((file) => resolve(cwd, file)),
  ];
  return [...new Set(paths)].filter((path) => existsSync(path));
}

/** Reads one config file and starts nothing. It rejects with `invalid-config` only if the whole file is unusable. */
export async function readMCPConfig(path: string, options: MCPConfigOptions = {}): Promise<MCPConfig> {
  const document = await parseFile(path);
  const project = resolve(options.cwd ?? projectOf(resolve(path), options.home ?? homedir()));
  const servers: [string, MCPCommand | MCPRemote][] = [];
  const problems: Notice[] = [];
  for (const [name, entry] of Object.entries(entriesOf(document, project, path))) {
    try {
      const server = await serverOf(entry, { ...options, cwd: project });
      if (server) servers.push([name, server]);
    } catch (error) {
      const message = `The MCP server "${name}" in ${path} is left out: ${messageOf(error)}.`;
      problems.push({ code: "mcp-config", level: "warning", message });
    }
  }
  return { servers: Object.fromEntries(servers), problems };
}

async function parseFile(path: string): Promise<JsonObject> {
  let text: string;
  try {
    if ((await stat(path)).size > MAX_FILE_BYTES) throw new Error("it is over 50 MB");
    text = decode(await readFile(path));
  } catch (error) {
    throw invalid(path, `cannot be read (${messageOf(error)})`);
  }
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
  if (!isObject(document)) throw invalid(path, "is not a JSON object");
  return document;
}

function entriesOf(document: JsonObject, project: string, path: string): JsonObject {
  const within = (value: unknown, key: string): unknown => (isObject(value) ? value[key] : undefined);
  const named = Object.keys(document).filter((key) => /^(mcp[-_. ]?)?servers$/i.test(key));
  const groups = [
    ...named.map((key) => document[key]),
    within(document.mcp, "servers"),
    within(within(document.projects, project), "mcpServers"),
  ].filter((group) => group !== undefined && group !== null);
  if (!groups.every(isObject)) throw invalid(path, "does not give its servers as an object of names");
  if (groups.length > 0) return Object.fromEntries(groups.flatMap((group) => Object.entries(group)));
  // The `.mcp.json` of a Claude Code plugin has no wrapper.
  return Object.fromEntries(
    Object.entries(document).filter(([, entry]) => within(entry, "command") ?? within(entry, "url")),
  );
}

/** A user's own file belongs to no project, so it takes the current one. */
function projectOf(path: string, home: string): string {
  const folder = dirname(path);
  const project = /^\.(vscode|cursor)$/.test(basename(folder))
    ? dirname(folder)
    : basename(path) === ".mcp.json"
      ? folder
      : home;
  return project === home ? process.cwd() : project;
}

function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function invalid(path: string, problem: string): TurnwiseError {
  return new TurnwiseError({
    code: "invalid-config",
    problem: `The MCP config ${path} ${problem}.`,
    remedy: 'It should look like { "mcpServers": { "name": { "command": "…" } } }.',
  });
}
