/** Where erased content may have been copied to. */
import type { EventBody, JsonObject, TurnwiseEvent } from "@turnwise/transcript";
import { titleOf } from "../title.ts";
import { type Replace, replacedInJson } from "./erase.ts";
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
  const isSigned = event.type === "step.completed" && event.vendor !== undefined;
  return isSigned && (tainted || inTouchedTurn) ? { ...event, vendor: undefined } : event;
}

/**
 * Later turns were given copies of what an erased turn left: its plan and memories of it in their prompts, and its
 * instructions by `continue()`. A section does not say where it came from, so all later ones go.
 */
export function* withoutEchoes(log: readonly TurnwiseEvent[], turnIds: readonly string[]): Generator<TurnwiseEvent> {
  const instructions = new Set<string | undefined>();
  const erased = new Set(turnIds);
  let later = false;
  for (const event of log) {
    const isErased = erased.has(event.turnId ?? "");
    later ||= isErased && event.type === "turn.started";
    const given = event.type === "turn.queued" ? event.options.instructions : undefined;
    if (given !== undefined && isErased) instructions.add(given);
    if (event.type === "turn.queued" && instructions.has(given))
      yield { ...event, options: { ...event.options, instructions: undefined } };
    else if (event.type !== "context.added" || !later) yield event;
  }
}

/** A title that was cut from the first message may hold half of the text, which no search would find. */
export function retitled(
  title: string | undefined,
  before: TurnwiseEvent[],
  after: TurnwiseEvent[],
  replace: Replace,
): string | undefined {
  const derived = (log: TurnwiseEvent[]): string | undefined =>
    titleOf(log.find((event) => event.type === "turn.queued")?.input ?? []);
  return title && (title === derived(before) ? derived(after) : replace(title));
}

/** Apart from its `config`, the gateway's field holds only ids and hashes, which a broad pattern must not spoil. */
export function inMetadata({ turnwiseGateway: notes, ...others }: JsonObject, replace: Replace): JsonObject {
  const config = replacedInJson((notes as JsonObject | undefined)?.config, replace);
  return { ...replacedInJson(others, replace), turnwiseGateway: notes && { ...notes, config } };
}
