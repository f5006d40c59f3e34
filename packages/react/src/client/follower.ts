import {
  type ConversationState,
  type ErrorInfo,
  emptyState,
  errorInfo,
  isTurnEnd,
  isTurnwiseError,
  reduce,
  type TurnwiseEvent,
} from "@turnwise/transcript";
import type { ConversationSummary, Frame } from "@turnwise/transcript/gateway";
import type { Cache } from "./cache.ts";
import { readFrames } from "./frames.ts";
import { type Requester, unreachable } from "./http.ts";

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
  request: Requester;
  cache: Cache;
  /** Called when what a list shows of this conversation has changed. */
  changed(): void;
  /** Called with the first subscriber, and after the last. */
  used(inUse: boolean): void;
}

const refusals = new Set(["unauthorized", "forbidden", "not-found", "invalid-input"]);

export function createFollower(conversationId: string, dependencies: Dependencies): LiveConversation {
  const { request, cache } = dependencies;
  const key = `conversation/${conversationId}`;
  const listeners = new Set<() => void>();
  let view: ConversationView = { state: emptyState(), connection: "connecting" };
  let running: AbortController | undefined;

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
    const summaryChanged = conversation !== view.conversation;
    update({ state: reduce(state, events), conversation, connection: "live", error: undefined });
    if (summaryChanged) dependencies.changed();
    // Copying a long conversation is too slow to do for each delta, and a stale copy only means a longer replay.
    if (!summaryChanged && !events.some(isTurnEnd)) return;
    void (conversation ? cache.set(key, { conversation, state: view.state }) : cache.delete(key));
  }

  async function run(signal: AbortSignal): Promise<void> {
    const cached = view.conversation ? undefined : ((await cache.get(key)) as Partial<ConversationView> | undefined);
    if (cached && !signal.aborted) update(cached);
    for (let failures = 0; !signal.aborted; failures++) {
      const cursor = view.conversation && `${view.conversation.revision}:${view.state.cursor}`;
      const failure = await readFrames(request, { conversationId, cursor, signal }, (frames) => {
        failures = 0;
        receive(frames);
      }).catch((error: unknown) => (isTurnwiseError(error) ? error : unreachable("The connection broke.", error)));
      if (signal.aborted) return;
      const error = failure ? errorInfo(failure) : undefined;
      if (error?.code === "not-found") {
        void cache.delete(key);
        return update({ state: emptyState(), conversation: undefined, connection: "refused", error });
      }
      if (error && refusals.has(error.code)) return update({ connection: "refused", error });
      update({ connection: "reconnecting", error });
      await sleep(Math.min(250 * 2 ** failures, 5000) * (0.5 + Math.random() / 2), signal);
    }
  }

  /** A browser allows six HTTP/1.1 connections to a host, so hidden tabs give theirs up and catch up later. */
  function adjust(): void {
    const wanted = listeners.size > 0 && globalThis.document?.visibilityState !== "hidden";
    if (wanted === (running !== undefined)) return;
    running?.abort();
    running = wanted ? new AbortController() : undefined;
    if (running) void run(running.signal);
    else view = { ...view, connection: "connecting" };
  }

  return {
    getSnapshot: () => view,
    subscribe(listener) {
      listeners.add(listener);
      dependencies.used(true);
      globalThis.document?.addEventListener("visibilitychange", adjust);
      adjust();
      return () => {
        listeners.delete(listener);
        adjust();
        if (listeners.size > 0) return;
        globalThis.document?.removeEventListener("visibilitychange", adjust);
        dependencies.used(false);
      };
    },
  };
}

function sleep(delayMs: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, delayMs);
    signal.addEventListener("abort", wake);
  });
}
