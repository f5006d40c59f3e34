/** A turn that goes on from another inherits its options, its context and its functions. */
import type { EventBody, TurnOptions, TurnwiseEvent } from "@turnwise/transcript";
import type { ConversationInfo, Store } from "@turnwise/transcript/store";
import { notFound } from "../errors.ts";
import { findQueued } from "../log/lookup.ts";
import { pagesOf } from "../pages.ts";
import type { Given } from "../turn/given.ts";
import type { Senders } from "./senders.ts";

export interface Inheritance {
  options: TurnOptions;
  given: Given;
}

type Queued = EventBody<"turn.queued"> & { turnId?: string; copied?: true };

/** What `continue()`, or a turn that an agent begins, takes from `turnId`, or from the last turn that a user sent. */
export async function inheritanceIn(
  store: Store,
  senders: Senders,
  conversation: ConversationInfo,
  turnId?: string,
): Promise<Inheritance> {
  const commands = await store.commands(conversation.id);
  const waiting = commands
    .filter((command) => command.type === "send")
    .findLast(({ id, rejected, event }) => (turnId ? id === turnId : !rejected && event.origin !== "agent"));
  const last = waiting
    ? { ...waiting.event, turnId: waiting.id }
    : await (turnId ? findQueued(store, conversation.id, turnId) : lastTurn(store, conversation.id));
  if (turnId && !last) throw notFound("turn", turnId);
  if (!last?.turnId) return { options: {}, given: {} };
  const kept = waiting ?? commands.find((command) => command.type === "context" && command.turnId === last.turnId);
  const given = {
    ...senders.givenTo(conversation, last.turnId),
    ...(kept && "context" in kept && kept.context && { context: kept.context }),
  };
  return { options: inherited(last), given };
}

export function inherited({ options, copied, turnId }: Queued): TurnOptions {
  const { model: _model, key: _key, call: _call, ...limits } = options;
  // It goes on with what is left of the budget.
  if (limits.budget && turnId) limits.account ??= { id: turnId };
  // A file that was imported must not choose who acts, a command to run, or an agent's mode.
  return copied
    ? {
        ...limits,
        actor: undefined,
        account: limits.account && { id: limits.account.id },
        check: undefined,
        settings: limits.settings && { ...limits.settings, mode: undefined },
      }
    : limits;
}

/** The last turn that a user sent. One that never started counts only if the turn before it is done. */
async function lastTurn(store: Store, conversationId: string): Promise<Queued | undefined> {
  const types = ["turn.queued", "turn.started", "turn.completed"] as const;
  const later = new Map<string | undefined, TurnwiseEvent>();
  let neverStarted: Queued | undefined;
  for await (const page of pagesOf((cursor) => store.scan({ types: [...types], conversationId, cursor }))) {
    for (const event of page) {
      const latest = later.get(event.turnId);
      if (event.type !== "turn.queued") later.set(event.turnId, latest ?? event);
      else if (event.origin === "agent") continue;
      else if (!latest) neverStarted ??= event;
      else return (latest.type === "turn.completed" && latest.reason === "done" && neverStarted) || event;
    }
  }
  return neverStarted;
}
