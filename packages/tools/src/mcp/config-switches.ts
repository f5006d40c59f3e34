/** What the user has said of a project's servers, in the files of each agent. */
import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { basename, dirname, join, sep } from "node:path";
import { type JsonObject, messageOf, type Notice } from "@turnwise/transcript";
import { isSwitchedOff } from "./config-entry.ts";
import { parseFile } from "./config-file.ts";
import { entriesIn, field, listOf } from "./json.ts";

interface Switches {
  isOff(server: string): boolean;
  /** Whether the user has let Claude Code run this server of the project's `.mcp.json`. */
  isApproved(server: string): boolean;
  problems: Notice[];
}

const CLAUDE_SETTINGS = [".claude/settings.json", ".claude/settings.local.json"];
const SERVER_LISTS = [
  ...[".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".gemini/settings.json"],
  ...[".codex/config.toml", "opencode.json", "opencode.jsonc"],
];

/** `path` and `document` are the config file that is being read. */
export async function readSwitches({
  path,
  document,
  project,
  home,
}: {
  path: string;
  document: JsonObject;
  project: string;
  home: string;
}): Promise<Switches> {
  const problems: Notice[] = [];
  async function read(folder: string, name: string): Promise<unknown> {
    const file = join(folder, name);
    if (file === path) return document;
    if (!existsSync(file)) return undefined;
    return parseFile(file).catch((error: unknown) => {
      const message = `Servers that ${file} switches off may be on. ${messageOf(error)}`;
      problems.push({ code: "mcp-config", level: "warning", message });
    });
  }

  const names = await namesOf(project);
  const [claude, userSettings, projectSettings, lists, cursorLists] = await Promise.all([
    read(home, ".claude.json"),
    read(home, ".claude/settings.json"),
    Promise.all(CLAUDE_SETTINGS.map((name) => read(project, name))),
    Promise.all(SERVER_LISTS.map((name) => read(project, name))),
    Promise.all(names.map((name) => read(join(home, ".cursor/projects", cursorName(name)), "mcp-disabled.json"))),
  ]);
  const recordsIn = (file: unknown): unknown[] =>
    names.map((name) => field(file, "projects", name.replaceAll(sep, "/")));
  const records = recordsIn(claude);
  const listed = (sources: unknown[], key: string): unknown[] => sources.flatMap((one) => listOf(field(one, key)));
  const isMcpJson = basename(path) === ".mcp.json";

  const settings = [...records, ...recordsIn(document), userSettings, ...projectSettings];
  const off = new Set([
    ...listed(settings, "disabledMcpServers"),
    ...(isMcpJson ? listed(settings, "disabledMcpjsonServers") : []),
    ...[...records, ...lists].flatMap(switchedOffIn),
    ...[document, ...lists].flatMap((file) => listOf(field(file, "mcp", "excluded"))),
    ...cursorLists.flatMap(listOf),
  ]);

  // A project can ship its own settings, so they count only once the user has trusted it.
  const isTrusted = records.some((record) => field(record, "hasTrustDialogAccepted") === true);
  const approvals = [...records, userSettings, ...(isTrusted ? projectSettings : [])];
  const approvesAll = approvals.some((one) => field(one, "enableAllProjectMcpServers") === true) && isTrusted;
  const approved = listed(isTrusted ? approvals : records, "enabledMcpjsonServers");
  return {
    isOff: (server) => off.has(server),
    isApproved: (server) => isMcpJson && dirname(path) === project && (approvesAll || approved.includes(server)),
    problems,
  };
}

function switchedOffIn(file: unknown): string[] {
  return ["mcpServers", "servers", "mcp_servers", "mcp"]
    .flatMap((key) => entriesIn(field(file, key)))
    .flatMap(([name, entry]) => (isSwitchedOff(entry) ? [name] : []));
}

/** Agents know a project by its path, its real path or its repository's, with forward slashes. */
async function namesOf(project: string): Promise<string[]> {
  const real = await realpath(project).catch(() => project);
  const paths = [project, real, repositoryOf(real) ?? real];
  return [...new Set(paths.flatMap((path) => [path, path.replaceAll(sep, "/")]))];
}

function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}

function cursorName(project: string): string {
  return project.replace(/[^a-z\d]+/gi, "-").replace(/^-|-$/g, "");
}
