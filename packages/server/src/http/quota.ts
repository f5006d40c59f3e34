import { TurnwiseError } from "@turnwise/transcript";
import type { Limits } from "../options.ts";

export interface Quota {
  /** Counts a request, or throws `rate-limited`. */
  request(owner: string | undefined): void;
  /** Throws `rate-limited` if the owner has no room for `count` more streams. */
  checkStreams(owner: string | undefined, count?: number): void;
  /** Counts streams until the returned function is called. */
  stream(owner: string | undefined, count?: number): () => void;
}

/** Counts in windows of a minute, and forgets every owner between them, so that memory stays bounded. */
export function createQuota(limits: Limits, now: () => number = Date.now): Quota {
  const requests = new Map<string | undefined, number>();
  const streams = new Map<string | undefined, number>();
  let windowEnd = 0;
  const exceeded = (problem: string, name: keyof Limits, retryAfterMs: number): TurnwiseError =>
    new TurnwiseError({ code: "rate-limited", problem, remedy: `Wait, or raise \`limits.${name}\`.`, retryAfterMs });

  return {
    request(owner) {
      if (now() >= windowEnd) {
        requests.clear();
        windowEnd = now() + 60_000;
      }
      const count = (requests.get(owner) ?? 0) + 1;
      if (count > limits.requestsPerMinute)
        throw exceeded(`More than ${count - 1} requests came in a minute.`, "requestsPerMinute", windowEnd - now());
      requests.set(owner, count);
    },
    checkStreams(owner, count = 1) {
      if ((streams.get(owner) ?? 0) + count > limits.streams)
        throw exceeded(`No more than ${limits.streams} streams may be open.`, "streams", 5000);
    },
    stream(owner, count = 1) {
      streams.set(owner, (streams.get(owner) ?? 0) + count);
      return () => {
        const left = (streams.get(owner) ?? count) - count;
        if (left > 0) streams.set(owner, left);
        else streams.delete(owner);
      };
    },
  };
}
