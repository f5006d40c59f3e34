/** The agents' terminal sessions that a conversation follows, and which of their messages it has already logged. */
import type { EventBody, Part, TurnwiseEvent } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { digest } from "../ids.ts";

export interface Followed {
  provider: string;
  sessionId: string;
  /** A short hash of each message of the session that is already known. */
  marks: readonly string[];
  /** For a session that version 0.1 imported, which kept no marks: where that import ends in the log. */
  importedThrough?: number;
}

/** Version 0.1 ended an import with such a binding. Copies that are made now never have this shape. */
export function isUnmarkedImport(event: TurnwiseEvent<"session.bound">): boolean {
  return event.copied === true && event.tools === "" && event.seen === 0;
}

/**
 * Finds the marks that an import of version 0.1 lacks. That log may have come from a file, which must not choose the
 * session that is read, so it counts only if it holds the same first prompts as the session.
 */
export function marksOfImport(log: readonly TurnwiseEvent[], messages: readonly Message[]): string[] | undefined {
  const textOf = (parts: readonly Part[]): string =>
    parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  const ours = log.flatMap((event) =>
    event.type === "turn.queued" && event.input.length > 0 ? textOf(event.input) : [],
  );
  const prompts = messages.flatMap((message, index) =>
    message.role === "user" ? { index, text: textOf(message.parts) } : [],
  );
  if (ours.length === 0 || ours.some((text, place) => text !== prompts[place]?.text)) return undefined;
  return messages.slice(0, prompts[ours.length]?.index).map(markOf);
}

/** Kept small, because every followed session is read before each message is sent. */
const MAX_FOLLOWED = 5;

/** The followed sessions after this event. The one that changed most recently comes last. */
export function followedAfter(all: readonly Followed[], event: EventBody<"session.followed">): Followed[] {
  const { provider, sessionId, kept, markIds } = event;
  const earlier = all.find((each) => each.provider === provider && each.sessionId === sessionId);
  const marks = [...(earlier?.marks.slice(0, kept) ?? []), ...markIds];
  return [...all.filter((each) => each !== earlier), { provider, sessionId, marks }].slice(-MAX_FOLLOWED);
}

/**
 * Finds a session's new messages, and makes the event that records them as known. The session may have been rewound or
 * have dropped its first messages, so the new ones start at the first message that is not found, in order, in `known`.
 */
export function newsIn(
  { provider, sessionId, marks: known }: Followed,
  messages: readonly Message[],
): { news: Message[]; event: EventBody<"session.followed"> } {
  const marks = messages.map(markOf);
  let next = 0;
  const firstNew = marks.findIndex((mark) => {
    next = known.indexOf(mark, next) + 1;
    return next === 0;
  });
  const differs = marks.findIndex((mark, index) => mark !== known[index]);
  const kept = differs < 0 ? marks.length : differs;
  return {
    news: firstNew < 0 ? [] : messages.slice(firstNew),
    event: { type: "session.followed", provider, sessionId, kept, markIds: marks.slice(kept) },
  };
}

/**
 * A hash of a message. It is short, so that it reveals little about a text that is later redacted. Tool results are not
 * hashed, since agents prune old ones.
 */
function markOf(message: Message): string {
  if (message.role === "tool") return "tool";
  const said =
    message.role === "user"
      ? message.parts.map((part) => (part.type === "text" ? part.text : ""))
      : [message.text, message.calls.map(({ name }) => name)];
  return digest(JSON.stringify([message.role, said])).slice(0, 4);
}
