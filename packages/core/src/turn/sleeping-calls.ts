import { AsyncResource } from "node:async_hooks";
import type { OpenRequest } from "@turnwise/transcript";

export interface Sleeper {
  /** What the call waits for. */
  request: OpenRequest;
  run(): Promise<void>;
}

/**
 * The calls of a resumed turn that are still waiting for the inbox. None starts before it has its answer, so one answer
 * does not put all the other calls of its step through the gate again.
 */
export class SleepingCalls {
  /** Resolves once every call has woken and ended. Rejects if one fails, or the turn stops. */
  readonly done: Promise<void>;
  /** By the id of the request. */
  readonly #asleep = new Map<string, Sleeper>();
  readonly #start: (sleeper: Sleeper) => void;
  readonly #signal: AbortSignal;
  #timer: NodeJS.Timeout | undefined;

  constructor(sleepers: readonly Sleeper[], signal: AbortSignal, expire: (requestId: string) => void) {
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    let left = sleepers.length;
    for (const sleeper of sleepers) this.#asleep.set(sleeper.request.id, sleeper);
    // A call runs in the turn's async context, and not in that of whoever brings its answer.
    this.#start = AsyncResource.bind(({ run }: Sleeper) => run().then(() => --left === 0 && resolve(), reject));
    this.#signal = signal;
    signal.addEventListener("abort", () => reject(signal.reason));
    this.#setTimer(expire);
    this.done = promise.finally(() => clearTimeout(this.#timer));
  }

  get count(): number {
    return this.#asleep.size;
  }

  /** Starts the call that waits for this request, if one does. */
  wake(requestId: string): void {
    const sleeper = this.#asleep.get(requestId);
    if (sleeper && !this.#signal.aborted && this.#asleep.delete(requestId)) this.#start(sleeper);
  }

  #setTimer(expire: (requestId: string) => void): void {
    let first = Infinity;
    for (const { request } of this.#asleep.values()) first = Math.min(first, request.expiresAt ?? Infinity);
    if (first === Infinity) return;
    const expireDue = (): void => {
      for (const [id, { request }] of this.#asleep) if ((request.expiresAt ?? Infinity) <= Date.now()) expire(id);
      this.#setTimer(expire);
    };
    this.#timer = setTimeout(expireDue, Math.min(first - Date.now(), 2 ** 31 - 1));
  }
}
