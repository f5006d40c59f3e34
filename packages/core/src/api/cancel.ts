import { unfinishedSends } from "../log/lookup.ts";
import type { Runtime } from "./runtime.ts";

/** The last goes first, so that none starts when the one before it stops. */
export async function cancelTurns({ store, engine }: Runtime, conversationId: string): Promise<void> {
  for (const { id } of (await unfinishedSends(store, conversationId)).reverse())
    await engine.cancel(conversationId, id);
}
