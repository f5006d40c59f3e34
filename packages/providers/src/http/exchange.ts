import { TurnwiseError } from "@turnwise/transcript";
import { badResponse, networkError, type Origin, refusalError, retryAfterIn } from "./errors.ts";
import { parseJson } from "./json.ts";
import type { HttpRequest, Reply, Transport } from "./transport.ts";

/** Takes a successful reply's body. What it throws ends the request. */
export interface Sink {
  readonly done?: boolean;
  push(text: string): void;
}

export interface Exchange {
  transport: Transport;
  origin: Origin;
  idleTimeoutMs: number;
  firstByteTimeoutMs: number;
  signal: AbortSignal | undefined;
  /** Holds a way to stop each request in flight. */
  running: Set<(reason: unknown) => void>;
}

/** After its last frame, a reply gets this long to end by itself, which lets its socket be used again. */
const drainMs = 200;
const maxErrorChars = 64 * 1024;
const maxRedirects = 3;

/** One request, with our timeouts and our errors. It settles promptly even if a custom `fetch` ignores its signal. */
export function exchange(request: HttpRequest, sink: Sink, options: Exchange): Promise<void> {
  const { transport, origin, signal, running } = options;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const controller = new AbortController();
    let state: "sent" | "answered" | "flowing" | "draining" | "settled" = "sent";
    let timer = setTimeout(() => stop(timedOut(origin, "firstByteTimeoutMs", options)), options.firstByteTimeoutMs);

    const release = (): void => {
      state = "settled";
      clearTimeout(timer);
      running.delete(stop);
      signal?.removeEventListener("abort", onAbort);
    };
    const stop = (reason: unknown): void => {
      if (state === "settled") return;
      if (state === "draining") resolve();
      else reject(reason);
      release();
      controller.abort();
    };
    const onAbort = (): void => stop(signal?.reason);
    const enter = (next: typeof state, delayMs: number, reason: () => unknown): void => {
      state = next;
      clearTimeout(timer);
      timer = setTimeout(() => stop(reason()), delayMs);
    };
    const onText = (text: string): void => {
      if (state === "flowing") timer.refresh();
      else if (state !== "answered") return;
      else enter("flowing", options.idleTimeoutMs, () => timedOut(origin, "idleTimeoutMs", options));
      try {
        sink.push(text);
        if (sink.done && !controller.signal.aborted) enter("draining", drainMs, () => undefined);
      } catch (error) {
        stop(error);
      }
    };

    running.add(stop);
    signal?.addEventListener("abort", onAbort);
    follow(transport, request, origin, controller.signal)
      .then(async (reply) => {
        if (state === "settled") return;
        state = "answered";
        if (reply.status >= 400) throw await statusError(reply, origin);
        await reply.read(onText);
        release();
        resolve();
      })
      .catch((error: unknown) => stop(networkError(origin, error, state !== "sent")));
  });
}

/** Follows only a redirect that keeps both the request and the origin: keys and conversations go nowhere else. */
async function follow(transport: Transport, request: HttpRequest, origin: Origin, signal: AbortSignal): Promise<Reply> {
  for (let { url } = request, hops = 0; ; hops++) {
    const reply = await transport.send({ ...request, url }, signal);
    if (reply.status < 300 || reply.status >= 400) return reply;
    const next = URL.parse(reply.header("location") ?? "", url.href);
    const keepsRequest = request.method === "GET" || reply.status === 307 || reply.status === 308;
    if (next?.origin !== url.origin || !keepsRequest || hops === maxRedirects) {
      const target = next ? origin.redact(next.origin + next.pathname) : "nowhere";
      throw badResponse(`${origin.label} redirects to ${target}, which was not followed.`);
    }
    reply.read(() => {}).catch(() => {});
    url = next;
  }
}

/** The status is the news, so a body that is cut, endless or stalled does not hide it. */
async function statusError(reply: Reply, origin: Origin): Promise<TurnwiseError> {
  let text = "";
  let timer: NodeJS.Timeout | undefined;
  await new Promise<void>((resolve) => {
    timer = setTimeout(resolve, 2_000);
    const collect = (piece: string): void => {
      if (text.length < maxErrorChars) text += piece;
      else resolve();
    };
    reply.read(collect).then(resolve, () => resolve());
  });
  clearTimeout(timer);
  return refusalError(origin, parseJson(text) ?? text, {
    status: reply.status,
    retryAfterMs: retryAfterIn(reply.header),
  });
}

function timedOut(origin: Origin, limit: "idleTimeoutMs" | "firstByteTimeoutMs", options: Exchange): TurnwiseError {
  const what = limit === "idleTimeoutMs" ? "its reply stalled" : "no reply began";
  return new TurnwiseError({
    code: "timeout",
    problem: `${origin.label} timed out: ${what} for ${options[limit] / 1000} s.`,
    remedy: `Check the server, or raise \`${limit}\` for a slow model.`,
  });
}
