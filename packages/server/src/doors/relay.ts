import { randomUUID } from "node:crypto";
import type { Turn } from "@turnwise/core";
import { isTurnEnd, type Notice, type OpenRequest, type TurnState, type TurnwiseEvent } from "@turnwise/transcript";
import type { Access, StartedTurn } from "../access.ts";
import { refusal } from "../http/errors.ts";
import { unlessAborted } from "../http/slow-json.ts";
import { failAfterDiscard } from "./discarded.ts";
import { createUpdates, type Update } from "./updates.ts";

/** One turn's events from its first to its last. Leaving only detaches. */
export async function* turnEvents(
  { chat, turnId, after }: StartedTurn,
  signal: AbortSignal,
): AsyncGenerator<TurnwiseEvent> {
  // Should the search fail, the watch says why.
  const from = after ?? (await unlessAborted(signal, startOf(chat.turn(turnId))).catch(() => 0));
  for await (const event of chat.watch({ after: from, signal })) {
    if (event.turnId !== turnId) continue;
    yield event;
    if (isTurnEnd(event)) return;
  }
  if (!signal.aborted) throw refusal("interrupted", "The conversation closed before the turn ended.", "Open it again.");
}

/** The `seq` just before the turn's first event. */
async function startOf(joined: Turn): Promise<number> {
  for await (const { seq } of joined) return seq - 1;
  return 0;
}

/** Rejects with the signal's reason if that comes first. */
export async function untilEnded(turn: StartedTurn, signal: AbortSignal): Promise<void> {
  for await (const event of turnEvents(turn, signal)) if (isTurnEnd(event)) return;
  signal.throwIfAborted();
}

/** Whether a call may have run, so that starting the turn again could do something twice. */
export function hasActed({ entries }: TurnState): boolean {
  return entries.some((entry) => entry.type === "activity" && entry.activity.status !== "denied");
}

export interface Relay {
  turn: StartedTurn;
  /** The client already has what came up to this `seq`. */
  seen?: number;
  /** Whether the response ends at an open request. */
  pauses: boolean;
  /** Whether the turn outlives a client that leaves. In these protocols, leaving is how a client says Stop. */
  detach?: boolean;
  /** Which discarded text the client can be made to drop. Any other ends the response in an error. */
  takesBack: "any" | "this-response" | "none";
  /** The gateway's own, sent first. */
  notice?: Notice;
}

/** The updates of a turn for one response. A request that has been answered already shows as a plain call. */
export async function* relay(
  access: Access,
  { turn, seen = 0, pauses, detach, takesBack, notice }: Relay,
  signal: AbortSignal,
): AsyncGenerator<Update> {
  const updatesOf = createUpdates();
  const sentBefore = new Set<string>();
  const check = failAfterDiscard((id) => takesBack === "none" || (takesBack === "this-response" && sentBefore.has(id)));
  let delivered = false;
  try {
    if (notice) yield { type: "notice", notice };
    for await (const event of turnEvents(turn, signal)) {
      const updates = updatesOf(event);
      for (const update of updates) {
        if (event.seq <= seen) {
          if (update.type === "text") sentBefore.add(update.id);
          continue;
        }
        check(update);
        if (update.type === "request" && !(await isForClient(access, update.request, pauses))) {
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
    if (!delivered && !detach && !access.closed.aborted) await stop(access, turn);
  }
}

/** A client tool's call goes to one response only, and to none whose client cannot answer it. */
async function isForClient(access: Access, request: OpenRequest, pauses: boolean): Promise<boolean> {
  if (request.kind !== "result") return access.isOpen(request);
  return pauses && access.claim(request.id, randomUUID(), request.conversationId);
}

/** Someone who only views or answers has no Stop. */
async function stop({ permissions }: Access, { chat, turnId }: StartedTurn): Promise<void> {
  const info = permissions.hasRules ? await chat.info() : undefined;
  if (!info || (await permissions.may("send", info))) await chat.turn(turnId).cancel();
}
