import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import type { TurnwiseEvent } from "@turnwise/transcript";
import type { Change, Store } from "@turnwise/transcript/store";
import { eventually } from "../eventually.ts";
import { type Cases, cancel, LONG_MS, leased, notes } from "./support.ts";

/** Makes each kind of change through `writer`, and waits until a subscriber of `watcher` could have seen it. */
async function checkSubscription(writer: Store, watcher: Store): Promise<void> {
  const lease = await leased(writer);
  const steps: [what: string, word: Change["type"], change: () => Promise<unknown>][] = [
    ["an append", "events", () => writer.append(lease, { after: 0, events: notes(1) })],
    ["a command", "commands", () => writer.post("chat", cancel("a"))],
    ["an update", "unknown", () => writer.update("chat", { title: "New" })],
    ["a rewrite", "unknown", () => writer.rewrite(lease, { events: [], blobs: [] })],
    ["a delete", "unknown", () => writer.delete("chat")],
    ["a create", "unknown", () => writer.create({ id: "chat" })],
  ];
  const snapshot = async (): Promise<string> =>
    JSON.stringify([await watcher.get("chat"), await watcher.commands("chat")]);
  // Word may come unprompted, so what counts is what a listener finds when it looks.
  const heard: { type: Change["type"]; found: Promise<string> }[] = [];
  const unsubscribe = watcher.subscribe("chat", ({ type }) => heard.push({ type, found: snapshot() }));
  for (const [what, word, change] of steps) {
    const from = heard.length;
    await change();
    const expected = await snapshot();
    await eventually(`word of ${what} comes`, async () => {
      const fitting = heard.slice(from).filter(({ type }) => type === word || type === "unknown");
      return (await Promise.all(fitting.map(({ found }) => found))).includes(expected);
    });
  }
  unsubscribe();
  await Promise.all(heard.map(({ found }) => found));
}

export const coordinationCases: Cases = {
  async "grants one lease at a time"(store, other) {
    await store.create({ id: "chat" });
    const stores = [store, other, store, other];
    const leases = await Promise.all(stores.map((each) => each.acquire("chat", LONG_MS)));
    const [lease, ...extra] = leases.filter((each) => each !== undefined);
    assert.ok(lease);
    assert.deepEqual(extra, []);
    const holder = stores[leases.indexOf(lease)] as Store;
    await holder.append(lease, { after: 0, events: notes(1) });
    await holder.release(lease);
    await assert.rejects(holder.append(lease, { after: 1, events: notes(2) }), { code: "lease-lost" });
    assert.deepEqual((await other.acquire("chat", LONG_MS))?.conversation, await store.get("chat"));
  },

  async "fences out a holder whose lease went to another"(store, other) {
    const stale = await leased(store, { id: "chat" }, 1);
    const fresh = await eventually("the lease expires", () => other.acquire("chat", LONG_MS));
    await assert.rejects(store.append(stale, { after: 0, events: notes(1) }), { code: "lease-lost" });
    await assert.rejects(store.renew(stale, LONG_MS), { code: "lease-lost" });
    await assert.rejects(store.rewrite(stale, { events: notes(1), blobs: [] }), { code: "lease-lost" });
    await store.release(stale);
    assert.equal(await store.acquire("chat", LONG_MS), undefined);
    await other.append(fresh, { after: 0, events: notes(2) });
    assert.deepEqual(await store.read("chat"), notes(2));
  },

  async "honours an expired lease that nobody took"(store, other) {
    const lease = await leased(store, { id: "chat" }, 1);
    await setTimeout(20);
    await store.append(lease, { after: 0, events: notes(1) });
    await store.renew(lease, LONG_MS);
    assert.equal(await other.acquire("chat", LONG_MS), undefined);
  },

  async "keeps commands in order, once each, until they are consumed"(store, other) {
    const lease = await leased(store);
    for (const id of ["z", "a", "m"]) assert.equal(await other.post("chat", cancel(id)), true);
    assert.equal(await store.post("chat", { id: "z", type: "cancel", turnId: "another" }), false);
    assert.deepEqual(await store.commands("chat"), ["z", "a", "m"].map(cancel));
    await store.append(lease, { after: 0, events: [], consumed: ["z", "m", "unknown"] });
    const racing = await Promise.all([store.post("chat", cancel("z")), other.post("chat", cancel("z"))]);
    assert.deepEqual(racing.sort(), [false, true]);
    assert.deepEqual(await other.commands("chat"), ["a", "z"].map(cancel));
    for (const from of ["a", "m"]) assert.deepEqual(await other.commands("chat", { from }), ["a", "z"].map(cancel));
    assert.deepEqual((await other.commands("chat", { from: "z" })).at(-1), cancel("z"));
    assert.ok((await other.commands("chat", { id: "z" })).some(({ id }) => id === "z"));
    assert.deepEqual((await other.commands("chat", { types: ["cancel"], only: "first" }))[0], cancel("a"));
    assert.deepEqual((await other.commands("chat", { types: ["cancel"], only: "last" })).at(-1), cancel("z"));
  },

  "tells its own subscribers of every change": (store) => checkSubscription(store, store),
  "tells another connection's subscribers of every change": (store, other) => checkSubscription(store, other),

  async "lets a subscriber follow a log without loss, from the moment it subscribes"(store, other) {
    const lease = await leased(store);
    const expected = notes(...Array.from({ length: 30 }, (_, index) => index + 1));
    const followers = [store, other].map((watcher) => {
      const follower = { events: [] as TurnwiseEvent[], busy: Promise.resolve(), unsubscribe: (): void => {} };
      follower.unsubscribe = watcher.subscribe("chat", (change) => {
        follower.busy = follower.busy.then(async () => {
          const after = follower.events.at(-1)?.seq ?? 0;
          const handed = change.type === "events" && change.after === after;
          follower.events.push(...(handed ? change.events : await watcher.read("chat", { after })));
        });
      });
      return follower;
    });
    for (const event of expected) await store.append(lease, { after: event.seq - 1, events: [event] });
    for (const follower of followers) {
      await eventually("the last event comes", () => follower.events.length >= expected.length);
      follower.unsubscribe();
      await follower.busy;
      assert.deepEqual(follower.events, expected);
    }
  },

  async "stops calling a listener that left, and survives one that throws"(store) {
    await store.create({ id: "chat" });
    const calls = { left: 0, stayed: 0 };
    const unsubscribers = [
      store.subscribe("chat", () => assert.fail("A listener's own fault")),
      store.subscribe("chat", () => calls.stayed++),
    ];
    store.subscribe("chat", () => calls.left++)();
    assert.equal(await store.post("chat", cancel("a")), true);
    await eventually("the remaining listener is called", () => calls.stayed);
    for (const unsubscribe of unsubscribers) unsubscribe();
    assert.equal(calls.left, 0);
  },
};
