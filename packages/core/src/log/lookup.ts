/** Finds turns in a store without reading a whole log. */
import type { TurnwiseEvent } from "@turnwise/transcript";
import type { Command, Store, Summary } from "@turnwise/transcript/store";

export type CommandOf<Type> = Extract<Command, { type: Type }>;

/** The sends of the turns that have not ended, in the order that they were sent. */
export async function unfinishedSends(store: Store, conversationId: string): Promise<CommandOf<"send">[]> {
  return (await store.commands(conversationId)).filter((command) => command.type === "send");
}

/** Lets an agent's turn go on if it is cut off, in whichever process takes it. */
export function continueCommand(turnId: string): CommandOf<"continue"> {
  return { type: "continue", id: `continue:${turnId}`, turnId };
}

/** Whether a send's turn waits for a time. Its inbox may have it before the log does. */
export function isWaiting({ id, event }: CommandOf<"send">, { waitingTurns }: Summary): boolean {
  return (event.options.at ?? 0) > Date.now() || waitingTurns?.some(({ turnId }) => turnId === id) === true;
}

export async function findQueued(
  store: Store,
  conversationId: string,
  turnId: string,
): Promise<TurnwiseEvent<"turn.queued"> | undefined> {
  const [event] = (await store.scan({ types: ["turn.queued"], conversationId, turnId, limit: 1 })).items;
  return event?.type === "turn.queued" ? event : undefined;
}
