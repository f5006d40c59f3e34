/** Finds turns in a store without reading a whole log. */
import type { TurnwiseEvent } from "@turnwise/transcript";
import type { Command, Store } from "@turnwise/transcript/store";

export type CommandOf<Type> = Extract<Command, { type: Type }>;

/** The sends of the turns that have not ended, in the order that they run. */
export async function unfinishedSends(store: Store, conversationId: string): Promise<CommandOf<"send">[]> {
  return (await store.commands(conversationId)).filter((command) => command.type === "send");
}

export async function findQueued(
  store: Store,
  conversationId: string,
  turnId: string,
): Promise<TurnwiseEvent<"turn.queued"> | undefined> {
  const [event] = (await store.scan({ types: ["turn.queued"], conversationId, turnId, limit: 1 })).items;
  return event?.type === "turn.queued" ? event : undefined;
}
