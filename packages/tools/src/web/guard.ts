import { lookup as systemLookup } from "node:dns/promises";
import { isIP, type LookupFunction } from "node:net";
import ipaddr from "ipaddr.js";
import { refusal } from "../fs/refusal.ts";

export interface GuardOptions {
  /**
   * Lets pages come from private, loopback and link-local addresses: from any, or only for these host names. With
   * `"ask"`, `web_fetch` asks the approver each time, unless a rule of the policy names that host.
   */
  allowPrivate?: boolean | "ask" | readonly string[] | undefined;
  /** Gives a host name's IP addresses. By default, the system's resolver does. */
  resolve?: ((hostname: string) => Promise<string[]>) | undefined;
}

export function isPublic(address: string): boolean {
  const parsed = ipaddr.process(address);
  if (parsed.kind() === "ipv4") return parsed.range() === "unicast";
  // On a network with only IPv6, every IPv4 host appears under this prefix.
  if (parsed.match(ipaddr.parseCIDR("64:ff9b::/96"))) return isPublic(parsed.toByteArray().slice(12).join("."));
  return parsed.range() === "unicast" && parsed.match(ipaddr.parseCIDR("2000::/3"));
}

/** Whether a host shows that it is private without being looked up. A lookup would tell a name server about it. */
export function isPlainlyPrivate(hostname: string): boolean {
  const name = withoutBrackets(hostname);
  return isIP(name) ? !isPublic(name) : /(^|\.)localhost\.?$/.test(name);
}

export async function addressesOf(hostname: string, { resolve = resolveBySystem }: GuardOptions): Promise<string[]> {
  const name = withoutBrackets(hostname);
  const addresses = isIP(name) ? [name] : await resolve(name);
  if (addresses.length === 0) throw refusal(`${name} has no address.`, "Check the URL.");
  return addresses;
}

/** Whether `allowPrivate` lets this host have a private address without asking. */
export function mayBePrivate(hostname: string, { allowPrivate }: GuardOptions): boolean {
  const name = withoutBrackets(hostname);
  return (
    allowPrivate === true || (Array.isArray(allowPrivate) && allowPrivate.some((one) => one.toLowerCase() === name))
  );
}

/** Throws for a private address, or for one that only a proxy knows, unless the host may be private. */
export function checkAddresses(
  hostname: string,
  addresses: string[] | undefined,
  { allowPrivate }: GuardOptions,
): void {
  const name = withoutBrackets(hostname);
  if (mayBePrivate(hostname, { allowPrivate }) || addresses?.every(isPublic)) return;
  if (!addresses) {
    throw refusal(
      `${name} can be reached only by letting the proxy look it up, and so may be a private address.`,
      'Check the URL. The host can allow it by name in `allowPrivate`, or set that to "ask".',
    );
  }
  throw refusal(
    `${name} is a private or local address, which may not be fetched.`,
    allowPrivate === "ask"
      ? "Use web_fetch, which can ask for it."
      : "Only the host can allow it, with `allowPrivate`.",
  );
}

/** The addresses of a host, if all of them may be reached. Connect to these, and never look the name up again. */
export async function checkedAddresses(hostname: string, options: GuardOptions): Promise<string[]> {
  const addresses = await addressesOf(hostname, options);
  checkAddresses(hostname, addresses, options);
  return addresses;
}

/** For sockets. They skip it for a literal address, which therefore has to be checked beforehand. */
export function lookupBy(find: (hostname: string) => Promise<string[]>): LookupFunction {
  return (hostname, { all }, callback) => {
    find(hostname).then(
      (addresses) => {
        const found = addresses.map((address) => ({ address, family: isIP(address) }));
        if (all) callback(null, found);
        else callback(null, found[0]?.address ?? "", found[0]?.family);
      },
      (error) => callback(error, ""),
    );
  };
}

export async function checkLiteral(hostname: string, options: GuardOptions): Promise<void> {
  if (isIP(withoutBrackets(hostname))) await checkedAddresses(hostname, options);
}

export function webAddress(text: string, base?: URL): URL {
  const url = URL.parse(
    base || /^\s*[a-z][a-z\d+.-]*:(?!\d)/i.test(text) ? text : `https://${text.trim()}`,
    base?.href,
  );
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw refusal("That is not an http or https URL, or it holds a password.", "Give a page's plain address.");
}

/** A URL writes an IPv6 address in brackets. */
export function withoutBrackets(hostname: string): string {
  return hostname.replace(/^\[|\]$/g, "");
}

async function resolveBySystem(hostname: string): Promise<string[]> {
  return (await systemLookup(hostname, { all: true })).map(({ address }) => address);
}
