import { isIP } from "node:net";
import { proxyFor } from "@turnwise/process/proxy-for";
import { isTurnwiseError, messageOf } from "@turnwise/transcript";
import type { ToolContext } from "@turnwise/transcript/plugin";
import type { Dispatcher } from "undici";
import { refusal } from "../fs/refusal.ts";
import { untilAborted } from "../gate/abort.ts";
import { proxyDispatcher } from "../proxy.ts";
import {
  addressesOf,
  checkAddresses,
  type GuardOptions,
  isPublic,
  mayBePrivate,
  webAddress,
  withoutBrackets,
} from "./guard.ts";
import { directTo, isTunnelRefused, tunnelTo } from "./routes.ts";

export interface Download {
  /** After redirects. */
  url: URL;
  contentType: string;
  bytes: Buffer;
}

const MAX_BYTES = 10_000_000;
const MAX_REDIRECTS = 10;

const HEADERS = {
  "user-agent": "Mozilla/5.0 (compatible; Turnwise)",
  accept: "text/markdown, text/html;q=0.9, */*;q=0.8",
};

export async function download(
  first: URL,
  options: GuardOptions & { timeoutMs: number },
  context: ToolContext,
): Promise<Download> {
  let remainingMs = options.timeoutMs;
  /** Only work on the network counts against the time limit, and not the wait for an approver. */
  async function timed<Result>(url: URL, work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const started = performance.now();
    const signal = AbortSignal.any([context.signal, AbortSignal.timeout(Math.max(0, Math.ceil(remainingMs)))]);
    try {
      return await untilAborted(signal, work(signal));
    } catch (error) {
      context.signal.throwIfAborted();
      if (!signal.aborted) throw failureOf(url, error);
      throw refusal(`${url} took over ${options.timeoutMs} ms.`, "Try later, or try another source.");
    } finally {
      remainingMs -= performance.now() - started;
    }
  }

  async function request(url: URL): Promise<Download | URL> {
    const isApproved = await isHostApproved(first, url, context);
    /** With no addresses, only the proxy knows where the name leads, so it counts as private. */
    async function admit(addresses: string[] | undefined): Promise<void> {
      if (options.allowPrivate === "ask" && !addresses?.every(isPublic)) return askForPrivate(url, context);
      // This comes first, as there is no use in inviting a request that the guard will refuse.
      checkAddresses(url.hostname, addresses, options);
      if (!isApproved)
        throw refusal(`${first} redirects to another host: ${url}`, "Fetch that URL if you want to follow.");
    }

    const proxy = await proxyFor(url);
    const addresses = await timed(url, () =>
      addressesOf(url.hostname, options).catch((error: unknown) => (proxy ? undefined : Promise.reject(error))),
    );
    await admit(addresses);
    if (!proxy) return timed(url, async (signal) => get(url, await directTo(addresses ?? []), signal));
    // A host that may be private has no address that the guard would refuse.
    if (addresses?.every(isPublic) && !mayBePrivate(url.hostname, options)) {
      const answer = await timed(url, async (signal) =>
        get(url, await tunnelTo(addresses, url, proxy), signal).catch((error: unknown) =>
          isTunnelRefused(error) ? undefined : Promise.reject(error),
        ),
      );
      if (answer) return answer;
      if (!isIP(withoutBrackets(url.hostname))) await admit(undefined);
    }
    return timed(url, async (signal) => get(url, await proxyDispatcher(proxy), signal));
  }

  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const answer = await request(url);
    if (!(answer instanceof URL)) return answer;
    url = answer;
  }
  throw refusal(`${first} redirects more than ${MAX_REDIRECTS} times.`, "Try another source.");
}

/** An approval is for one host. It covers another only if the policy would let that be fetched unasked. */
async function isHostApproved(first: URL, next: URL, { consult }: ToolContext): Promise<boolean> {
  if (next.host === first.host) return true;
  const decision = await consult?.({ effect: "network", target: next.host });
  if (decision === "deny")
    throw refusal(`${first} redirects to ${next.host}, which the policy denies.`, "Try another source.");
  return decision === "allow" || first.host.replace(/^www\./, "") === next.host.replace(/^www\./, "");
}

async function askForPrivate({ host }: URL, { authorize }: ToolContext): Promise<void> {
  if (await authorize?.({ effect: "network", target: host, private: true })) return;
  throw refusal(`${host} is or may be a private or local address, and fetching it was denied.`, "Try another source.");
}

/** One request. Gives the page, or where it redirects to. */
async function get(url: URL, dispatcher: Dispatcher, signal: AbortSignal): Promise<Download | URL> {
  const { fetch } = await import("undici");
  try {
    const response = await fetch(url, { dispatcher, signal, headers: HEADERS, redirect: "manual" });
    if (response.ok) {
      const bytes = await readCapped(response.body, url);
      return { url, contentType: response.headers.get("content-type") ?? "", bytes };
    }
    await response.body?.cancel();
    const location = response.headers.get("location");
    if (location !== null && response.status < 400) return webAddress(location, url);
    throw refusal(`${url} answered with status ${response.status}.`, "Check the URL, or try another source.");
  } finally {
    await dispatcher.destroy();
  }
}

function failureOf(url: URL, error: unknown): unknown {
  let cause = error instanceof TypeError ? (error.cause ?? error) : error;
  // A proxy's refusal comes wrapped as a cancellation.
  if (cause instanceof DOMException) cause = cause.cause ?? cause;
  if (isTurnwiseError(cause)) return cause;
  const why = messageOf(cause) || (cause as NodeJS.ErrnoException).code;
  return refusal(`${url} could not be fetched (${why}).`, "Check the URL, or try another source.");
}

/** Counts after decompression, so that a small download cannot swell without limit. */
async function readCapped(body: AsyncIterable<Uint8Array> | null, url: URL): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > MAX_BYTES)
      throw refusal(`${url} is over 10 MB.`, "Look for a smaller page, or download it with a command.");
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
