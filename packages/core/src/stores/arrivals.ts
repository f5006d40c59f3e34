import type { TurnwiseEvent } from "@turnwise/transcript";
import type { Arrivals } from "@turnwise/transcript/store";

/** `Store.trackArrivals` for a store that knows its own writes, and can tell whether anyone else has written. */
export class ArrivalTrackers {
  readonly #trackers = new Set<{ earliest: number }>();

  /** Call it after the commit. */
  stored(events: readonly TurnwiseEvent[]): void {
    for (const tracker of this.#trackers)
      for (const { at } of events) tracker.earliest = Math.min(tracker.earliest, at);
  }

  /** `othersVersion` gives a number that changes when another writer commits. */
  track(othersVersion?: () => Promise<number>): Arrivals {
    const tracker = { earliest: -Infinity };
    let seen: number | undefined;
    this.#trackers.add(tracker);
    return {
      earliest: async () => {
        if (!this.#trackers.has(tracker)) return -Infinity;
        const version = await othersVersion?.();
        const earliest = version === seen ? tracker.earliest : -Infinity;
        seen = version;
        tracker.earliest = Infinity;
        return earliest;
      },
      stop: () => void this.#trackers.delete(tracker),
    };
  }
}
