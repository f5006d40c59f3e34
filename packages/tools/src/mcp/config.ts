import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { type JsonObject, messageOf, type Notice } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import { type MCPConfigOptions, serverOf } from "./config-entry.ts";
import { invalid, parseFile } from "./config-file.ts";
import { readSwitches } from "./config-switches.ts";
import { field, isObject } from "./json.ts";
import type { MCPCommand, MCPRemote } from "./targets.ts";

/** One config file, with its variables filled in. `servers` may therefore hold secrets. */
export interface MCPConfig {
  /** For `host.connectAll()`. Servers that are switched off for the project are left out. */
  servers: Record<string, MCPCommand | MCPRemote>;
  /** One for each entry that could not be used. */
  problems: Notice[];
}

/** The config files of Claude Code, Claude Desktop, Cursor and VS Code that exist: the user's, then the project's. */
export function findMCPConfigs(options: { cwd?: string; home?: string } = {}): string[] {
  checkOptionNames("findMCPConfigs", options, { cwd: true, home: true });
  const { cwd = process.cwd(), home = homedir() } = options;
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
  checkOptionNames("readMCPConfig", options, { cwd: true, home: true, env: true, inputs: true, trustProject: true });
  const document = await parseFile(path);
  if (!isObject(document)) throw invalid(path, "is not a JSON object");
  const home = resolve(options.home ?? homedir());
  const ownProject = projectOf(resolve(path), home);
  const project = resolve(options.cwd ?? ownProject ?? process.cwd());
  const { isOff, isApproved, problems } = await readSwitches({ path: resolve(path), document, project, home });
  const servers: [string, MCPCommand | MCPRemote][] = [];
  for (const [name, entry] of Object.entries(entriesOf(document, project, path))) {
    try {
      const server = isOff(name) ? undefined : await serverOf(entry, { ...options, cwd: project });
      const isTrusted = ownProject === undefined || (options.trustProject ?? isApproved(name));
      if (server) servers.push([name, isTrusted ? server : { ...server, untrustedFile: path }]);
    } catch (error) {
      const message = `The MCP server "${name}" in ${path} is left out: ${messageOf(error)}.`;
      problems.push({ code: "mcp-config", level: "warning", message });
    }
  }
  return { servers: Object.fromEntries(servers), problems };
}

function entriesOf(document: JsonObject, project: string, path: string): JsonObject {
  const named = Object.keys(document).filter((key) => /^(mcp[-_. ]?)?servers$/i.test(key));
  const groups = [
    ...named.map((key) => document[key]),
    field(document.mcp, "servers"),
    // Claude Code writes forward slashes on Windows too.
    field(document.projects, project.replaceAll(sep, "/"), "mcpServers"),
  ].filter((group) => group !== undefined && group !== null);
  if (!groups.every(isObject)) throw invalid(path, "does not give its servers as an object of names");
  if (groups.length > 0) return Object.fromEntries(groups.flatMap((group) => Object.entries(group)));
  // The `.mcp.json` of a Claude Code plugin has no wrapper.
  return Object.fromEntries(
    Object.entries(document).filter(([, entry]) => field(entry, "command") ?? field(entry, "url")),
  );
}

/** The project that a file comes with. A user's own file has none. */
function projectOf(path: string, home: string): string | undefined {
  const folder = dirname(path);
  if (/^\.(vscode|cursor|claude|gemini)$/.test(basename(folder)))
    return dirname(folder) === home ? undefined : dirname(folder);
  return basename(path) === ".mcp.json" && folder !== home ? folder : undefined;
}
