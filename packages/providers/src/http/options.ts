import { type JsonObject, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames, type OptionNames } from "@turnwise/transcript/options";
import type { Environment } from "../agent/options.ts";
import { checkPrices, type Price } from "./price.ts";

export type { Price };

/** What every HTTP adapter takes. */
export interface HttpModelOptions {
  /** The first part of a model reference. */
  id?: string | undefined;
  baseURL?: string | undefined;
  /** A function is called for each request, with the turn's `context`, or with `{}` outside a turn. */
  apiKey?: string | ((context: JsonObject) => string | undefined | Promise<string | undefined>) | undefined;
  /** Added to each request. They win over ours. */
  headers?: Record<string, string> | undefined;
  /** Replaces our `node:http` client, and with it our handling of `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. */
  fetch?: typeof fetch | undefined;
  /** How long a reply may be silent once it has begun. Default: 3 minutes. */
  idleTimeoutMs?: number | undefined;
  /** How long a reply may take to begin. Default: five times `idleTimeoutMs`. */
  firstByteTimeoutMs?: number | undefined;
  /** The model for a reference that names only the provider. */
  model?: string | undefined;
  /** The window of every model here, in place of what the server or the price table says. */
  contextTokens?: number | undefined;
  /** By model name. They win over the price table; `false` turns cost off. */
  prices?: Record<string, Price> | false | undefined;
  /** Fields of the vendor's own, merged into each chat request. They win over ours, but `tools` join the host's. */
  vendorOptions?: JsonObject | undefined;
}

/** With the source of the variables that a service may have for its key and address. */
export interface VendorModelOptions extends HttpModelOptions {
  /** Where those variables are looked up. Default: `process.env`. */
  env?: Environment | undefined;
}

const HTTP_OPTIONS: OptionNames<HttpModelOptions> = {
  id: true,
  baseURL: true,
  apiKey: true,
  headers: true,
  fetch: true,
  idleTimeoutMs: true,
  firstByteTimeoutMs: true,
  model: true,
  contextTokens: true,
  prices: true,
  vendorOptions: true,
};

/** `own` names the options that this factory has besides the common ones. */
export function checkModelOptions<Options extends HttpModelOptions>(
  where: string,
  options: Options,
  own: OptionNames<Omit<NoInfer<Options>, keyof HttpModelOptions>>,
): void {
  checkOptionNames<HttpModelOptions>(where, options, { ...HTTP_OPTIONS, ...own });
  checkPrices(options?.prices);
}

/** The first of these that is set, without the spaces and quotes that a shell or an env file may leave on it. */
export function variable(env: Environment = process.env, ...names: string[]): string | undefined {
  return names.map((name) => env[name]?.trim().replace(/^(["'])(.*)\1$/, "$2")).find(Boolean);
}

export function invalidOption(id: string, problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "invalid-config", problem: `For "${id}", ${problem}`, remedy });
}
