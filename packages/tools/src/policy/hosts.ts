import type { Reading } from "./subject.ts";
import { matchesWildcard } from "./wildcard.ts";

/** Reads a host, a host and port, or a URL. */
export function readHost(target: string): Reading {
  const url = URL.parse(target.includes("://") ? target : `http://${target}`);
  if (!url?.hostname) return { subjects: [], runsByDefault: false };
  const name = url.hostname.toLowerCase().replace(/\.$/, "");
  const withPort = url.port ? `${name}:${url.port}` : name;
  const matches = (pattern: string): boolean =>
    [name, withPort].some((form) => matchesWildcard(pattern.toLowerCase(), form));
  return { subjects: [{ is: matches, mayBe: matches }], grant: `network:${withPort}`, runsByDefault: false };
}
