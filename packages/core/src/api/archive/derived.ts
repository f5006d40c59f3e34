import type { EventBody } from "@turnwise/transcript";
import type { Erasure } from "./sessions.ts";

/** Summaries, sessions and signed reasoning made after the erased content may all hold it. */
export function withoutDerived<Event extends EventBody>(
  event: Event,
  erasure: Erasure,
  tainted: boolean,
  inTouchedTurn: boolean,
): Event | undefined {
  if (event.type === "activity.event") {
    const inner = withoutDerived(event.event, erasure, tainted, inTouchedTurn);
    return inner && { ...event, event: inner };
  }
  if (event.type === "session.bound") {
    // A session that was left stays in the log, so that a later call can try again.
    const reason = erasure.left.find(({ sessionId }) => sessionId === event.sessionId)?.reason;
    const state = reason === "copied" || reason === "unsupported" ? undefined : event.state;
    return reason && { ...event, status: "stale", state };
  }
  if ((event.type === "context.compacted" || event.type === "context.refused") && tainted) return undefined;
  return event.type === "step.completed" && (tainted || inTouchedTurn) ? { ...event, vendor: undefined } : event;
}
