/** Passes over a whole log that let the event loop turn as they go. */
import { type ConversationState, emptyState, reduce, type TurnwiseEvent } from "@turnwise/transcript";
import { pacer } from "../stores/sqlite/pace.ts";

/** Each call of `reduce` copies the list of turns, so it is given many events at a time. */
const EVENTS_PER_REDUCE = 1000;

/** Calls `visit` on one item after another, and waits for it if it returns a promise. */
export async function eachPaced<Item>(items: Iterable<Item>, visit: (item: Item) => unknown): Promise<void> {
  const pace = pacer();
  for (const item of items) {
    const visiting = visit(item);
    if (visiting instanceof Promise) await visiting;
    const pause = pace();
    if (pause) await pause;
  }
}

export async function stateOfLog(log: readonly TurnwiseEvent[]): Promise<ConversationState> {
  const pace = pacer();
  let state = emptyState();
  for (let start = 0; start < log.length; start += EVENTS_PER_REDUCE) {
    state = reduce(state, log.slice(start, start + EVENTS_PER_REDUCE));
    await pace();
  }
  return state;
}
