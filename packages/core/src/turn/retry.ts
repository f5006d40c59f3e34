import { setTimeout as sleep } from "node:timers/promises";
import { type ErrorCode, isTurnwiseError, type Notice } from "@turnwise/transcript";

/** Errors that are worth retrying. A timeout is not one of them, since the caller has already waited long enough. */
const PASSING: ReadonlySet<ErrorCode> = new Set([
  "rate-limited",
  "overloaded",
  "server-error",
  "unreachable",
  "stream-cut",
]);
const FIRST_DELAY_MS = 500;
/** The longest wait before a retry. If a service asks for more, its error is thrown instead. */
const MAX_DELAY_MS = 60_000;

interface RetryOptions {
  retries?: number;
  signal?: AbortSignal;
  allowed?(): boolean;
  onRetry?(notice: Notice): void;
}

/** Retries a failed model call. This is the only place that does so: adapters turn their SDKs' retries off. */
export async function withRetries<Value>(
  attempt: () => Promise<Value>,
  { retries = 2, signal, allowed, onRetry }: RetryOptions,
): Promise<Value> {
  for (let retry = 0; ; retry++) {
    try {
      return await attempt();
    } catch (error) {
      if (retry >= retries || !isTurnwiseError(error) || !PASSING.has(error.code) || allowed?.() === false) throw error;
      const backoffMs = Math.min(FIRST_DELAY_MS * 2 ** retry, MAX_DELAY_MS) * (1 - Math.random() / 4);
      const delayMs = Math.round(error.retryAfterMs ?? backoffMs);
      if (delayMs > MAX_DELAY_MS) throw error;
      onRetry?.({
        code: "retry",
        level: "warning",
        message: `Trying again in ${delayMs} ms (${retry + 1} of ${retries}): ${error.message}`,
      });
      await sleep(delayMs, undefined, { signal });
    }
  }
}
