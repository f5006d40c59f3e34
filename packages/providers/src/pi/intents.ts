/** What each of the agents' own tools would do. A target that cannot be told is left out, and the policy then asks. */
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Action, Activity, JsonObject } from "@turnwise/transcript";
import type { Intent } from "@turnwise/transcript/plugin";
import type { Dialect } from "./dialects.ts";

export interface Place {
  dialect: Dialect["id"];
  cwd: string;
  home: string;
}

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
    return [action("write", typeof path === "string" && resolvePath(path, place))];
  if (!["read", "ls", "grep", "find"].includes(name)) return [{ effect: "tool" }];
  return [action("read", resolvePath(typeof path === "string" ? path : ".", place))];
}

function ompActions(name: string, input: JsonObject, place: Place): Action[] | undefined {
  const path = typeof input.path === "string" ? input.path : ".";
  switch (name) {
    case "bash": {
      // Variables change what a command does, so the policy sees them as assignments before it.
      const variables = Object.entries(input.env ?? {}).map(([key, value]) => `${quote(key)}=${quote(value)} `);
      const command = action("command", typeof input.command === "string" && variables.join("") + input.command);
      return typeof input.cwd === "string" ? [command, ...ompPath("read", input.cwd, place)] : [command];
    }
    case "read":
    case "grep":
    case "glob":
    case "ast_grep":
      // One argument may list several paths.
      return unique(
        [path, ...path.split(/[;,{}] ?|\s(?=[~/.])/)].flatMap((each) => ompPath("read", each.trim(), place)),
      );
    case "write":
      return ompPath("write", path, place);
    case "edit":
      // The user's settings can still choose a patch language for some models, and a patch can move files.
      if (Object.keys(input).every((key) => REPLACE_KEYS.includes(key))) return ompPath("write", path, place);
      return [
        ...[input.paths ?? path].flat().flatMap((each) => ompPath("write", String(each), place)),
        { effect: "write" },
      ];
    case "ast_edit":
      return [{ effect: "write" }];
    case "lsp":
      return LSP_EDITS.includes(input.action)
        ? [{ effect: "write" }]
        : ompPath("read", String(input.file ?? "."), place);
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

function ompPath(effect: "read" | "write", written: string, place: Place): Action[] {
  const path = written.replace(/^\[(.+?)(#\w{4})?\]$/, "$1").replace(/^"(.+)"$/, "$1");
  if (SESSION_URL.test(path) && (effect === "read" || path.startsWith("local:"))) return [];
  if (/^(https?:\/|www\.)/i.test(path) && effect === "read") {
    return [action("network", URL.parse(path.replace(/^www\./i, "https://$&"))?.host)];
  }
  if (/^@?(?!file:)[a-z][\w+.-]+:\//i.test(path)) return [{ effect }, { effect: "network" }];
  // After a colon comes a line range, a member of an archive or a table, unless a file has that very name.
  const full = resolvePath(path, place);
  const colon = full?.indexOf(":", full.startsWith(place.cwd) ? place.cwd.length : 2) ?? -1;
  return colon < 0 ? [action(effect, full)] : [action(effect, full?.slice(0, colon)), action(effect, full)];
}

/** Reads a path as the agent will, so that `@/etc/hosts` is not taken for a file in the workspace. */
function resolvePath(written: string, { dialect, cwd, home }: Place): string | undefined {
  const prefix = dialect === "pi" ? /^@/ : /^(@(?=[/~])|:(?=[/~]|\.\.?\/))/;
  const path = written.replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, " ").replace(prefix, "");
  if ((dialect === "pi" ? /^~($|\/)/ : /^~/).test(path)) return join(home, path.slice(1));
  if (!(dialect === "pi" ? /^file:\/\// : /^file:\/\//i).test(path)) return resolve(cwd, path);
  try {
    return fileURLToPath(path);
  } catch {
    return undefined;
  }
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
