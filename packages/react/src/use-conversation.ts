import { emptyState } from "@turnwise/transcript";
import { useMemo, useSyncExternalStore } from "react";
import type { FileCalls, TurnOrAction } from "./client/files.ts";
import type { Client, ConversationView, Input, LiveConversation, SendOptions } from "./client/index.ts";
import { useClient } from "./provider.tsx";

/** The functions keep their identity while the id does. They reject as the client's do. */
export interface UseConversation extends ConversationView {
  /** Whether a turn is queued, running or waiting for an answer. One that waits for a time does not count. */
  running: boolean;
  send(input: Input, options?: SendOptions): ReturnType<Client["send"]>;
  steer(input: Input): Promise<void>;
  cancel(): Promise<void>;
  commands(query?: Parameters<Client["commands"]>[1]): ReturnType<Client["commands"]>;
  compact(): Promise<void>;
  continue(): ReturnType<Client["continue"]>;
  configure(config: Omit<SendOptions, "key" | "readOnly" | "isolate" | "expand">): ReturnType<Client["configure"]>;
  undo(what: TurnOrAction, options?: { preview?: boolean }): ReturnType<FileCalls["undo"]>;
  redo(): ReturnType<FileCalls["redo"]>;
  merge(options?: { branch?: string; message?: string }): ReturnType<FileCalls["merge"]>;
}

/** Follows a conversation, which need not exist yet. Unmounting only detaches: its turn goes on. */
export function useConversation(conversationId: string): UseConversation {
  const client = useClient();
  const live: LiveConversation = useMemo(() => client.follow(conversationId), [client, conversationId]);
  const view = useSyncExternalStore(live.subscribe, live.getSnapshot, beforeHydration);
  const actions = useMemo(
    () => ({
      send: (input: Input, options?: SendOptions) => client.send(conversationId, input, options),
      steer: (input: Input) => client.steer(conversationId, input),
      cancel: () => client.cancel(conversationId),
      commands: (query?: Parameters<Client["commands"]>[1]) => client.commands(conversationId, query),
      compact: () => client.compact(conversationId),
      continue: () => client.continue(conversationId),
      configure: (config: Omit<SendOptions, "key" | "readOnly" | "isolate" | "expand">) =>
        client.configure(conversationId, config),
      undo: (what: TurnOrAction, options?: { preview?: boolean }) => client.files.undo(conversationId, what, options),
      redo: () => client.files.redo(conversationId),
      merge: (options?: { branch?: string; message?: string }) => client.files.merge(conversationId, options),
    }),
    [client, conversationId],
  );
  const running = view.state.turns.some(
    ({ status, waitsUntil }) => status === "running" || (status === "queued" && waitsUntil === undefined),
  );
  return { ...view, running, ...actions };
}

const unloaded: ConversationView = { state: /* @__PURE__ */ emptyState(), connection: "connecting" };
const beforeHydration = (): ConversationView => unloaded;
