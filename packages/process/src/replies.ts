import { TurnwiseError } from "@turnwise/transcript";

/** When to give up waiting for a reply. */
export interface WaitOptions {
  /** Default one minute. `Infinity` waits for as long as the process lives. */
  timeoutMs?: number | undefined;
  signal?: AbortSignal | undefined;
}

/** The requests that await a reply. Each settles once: by its reply, a timeout, an abort or the process's end. */
export class Replies {
  readonly #waiting = new Map<string | number, { resolve(value: unknown): void; reject(error: unknown): void }>();
  readonly #name: string;
  #failure: Error | undefined;

  constructor(name: string) {
    this.#name = name;
  }

  wait<Reply>(id: string | number, { timeoutMs = 60_000, signal }: WaitOptions = {}): Promise<Reply> {
    if (this.#failure) return Promise.reject(this.#failure);
    if (signal?.aborted) return Promise.reject(signal.reason);
    const { promise, resolve, reject } = Promise.withResolvers<unknown>();
    this.#waiting.set(id, { resolve, reject });
    const abort = (): void => reject(signal?.reason);
    const expire = (): void => {
      const problem = `${this.#name} did not answer within ${timeoutMs / 1000} s.`;
      reject(new TurnwiseError({ code: "timeout", problem, remedy: "Check that it starts in a terminal." }));
    };
    const timer = Number.isFinite(timeoutMs) ? setTimeout(expire, timeoutMs) : undefined;
    signal?.addEventListener("abort", abort);
    return promise.finally(() => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
      this.#waiting.delete(id);
    }) as Promise<Reply>;
  }

  /** An id that nobody waits for is ignored. */
  resolve(id: string | number, reply: unknown): void {
    this.#waiting.get(id)?.resolve(reply);
  }

  reject(id: string | number, error: unknown): void {
    this.#waiting.get(id)?.reject(error);
  }

  /** Rejects every wait, later ones too. */
  failAll(error: Error): void {
    this.#failure = error;
    for (const { reject } of this.#waiting.values()) reject(error);
  }
}
