import { heartbeatMs } from "./sse.ts";

/** Proxies commonly wait 60 s for headers, and Node's `fetch` 300 s. Until then, a failure can have its own status. */
export const headersDueMs = 50_000;

/**
 * Answers with the JSON that `work` gives. If that takes long, it sends the status 200 and then blank lines, which
 * JSON allows in front of a value. A failure after that point is only in the body. `work` must reject soon after its
 * signal aborts.
 */
export async function slowJson(
  work: (signal: AbortSignal) => Promise<unknown>,
  hooks: { signal: AbortSignal; ended(): void; failed(error: unknown): Response },
): Promise<Response> {
  const left = new AbortController();
  const outcome = work(AbortSignal.any([hooks.signal, left.signal]))
    .then((value) => Response.json(value))
    .catch(hooks.failed)
    .finally(hooks.ended);
  const prompt = await within(headersDueMs, outcome);
  if (prompt) return prompt;

  const body = new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(Buffer.from("\n")),
    async pull(controller) {
      const response = await within(heartbeatMs, outcome);
      const bytes = response ? new Uint8Array(await response.arrayBuffer()) : Buffer.from("\n");
      if (left.signal.aborted) return;
      controller.enqueue(bytes);
      if (response) controller.close();
    },
    cancel: () => left.abort(),
  });
  const headers = {
    "content-type": "application/json",
    "cache-control": "no-store, no-transform",
    "x-accel-buffering": "no",
  };
  return new Response(body, { headers });
}

/** Stops waiting when `signal` aborts. The work goes on. */
export function unlessAborted<Value>(signal: AbortSignal, work: Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    work.then(resolve, reject);
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
  });
}

function within<Value>(ms: number, promise: Promise<Value>): Promise<Value | undefined> {
  let timer: NodeJS.Timeout;
  const late = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), ms)));
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}
