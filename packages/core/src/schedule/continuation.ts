/** A turn that goes on from another inherits its options, its context and its functions. */
import type { EventBody, TurnOptions, TurnwiseEvent } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { notFound } from "../errors.ts";
import { type CommandOf, type ConversationHead, findCommand, findQueued, findSend } from "../log/lookup.ts";
import { pagesOf } from "../pages.ts";
import type { Given } from "../turn/given.ts";
import type { Senders } from "./senders.ts";

export interface Inheritance {
  options: TurnOptions;
  given: Given;
}

type Queued = EventBody<"turn.queued"> & { turnId?: string; copied?: true };

/**
 * The options, context and functions that a new turn inherits from `turnId`, or by default from the last turn that a
 * user sent. `continue()` uses this, and so does a turn that an agent starts by itself.
 */
export async function inheritanceIn(
  store: Store,
  senders: Senders,
  conversation: ConversationHead,
  turnId?: string,
): Promise<Inheritance> {
  const isInherited = (send: CommandOf<"send">): boolean => !send.rejected && isUsers(send.event);
  const waiting = await (turnId
    ? findCommand(store, conversation.id, "send", turnId)
    : findSend(store, conversation.id, "last", isInherited));
  const last = waiting
    ? { ...waiting.event, turnId: waiting.id }
    : await (turnId ? findQueued(store, conversation.id, turnId) : lastTurn(store, conversation.id));
  if (turnId && !last) throw notFound("turn", turnId);
  if (!last?.turnId) return { options: {}, given: {} };
  const kept = waiting ?? (await findCommand(store, conversation.id, "context", `context:${last.turnId}`));
  const given = {
    ...senders.givenTo(conversation, last.turnId),
    ...(kept?.context && { context: kept.context }),
  };
  return { options: inherited(last), given };
}

function isUsers({ origin }: Queued): boolean {
  return origin !== "agent" && origin !== "compact";
}

export function inherited({ options, copied, turnId }: Queued): TurnOptions {
  const { model: _model, key: _key, call: _call, at: _at, expand: _expand, ...limits } = options;
  // The new turn shares the earlier turn's account, so it gets only what is left of the budget.
  if (limits.budget && turnId) limits.account ??= { id: turnId };
  // A copied turn may come from an imported file, which is not trusted. It must not choose the actor, a command to run,
  // a vendor's tools, or what runs without approval.
  return copied
    ? {
        ...limits,
        actor: undefined,
        auto: undefined,
        account: limits.account && { id: limits.account.id },
        check: undefined,
        providerOptions: undefined,
        settings: limits.settings && { ...limits.settings, mode: undefined },
      }
    : limits;
}

/**
 * The user's turn that ran most recently. If that one is done, and a later turn was sent but never started, the later
 * turn is returned instead. Turns that are waiting for their time are ignored.
 */
async function lastTurn(store: Store, conversationId: string): Promise<Queued | undefined> {
  const { waitingTurns } = (await store.get(conversationId)) ?? {};
  const types = ["turn.queued", "turn.started", "turn.resumed", "turn.completed"] as const;
  const waiting = new Set<string | undefined>(waitingTurns?.map(({ turnId }) => turnId));
  // The latest event of each turn that ran, latest first.
  const ran = new Map<string | undefined, TurnwiseEvent>();
  const sent = new Map<string | undefined, Queued>();
  const fromTerminal = new Set<string | undefined>();
  let neverStarted: Queued | undefined;
  for await (const page of pagesOf((cursor) => store.scan({ types: [...types], conversationId, cursor }))) {
    for (const event of page.filter(({ turnId }) => !waiting.has(turnId))) {
      // A turn from an agent's terminal has none of the host's limits to pass on.
      if (event.type === "turn.started" && event.route?.by === "terminal") fromTerminal.add(event.turnId);
      if (event.type !== "turn.queued") ran.set(event.turnId, ran.get(event.turnId) ?? event);
      else if (!isUsers(event) || fromTerminal.has(event.turnId)) ran.delete(event.turnId);
      else if (ran.has(event.turnId)) sent.set(event.turnId, event);
      else if (sent.size === 0) neverStarted ??= event;
      const [latest] = ran.values();
      const queued = latest && sent.get(latest.turnId);
      if (queued) return (latest.type === "turn.completed" && latest.reason === "done" && neverStarted) || queued;
    }
  }
  return neverStarted;
}
