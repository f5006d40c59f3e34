import type { FileChange } from "@turnwise/transcript/files";
import type { TurnOrAction } from "./client/files.ts";
import { useConversation } from "./use-conversation.ts";
import { type Resource, useResource } from "./use-resource.ts";

/** What one action, one turn or the whole conversation did to the files. It reloads when the log may say more. */
export function useChanges(conversationId: string, query: TurnOrAction = {}): Resource<FileChange[]> {
  const { state, conversation, running } = useConversation(conversationId);
  // The log grows with each delta of a running turn, so then a timer takes its place.
  const version = conversation && (running || state.cursor);
  return useResource(
    JSON.stringify([conversationId, query, version]),
    async (client) => (conversation ? client.files.changes(conversationId, query) : []),
    running ? { refreshMs: 3000 } : {},
  );
}
