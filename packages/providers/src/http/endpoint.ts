import { type JsonObject, TurnwiseError } from "@turnwise/transcript";
import { isDistinctive, isSecretName, withoutCredentials, withoutScheme } from "@turnwise/transcript/secrets";
import { networkError, type Origin } from "./errors.ts";
import { Exchanges } from "./exchange.ts";
import { defined } from "./json.ts";
import { JsonBytes } from "./json-bytes.ts";
import { type HttpModelOptions, invalidOption } from "./options.ts";
import { replyTo } from "./reply.ts";
import { type Call, type Service, sinkFor } from "./service.ts";
import { fetchTransport, nodeTransport, type Transport } from "./transport.ts";

/** What a vendor asks of every request. */
interface Vendor {
  /** Set if the service needs a key. Errors name this variable as a way to give one. */
  keyVariable?: string;
  /** Default: the key as a bearer token. */
  headers?(apiKey: string): Record<string, string | undefined>;
}

/** A host with a key for each tenant has no end of them, and every report is searched for each one kept. */
const maxRecentKeys = 100;

/** A service that we address ourselves, with our own key, sockets and timeouts. */
export class Endpoint implements Service {
  readonly id: string;
  readonly url: URL;
  readonly #options: HttpModelOptions;
  readonly #headers: Record<string, string>;
  readonly #vendor: Vendor;
  readonly #transport: Transport;
  readonly #exchanges: Exchanges;
  readonly #recentKeys = new Set<string>();

  constructor(options: HttpModelOptions & { id: string; baseURL: string }, vendor: Vendor = {}) {
    this.id = options.id;
    this.url = parseBaseURL(options);
    this.#exchanges = new Exchanges(options);
    this.#options = options;
    this.#headers = Object.fromEntries(
      Object.entries(options.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]),
    );
    this.#vendor = vendor;
    this.#transport = options.fetch ? fetchTransport(options.fetch) : nodeTransport();
  }

  async request(path: string, body: object | undefined, call: Call): Promise<unknown> {
    const apiKey = await this.#key(call.context);
    const url = new URL(path, this.url.origin + this.url.pathname.replace(/\/*$/, "/"));
    // Azure, for one, wants its `api-version` in the query of every request.
    for (const [name, value] of this.url.searchParams) url.searchParams.set(name, value);
    const headers = defined({
      "user-agent": "turnwise",
      ...(body && { "content-type": "application/json" }),
      ...(apiKey && (this.#vendor.headers?.(apiKey) ?? { authorization: `Bearer ${apiKey}` })),
      ...call.headers,
      ...this.#headers,
    }) as Record<string, string>;
    const request = { url, method: body ? "POST" : "GET", headers, body: body && new JsonBytes(body) };
    const origin = this.#origin(apiKey);
    return this.#exchanges.run({
      open: (signal) => replyTo(request, this.#transport, origin, signal),
      sink: sinkFor(call),
      origin,
      errorOf: networkError,
      signal: call.signal,
      timeoutMs: call.timeoutMs,
    });
  }

  /** Its key, or the latest that an `apiKey` function gave, and the credentials in its headers and address. */
  secrets(): string[] {
    const { apiKey } = this.#options;
    return this.#credentials(typeof apiKey === "string" ? [apiKey.trim()] : [...this.#recentKeys]).filter(
      isDistinctive,
    );
  }

  /** Ends its requests and sockets. A later request opens new ones. */
  async close(): Promise<void> {
    this.#exchanges.close();
    this.#transport.close();
  }

  async #key(context: JsonObject = {}): Promise<string | undefined> {
    const { apiKey } = this.#options;
    const key = (typeof apiKey === "function" ? await apiKey(context) : apiKey)?.trim() || undefined;
    if (!key && this.#vendor.keyVariable) {
      throw new TurnwiseError({
        code: "not-signed-in",
        problem: `"${this.id}" has no key.`,
        remedy: this.#keyRemedy(),
      });
    }
    if (key && /[^\x20-\x7e]/.test(key)) {
      throw invalidOption(this.id, "the key holds a line break or a character outside ASCII.", "Copy the key again.");
    }
    if (key) this.#remember(key);
    return key;
  }

  #remember(key: string): void {
    this.#recentKeys.delete(key);
    this.#recentKeys.add(key);
    const [oldest = ""] = this.#recentKeys;
    if (this.#recentKeys.size > maxRecentKeys) this.#recentKeys.delete(oldest);
  }

  #keyRemedy(): string {
    return `Pass a valid \`apiKey\`${this.#vendor.keyVariable ? `, or set ${this.#vendor.keyVariable}` : ""}.`;
  }

  #origin(apiKey: string | undefined): Origin {
    return {
      label: `"${this.id}" (${this.url.host})`,
      keyRemedy: this.#keyRemedy(),
      redact: (text) => withoutCredentials(text, this.#credentials([apiKey])),
    };
  }

  #credentials(keys: (string | undefined)[]): string[] {
    const named = [...Object.entries(this.#headers), ...this.url.searchParams];
    const given = named.filter(([name]) => isSecretName(name)).map(([, value]) => withoutScheme(value));
    return [...keys.filter((key) => key !== undefined), ...given];
  }
}

function parseBaseURL({ id, baseURL }: { id: string; baseURL: string }): URL {
  const url = URL.parse(baseURL);
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw invalidOption(
      id,
      "`baseURL` is not an http or https URL.",
      "Write it in full, as in http://localhost:8080/v1.",
    );
  }
  if (url.username || url.password) {
    throw invalidOption(id, "`baseURL` holds a user name or password.", "Pass them in `headers`, as `authorization`.");
  }
  // The address of the chat route is often pasted for that of the API.
  url.pathname = url.pathname.replace(/\/chat\/completions\/?$/, "");
  return url;
}
