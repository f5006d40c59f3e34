import type { TurnwiseError } from "@turnwise/transcript";
import { badResponse, type Origin, refusalError, retryAfterIn } from "./errors.ts";
import { parseJson } from "./json.ts";
import type { HttpRequest, Reply, Transport } from "./transport.ts";

const maxErrorChars = 64 * 1024;
const maxRedirects = 3;

/** Resolves once a successful reply has begun. Any other is thrown as a coded error. */
export async function replyTo(
  request: HttpRequest,
  transport: Transport,
  origin: Origin,
  signal: AbortSignal,
): Promise<Reply> {
  const reply = await follow(transport, request, origin, signal);
  if (reply.status >= 400) throw await statusError(reply, origin);
  return reply;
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
