import { type ConversationState, emptyState, reduce, type TurnwiseEvent } from "@turnwise/transcript";
import { pacer } from "../pace.ts";

/** Each call of `reduce` copies the list of turns, so it is given many events at a time. */
const EVENTS_PER_REDUCE = 1000;

/** What a client would see of a whole log. The event loop turns meanwhile. */
export async function stateOfLog(log: readonly TurnwiseEvent[]): Promise<ConversationState> {
  const pace = pacer();
  let state = emptyState();
  for (let start = 0; start < log.length; start += EVENTS_PER_REDUCE) {
    state = reduce(state, log.slice(start, start + EVENTS_PER_REDUCE));
    await pace();
  }
  return state;
}
