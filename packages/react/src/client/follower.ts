import {
  type ConversationState,
  type ErrorInfo,
  emptyState,
  isTurnEnd,
  reduce,
  type TurnwiseEvent,
} from "@turnwise/transcript";
import type { ConversationSummary, Frame } from "@turnwise/transcript/gateway";
import type { Cache } from "./cache.ts";
import type { Connection, Member } from "./connection.ts";
import { cursorOf, savedConversation } from "./saved.ts";

/** What a page needs to show one conversation. Parts that have not changed keep their identity. */
export interface ConversationView {
  state: ConversationState;
  /** Absent until it has loaded, and while nothing has been sent to it. */
  conversation?: ConversationSummary;
  /** `refused` is final, and `error` says why. Unless it is `live`, `state` may be behind. */
  connection: "connecting" | "live" | "reconnecting" | "refused";
  error?: ErrorInfo;
}

/** A conversation that keeps itself up to date for as long as it has a subscriber. */
export interface LiveConversation {
  /** The same object until something changes. */
  getSnapshot(): ConversationView;
  /** Returns the function that unsubscribes. */
  subscribe(listener: () => void): () => void;
}

interface Dependencies {
  connection: Connection;
  cache: Cache;
  /** Called when what a list shows of this conversation has changed. */
  changed(): void;
  /** Called with the first subscriber, and after the last. */
  used(inUse: boolean): void;
}

export function createFollower(conversationId: string, dependencies: Dependencies): LiveConversation {
  const { connection, cache } = dependencies;
  const saved = savedConversation(cache, conversationId);
  const listeners = new Set<() => void>();
  let view: ConversationView = { state: emptyState(), connection: "connecting" };
  let loading: Promise<void> | undefined;
  let leave: (() => void) | undefined;

  function update(changes: Partial<ConversationView>): void {
    view = { ...view, ...changes };
    for (const listener of listeners) listener();
  }

  function receive(frames: Frame[]): void {
    let { state, conversation } = view;
    let events: TurnwiseEvent[] = [];
    for (const frame of frames) {
      if (frame.type === "native_event") events.push(frame.event);
      else if (frame.type === "snapshot" || frame.type === "conversation") conversation = frame.conversation;
      if (frame.type === "snapshot" && frame.state) [state, events] = [frame.state, []];
    }
    // Each new connection repeats the summary.
    if (conversation !== view.conversation && JSON.stringify(conversation) === JSON.stringify(view.conversation))
      conversation = view.conversation;
    const summaryChanged = conversation !== view.conversation;
    if (!summaryChanged && state === view.state && events.length === 0 && view.connection === "live") return;
    update({ state: reduce(state, events), conversation, connection: "live", error: undefined });
    if (summaryChanged) dependencies.changed();
    // Saving is too slow to do for each delta, and a stale copy only means a longer replay.
    if (!summaryChanged && !events.some(isTurnEnd)) return;
    void (conversation ? saved.save({ conversation, state: view.state }) : saved.delete());
  }

  async function load(): Promise<void> {
    const cached = await saved.load();
    if (cached) update(cached);
  }

  const member: Member = {
    conversationId,
    async cursor() {
      loading ??= load();
      await loading;
      return view.conversation && cursorOf({ conversation: view.conversation, state: view.state });
    },
    receive,
    lost(connection, error) {
      if (error?.code !== "not-found") return update({ connection, error });
      void saved.delete();
      update({ state: emptyState(), conversation: undefined, connection, error });
    },
  };

  return {
    getSnapshot: () => view,
    subscribe(listener) {
      listeners.add(listener);
      dependencies.used(true);
      // A copy, so that frames meant for an earlier subscription are not taken for this one's.
      leave ??= connection.join({ ...member });
      return () => {
        listeners.delete(listener);
        if (listeners.size > 0) return;
        leave?.();
        leave = undefined;
        view = { ...view, connection: "connecting" };
        dependencies.used(false);
      };
    },
  };
}
