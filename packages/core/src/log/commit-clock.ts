import type { AsyncResource } from "node:async_hooks";
import { clearImmediate, clearTimeout, setImmediate, setTimeout } from "node:timers";
import type { Store } from "@turnwise/transcript/store";
import { nowMs } from "../clock.ts";

/** How long a delta may wait for others to merge with. It leaves room under 10 ms for a late timer. */
const MERGE_WINDOW_MS = 8;

interface Writer {
  /** Its commits run in this, or the host's listeners would see another conversation's `AsyncLocalStorage`. */
  readonly scope: AsyncResource;
  commit(): Promise<void>;
}

const clocks = new WeakMap<Store, CommitClock>();

export function clockOf(store: Store): CommitClock {
  const clock = clocks.get(store) ?? new CommitClock(store.mergeWindowMs ?? MERGE_WINDOW_MS);
  clocks.set(store, clock);
  return clock;
}

/** Decides when the journals of one store commit. They do so in the same tick, so that they can share a transaction. */
export class CommitClock {
  readonly #soon = new Round();
  readonly #later: Round;
  #windowEnd = 0;

  constructor(windowMs: number) {
    this.#later = new Round(() => {
      this.#windowEnd = nowMs() + windowMs;
    });
  }

  /** Commits at the end of this round of the event loop. */
  soon(writer: Writer): void {
    this.#soon.add(writer, 0);
  }

  /** Commits when the merge window ends. After a pause it has already ended, so a slow stream is not held back. */
  later(writer: Writer): void {
    this.#later.add(writer, this.#windowEnd);
  }

  /** For a writer that is committing now. */
  forget(writer: Writer): void {
    this.#soon.delete(writer);
    this.#later.delete(writer);
  }
}

/** Writers that wait for the same moment. It holds a timer only while there are some. */
class Round {
  readonly #writers = new Set<Writer>();
  readonly #onStart: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #immediate: NodeJS.Immediate | undefined;

  constructor(onStart?: () => void) {
    this.#onStart = onStart;
  }

  /** The first writer sets the moment, as a value of `nowMs()`. */
  add(writer: Writer, at: number): void {
    if (this.#writers.size === 0) {
      const waitMs = Math.floor(at - nowMs());
      if (waitMs > 0) this.#timer = setTimeout(this.#start, waitMs);
      else this.#immediate = setImmediate(this.#start);
    }
    this.#writers.add(writer);
  }

  delete(writer: Writer): void {
    if (!this.#writers.delete(writer) || this.#writers.size > 0) return;
    clearTimeout(this.#timer);
    clearImmediate(this.#immediate);
  }

  readonly #start = (): void => {
    const writers = [...this.#writers];
    this.#writers.clear();
    this.#onStart?.();
    for (const writer of writers) void writer.scope.runInAsyncScope(writer.commit, writer);
  };
}
