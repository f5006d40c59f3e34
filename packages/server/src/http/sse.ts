import { isTurnwiseError } from "@turnwise/transcript";
import { noLongerWanted } from "./errors.ts";

/** Where a source writes. */
export interface Outlet {
  /** Aborts when the stream ends early. The source must then end soon. */
  signal: AbortSignal;
  /** Takes the text of whole server-sent events. Wait for a promise if it gives one. Throws once `signal` has aborted. */
  send(text: string): Promise<void> | undefined;
}

export type EventSource = (outlet: Outlet) => Promise<void>;

export const heartbeatMs = 15_000;

/** How much may wait for a reader before the source is made to wait, in characters. */
const backlogLimit = 64 * 1024;

/** A source that is made to wait still holds a page of events. A client that can resume is let go after this long. */
export const stallMs = 5000;

export function data(value: unknown): string {
  return `data: ${JSON.stringify(value)}\n\n`;
}

/**
 * Streams a source as a response. Events that are ready together leave in one chunk, and a reader that stops
 * reading stops the source, so it costs a bounded amount of memory. The source always runs, and `ended` is always
 * called once, even if the client has already left. If `signal` aborts with one of our errors, a stream that cannot
 * be resumed ends with that error, since its client would take a clean end for a whole answer.
 */
export function eventStream(
  source: EventSource,
  hooks: { signal: AbortSignal; ended(): void; failed(error: unknown): string; resumable?: boolean },
): Response {
  const left = new AbortController();
  let controller: ReadableStreamDefaultController<Uint8Array>;
  // The comment makes servers and proxies send the headers at once.
  let backlog = ": open\n\n";
  let [wanted, scheduled, finished, closed] = [false, false, false, false];
  /** Set while the backlog is full. */
  let stall: { over: PromiseWithResolvers<void>; timer?: NodeJS.Timeout } | undefined;

  function flush(): void {
    scheduled = false;
    if (closed) return;
    if (wanted && backlog !== "") {
      const chunk = Buffer.from(backlog);
      [wanted, backlog] = [false, ""];
      controller.enqueue(chunk);
      resume();
    }
    if (finished && backlog === "") {
      closed = true;
      controller.close();
    }
  }

  function write(text: string): void {
    backlog += text;
    if (scheduled || !wanted) return;
    scheduled = true;
    process.nextTick(flush);
  }

  function leave(): void {
    left.abort(noLongerWanted);
    resume();
  }

  function send(text: string): Promise<void> | undefined {
    left.signal.throwIfAborted();
    write(text);
    if (backlog.length < backlogLimit) return undefined;
    stall ??= {
      over: Promise.withResolvers(),
      timer: hooks.resumable ? setTimeout(leave, stallMs).unref() : undefined,
    };
    return stall.over.promise;
  }

  function resume(): void {
    clearTimeout(stall?.timer);
    stall?.over.resolve();
    stall = undefined;
  }

  async function pump(): Promise<void> {
    const heartbeat = setInterval(() => backlog === "" && write(": heartbeat\n\n"), heartbeatMs).unref();
    hooks.signal.addEventListener("abort", leave);
    if (hooks.signal.aborted) leave();
    try {
      await source({ signal: left.signal, send });
    } catch (error) {
      if (!left.signal.aborted) write(hooks.failed(error));
    } finally {
      if (!hooks.resumable && isTurnwiseError(hooks.signal.reason)) write(hooks.failed(hooks.signal.reason));
      clearInterval(heartbeat);
      hooks.signal.removeEventListener("abort", leave);
      hooks.ended();
      finished = true;
      flush();
    }
  }

  const body = new ReadableStream<Uint8Array>(
    {
      start(given) {
        controller = given;
      },
      pull() {
        wanted = true;
        flush();
      },
      cancel() {
        closed = true;
        leave();
      },
    },
    { highWaterMark: 0 },
  );
  void pump();
  return new Response(body, {
    // `no-transform` keeps compression middleware from holding events back, as the other header does for nginx.
    headers: {
      "content-type": "text/event-stream",
      "cache-control": "no-store, no-transform",
      "x-accel-buffering": "no",
    },
  });
}
