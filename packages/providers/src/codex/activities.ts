/** What Codex's items are as activities, and what they would do. */
import type { Action, Activity, Diff, MediaPart } from "@turnwise/transcript";
import type { AuthorizeRequest } from "@turnwise/transcript/provider";
import { diffOf, wholeHunk } from "../agent/index.ts";
import type { Item } from "./protocol.ts";

export type Call = Pick<AuthorizeRequest, "kind" | "name" | "input" | "intent">;

/**
 * `undefined` for an item that is no action of Codex's own. Host tools are recorded by the gate.
 * `contentOf` gives the text at the path of an added file, which Codex replaces without a word.
 */
export function callOf(item: Item, contentOf?: (path: string) => string): Call | undefined {
  const call = (kind: string, name: string, input: unknown, title: string, ...actions: Action[]): Call => ({
    kind,
    name,
    input,
    intent: { actions, title },
  });
  switch (item.type) {
    case "commandExecution": {
      const target = item.command ?? "";
      const cmd = unwrapShell(target);
      return call("command", "exec_command", { cmd, workdir: item.cwd }, cmd, { effect: "command", target });
    }
    case "fileChange": {
      const changes = item.changes ?? [];
      const paths = changes.flatMap(({ path, kind }) => (kind.move_path ? [path, kind.move_path] : [path]));
      const diffs = changes.map((change) => changeDiff(change, contentOf));
      const actions = paths.map((target): Action => ({ effect: "write", target }));
      // The input goes into the history, so it holds only what the model wrote.
      const input = { patch: changes.map((change) => changeDiff(change).patch).join("") };
      return { kind: "edit", name: "apply_patch", input, intent: { actions, title: paths.join(", "), diffs } };
    }
    case "mcpToolCall":
      return call("tool", `mcp__${item.server}__${item.tool}`, item.arguments ?? {}, `${item.server}: ${item.tool}`, {
        effect: "tool",
      });
    case "webSearch":
      return call("search", "web_search", { query: item.query }, item.query ?? "", { effect: "network" });
    case "imageView":
      return call("read", "view_image", { path: item.path }, item.path ?? "", { effect: "read", target: item.path });
    default:
      return undefined;
  }
}

/** How a completed item ended. */
export function outcomeOf(item: Item): Pick<Activity, "status" | "output" | "exitCode" | "attachments"> {
  if (item.status === "declined") return { status: "denied" };
  const status = item.status === "failed" ? "failed" : "completed";
  if (item.type === "commandExecution") {
    // The deltas miss the earliest output, and a quick command sends none.
    return { status, output: item.aggregatedOutput ?? "", ...(item.exitCode != null && { exitCode: item.exitCode }) };
  }
  if (item.type === "fileChange")
    return { status, output: `The patch ${status === "failed" ? "failed" : "was applied"}.` };
  const content = item.result?.content ?? [];
  const attachments = content
    .filter(({ type }) => type === "image")
    .map(({ data, mimeType }): MediaPart => ({ type: "image", mediaType: mimeType ?? "image/png", data }));
  const output = item.error?.message ?? content.flatMap(({ text }) => text ?? []).join("\n");
  return { status, output, ...(attachments.length > 0 && { attachments }) };
}

/** For an added or deleted file, Codex's `diff` is the bare content. */
function changeDiff(
  { path, kind, diff }: NonNullable<Item["changes"]>[number],
  contentOf?: (path: string) => string,
): Diff {
  if (kind.type === "add") return diffOf(path, wholeHunk(contentOf?.(path) ?? "", diff));
  if (kind.type === "delete") return diffOf(path, wholeHunk(diff, ""));
  return kind.move_path ? diffOf(path, diff.replace(/\n\nMoved to: .*$/, ""), kind.move_path) : diffOf(path, diff);
}

/** The line that the model wrote, for people to read. The policy judges the whole command, wrapper included. */
export function unwrapShell(command: string): string {
  const word = /^(?:\/usr)?\/bin\/(?:ba|z)?sh -l?c (.+)$/s.exec(command)?.[1];
  if (!word) return command;
  let text = "";
  let length = 0;
  for (const [piece, single, double] of word.matchAll(/'([^']*)'|"((?:[^"\\]|\\.)*)"|[^\s'"\\]+/gsy)) {
    text += single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? piece;
    length += piece.length;
  }
  return length === word.length ? text : command;
}
