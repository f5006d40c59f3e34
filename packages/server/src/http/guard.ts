import { createHash, timingSafeEqual } from "node:crypto";
import { type Caller, checkIdentity, type GatewayOptions } from "../options.ts";
import { refusal } from "./errors.ts";

export interface Guard {
  /** Throws unless Host and Origin are expected. Returns the origin to name in CORS headers, if it is another. */
  checkSource(request: Request): string | undefined;
  identify(request: Request): Promise<Caller>;
}

export function createGuard(options: GatewayOptions): Guard {
  // Tokens come from files and variables, often with a line ending that no header can carry.
  const token = typeof options?.token === "string" ? options.token.trim() : "";
  if (Boolean(token) === (typeof options?.authenticate === "function"))
    throw refusal(
      "invalid-config",
      "A gateway can run commands, so it needs exactly one of `token` and `authenticate`.",
      "Pass a long random `token`, and check that the variable it comes from is set.",
    );
  const expected = digest(token);
  const hosts = new Set(["localhost", "127.0.0.1", "[::1]", ...(options.hosts ?? []).map(configuredHost)]);
  const origins = new Set(options.origins?.map(configuredOrigin));

  return {
    checkSource(request) {
      const host = request.headers.get("host") ?? new URL(request.url).host;
      // A page that points its own name at this machine passes every same-origin check but this one.
      if (!hosts.has(host.toLowerCase().replace(/:\d+$/, "")))
        throw refusal("forbidden", "The gateway does not answer to this host name.", "Add it to the `hosts` option.");
      const origin = request.headers.get("origin");
      if (origin === null) return undefined;
      if (origins.has(origin)) return origin;
      if (URL.parse(origin)?.host === host.toLowerCase()) return undefined;
      throw refusal("forbidden", "Pages on this origin may not call the gateway.", "Add it to the `origins` option.");
    },

    async identify(request) {
      if (options.authenticate) {
        const named = await options.authenticate(request);
        const identity = typeof named === "string" ? { owner: named } : named;
        if (typeof identity?.owner === "string" && identity.owner !== "") {
          checkIdentity(identity);
          return { ...identity, request };
        }
      } else {
        const given = /^Bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "")?.[1] ?? "";
        if (timingSafeEqual(digest(given), expected)) return { request };
      }
      const remedy = options.authenticate ? "Sign in first." : "Send the token as `Authorization: Bearer <token>`.";
      throw refusal("unauthorized", "The request has no valid credentials.", remedy);
    },
  };
}

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}

function configuredHost(host: string): string {
  const name = URL.parse(host.includes("://") ? host : `http://${host}`)?.hostname;
  if (name && !name.includes("*")) return name;
  throw refusal("invalid-config", `"${host}" in \`hosts\` is not a host name.`, "Write one like chat.example.com.");
}

function configuredOrigin(origin: string): string {
  const url = URL.parse(origin);
  // Not `url.origin`, which is "null" for a desktop shell's own scheme.
  if (url?.host && !url.host.includes("*")) return `${url.protocol}//${url.host}`;
  throw refusal(
    "invalid-config",
    `"${origin}" in \`origins\` is not an origin.`,
    "Write one like https://example.com.",
  );
}
