/** The agents' sessions that a conversation keeps up with, and how much of each it has. */
import type { EventBody } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { digest } from "../ids.ts";

export interface Followed {
  provider: string;
  sessionId: string;
  /** One for each of its messages that is known. */
  marks: readonly string[];
}

/** Each is read before every message. */
const MAX_FOLLOWED = 5;

/** The latest to change comes last. */
export function followedAfter(all: readonly Followed[], event: EventBody<"session.followed">): Followed[] {
  const { provider, sessionId, kept, markIds } = event;
  const earlier = all.find((each) => each.provider === provider && each.sessionId === sessionId);
  const marks = [...(earlier?.marks.slice(0, kept) ?? []), ...markIds];
  return [...all.filter((each) => each !== earlier), { provider, sessionId, marks }].slice(-MAX_FOLLOWED);
}

/**
 * The messages that are new, and the event that says that all are known. A session may also have been rewound, or
 * have dropped its start, so the new ones begin at the first that is not among the known ones, in their order.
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

/** Short, so that it tells little of a text that is later redacted. A result is left out, since agents prune old ones. */
function markOf(message: Message): string {
  if (message.role === "tool") return "tool";
  const said =
    message.role === "user"
      ? message.parts.map((part) => (part.type === "text" ? part.text : ""))
      : [message.text, message.calls.map(({ name }) => name)];
  return digest(JSON.stringify([message.role, said])).slice(0, 4);
}
