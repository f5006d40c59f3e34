/** What an ACP tool call means. A call is the merge of every update with its id. No I/O, clock or randomness. */
import { resolve } from "node:path";
import type { Action, Activity, Diff, JsonObject, MediaPart } from "@turnwise/transcript";
import { commandActions } from "../agent/command-actions.ts";
import { diffsOf, reportedDiffs } from "../agent/opencode/tools.ts";
import { defined, listOf, objectOf, textOf } from "../http/json.ts";

/** The MCP server under which a session gets the host's tools. */
export const hostServer = "turnwise";

const kinds = new Map<unknown, Activity["kind"]>([
  ["execute", "command"],
  ["edit", "edit"],
  ["delete", "edit"],
  ["move", "edit"],
  ["read", "read"],
  ["search", "search"],
  ["fetch", "fetch"],
]);

export function kindOf(call: JsonObject): Activity["kind"] {
  return kinds.get(call.kind) ?? "tool";
}

/** Few agents send `name`. Gemini begins the id with it, and OpenCode the first title. */
export function nameOf({ name, toolCallId, title, kind, _meta }: JsonObject): string {
  const mcp = objectOf(objectOf(objectOf(_meta)["gemini-cli"]).mcp);
  if (mcp.server_name) return `mcp_${mcp.server_name}_${mcp.tool_name}`;
  const inId = /^([a-z][\w-]*?)__\1_\d/.exec(textOf(toolCallId))?.[1];
  return textOf(name) || inId || /^[\w-]+$/.exec(textOf(title))?.[0] || textOf(kind) || "tool";
}

/** Exact names only, and never a command or edit: a model chooses what their titles say. */
export function isHostCall(call: JsonObject, hostTools: ReadonlySet<string>): boolean {
  const tool = new RegExp(`^(?:mcp_{1,2})?${hostServer}(?:_{1,3}|[./-])(.+)$`).exec(textOf(call.name))?.[1];
  return (call.kind ?? "other") === "other" && tool !== undefined && hostTools.has(tool);
}

export function inputOf(call: JsonObject): unknown {
  if (Object.keys(objectOf(call.rawInput)).length > 0) return call.rawInput;
  if (textOf(call.rawInput)) return { input: call.rawInput };
  // Gemini sends no input. This much can be told from the rest, and keeps the call readable in another's history.
  if (call.kind === "execute") return { command: call.title };
  return defined({ path: pathsOf(call)[0], description: call.title || undefined });
}

export function actionsOf(call: JsonObject, cwd: string): Action[] {
  const input = objectOf(call.rawInput);
  const onPaths = (effect: Action["effect"]): Action[] => {
    const paths = pathsOf(call);
    return paths.length > 0 ? paths.map((path) => ({ effect, target: resolve(cwd, path) })) : [{ effect }];
  };
  switch (kindOf(call)) {
    case "command": {
      const lines = listOf(input.commands).map(textOf);
      if (!input.command && lines.length > 0 && lines.every(Boolean))
        return lines.flatMap((line) => commandActions(line, cwd));
      const words = listOf(input.command).map((word) => `'${String(word).replaceAll("'", "'\\''")}'`);
      const command = textOf(input.command) || words.join(" ") || textOf(call.title);
      return commandActions(command, cwd, textOf(input.cwd ?? input.workdir));
    }
    case "edit":
      return onPaths("write");
    case "read":
    case "search":
      return onPaths("read");
    case "fetch":
      return [defined({ effect: "network", target: URL.parse(textOf(input.url))?.hostname })];
    default:
      return [{ effect: "tool" }];
  }
}

/** Gemini's kinds say less than its tools' names. */
export function geminiActionsOf(call: JsonObject, cwd: string): Action[] {
  if (call.name === "write_todos" || call.name === "update_topic") return [];
  if (call.name === "google_web_search") return [{ effect: "network" }];
  if (call.kind === "execute") {
    // The note beside a command begins with its folder.
    const folder = /^\[in (.*?)\](?= \(| \[background\]$|$)/s.exec(outputOf(call))?.[1] ?? "";
    return commandActions(textOf(call.title), cwd, folder);
  }
  // These give names only. They do not say where they look, but Gemini keeps them inside its workspace.
  const lists = call.name === "glob" || call.name === "list_directory";
  return lists && pathsOf(call).length === 0 ? [{ effect: "read", target: cwd }] : actionsOf(call, cwd);
}

export function pathsOf({ locations, content }: JsonObject): string[] {
  const paths = [...listOf(locations), ...listOf(content)].map((entry) => textOf(objectOf(entry).path));
  return [...new Set(paths.filter(Boolean))];
}

export function diffsIn(call: JsonObject): Diff[] | undefined {
  const reported = reportedDiffs(objectOf(objectOf(call.rawOutput).metadata));
  if (reported.length > 0) return reported;
  const changes = listOf(call.content)
    .map(objectOf)
    .filter(({ type }) => type === "diff");
  if (changes.length === 0) return undefined;
  return changes.flatMap(({ path, oldText, newText }) => diffsOf(textOf(path), textOf(oldText), textOf(newText)));
}

export function outputOf(call: JsonObject): string {
  const text = blocksOf(call).flatMap((block) => (block.type === "text" ? [textOf(block.text)] : []));
  return text.join("\n") || textOf(call.rawOutput) || textOf(objectOf(call.rawOutput).output);
}

export function attachmentsOf(call: JsonObject): MediaPart[] | undefined {
  const images = blocksOf(call).flatMap(imageOf);
  return images.length > 0 ? images : undefined;
}

export function imageOf({ type, mimeType, data }: JsonObject): MediaPart[] {
  return type === "image" && data ? [{ type, mediaType: textOf(mimeType), data: textOf(data) }] : [];
}

function blocksOf(call: JsonObject): JsonObject[] {
  return listOf(call.content).map((entry) => objectOf(objectOf(entry).content));
}

/** A field that an update leaves out, or sets to null, stays as it was. So does the name, once it is known. */
export function mergeCall(known: JsonObject | undefined, update: JsonObject): JsonObject {
  const call = { ...known, ...Object.fromEntries(Object.entries(update).filter(([, value]) => value !== null)) };
  return { ...call, name: known && !update.name && !update._meta ? known.name : nameOf(call) };
}
