import type { Client, Input } from "@turnwise/react";
import { type ErrorInfo, isTurnwiseError, type TurnState, TurnwiseError } from "@turnwise/transcript";
import { readFile } from "../drafts.ts";
import type { Message } from "./message-draft.ts";

export async function inputOf({ text, files }: Message): Promise<Input> {
  return [text.trim(), ...(await Promise.all(files.map(readFile)))];
}

/** Has a leading `/command` and `@` mentions expanded, in a message that may have any. */
export function expansionOf(text: string): { expand?: true } {
  return /^\s*\/|(^|\s)@/.test(text) ? { expand: true } : {};
}

/** Why a rule or a limit refused the turn's message. The log does not keep such a message. */
export function refusalOf({ input, origin, error }: TurnState): ErrorInfo | undefined {
  return input.length === 0 && !origin ? error : undefined;
}

/** Rejects if the message was refused, so that its draft is kept. `onRefused` runs first. */
export async function whenAccepted(
  client: Client,
  { conversationId, turnId }: { conversationId: string; turnId: string },
  onRefused: () => unknown,
): Promise<void> {
  await whenTurnAccepted(client, conversationId, (turns) => turns.find(({ id }) => id === turnId)).catch(
    async (error) => {
      if (isTurnwiseError(error)) await onRefused();
      throw error;
    },
  );
}

/** A refusal is a failed turn, which only the log shows. It is the only rejection that is a `TurnwiseError`. */
export async function whenTurnAccepted(
  client: Client,
  conversationId: string,
  find: (turns: TurnState[]) => TurnState | undefined,
): Promise<TurnState> {
  const live = client.follow(conversationId);
  const { promise, resolve } = Promise.withResolvers<TurnState | undefined>();
  function look(): void {
    const { state, connection } = live.getSnapshot();
    const turn = find(state.turns);
    if (turn && (turn.input.length > 0 || turn.endedAt !== undefined)) resolve(turn);
    else if (connection === "reconnecting" || connection === "refused") resolve(undefined);
  }
  const unsubscribe = live.subscribe(look);
  look();
  const turn = await promise.finally(unsubscribe);
  if (!turn) throw new Error("The connection broke before the message showed. Retry will not send it twice.");
  const refusal = refusalOf(turn);
  if (refusal) throw TurnwiseError.from(refusal);
  return turn;
}
