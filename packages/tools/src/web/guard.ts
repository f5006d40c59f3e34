import { lookup as systemLookup } from "node:dns/promises";
import { isIP, type LookupFunction } from "node:net";
import ipaddr from "ipaddr.js";
import { refusal } from "../fs/refusal.ts";

export interface GuardOptions {
  /** Lets pages come from private, loopback and link-local addresses: from any, or only for these host names. */
  allowPrivate?: boolean | readonly string[];
  /** Gives a host name's IP addresses. By default, the system's resolver does. */
  resolve?(hostname: string): Promise<string[]>;
}

export function isPublic(address: string): boolean {
  const parsed = ipaddr.process(address);
  if (parsed.kind() === "ipv4") return parsed.range() === "unicast";
  // On a network with only IPv6, every IPv4 host appears under this prefix.
  if (parsed.match(ipaddr.parseCIDR("64:ff9b::/96"))) return isPublic(parsed.toByteArray().slice(12).join("."));
  return parsed.range() === "unicast" && parsed.match(ipaddr.parseCIDR("2000::/3"));
}

/** The addresses of a host, if all of them may be reached. Connect to these, and never look the name up again. */
export async function checkedAddresses(
  hostname: string,
  { allowPrivate = false, resolve = resolveBySystem }: GuardOptions,
): Promise<string[]> {
  const name = hostname.replace(/^\[|\]$/g, "");
  const addresses = isIP(name) ? [name] : await resolve(name);
  if (addresses.length === 0) throw refusal(`${name} has no address.`, "Check the URL.");
  const isAllowed =
    typeof allowPrivate === "boolean" ? allowPrivate : allowPrivate.some((one) => one.toLowerCase() === name);
  if (isAllowed || addresses.every(isPublic)) return addresses;
  throw refusal(
    `${name} is a private or local address, which may not be fetched.`,
    "Only the host can allow it, with `allowPrivate`.",
  );
}

/** For sockets. They skip it for a literal address, which therefore has to be checked beforehand. */
export function guardedLookup(options: GuardOptions): LookupFunction {
  return (hostname, { all }, callback) => {
    checkedAddresses(hostname, options).then(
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
  if (isIP(hostname.replace(/^\[|\]$/g, ""))) await checkedAddresses(hostname, options);
}

export function webAddress(text: string, base?: URL): URL {
  const url = URL.parse(
    base || /^\s*[a-z][a-z\d+.-]*:(?!\d)/i.test(text) ? text : `https://${text.trim()}`,
    base?.href,
  );
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw refusal("That is not an http or https URL, or it holds a password.", "Give a page's plain address.");
}

async function resolveBySystem(hostname: string): Promise<string[]> {
  return (await systemLookup(hostname, { all: true })).map(({ address }) => address);
}
