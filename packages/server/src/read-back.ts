import type { Conversation } from "@turnwise/core";
import { emptyState, reduce, type TurnState, type TurnwiseEvent } from "@turnwise/transcript";

/** The end of a log. */
export interface Tail {
  /** Its events are all those after this `seq`. */
  after: number;
  events: TurnwiseEvent[];
  /** The turns that begin in it, each of them whole. */
  turns: TurnState[];
}

/** Reads ever more of a log's end, until it is enough or is the whole log. So what came long before costs nothing. */
export async function readBack(chat: Conversation, isEnough: (tail: Tail) => boolean): Promise<Tail> {
  const lastSeq = (await chat.info())?.lastSeq ?? 0;
  for (let span = 32; ; span *= 4) {
    const after = Math.max(0, lastSeq - span);
    const events = await chat.events({ after });
    const tail = { after, events, turns: reduce(emptyState(), events).turns };
    if (after === 0 || isEnough(tail)) return tail;
  }
}

/** One turn and those after it. `turn` is absent if the log does not have it. */
export async function readBackTo(
  chat: Conversation,
  turnId: string,
): Promise<{ after: number; turn?: TurnState; later: TurnState[] }> {
  const { after, turns } = await readBack(chat, (tail) => tail.turns.some(({ id }) => id === turnId));
  const index = turns.findIndex(({ id }) => id === turnId);
  return { after, turn: turns[index], later: turns.slice(index + 1) };
}
