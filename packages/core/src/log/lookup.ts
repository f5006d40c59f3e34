/** Finds turns in a store without reading a whole log. */
import type { TurnwiseEvent } from "@turnwise/transcript";
import type { Command, ConversationInfo, Store, Summary } from "@turnwise/transcript/store";

export type CommandOf<Type> = Extract<Command, { type: Type }>;

/** A conversation without the two lists that may be long. Most calls need no more. */
export type ConversationHead = Omit<ConversationInfo, "requests" | "waitingTurns">;

export function findHead(store: Pick<Store, "get">, conversationId: string): Promise<ConversationHead | undefined> {
  return store.get(conversationId, { lists: false });
}

/** The sends of the turns that have not ended, in the order that they were sent. */
export async function unfinishedSends(store: Store, conversationId: string): Promise<CommandOf<"send">[]> {
  return commandsOfType(store, conversationId, ["send"]);
}

/** In the order of posting. */
export async function commandsOfType<Type extends Command["type"]>(
  store: Store,
  conversationId: string,
  types: Type[],
): Promise<CommandOf<Type>[]> {
  const commands = await store.commands(conversationId, { types });
  return commands.filter((command): command is CommandOf<Type> => types.includes(command.type as Type));
}

export async function findCommand<Type extends Command["type"]>(
  store: Store,
  conversationId: string,
  type: Type,
  id: string,
): Promise<CommandOf<Type> | undefined> {
  const commands = await store.commands(conversationId, { id });
  return commands.find((command): command is CommandOf<Type> => command.type === type && command.id === id);
}

/**
 * The first or the last unfinished send that fits, and waits for no time. That is mostly the very first or last, so it
 * is tried alone.
 */
export async function findSend(
  store: Store,
  conversationId: string,
  only: "first" | "last",
  fits: (send: CommandOf<"send">) => boolean,
): Promise<CommandOf<"send"> | undefined> {
  const pick = async (commands: Command[]): Promise<CommandOf<"send"> | undefined> => {
    const sends = commands.filter((command) => command.type === "send").filter(fits);
    const [first, second] = sends;
    const summary = first && (await store.get(conversationId, second ? undefined : { lists: false, except: first.id }));
    return sends[only === "first" ? "find" : "findLast"]((send) => summary && !isWaiting(send, summary));
  };
  const tried = await store.commands(conversationId, { types: ["send"], only });
  return (await pick(tried)) ?? (tried.length === 1 ? pick(await unfinishedSends(store, conversationId)) : undefined);
}

/** The id of the command that answers a request. There is one, so only the first answer counts. */
export function answerId(requestId: string): string {
  return `answer:${requestId}`;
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
