/** Requests through the proxy that the environment names. `undici` loads only if there is one. */
import { proxyFor } from "@turnwise/process/proxy-for";
import type { Dispatcher } from "undici";

/** `fetch`, through the proxy for this URL if there is one. */
export async function fetchWithProxy(url: string | URL, init?: RequestInit): Promise<Response> {
  const proxy = await proxyFor(new URL(url));
  if (!proxy) return fetch(url, init);
  const undici = await import("undici");
  const dispatcher = await proxyDispatcher(proxy);
  try {
    const { body, status, statusText, headers } = await undici.fetch(url, { ...(init as object), dispatcher });
    // Callers test for the global class, which undici's is not.
    return new Response(body as ReadableStream | null, { status, statusText, headers: [...headers] });
  } finally {
    // This waits for the body to end.
    dispatcher.close().catch(() => {});
  }
}

/** Plain HTTP is handed to the proxy as it is, since many proxies open tunnels only to port 443. */
export async function proxyDispatcher(proxy: string): Promise<Dispatcher> {
  const { ProxyAgent } = await import("undici");
  return new ProxyAgent({ uri: proxy, proxyTunnel: false });
}
