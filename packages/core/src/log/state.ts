import { type ConversationState, emptyState, reduce } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { type ConversationHead, findHead } from "./lookup.ts";
import { pagesOfLog } from "./pages.ts";

/** What a client would see of a whole log. The event loop turns meanwhile. */
export async function stateOfLog(store: Store, { id, revision }: ConversationHead): Promise<ConversationState> {
  let state = emptyState();
  let pages = 0;
  for await (const page of pagesOfLog(store, id)) {
    state = reduce(state, page);
    pages++;
  }
  if (pages === 1) return state;
  // Half of a log from before a redaction must not be joined to half from after it.
  const now = await findHead(store, id);
  if (!now) return emptyState();
  return now.revision === revision ? state : stateOfLog(store, now);
}
