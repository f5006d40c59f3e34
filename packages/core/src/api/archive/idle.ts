import { setTimeout as sleep } from "node:timers/promises";
import { hasTurn, type Lease, type Store } from "@turnwise/transcript/store";
import { conflict } from "../../errors.ts";
import { unfinishedSends } from "../../log/lookup.ts";
import type { Runtime } from "../runtime.ts";

/** An idle conversation's lease is held only for a moment. */
const LEASE_WAIT_MS = 3000;

export async function assertIdle(store: Store, conversationId: string): Promise<void> {
  if ((await unfinishedSends(store, conversationId)).length > 0) throw busy();
}

/** Does work under the conversation's lease, so that no turn starts meanwhile. Rejects if one is unfinished. */
export async function whileIdle<Value>(
  { store, engine }: Runtime,
  conversationId: string,
  work: (lease: Lease) => Promise<Value>,
): Promise<Value> {
  await assertIdle(store, conversationId);
  for (const deadline = Date.now() + LEASE_WAIT_MS; Date.now() < deadline; await sleep(25)) {
    const lease = await store.acquire(conversationId, 60_000);
    if (!lease) continue;
    try {
      if (hasTurn(lease.conversation)) throw busy();
      return await work(lease);
    } finally {
      await store.release(lease);
      await engine.wake(conversationId);
    }
  }
  throw busy();
}

function busy(): Error {
  return conflict("A turn of this conversation is unfinished.", "Wait for it or cancel it, then try again.");
}
