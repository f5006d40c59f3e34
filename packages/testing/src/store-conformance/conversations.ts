import assert from "node:assert/strict";
import { isAbsolute } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { ListQuery, NewConversation, Store, Summary } from "@turnwise/transcript/store";
import { AWKWARD, allPages, type Cases, cancel, eventAt, IDLE, LONG_MS, leased, note, notes } from "./support.ts";

async function createAt(store: Store, at: number, fields: NewConversation, summary = IDLE): Promise<void> {
  await store.create(fields, { events: [eventAt(1, note("hello"), { conversationId: fields.id, at })], summary });
}

async function idsOf(store: Store, query?: ListQuery): Promise<string[]> {
  return (await store.list(query)).items.map(({ id }) => id);
}

export const conversationCases: Cases = {
  async "creates a conversation with its fields"(store, other) {
    const fields = { id: "chat", title: "Plan", cwd: "/work", owner: "ada", metadata: { a: [1, null] }, hidden: true };
    const { conversation, created } = await store.create(fields);
    const { createdAt, revision } = conversation;
    assert.equal(created, true);
    assert.ok(Math.abs(Date.now() - createdAt) < LONG_MS);
    assert.deepEqual(conversation, { ...fields, ...IDLE, createdAt, updatedAt: createdAt, lastSeq: 0, revision });
    assert.deepEqual(await other.get("chat"), conversation);
  },

  async "lets one of two racing creates win"(store, other) {
    const results = await Promise.all([
      store.create({ id: "chat", title: "A" }),
      other.create({ id: "chat", title: "B" }),
    ]);
    assert.equal(results.filter(({ created }) => created).length, 1);
    assert.deepEqual(results[0].conversation, results[1].conversation);
    await store.create({ id: "chat" }, { events: notes(1), summary: IDLE });
    assert.deepEqual(await store.read("chat"), []);
  },

  async "creates a conversation with a log"(store, other) {
    const summary: Summary = { status: "running", model: ["a/b"], startedAt: 5, requests: [] };
    const { conversation } = await store.create({ id: "chat" }, { events: notes(1, 4), summary });
    assert.deepEqual(conversation, { ...conversation, ...summary, lastSeq: 4, updatedAt: 1004 });
    assert.deepEqual(await other.read("chat"), notes(1, 4));
  },

  async "creates a conversation with its blobs and inbox in one step"(store, other) {
    const blobs = new Map(["a", AWKWARD, "c"].map((key, index) => [key, new Uint8Array(600_000).fill(index)]));
    const commands = [cancel("b"), cancel("a")];
    const creating = store.create({ id: "chat" }, { events: notes(1), summary: IDLE, blobs, commands });
    for (let ended = false; !ended && !(await other.get("chat")); )
      ended = await Promise.race([creating.then(() => true), setImmediate(false)]);
    assert.deepEqual(await other.commands("chat"), commands);
    for (const [key, bytes] of [...blobs].reverse())
      assert.equal(Buffer.compare((await other.getBlob("chat", key)) ?? new Uint8Array(), bytes), 0);
    await creating;
    const late = { events: [], summary: IDLE, blobs: new Map([["late", Uint8Array.of(1)]]), commands: [cancel("c")] };
    await store.create({ id: "chat" }, late);
    assert.deepEqual([await other.getBlob("chat", "late"), await other.commands("chat")], [undefined, commands]);
  },

  async "lets one of two updates that expect the same metadata win"(store, other) {
    await store.create({ id: "chat" });
    const results = await Promise.allSettled(
      [store, other].map((each, by) => each.update("chat", { title: `${by}`, metadata: { by, text: AWKWARD } }, {})),
    );
    const by = results.findIndex(({ status }) => status === "fulfilled");
    assert.equal((results[1 - by] as PromiseRejectedResult).reason?.code, "conflict");
    const { title, metadata } = (await other.get("chat")) ?? {};
    assert.deepEqual([title, metadata], [`${by}`, { by, text: AWKWARD }]);
    await other.update("chat", { metadata: { next: true } }, metadata);
    assert.deepEqual((await store.get("chat"))?.metadata, { next: true });
  },

  async "keeps its metadata apart from the caller's objects"(store) {
    const metadata = { tags: ["a"] };
    const { conversation } = await store.create({ id: "chat", metadata });
    for (const held of [metadata, conversation.metadata as typeof metadata]) Reflect.set(held.tags, 0, "changed");
    assert.deepEqual((await store.get("chat"))?.metadata, { tags: ["a"] });
  },

  async "does not count a kept context as pending work"(store) {
    await store.create({ id: "chat" });
    await store.post("chat", { id: "kept", turnId: "turn", type: "context", context: {}, started: true });
    assert.deepEqual(await idsOf(store, { pending: true }), []);
    await store.post("chat", cancel("a"));
    assert.deepEqual(await idsOf(store, { pending: true }), ["chat"]);
  },

  async "names its data by absolute paths"(store) {
    for (const path of store.dataPaths ?? []) assert.ok(isAbsolute(path), path);
  },

  async "keeps the times and last seq of a copy"(store) {
    const original = { createdAt: 7, updatedAt: 2000, lastSeq: 9 };
    await store.create({ id: "chat" }, { events: notes(1), summary: IDLE, original });
    const info = await store.get("chat");
    assert.deepEqual(info, { ...info, ...original });
  },

  async "knows nothing of an unknown id"(store) {
    assert.equal(await store.get("none"), undefined);
    assert.equal(await store.getBlob("none", "key"), undefined);
    assert.deepEqual([await store.read("none"), await store.commands("none")], [[], []]);
    await store.delete("none");
    await assert.rejects(store.update("none", { title: "A" }), { code: "not-found" });
    await assert.rejects(store.acquire("none", LONG_MS), { code: "not-found" });
    await assert.rejects(store.post("none", cancel("a")), { code: "not-found" });
    await assert.rejects(store.putBlob("none", "key", Uint8Array.of(1)), { code: "not-found" });
  },

  async "updates only what is named"(store, other) {
    const { conversation } = await store.create({ id: "chat", title: "Old", metadata: { a: 1 } });
    await store.update("chat", { title: "New" });
    assert.deepEqual(await other.get("chat"), { ...conversation, title: "New" });
    await store.update("chat", { metadata: { b: 2 } });
    assert.deepEqual(await other.get("chat"), { ...conversation, title: "New", metadata: { b: 2 } });
  },

  async "moves a conversation in the list for an event and nothing else"(store) {
    await createAt(store, 1, { id: "chat" });
    await createAt(store, 2, { id: "newer" });
    const lease = await leased(store);
    await store.read("chat");
    await store.update("chat", { title: "A" });
    await store.post("chat", cancel("a"));
    await store.append(lease, { after: 1, events: [], consumed: ["a"] });
    assert.deepEqual(await idsOf(store), ["newer", "chat"]);
    await store.append(lease, { after: 1, events: notes(2) });
    assert.deepEqual(await idsOf(store), ["chat", "newer"]);
  },

  async "filters the list"(store) {
    await createAt(store, 1, { id: "a", owner: "ada", cwd: "/x", title: "ÉCOLE 100%" });
    await createAt(store, 2, { id: "b", owner: "bob", cwd: "/x", title: "1000" }, { status: "waiting", requests: [] });
    await createAt(store, 3, { id: "c", owner: "ada" }, { status: "running", requests: [] });
    await createAt(store, 4, { id: "d", owner: "ada", hidden: true });
    await store.post("b", cancel("1"));
    await store.post("d", cancel("1"));
    const cases: [ListQuery, string][] = [
      [{}, "cba"],
      [{ hidden: true }, "dcba"],
      [{ hidden: "only", limit: 1 }, "d"],
      [{ owner: "ada" }, "ca"],
      [{ owner: "" }, ""],
      [{ cwd: "/x" }, "ba"],
      [{ cwd: "/x", owner: "ada" }, "a"],
      [{ status: "idle" }, "a"],
      [{ status: "waiting" }, "b"],
      [{ status: "waiting", owner: "ada" }, ""],
      [{ search: "école" }, "a"],
      [{ search: "0%" }, "a"],
      [{ search: "" }, "cba"],
      [{ pending: true }, "b"],
      [{ pending: true, hidden: true }, "db"],
    ];
    for (const [query, ids] of cases) assert.deepEqual([query, await idsOf(store, query)], [query, [...ids]]);
  },

  async "finds what was said, and forgets what is rewritten or deleted"(store, other) {
    const lease = await leased(store, { id: "chat", title: "Jobs" });
    const item = { type: "item.completed", itemId: "item", step: 1, startSeq: 1 } as const;
    const asked = eventAt(1, {
      type: "turn.queued",
      input: [{ type: "text", text: "Mend my Résumé, it’s groß" }],
      options: {},
    });
    const thought = eventAt(2, { ...item, kind: "reasoning", text: "Privately" });
    const answered = eventAt(3, { ...item, kind: "content", text: "See cv_2.pdf\n東京都" });
    await store.append(lease, { after: 0, events: [asked, thought] });
    const found = async (...searches: string[]): Promise<string[]> =>
      Promise.all(searches.map(async (search) => (await idsOf(other, { search })).join()));
    assert.deepEqual(await found("resume", "cv_2", "privately"), ["chat", "", ""]);
    assert.deepEqual(await found("it's", '"my résumé"', "GROSS"), ["chat", "chat", "chat"]);
    await store.append(lease, { after: 2, events: [answered] });
    assert.deepEqual(await found(" RESUME  mend jobs", "京都 CV_2.pdf", "resume tax", "cv%"), ["chat", "chat", "", ""]);
    await store.rewrite(lease, { events: [answered], blobs: [] });
    assert.deepEqual(await found("resume", "cv_2"), ["", "chat"]);
    await store.delete("chat");
    await store.create({ id: "chat" });
    assert.deepEqual(await found("cv_2"), [""]);
  },

  async "pages the list through equal times, without gaps or repeats"(store) {
    const ids = Array.from({ length: 53 }, (_, index) => `chat-${index}`);
    await Promise.all(ids.map((id, index) => createAt(store, index % 3, { id })));
    assert.equal((await idsOf(store)).length, 50);
    const pages = await allPages((from) => store.list({ limit: 10, ...from }));
    assert.deepEqual(
      pages.map((page) => page.length),
      [10, 10, 10, 10, 10, 3],
    );
    assert.deepEqual(
      pages
        .flat()
        .map(({ id }) => id)
        .sort(),
      ids.sort(),
    );
    const times = pages.flat().map(({ updatedAt }) => updatedAt);
    assert.deepEqual(times, times.toSorted().reverse());
    await assert.rejects(store.list({ cursor: "made up" }), { code: "invalid-input" });
  },

  async "deletes everything of one conversation, and starts afresh under its id"(store, other) {
    const lease = await leased(store);
    await store.append(lease, { after: 0, events: notes(1) });
    await store.post("chat", cancel("a"));
    await store.putBlob("chat", "key", Uint8Array.of(1));
    await createAt(store, 1, { id: "kept" });
    await other.delete("chat");
    assert.deepEqual(await idsOf(store), ["kept"]);
    await assert.rejects(store.append(lease, { after: 1, events: notes(2) }), { code: "lease-lost" });

    const fresh = await leased(store);
    assert.notEqual(fresh.conversation.revision, lease.conversation.revision);
    await assert.rejects(store.append(lease, { after: 0, events: notes(1) }), { code: "lease-lost" });
    assert.deepEqual([await store.read("chat"), await store.commands("chat")], [[], []]);
    assert.equal(await store.getBlob("chat", "key"), undefined);
    const { items } = await store.scan({ types: ["notice"] });
    assert.deepEqual(
      items.map((event) => event.conversationId),
      ["kept"],
    );
  },

  async "keeps blobs byte for byte, by conversation"(store, other) {
    await store.create({ id: "chat" });
    await store.create({ id: "apart" });
    for (const length of [1_500_000, 256, 0]) {
      const bytes = new Uint8Array(length).map((_, index) => index % 251);
      await store.putBlob("chat", "key", bytes);
      const stored = await other.getBlob("chat", "key");
      assert.ok(stored && Buffer.compare(stored, bytes) === 0, `${length} bytes come back`);
    }
    assert.equal(await other.getBlob("apart", "key"), undefined);
  },

  async "returns any JSON string as it was given"(store, other) {
    const id = AWKWARD;
    const fields = { id, title: id, cwd: id, owner: id, metadata: { [id]: id } };
    const lease = await leased(store, fields);
    const envelope = { conversationId: id, turnId: id };
    const events = [
      eventAt(1, note(id), envelope),
      eventAt(2, { type: "content.delta", itemId: id, step: 1, text: id }, envelope),
    ];
    await store.append(lease, { after: 0, events, summary: { ...IDLE, model: [id] } });
    await store.post(id, cancel(id));
    await store.putBlob(id, id, Uint8Array.of(1));

    const { items } = await other.list({ owner: id, cwd: id, search: "NUL\0 LONE" });
    assert.deepEqual(items, [{ ...items[0], ...fields, model: [id] }]);
    assert.deepEqual(await other.read(id), events);
    assert.deepEqual((await other.scan({ types: ["notice"], owner: id, turnId: id })).items, [events[0]]);
    assert.deepEqual(await other.commands(id), [cancel(id)]);
    assert.equal((await other.getBlob(id, id))?.length, 1);
    for (const lookalike of ["nul", id.toWellFormed()]) assert.equal(await other.get(lookalike), undefined);
  },
};
