import type { EventBody } from "@turnwise/transcript";

/** Who sent the message, or gave the answer, that an event holds. */
export function actorIn(event: EventBody): string | undefined {
  if (event.type === "activity.event") return actorIn(event.event);
  if (event.type === "turn.queued") return event.options.actor;
  if (event.type === "input.added") return event.actor;
  if (event.type === "request.resolved") return event.answer?.actor;
  return event.type === "activity.upsert" ? event.activity.verdict?.actor : undefined;
}
