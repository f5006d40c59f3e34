import type { JsonObject } from "@turnwise/transcript";
import type { Environment } from "../agent/options.ts";

/** US dollars per million tokens. Cache reads and writes default to the price of input. */
export interface Price {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** What every HTTP adapter takes. */
export interface HttpModelOptions {
  /** The first part of a model reference. */
  id?: string;
  baseURL?: string;
  /** A function is called for each request, with the turn's `context`, or with `{}` outside a turn. */
  apiKey?: string | ((context: JsonObject) => string | undefined | Promise<string | undefined>);
  /** Added to each request. They win over ours. */
  headers?: Record<string, string>;
  /** Replaces our `node:http` client, and with it our handling of `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. */
  fetch?: typeof fetch;
  /** How long a reply may be silent once it has begun. Default: 3 minutes. */
  idleTimeoutMs?: number;
  /** How long a reply may take to begin. Default: five times `idleTimeoutMs`. */
  firstByteTimeoutMs?: number;
  /** The model for a reference that names only the provider. */
  model?: string;
  /** The window of every model here, in place of what the server or the price table says. */
  contextTokens?: number;
  /** By model name. They win over the price table; `false` turns cost off. */
  prices?: Record<string, Price> | false;
  /** Fields of the vendor's own, merged into each chat request. They win over ours. */
  vendorOptions?: JsonObject;
}

/** For a service whose key and address have environment variables of their own. */
export interface VendorModelOptions extends HttpModelOptions {
  /** Where those variables are looked up. Default: `process.env`. */
  env?: Environment;
}

/** The first of these that is set, without the spaces and quotes that a shell or an env file may leave on it. */
export function variable(env: Environment = process.env, ...names: string[]): string | undefined {
  return names.map((name) => env[name]?.trim().replace(/^(["'])(.*)\1$/, "$2")).find(Boolean);
}
