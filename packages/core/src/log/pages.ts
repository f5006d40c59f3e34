/** Reads a whole log without holding it. A long one that is held makes for long pauses to collect garbage. */
import type { TurnwiseEvent } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { filterPaced, pacer } from "../pace.ts";

const EVENTS_PER_PAGE = 1000;

/** The event loop turns between pages. A redaction may land there too, which the conversation's `revision` shows. */
export async function* pagesOfLog(store: Store, conversationId: string): AsyncGenerator<TurnwiseEvent[]> {
  const pace = pacer();
  for (let after: number | undefined = 0; after !== undefined; await pace()) {
    const page = await store.read(conversationId, { after, limit: EVENTS_PER_PAGE });
    after = page[EVENTS_PER_PAGE - 1]?.seq;
    yield page;
  }
}

export async function filterLog(
  store: Store,
  conversationId: string,
  keeps: (event: TurnwiseEvent) => boolean,
): Promise<TurnwiseEvent[]> {
  const kept: TurnwiseEvent[] = [];
  for await (const page of pagesOfLog(store, conversationId)) kept.push(...(await filterPaced(page, keeps)));
  return kept;
}
