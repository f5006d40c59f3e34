import { isDelta, isSettled, isTurnEnd, type TurnwiseEvent } from "@turnwise/transcript";
import { expect } from "vitest";

/** What holds of any log whose turns have all ended. */
export function expectWellFormed(log: TurnwiseEvent[]) {
  const seqs = log.map(({ seq }) => seq);
  expect(seqs).toEqual([...new Set(seqs)].sort((a, b) => a - b));

  let lastEnd = 0;
  for (const events of Map.groupBy(log, ({ turnId }) => turnId).values()) {
    const ofType = (type) => events.filter((event) => event.type === type);
    expect(ofType("turn.queued"), "queued once, first").toEqual([events[0]]);
    expect(events.filter(isTurnEnd), "one ending, last").toEqual([events.at(-1)]);

    const [started, ...again] = ofType("turn.started");
    expect(again).toEqual([]);
    if (started) {
      expect(started.seq, "turns run one at a time, in order").toBeGreaterThan(lastEnd);
      lastEnd = events.at(-1).seq;
    }
    const activities = new Map(ofType("activity.upsert").map(({ activity }) => [activity.id, activity]));
    expect([...activities.values()].filter((activity) => !isSettled(activity))).toEqual([]);
    const resolved = ofType("request.resolved").map(({ requestId }) => requestId);
    const opened = ofType("request.opened").map(({ request }) => request.id);
    expect(resolved.sort(), "each request is resolved once").toEqual(opened.sort());
  }
}

/** Each event that was shown is in the log. A delta may have given way to its item's end. */
export function expectKept(shown: TurnwiseEvent[], log: TurnwiseEvent[]) {
  const bySeq = new Map(log.map((event) => [event.seq, event]));
  for (const event of shown) {
    if (!isDelta(event)) expect(bySeq.get(event.seq)).toEqual(event);
    if (event.type !== "content.delta") continue;
    const item = log.filter(({ itemId }) => itemId === event.itemId);
    if (item.at(-1)?.type !== "item.discarded") expect(item.map(({ text }) => text).join("")).toContain(event.text);
  }
}
