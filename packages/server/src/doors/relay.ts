import { isTurnEnd, type TurnwiseEvent } from "@turnwise/transcript";
import type { Access, StartedTurn } from "../access.ts";
import { refusal } from "../http/errors.ts";
import { createUpdates, type Update } from "./updates.ts";

/** One turn's events from its first to its last. Leaving only detaches. */
export async function* turnEvents(
  { chat, turnId, after }: StartedTurn,
  signal: AbortSignal,
): AsyncGenerator<TurnwiseEvent> {
  for await (const event of chat.watch({ after, signal })) {
    if (event.turnId !== turnId) continue;
    yield event;
    if (isTurnEnd(event)) return;
  }
  if (!signal.aborted) throw refusal("interrupted", "The conversation closed before the turn ended.", "Open it again.");
}

export interface Relay {
  turn: StartedTurn;
  /** The client already has what came up to this `seq`. */
  seen?: number;
  /** Whether the response ends at an open request. */
  pauses: boolean;
  /** Whether the turn outlives a client that leaves. In these protocols, leaving is how a client says Stop. */
  detach?: boolean;
}

/** The updates of a turn for one response. A request that has been answered already shows as a plain call. */
export async function* relay(
  access: Access,
  { turn, seen = 0, pauses, detach }: Relay,
  signal: AbortSignal,
): AsyncGenerator<Update> {
  const updatesOf = createUpdates();
  let delivered = false;
  try {
    for await (const event of turnEvents(turn, signal)) {
      const updates = updatesOf(event);
      if (event.seq <= seen) continue;
      for (const update of updates) {
        if (update.type === "request" && !(await access.isOpen(update.request))) {
          yield { type: "call", activity: update.activity };
          continue;
        }
        delivered = update.type === "end" || (update.type === "request" && pauses);
        yield update;
        if (delivered) return;
      }
    }
  } finally {
    // A server that shuts down has not been told to stop anything.
    if (!delivered && !detach && !access.closed.aborted) await turn.chat.turn(turn.turnId).cancel();
  }
}
