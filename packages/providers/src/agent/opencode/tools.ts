/** What OpenCode's own tools do, in the policy's terms. */
import { isAbsolute, resolve } from "node:path";
import type { Activity, Diff, JsonObject, PlanEntry } from "@turnwise/transcript";
import type { AuthorizeRequest } from "@turnwise/transcript/provider";
import { createPatch } from "diff";
import { isObject, listOf, objectOf, textOf } from "../../http/json.ts";
import { commandActions } from "../command-actions.ts";

type Intent = AuthorizeRequest["intent"];

const kinds = new Map<string, Activity["kind"]>([
  ["bash", "command"],
  ["edit", "edit"],
  ["write", "edit"],
  ["apply_patch", "edit"],
  ["read", "read"],
  ["lsp", "read"],
  ["glob", "search"],
  ["grep", "search"],
  ["websearch", "search"],
  ["webfetch", "fetch"],
  ["task", "agent"],
]);

/** They touch nothing outside the session. `invalid` stands in for a call that OpenCode could not make sense of. */
export const harmlessTools: ReadonlySet<string> = new Set(["todowrite", "question", "invalid"]);

export function kindOf(tool: string): Activity["kind"] {
  return kinds.get(tool) ?? "tool";
}

/** Throws if `input` does not say what the call would touch. `contentOf` gives a file's present text, if it can. */
export function intentOf(tool: string, input: unknown, cwd: string, contentOf: (path: string) => string): Intent {
  if (!isObject(input)) throw new Error(`The input of ${tool} must be an object.`);
  const required = (key: string): string => {
    if (typeof input[key] === "string" && input[key] !== "") return input[key];
    throw new Error(`The input of ${tool} needs "${key}".`);
  };
  const locate = (path: string): string => {
    // OpenCode leaves an absolute path to the system, for which `link/..` is not the folder that holds the link.
    if (isAbsolute(path) && path.split(/[\\/]/).includes("..")) throw new Error(`Give ${path} without "..".`);
    return resolve(cwd, path);
  };
  switch (tool) {
    case "bash": {
      const command = required("command");
      return { actions: commandActions(command, cwd, locate(textOf(input.workdir))), title: command };
    }
    case "edit":
    case "write": {
      const path = locate(required("filePath"));
      const [before, after] = tool === "edit" ? [input.oldString, input.newString] : [contentOf(path), input.content];
      const diffs = diffsOf(path, textOf(before), textOf(after));
      return { actions: [{ effect: "write", target: path }], title: path, diffs };
    }
    case "apply_patch": {
      const patch = required("patchText");
      const paths = pathsInPatch(patch).map(locate);
      if (paths.length === 0) throw new Error("The patch names no file.");
      return { actions: paths.map((target) => ({ effect: "write", target })), title: paths.join(", ") };
    }
    case "read":
    case "lsp": {
      const target = locate(required("filePath"));
      return { actions: [{ effect: "read", target }], title: target };
    }
    case "glob":
    case "grep":
      return { actions: [{ effect: "read", target: locate(textOf(input.path)) }], title: required("pattern") };
    case "webfetch":
      return { actions: [{ effect: "network", target: new URL(required("url")).hostname }], title: required("url") };
    case "websearch":
      return { actions: [{ effect: "network" }], title: textOf(input.query) };
    case "task":
      return { actions: [], title: textOf(input.description) };
    case "skill":
      return { actions: [], title: textOf(input.name) };
    default:
      return { actions: [{ effect: "tool" }] };
  }
}

/** Splits on LF alone and trims, as OpenCode's parser does, so that both see the same paths. */
function pathsInPatch(patch: string): string[] {
  const header = /^\*\*\* (?:Add File|Update File|Delete File|Move to):/;
  const lines = patch.split("\n").filter((line) => header.test(line));
  return [...new Set(lines.map((line) => line.replace(header, "").trim()))];
}

/** Gives no diff where working it out would hold up the host. */
export function diffsOf(path: string, before: string, after: string): Diff[] {
  const patch = createPatch(path, before, after, undefined, undefined, { maxEditLength: 2000 });
  return patch === undefined ? [] : [{ path, patch }];
}

/** The diffs that a finished call reports. */
export function reportedDiffs(metadata: JsonObject): Diff[] {
  const files = metadata.filediff ? [metadata.filediff] : listOf(metadata.files);
  return files
    .map(objectOf)
    .map((file) => ({ path: textOf(file.filePath ?? file.file), patch: textOf(file.patch ?? metadata.diff) }))
    .filter(({ path, patch }) => path && patch);
}

const planStatuses: Record<string, PlanEntry["status"]> = {
  in_progress: "running",
  completed: "completed",
  cancelled: "failed",
};

/** OpenCode's todos and ACP's plan entries have one shape. */
export function planOf(todos: unknown): PlanEntry[] {
  return listOf(todos)
    .map(objectOf)
    .map(({ content, status }) => ({ text: textOf(content), status: planStatuses[textOf(status)] ?? "pending" }));
}
