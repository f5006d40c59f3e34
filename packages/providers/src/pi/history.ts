/** Between neutral history and the entries of a session file. Pure. */
import type { JsonObject, Part } from "@turnwise/transcript";
import type { Message, StoredSession } from "@turnwise/transcript/provider";
import { z } from "zod";
import { type Stored, titleFrom, withSummary } from "../agent/stored-history.ts";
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
  summary: wire.text,
  firstKeptEntryId: wire.text,
  /** These three belong to a skill that the user called in Oh My Pi. */
  attribution: wire.text,
  content: wire.optional(wire.content),
  details: wire.optional(z.object({ name: z.string(), args: wire.text })),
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
export function historyOf(entries: readonly Entry[]): Omit<StoredSession, "info"> {
  const branch = activeBranch(entries);
  const edits = new Map(
    branch.filter(({ type }) => type === "context_edit").map((edit) => [edit.targetId, edit.replacement]),
  );
  const index = branch.findLastIndex(({ type }) => type === "compaction");
  if (index < 0) return { messages: messagesOf(branch, edits) };
  const { summary: text = "", firstKeptEntryId } = branch[index] as Entry;
  const firstKept = branch.findIndex(({ id }) => id !== undefined && id === firstKeptEntryId);
  const end = firstKept < 0 ? index : firstKept;
  const summary: Stored = { role: "summary", text };
  return withSummary([...messagesOf(branch.slice(0, end), edits), summary, ...messagesOf(branch.slice(end), edits)]);
}

/** A title, if the user typed this entry. Pi writes a skill out in place of the command that called it. */
export function titleIn(each: Entry): string | undefined {
  const message = each.type === "branch_summary" ? undefined : messageIn(each);
  if (message?.role !== "user") return undefined;
  const text = restoreMentions(wire.textOf(each.details ? message.content.slice(0, 1) : message.content));
  return titleFrom([text.replace(/^<skill name="([^"]*)".*<\/skill>/s, "/skill:$1")]);
}

function messageIn({
  type,
  message,
  summary,
  attribution,
  content = [],
  details,
}: Entry): wire.WireMessage | undefined {
  if (type === "branch_summary" && summary) {
    return { role: "user", content: [{ type: "text", text: `A summary of a branch that was left:\n\n${summary}` }] };
  }
  if (type !== "custom_message" || attribution !== "user") return message;
  const typed = details ? [{ type: "text", text: `/skill:${details.name} ${details.args ?? ""}\n` }] : [];
  return { role: "user", content: [...typed, ...content] };
}

function messagesOf(entries: readonly Entry[], edits: ReadonlyMap<unknown, unknown>): Message[] {
  const said = entries.flatMap((each) => {
    const [message, edit] = [messageIn(each), edits.get(each.id)];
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
