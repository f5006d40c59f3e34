import assert from "node:assert/strict";
import type { Store } from "@turnwise/transcript/store";
import { type Cases, LONG_MS, leased, notes } from "./support.ts";

async function partsIn(store: Store, first = 0, last = 9): Promise<number[][]> {
  return ((await store.getFold?.("chat", first, last)) ?? []).map((bytes) => [...bytes]);
}

/** `putFold` and `getFold` are optional, and come as a pair. */
export const foldCases: Cases = {
  async "gives back the parts of a saved fold in order, if it keeps folds"(store, other) {
    assert.equal(typeof store.getFold, typeof store.putFold);
    if (!store.putFold) return;
    assert.deepEqual(await partsIn(other), []);
    const lease = await leased(store);
    await store.putFold(await leased(store, { id: "another" }), 1, Uint8Array.of(9));
    for (const part of [2, 0, 3, 1]) await store.putFold(lease, part, Uint8Array.of(part, 0, 255));
    await store.putFold(lease, 2, Uint8Array.of(7));
    assert.deepEqual(await partsIn(other, 1, 2), [[1, 0, 255], [7]]);
    assert.deepEqual(await other.get("chat"), lease.conversation);
  },

  async "keeps no fold of a log that was rewritten or deleted, nor one from a lost lease"(store, other) {
    const stale = await leased(store);
    await store.append(stale, { after: 0, events: notes(1) });
    await store.putFold?.(stale, 0, Uint8Array.of(1));
    await store.rewrite(stale, { events: [], blobs: [], keepsAllBlobs: true });
    await store.putFold?.(stale, 1, Uint8Array.of(1));
    assert.deepEqual(await partsIn(other), []);

    await store.release(stale);
    const lost = await store.acquire("chat", LONG_MS);
    assert.ok(lost);
    await store.release(lost);
    const lease = await other.acquire("chat", LONG_MS);
    assert.ok(lease);
    await store.putFold?.(lost, 0, Uint8Array.of(1));
    assert.deepEqual(await partsIn(other), []);

    await other.putFold?.(lease, 0, Uint8Array.of(1));
    await store.delete("chat");
    await other.putFold?.(lease, 1, Uint8Array.of(1));
    await store.create({ id: "chat" });
    assert.deepEqual(await partsIn(other), []);
  },
};
