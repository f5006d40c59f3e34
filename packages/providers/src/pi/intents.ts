/** What each of the agents' own tools would do. A target that cannot be told is left out, and the policy then asks. */
import { existsSync } from "node:fs";
import type { Action, Activity, JsonObject } from "@turnwise/transcript";
import type { Intent } from "@turnwise/transcript/plugin";
import { ompPath, type Place, piPath } from "./paths.ts";

const KINDS = new Map<string, Activity["kind"]>(
  Object.entries({
    command: ["bash", "powershell", "eval", "debug"],
    edit: ["edit", "write", "ast_edit"],
    read: ["read", "ls"],
    search: ["grep", "find", "glob", "ast_grep", "web_search"],
    agent: ["task"],
  }).flatMap(([kind, names]) => names.map((name) => [name, kind] as const)),
);

/** Oh My Pi's names for things that belong to the session, not to the workspace. */
const SESSION_URL = /^(agent|artifact|history|local|omp|rule|skill):\/\/(?!.*\.\.)[\w./:-]*$/;
const WEB_URL = /^(https?:\/|www\.)/i;
const OTHER_URL = /^@?(?!file:)[a-z][\w+.-]+:\//i;
const LINE_RANGES = /^(:raw)?:L?\d+((-|\+|\.\.)L?\d+)?(,L?\d+((-|\+|\.\.)L?\d+)?)*(:raw)?$/;
const REPLACE_KEYS = ["path", "old_string", "new_string", "replace_all"];
const HUB_PROCESS_OPERATIONS: unknown[] = ["start", "restart", "stop"];
const LSP_EDITS: unknown[] = ["rename", "rename_file", "code_actions", "request"];

export function kindOf(name: string): Activity["kind"] {
  return KINDS.get(name) ?? "tool";
}

export function intentOf(name: string, input: JsonObject, place: Place): Intent {
  const title = [input.command, input.pattern, input.query, input.path].find((value) => typeof value === "string");
  const own = place.dialect === "omp" ? ompActions(name, input, place) : undefined;
  return { actions: own ?? commonActions(name, input, place), ...(title !== undefined && { title }) };
}

function commonActions(name: string, { command, path }: JsonObject, place: Place): Action[] {
  if (name === "bash" || name === "powershell") return [action("command", command)];
  if (name === "write" || name === "edit")
    return [action("write", typeof path === "string" && piPath(name, path, place))];
  if (!["read", "ls", "grep", "find"].includes(name)) return [{ effect: "tool" }];
  return [action("read", piPath(name, typeof path === "string" ? path : ".", place))];
}

function ompActions(name: string, input: JsonObject, place: Place): Action[] | undefined {
  const path = typeof input.path === "string" ? input.path : ".";
  switch (name) {
    case "bash": {
      // Variables change what a command does, so the policy sees them as assignments before it.
      const variables = Object.entries(input.env ?? {}).map(([key, value]) => `${quote(key)}=${quote(value)} `);
      const command = action("command", typeof input.command === "string" && variables.join("") + input.command);
      if (typeof input.cwd !== "string") return [command];
      const cwd = OTHER_URL.test(input.cwd) ? undefined : ompPath(input.cwd, place);
      return [{ ...command, ...(cwd && { cwd }) }, action("read", cwd)];
    }
    case "read":
      return unique(entriesOf(path, place).flatMap((each) => pathActions("read", each, place)));
    case "grep":
    case "glob":
    case "ast_grep":
      // One argument may list several paths, in many ways. What a search finds is judged again, file by file.
      return unique(
        [path, ...path.split(/[;,{}] ?|\s(?=[~/.])/)].flatMap((each) => pathActions("read", each.trim(), place)),
      );
    case "write":
      return pathActions("write", path, place);
    case "edit":
      // The user's settings can still choose a patch language for some models, and a patch can move files.
      if (Object.keys(input).every((key) => REPLACE_KEYS.includes(key))) return pathActions("write", path, place);
      return [
        ...[input.paths ?? path].flat().flatMap((each) => pathActions("write", String(each), place)),
        { effect: "write" },
      ];
    case "ast_edit":
      return [{ effect: "write" }];
    case "lsp":
      return LSP_EDITS.includes(input.action)
        ? [{ effect: "write" }]
        : pathActions("read", String(input.file ?? "."), place);
    case "eval":
    case "debug":
      return [{ effect: "command" }];
    case "github":
      return [{ effect: "network" }, { effect: "command" }];
    case "web_search":
      return [{ effect: "network" }];
    case "hub":
      // Sending to a named process types into it.
      return HUB_PROCESS_OPERATIONS.includes(input.op) || (input.op === "send" && input.name)
        ? [{ effect: "command" }]
        : [];
    case "task":
      // Each action of the sub-agent comes to the gate by itself.
      return [];
    default:
      return undefined;
  }
}

