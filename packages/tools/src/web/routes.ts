/** The ways to a page that reach only an address that the guard has checked. */
import { isIPv4 } from "node:net";
import { messageOf } from "@turnwise/transcript";
import type { Dispatcher } from "undici";
import { lookupBy } from "./guard.ts";

export async function directTo(addresses: string[]): Promise<Dispatcher> {
  const { Agent } = await import("undici");
  return new Agent({ connect: { lookup: lookupBy(async () => addresses) } });
}

/** Asks the proxy for the address, so that it cannot look the name up and get another. The site still sees its name. */
export async function tunnelTo(addresses: string[], url: URL, proxy: string): Promise<Dispatcher> {
  const { ProxyAgent } = await import("undici");
  const pinned = new URL(url.origin);
  pinned.hostname = addresses.find((address) => isIPv4(address)) ?? `[${addresses[0]}]`;
  return new ProxyAgent(proxy).compose(
    (dispatch) => (request, handler) =>
      dispatch({ ...request, origin: pinned.origin, headers: { ...request.headers, host: url.host } }, handler),
  );
}

/** Whether the proxy would not open a tunnel, as one does that allows sites by their names. */
export function isTunnelRefused(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return /^Proxy response \((40[035]|501)\)/.test(messageOf(error)) || isTunnelRefused(error.cause);
}
