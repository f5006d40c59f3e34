import { domainToUnicode } from "node:url";
import type { Protection, Reading } from "./subject.ts";
import { matchesWildcard } from "./wildcard.ts";

const PRIVATE: Protection = {
  name: "private addresses",
  reason: "The host has a private address, so it needs an approval, or an allow rule that names it.",
  isNamedBy: (pattern) => !pattern.replace(/:\*$/, "").includes("*"),
};

/** Reads a host, a host and port, or a URL. */
export function readHost(target: string, isPrivate = false): Reading {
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
  return {
    subjects: [{ is, mayBe, suggestions: () => [withPort, name] }],
    // A name that was approved while it was public may since have been pointed at a private address.
    grant: `network:${withPort}${isPrivate ? " (private)" : ""}`,
    runsByDefault: false,
    protection: isPrivate ? PRIVATE : undefined,
  };
}
