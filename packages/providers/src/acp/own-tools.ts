/** What a known agent's own tools do, in the policy's terms. */
import { isAbsolute, resolve } from "node:path";
import type { Action, JsonObject } from "@turnwise/transcript";
import { commandActions } from "../agent/command-actions.ts";
import { intentOf } from "../agent/opencode/tools.ts";
import { listOf, objectOf, textOf } from "../http/json.ts";

/**
 * What a tool does. `list` gives only the names of files, and `harmless` touches nothing outside the session. The
 * last three would act past the gate, so they are refused.
 */
type Use =
  "command" | "edit" | "patch" | "read" | "list" | "web-search" | "harmless" | "skill" | "grep" | "fetch" | "sub-agent";

/** By name. A tool that is not listed has to ask. */
export type OwnTools = Readonly<Record<string, Use>>;

const refusals: Partial<Record<Use, string>> = {
  grep: "This tool is switched off. Use the fs_search tool of the turnwise server.",
  fetch: "This tool is switched off. Use the web_fetch tool of the turnwise server.",
  "sub-agent": "Sub-agents are not available. Do the work yourself.",
};

const kinds: Partial<Record<Use, string>> = {
  command: "execute",
  edit: "edit",
  patch: "edit",
  read: "read",
  list: "search",
  grep: "search",
  "web-search": "search",
  fetch: "fetch",
};

const pathKeys = ["path", "paths", "file_path", "notebook_path", "directory_path", "folder"];

export function useOf(tools: OwnTools, { name }: JsonObject): Use | undefined {
  return Object.hasOwn(tools, textOf(name)) ? tools[textOf(name)] : undefined;
}

/** The tools that are best not offered at all. */
export function refusedTools(tools: OwnTools): string[] {
  return Object.entries(tools).flatMap(([name, use]) => (refusals[use] ? [name] : []));
}

/** The call with the ACP kind that its name stands for. */
export function withKind(tools: OwnTools, call: JsonObject): JsonObject {
  const use = useOf(tools, call);
  return { ...call, kind: (use && kinds[use]) ?? "other" };
}

/** Throws, with words for the model, if the tool is refused or the input does not plainly say what it would touch. */
export function ownActionsOf(tools: OwnTools, call: JsonObject, cwd: string): Action[] {
  const use = useOf(tools, call);
  const input = objectOf(call.rawInput);
  const locate = (path: unknown): string => plainPath(path, cwd);
  const paths = (): string[] => {
    const inFiles = listOf(input.files).map((file) => objectOf(file).path);
    return [...pathKeys.flatMap((key) => input[key] ?? []), ...inFiles].map(locate);
  };
  const onEach = (effect: Action["effect"], targets: string[]): Action[] => {
    if (targets.length === 0) throw new Error(`The input of ${call.name} names no file.`);
    return targets.map((target) => ({ effect, target }));
  };
  switch (use) {
    case undefined:
      return [{ effect: "tool" }];
    case "command": {
      const lines = [input.command ?? [], input.commands ?? []].flat();
      if (lines.length === 0 || lines.some((line) => typeof line !== "string"))
        throw new Error(`Give each command of ${call.name} as one string.`);
      return lines.flatMap((line) => commandActions(String(line), cwd, locate(input.directory || cwd)));
    }
    case "edit":
      return onEach("write", paths());
    case "patch": {
      const patchText = (textOf(call.rawInput) || Object.values(input).join("\n")).replace(/^[^\S\n]+|\r/gm, "\n");
      for (const [, path = ""] of patchText.matchAll(/^\*\*\* [\w ]+:(.+)/gm)) locate(path.trim());
      return intentOf("apply_patch", { patchText }, cwd, () => "").actions;
    }
    case "read":
      return onEach("read", paths());
    case "list":
      return onEach("read", paths().length > 0 ? paths() : [cwd]);
    case "web-search":
      return [{ effect: "network" }];
    case "harmless":
    case "skill":
      return [];
    default:
      throw new Error(refusals[use]);
  }
}

/** Agents expand `~`, trim, unescape and follow `link/..` each in their own way, and the policy must see the same file. */
function plainPath(path: unknown, cwd: string): string {
  const text = textOf(path);
  const isEscaped = process.platform !== "win32" && text.includes("\\");
  const climbsBack = /(^|[\\/])(?!\.\.?[\\/])[^\\/]+[\\/]+(\.[\\/]+)*\.\.([\\/]|$)/.test(text);
  const isExpanded = !isAbsolute(text) && /^([~@$%"']|file:)/i.test(text);
  if (typeof path === "string" && text === text.trim() && !isEscaped && !climbsBack && !isExpanded)
    return resolve(cwd, text);
  throw new Error(`Give ${JSON.stringify(path)} as a plain absolute path.`);
}