function pathActions(effect: "read" | "write", written: string, place: Place): Action[] {
  const path = effect === "write" ? written.replace(/^\[(.+?)(#\w{4})?\]\s*$/, "$1") : written;
  if (SESSION_URL.test(path) && (effect === "read" || path.startsWith("local:"))) return [];
  if (OTHER_URL.test(path)) return [{ effect }, { effect: "network" }];
  const files = [...namesIn(path), ...namesIn(path.replace(/^"(.+)"$/, "$1"))].map((name) => ompPath(name, place));
  const existing = files.filter((file) => file === undefined || existsSync(file));
  return unique((effect === "read" && existing.length > 0 ? existing : files).map((file) => action(effect, file)));
}

/** After a `:` or `?` comes a line range, a member of an archive, a table or a query, unless a file has that very name. */
function namesIn(path: string): string[] {
  return [...[...path.matchAll(/(?<!^|^[a-z]|^file)[:?]/gi)].map(({ index }) => path.slice(0, index)), path];
}

function exists(path: string, place: Place): boolean {
  return existsSync(ompPath(path, place) ?? "");
}

/** The paths that one `read` lists. */
function entriesOf(path: string, place: Place): string[] {
  if (exists(path, place) || !path.includes(";")) return [path];
  return path.split(";").flatMap((entry) => entry.trim() || []);
}

/** Why Oh My Pi must not get this call: it would fetch a page, or look for some other file than the gate would judge. */
export function faultInPath(name: string, { path, ...rest }: JsonObject, place: Place): string | undefined {
  if (place.dialect !== "omp" || typeof path !== "string") return undefined;
  if (["read", "search"].includes(kindOf(name)) && WEB_URL.test(path)) return "Use `web_fetch` to read a URL.";
  const isReplacement = name === "edit" && Object.keys(rest).every((key) => REPLACE_KEYS.includes(key));
  const entries = name === "read" ? entriesOf(path, place) : isReplacement ? [path] : [];
  for (const entry of entries.filter((each) => !OTHER_URL.test(each) && !exists(each, place))) {
    const file = name === "read" && namesIn(entry).find((each) => exists(each, place));
    if (!file) return `There is no file ${entry}. Give its exact path.`;
    // It would split this into a list of other paths.
    if (/[\s,]/.test(entry) && !LINE_RANGES.test(entry.slice(file.length)))
      return "Separate paths with `;`. In a query, write a space as %20 and a comma as %2C.";
  }
  return undefined;
}

function action(effect: Action["effect"], target: unknown): Action {
  return typeof target === "string" ? { effect, target } : { effect };
}

function unique(actions: Action[]): Action[] {
  return [...new Map(actions.map((each) => [`${each.effect} ${each.target}`, each])).values()];
}

function quote(value: unknown): string {
  return /^\w+$/.test(String(value)) ? String(value) : `'${String(value).replaceAll("'", "'\\''")}'`;
}
