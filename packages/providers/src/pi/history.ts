/** Between neutral history and the entries of a session file. Pure. */
import type { JsonObject, Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { z } from "zod";
import { restoreMentions } from "./mentions.ts";
import * as wire from "./wire.ts";

export const entry = z.object({
  type: z.string(),
  id: wire.text,
  parentId: wire.text,
  cwd: wire.text,
  name: wire.text,
  title: wire.text,
  message: wire.optional(wire.message),
  targetId: wire.text,
  replacement: z.unknown().optional(),
});
export type Entry = z.infer<typeof entry>;

const noTokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** Foreign reasoning stays out: Pi would drop it, and Oh My Pi would show it to the model as text. */
export function toWire(message: Message): JsonObject {
  if (message.role === "user") return { role: "user", content: wire.blocksOf(message.parts) };
  const content = wire.blocksOf([{ type: "text", text: message.text }]);
  if (message.role === "tool") {
    const { callId, name, isError, attachments = [] } = message;
    return {
      role: "toolResult",
      toolCallId: callId,
      toolName: name,
      content: [...content, ...wire.blocksOf(attachments)],
      isError,
    };
  }
  const calls = message.calls.map(({ id, name, input }) => {
    const isObject = typeof input === "object" && input !== null && !Array.isArray(input);
    return { type: "toolCall", id, name, arguments: isObject ? input : { input } };
  });
  return {
    role: "assistant",
    content: [...content, ...calls],
    api: "turnwise",
    provider: "turnwise",
    model: "history",
    usage: { ...noTokens, totalTokens: 0, cost: { ...noTokens, total: 0 } },
    stopReason: calls.length > 0 ? "toolUse" : "stop",
  };
}

/** The conversation on the branch that the session ended on, with what compaction hid from the agent's model. */
export function messagesOf(entries: readonly Entry[]): Message[] {
  const branch = activeBranch(entries);
  const edits = new Map(
    branch.filter(({ type }) => type === "context_edit").map((edit) => [edit.targetId, edit.replacement]),
  );
  const said = branch.flatMap(({ id, message }) => {
    const edit = edits.get(id);
    if (!message || edit === null) return [];
    const replacement = z.object({ content: z.unknown() }).safeParse(edit).data?.content ?? edit;
    return [edit === undefined ? message : { ...message, content: wire.content.parse(replacement) }];
  });
  return said.flatMap((message, index) => {
    if (message.role === "assistant") return assistantTurn(message, resultsAfter(said, index));
    const parts = userParts(message);
    return parts.length > 0 ? [{ role: "user", parts }] : [];
  });
}

function activeBranch(entries: readonly Entry[]): Entry[] {
  const tree = entries.filter(({ type }) => type !== "session" && type !== "title");
  // The first format had no ids and no branches.
  if (!tree.at(-1)?.id) return tree;
  const positions = new Map(tree.map(({ id }, position) => [id, position]));
  const branch: Entry[] = [];
  for (let position = tree.length - 1; position >= 0; ) {
    const each = tree[position] as Entry;
    branch.push(each);
    // A parent on a damaged line must not cost all that came before it. Parents come first, which rules out loops.
    position = each.parentId ? Math.min(positions.get(each.parentId) ?? position, position - 1) : -1;
  }
  return branch.reverse();
}

function resultsAfter(messages: readonly wire.WireMessage[], index: number): wire.WireMessage[] {
  let end = index + 1;
  while (end < messages.length && messages[end]?.role !== "assistant") end++;
  return messages.slice(index + 1, end).filter(({ role }) => role === "toolResult");
}

function userParts({ role, content, command, output = "", excludeFromContext }: wire.WireMessage): Part[] {
  if (role === "bashExecution" && !excludeFromContext)
    return [{ type: "text", text: `I ran \`${command}\`:\n${output}` }];
  if (role !== "user") return [];
  const text = restoreMentions(wire.textOf(content));
  return [...(text ? [{ type: "text", text } as const] : []), ...wire.imagesOf(content)];
}

function assistantTurn({ content, stopReason }: wire.WireMessage, results: wire.WireMessage[]): Message[] {
  // The agent itself never shows these to its model again.
  if (stopReason === "error" || stopReason === "aborted") return [];
  const calls = content.flatMap(({ type, id, name, arguments: input }) =>
    type === "toolCall" && id && name ? [{ id, name, input: input ?? {} }] : [],
  );
  const text = wire.textOf(content);
  const reasoning = content.flatMap(({ thinking }) => thinking || []).join("\n");
  if (!text && calls.length === 0) return [];
  const answers = calls.map(({ id: callId, name }): Message => {
    const result = results.find(({ toolCallId }) => toolCallId === callId);
    if (!result) return { role: "tool", callId, name, text: "Interrupted; it may have partly run.", isError: true };
    const attachments = wire.imagesOf(result.content);
    const isError = result.isError ?? false;
    return {
      role: "tool",
      callId,
      name,
      text: wire.textOf(result.content),
      isError,
      ...(attachments.length > 0 && { attachments }),
    };
  });
  return [{ role: "assistant", text, calls, ...(reasoning && { reasoning }) }, ...answers];
}
