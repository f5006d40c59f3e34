import assert from "node:assert/strict";
import { type EventBody, isDelta, type OpenRequest, type TurnwiseEvent } from "@turnwise/transcript";
import type { ScanQuery, Store, Summary } from "@turnwise/transcript/store";
import {
  AWKWARD,
  allPages,
  type Cases,
  cancel,
  DELTA,
  END,
  eventAt,
  IDLE,
  LONG_MS,
  leased,
  note,
  notes,
} from "./support.ts";

const NESTED_DELTA: EventBody = { type: "activity.event", activityId: "agent", event: DELTA };
const NESTED_NOTE: EventBody = { type: "activity.event", activityId: "agent", event: note("inner") };

function question(id: string): OpenRequest {
  return { kind: "question", id, conversationId: "chat", turnId: "turn", questions: [] };
}

export const logCases: Cases = {
  async "reads by cursor, across gaps, with deltas in their places"(store, other) {
    const lease = await leased(store);
    const events = [1, 2, 5, 6, 9, 10].map((seq) => eventAt(seq, seq % 2 ? note("odd") : DELTA));
    await store.append(lease, { after: 0, events: events.slice(0, 3) });
    await store.append(lease, { after: 5, events: events.slice(3) });
    assert.deepEqual(await other.read("chat"), events);
    for (let after = 0; after <= 11; after++) {
      for (const limit of [0, 1, 3]) {
        assert.deepEqual(
          await other.read("chat", { after, limit }),
          events.filter(({ seq }) => seq > after).slice(0, limit),
        );
      }
    }
  },

  async "keeps an event of a type that it does not know"(store) {
    const events = [eventAt(1, { type: "from.the.future", nested: { list: [null, 1.5] } } as unknown as EventBody)];
    await store.create({ id: "chat" }, { events, summary: IDLE });
    assert.deepEqual(await store.read("chat"), events);
  },

  async "keeps events of several turns, and of none, in one append"(store) {
    const { turnId: _turnId, ...outside } = eventAt(2, note("outside"));
    const events = [...notes(1), outside, eventAt(3, note("other"), { turnId: "other" }), ...notes(4)];
    await store.append(await leased(store), { after: 0, events });
    assert.deepEqual(await store.read("chat"), events);
  },

  async "replaces the summary whole, and keeps it when none is given"(store, other) {
    const lease = await leased(store);
    const running: Summary = { status: "running", model: ["a"], startedAt: 1, requests: [] };
    await store.append(lease, { after: 0, events: notes(1), summary: running });
    await store.append(lease, { after: 1, events: notes(2) });
    assert.deepEqual(await other.get("chat"), { ...lease.conversation, ...running, lastSeq: 2, updatedAt: 1002 });
    await store.append(lease, { after: 2, events: [], summary: IDLE });
    assert.deepEqual(await other.get("chat"), { ...lease.conversation, lastSeq: 2, updatedAt: 1002 });
  },

  async "keeps a summary's lists in order, and gives the entry that a brief read names"(store, other) {
    const lease = await leased(store);
    const [a, b, c] = [question("a"), question(AWKWARD), question("c")];
    const waitingTurns = [{ turnId: "later", until: 5 }];
    for (const lists of [{ requests: [c, a] }, { requests: [a, b, c] }, { requests: [b, a], waitingTurns }]) {
      await store.append(lease, { after: 0, events: [], summary: { status: "waiting", ...lists } });
      const whole = { ...lease.conversation, status: "waiting", ...lists };
      assert.deepEqual([await other.get("chat"), (await other.list()).items], [whole, [whole]]);
    }
    const brief = (except: string): ReturnType<Store["get"]> => other.get("chat", { lists: false, except });
    assert.deepEqual((await brief(b.id))?.requests[0], b);
    assert.deepEqual((await brief("later"))?.waitingTurns, waitingTurns);
    await store.release(lease);
    assert.deepEqual((await other.acquire("chat", LONG_MS))?.conversation.requests, [b, a]);
    await store.delete("chat");
    await store.create({ id: "chat" });
    assert.deepEqual((await other.get("chat"))?.requests, []);
  },

  async "edits a summary's lists, if it says that it does"(store, other) {
    if (!store.editsSummaries?.()) return;
    const lease = await leased(store);
    const [a, b, c, d] = [question("a"), question(AWKWARD), question("c"), question("0")];
    const summary: Summary = { status: "waiting", requests: [a, b, c], waitingTurns: [{ turnId: "later", until: 5 }] };
    await store.append(lease, { after: 0, events: [], summary });
    const changed = { ...a, agent: "worker" };
    const edit = { ...IDLE, requests: [d, changed], removed: [b.id, "later", "unknown"] };
    await assert.rejects(store.append(lease, { after: 1, events: [], summary: edit }), { code: "lease-lost" });
    assert.deepEqual(await other.get("chat"), { ...lease.conversation, ...summary });
    await store.append(lease, { after: 0, events: [], summary: edit });
    await store.append(lease, { after: 0, events: [], summary: { ...IDLE, removed: [] } });
    assert.deepEqual(await other.get("chat"), { ...lease.conversation, requests: [changed, c, d] });
  },

  async "refuses an append at the wrong place, whole"(store) {
    const lease = await leased(store);
    await store.append(lease, { after: 0, events: notes(1) });
    await store.post("chat", cancel("a"));
    const before = await store.get("chat");
    for (const after of [0, 2]) {
      const append = { after, events: notes(3), summary: { ...IDLE, model: ["a"] }, consumed: ["a"] };
      await assert.rejects(store.append(lease, append), { code: "lease-lost" });
    }
    assert.deepEqual(await store.get("chat"), before);
    assert.deepEqual([await store.read("chat"), await store.commands("chat")], [notes(1), [cancel("a")]]);
  },

  async "lets one of two racing appends win"(store) {
    const lease = await leased(store);
    const results = await Promise.allSettled(
      [1, 2].map((seq) => store.append(lease, { after: 0, events: notes(seq) })),
    );
    assert.deepEqual(results.map(({ status }) => status).sort(), ["fulfilled", "rejected"]);
    assert.equal((await store.read("chat")).length, 1);
  },

  async "prunes nothing but the deltas of a turn that ended"(store, other) {
    const lease = await leased(store);
    const open = { turnId: "open" };
    const events = [eventAt(1, DELTA), eventAt(2, DELTA, open), eventAt(3, NESTED_NOTE), eventAt(4, NESTED_DELTA)];
    const ending = [eventAt(5, NESTED_DELTA, open), eventAt(6, END)];
    await store.append(lease, { after: 0, events });
    await store.append(lease, { after: 4, events: ending });
    const required = (event: TurnwiseEvent): boolean => !isDelta(event) || event.turnId === "open";
    assert.deepEqual((await other.read("chat")).filter(required), [...events, ...ending].filter(required));
  },

  async "keeps a long log of short and huge events in order"(store, other) {
    const lease = await leased(store);
    const events: TurnwiseEvent[] = [];
    for (let turn = 0; turn < 60; turn++) {
      const after = events.length;
      const size = turn === 30 ? 400_000 : (turn * 37) % 500;
      const bodies = [...Array.from({ length: turn === 30 ? 3 : 90 }, () => note("é".repeat(size))), END];
      events.push(...bodies.map((body, index) => eventAt(after + index + 1, body, { turnId: `turn-${turn}` })));
      await store.append(lease, { after, events: events.slice(after, -1) });
      await store.append(lease, { after: events.length - 1, events: events.slice(-1) });
    }
    assert.deepEqual(await other.read("chat"), events);
    assert.deepEqual(await other.read("chat", { after: 2700, limit: 100 }), events.slice(2700, 2800));
    const ends = await allPages((from) =>
      other.scan({ types: ["turn.completed"], conversationId: "chat", limit: 25, ...from }),
    );
    assert.deepEqual(ends.flat(), events.filter(({ type }) => type === "turn.completed").reverse());
  },

  async "filters a scan"(store) {
    const log = (id: string, bodies: [at: number, EventBody, turnId: string][]): TurnwiseEvent[] =>
      bodies.map(([at, body, turnId], index) => eventAt(index + 1, body, { conversationId: id, at, turnId }));
    const a = log("a", [
      [1, note("1"), "x"],
      [3, END, "x"],
      [5, NESTED_NOTE, "y"],
      [6, NESTED_DELTA, "y"],
      [7, DELTA, "y"],
    ]);
    // A clock may step back.
    const b = log("b", [
      [4, note("4"), "z"],
      [2, note("2"), "z"],
    ]);
    await store.create({ id: "a", owner: "ada" }, { events: a, summary: IDLE });
    await store.create({ id: "b", hidden: true }, { events: b, summary: IDLE });
    const cases: [Partial<ScanQuery>, times: number[]][] = [
      [{}, [5, 4, 3, 2, 1]],
      [{ types: ["notice"] }, [4, 2, 1]],
      [{ types: [] }, []],
      [{ conversationId: "b" }, [4, 2]],
      [{ conversationId: "none" }, []],
      [{ conversationId: "b", owner: "ada" }, []],
      [{ owner: "ada" }, [5, 3, 1]],
      [{ turnId: "x" }, [3, 1]],
      [{ since: 2, until: 4 }, [4, 3, 2]],
      [{ limit: 2 }, [5, 4]],
    ];
    for (const [query, times] of cases) {
      const { items } = await store.scan({
        types: ["notice", "turn.completed", "activity.event", "content.delta"],
        ...query,
      });
      assert.deepEqual([query, items.map(({ at }) => at)], [query, times]);
    }
  },

  async "pages a scan through equal times, without gaps or repeats"(store) {
    const logs = ["a", "b", "c"].map((id) =>
      Array.from({ length: 40 }, (_, index) => eventAt(index + 1, note(id), { conversationId: id, at: index >> 3 })),
    );
    for (const events of logs) await store.create({ id: events[0]?.conversationId ?? "" }, { events, summary: IDLE });
    assert.equal((await store.scan({ types: ["notice"] })).items.length, 100);
    const found = (await allPages((from) => store.scan({ types: ["notice"], limit: 7, ...from }))).flat();
    assert.deepEqual(
      found.map(({ at }) => at),
      logs
        .flat()
        .map(({ at }) => at)
        .sort()
        .reverse(),
    );
    for (const events of logs) {
      assert.deepEqual(
        found.filter((event) => event.conversationId === events[0]?.conversationId),
        events.toReversed(),
      );
    }
  },

  async "rewrites a log, keeping its last seq and only the named blobs"(store, other) {
    const lease = await leased(store);
    await store.append(lease, { after: 0, events: [...notes(1, 2), eventAt(3, DELTA)] });
    for (const key of ["kept", "dropped"]) await store.putBlob("chat", key, Uint8Array.of(1));
    const before = await store.get("chat");
    const events = [eventAt(1, note("redacted"))];
    await store.rewrite(lease, { events, blobs: ["kept"] });

    const after = await other.get("chat");
    assert.notEqual(after?.revision, before?.revision);
    assert.deepEqual(after, { ...before, revision: after?.revision });
    assert.deepEqual([await other.read("chat"), (await other.scan({ types: ["notice"] })).items], [events, events]);
    assert.equal((await other.getBlob("chat", "kept"))?.length, 1);
    assert.equal(await other.getBlob("chat", "dropped"), undefined);
    await store.append(lease, { after: 3, events: notes(4) });
    assert.deepEqual(await other.read("chat"), [...events, ...notes(4)]);
    await store.rewrite(lease, { events, blobs: [], keepsAllBlobs: true });
    assert.equal((await other.getBlob("chat", "kept"))?.length, 1);
  },
};
