/** What the readers of agents' own sessions share. */
import type { Message, StoredSession } from "@turnwise/transcript/provider";

/** A message, or the agent's own summary of all that comes before it. */
export type Stored = Message | { role: "summary"; text: string };

const TITLE_CHARACTERS = 100;

/** Takes the summaries out of a history. `pair` gives each call its result, where the reader has not done that. */
export function withSummary(
  stored: readonly Stored[],
  pair: (messages: Message[]) => Message[] = (messages) => messages,
): Omit<StoredSession, "info"> {
  // A summary at the start is all that is left of what it stands for, so it has to stay a message.
  const all = stored.map((each, index) => (index === 0 && each.role === "summary" ? userMessage(each.text) : each));
  const messagesIn = (part: Stored[]): Message[] => pair(part.filter((each) => each.role !== "summary"));
  const index = all.findLastIndex((each) => each.role === "summary" && each.text.trim() !== "");
  const last = all[index];
  if (last?.role !== "summary") return { messages: messagesIn(all) };
  const before = messagesIn(all.slice(0, index));
  return {
    messages: [...before, ...messagesIn(all.slice(index))],
    summary: { text: last.text, replaces: before.length },
  };
}

export function userMessage(text: string): Message {
  return { role: "user", parts: [{ type: "text", text }] };
}

/** A title from the first of a user's texts that they typed. Agents and editors add their own in tags. */
export function titleFrom(texts: readonly string[]): string | undefined {
  const typed = texts.map((text) => text.replace(/^(\s*<([a-z][\w-]*)[\s>].*?<\/\2>)+/s, "").trim()).find(Boolean);
  return typed?.slice(0, TITLE_CHARACTERS).toWellFormed().replace(/\s+/g, " ");
}

export function textsOfUser(stored: readonly Stored[]): string[] {
  const parts = stored.flatMap((each) => (each.role === "user" ? each.parts : []));
  return parts.flatMap((part) => (part.type === "text" ? [part.text] : []));
}
