import { isTurnwiseError, messageOf } from "@turnwise/transcript";
import type { ToolContext } from "@turnwise/transcript/plugin";
import { refusal } from "../fs/refusal.ts";
import { checkedAddresses, checkLiteral, type GuardOptions, guardedLookup, webAddress } from "./guard.ts";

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
  const { Agent, fetch } = await import("undici");
  const dispatcher = new Agent({ connect: { lookup: guardedLookup(options) } });
  const deadline = AbortSignal.timeout(options.timeoutMs);
  const signal = AbortSignal.any([context.signal, deadline]);
  let url = first;
  try {
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      await checkLiteral(url.hostname, options);
      const response = await fetch(url, { dispatcher, signal, headers: HEADERS, redirect: "manual" });
      const location = response.headers.get("location");
      if (response.ok) {
        const bytes = await readCapped(response.body, url);
        return { url, contentType: response.headers.get("content-type") ?? "", bytes };
      }
      await response.body?.cancel();
      if (location === null || response.status >= 400) {
        throw refusal(`${url} answered with status ${response.status}.`, "Check the URL, or try another source.");
      }
      url = webAddress(location, url);
      if (url.host !== first.host) await checkRedirect(first, url, options, context);
    }
    throw refusal(`${first} redirects more than ${MAX_REDIRECTS} times.`, "Try another source.");
  } catch (error) {
    if (deadline.aborted)
      throw refusal(`${url} took over ${options.timeoutMs} ms.`, "Try later, or try another source.");
    const cause = error instanceof TypeError ? (error.cause ?? error) : error;
    if (isTurnwiseError(cause) || signal.aborted) throw cause;
    throw refusal(
      `${url} could not be fetched (${messageOf(cause) || (cause as NodeJS.ErrnoException).code}).`,
      "Check the URL, or try another source.",
    );
  } finally {
    await dispatcher.destroy();
  }
}

/** An approval is for one host. Another is followed only if the policy would let it be fetched unasked. */
async function checkRedirect(first: URL, next: URL, options: GuardOptions, { consult }: ToolContext): Promise<void> {
  const decision = (await consult?.({ effect: "network", target: next.host })) ?? "allow";
  const isSameSite = first.host.replace(/^www\./, "") === next.host.replace(/^www\./, "");
  if (decision === "allow" || (decision === "ask" && isSameSite)) return;
  if (decision === "deny")
    throw refusal(`${first} redirects to ${next.host}, which the policy denies.`, "Try another source.");
  // There is no use in inviting a request that the guard will refuse.
  await checkedAddresses(next.hostname, options);
  throw refusal(`${first} redirects to another host: ${next}`, "Fetch that URL if you want to follow.");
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
