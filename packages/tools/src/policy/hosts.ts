import { domainToUnicode } from "node:url";
import type { Reading } from "./subject.ts";
import { matchesWildcard } from "./wildcard.ts";

/** Reads a host, a host and port, or a URL. */
export function readHost(target: string): Reading {
  const url = URL.parse(target.includes("://") ? target : `http://${target}`);
  if (!url?.hostname) return { subjects: [], runsByDefault: false };
  const name = url.hostname.toLowerCase().replace(/\.$/, "");
  const withPort = url.port ? `${name}:${url.port}` : name;
  const names = [name, domainToUnicode(name)];
  const matcher =
    (ports: string[]) =>
    (pattern: string): boolean => {
      const forms = names.flatMap((form) => [form, ...ports.map((port) => `${form}:${port}`)]);
      return forms.some((form) => matchesWildcard(pattern.toLowerCase(), form));
    };
  // A URL drops its usual port, so a host without one may stand for either.
  const [is, mayBe] = url.port ? [matcher([url.port]), matcher([url.port])] : [matcher([]), matcher(["80", "443"])];
  return { subjects: [{ is, mayBe }], grant: `network:${withPort}`, runsByDefault: false };
}
