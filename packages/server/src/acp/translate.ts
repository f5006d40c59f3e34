import { resolve } from "node:path";
import type { ContentBlock, SessionUpdate, ToolCall, ToolCallContent, ToolKind } from "@agentclientprotocol/sdk";
import type { Activity, Diff, Part } from "@turnwise/transcript";
import { mediaPart, textPart } from "../doors/messages.ts";
import { outputText, type Update } from "../doors/updates.ts";

const kinds: Record<string, ToolKind> = {
  command: "execute",
  edit: "edit",
  read: "read",
  search: "search",
  fetch: "fetch",
  agent: "think",
};

const planStatuses = {
  pending: "pending",
  running: "in_progress",
  completed: "completed",
  failed: "completed",
} as const;

export function toSessionUpdate(update: Update, cwd: string): SessionUpdate | undefined {
  switch (update.type) {
    case "text": {
      const sessionUpdate = update.kind === "content" ? "agent_message_chunk" : "agent_thought_chunk";
      return { sessionUpdate, messageId: update.id, content: { type: "text", text: update.text } };
    }
    case "call":
      return { sessionUpdate: "tool_call", ...toToolCall(update.activity, cwd), status: "in_progress" };
    case "request":
      return { sessionUpdate: "tool_call", ...toToolCall(update.activity, cwd), status: "pending" };
    case "result": {
      const { activity } = update;
      const text: ToolCallContent = { type: "content", content: { type: "text", text: outputText(activity) } };
      return {
        sessionUpdate: "tool_call_update",
        toolCallId: activity.id,
        status: activity.status === "completed" || activity.status === "background" ? "completed" : "failed",
        content: [...(activity.diffs ?? []).map((diff) => toDiff(diff, cwd)), text],
        rawOutput: activity.output,
      };
    }
    case "plan":
      return {
        sessionUpdate: "plan",
        entries: update.entries.map(({ text, status }) => ({
          content: status === "failed" ? `${text} (failed)` : text,
          priority: "medium",
          status: planStatuses[status],
        })),
      };
    case "notice":
      // Editors that do not know the `notice` update would drop it, and a warning should be seen.
      if (update.notice.level !== "warning") return undefined;
      return { sessionUpdate: "agent_thought_chunk", content: { type: "text", text: `${update.notice.message}\n` } };
    default:
      return undefined;
  }
}

export function toToolCall({ id, kind, name, title, input, diffs }: Activity, cwd: string): ToolCall {
  return {
    toolCallId: id,
    title: title ?? name,
    name,
    kind: kinds[kind] ?? "other",
    rawInput: input,
    content: diffs?.map((diff) => toDiff(diff, cwd)),
  };
}

/** ACP wants the text before and after. A patch has those only for its hunks, which is what an editor shows. */
function toDiff({ path, patch }: Diff, cwd: string): ToolCallContent {
  const lines = patch.split(/(?<=\n)/);
  const hunks = lines.slice(lines.findIndex((line) => line.startsWith("@@")) + 1);
  const side = (mark: string): string =>
    hunks.flatMap((line) => (line[0] === " " || line[0] === mark ? [line.slice(1)] : [])).join("");
  return { type: "diff", path: resolve(cwd, path), oldText: side("-") || null, newText: side("+") };
}

export function toParts(block: ContentBlock): Part[] {
  if (block.type === "text") return textPart(block.text);
  if (block.type === "resource_link") return textPart(`[${block.name}](${block.uri})`);
  if (block.type !== "resource") return [mediaPart(block.mimeType, block.data)];
  const { resource } = block;
  if ("text" in resource) return textPart(`<file uri=${JSON.stringify(resource.uri)}>\n${resource.text}\n</file>`);
  return [mediaPart(resource.mimeType ?? "application/octet-stream", resource.blob, resource.uri.split("/").at(-1))];
}
