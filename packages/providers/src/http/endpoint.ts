import { isTurnwiseError, type JsonObject, messageOf, TurnwiseError } from "@turnwise/transcript";
import { isDistinctive, isSecretName, withoutCredentials, withoutScheme } from "@turnwise/transcript/secrets";
import { badResponse, type Origin, parseReply, Refusal, refusalError } from "./errors.ts";
import { exchange, type Sink } from "./exchange.ts";
import { FrameReader, maxFrameChars, type Translator } from "./frames.ts";
import { mendSurrogates } from "./json.ts";
import type { HttpModelOptions } from "./options.ts";
import { fetchTransport, type HttpRequest, nodeTransport, type Transport } from "./transport.ts";

export interface Call {
  context?: JsonObject;
  signal?: AbortSignal;
  /** Takes the reply as a stream. Without it, the reply is one JSON document. */
  translator?: Translator;
  /** Shortens both timeouts, for a question that any live server answers at once. */
  timeoutMs?: number;
}

/** What a vendor's SDK is given for one call. */
export interface Connection {
  apiKey: string | undefined;
  baseURL: string;
  fetch: typeof fetch;
}

/** The longest delay that `setTimeout` takes. */
const maxDelayMs = 2 ** 31 - 1;

/** A host with a key for each tenant has no end of them, and every report is searched for each one kept. */
const maxRecentKeys = 100;

/** Switches off an SDK's own retries, timeout and logging. */
export const quietSdk = { maxRetries: 0, timeout: 7 * 86_400_000, logLevel: "off" } as const;

/** One service: its address, key, sockets and timeouts. Every request of every adapter goes through here. */
export class Endpoint {
  readonly id: string;
  readonly url: URL;
  readonly #options: HttpModelOptions;
  readonly #headers: Record<string, string>;
  readonly #keyVariable: string | undefined;
  readonly #transport: Transport;
  readonly #running = new Set<(reason: unknown) => void>();
  readonly #recentKeys = new Set<string>();

  /** With `keyVariable` the service needs a key, and errors name that variable as a way to give one. */
  constructor(options: HttpModelOptions & { id: string; baseURL: string }, keyVariable?: string) {
    this.id = options.id;
    this.url = parseBaseURL(options);
    for (const name of ["idleTimeoutMs", "firstByteTimeoutMs", "contextTokens"] as const) {
      const value = options[name];
      if (value !== undefined && !(value > 0))
        throw invalid(this.id, `\`${name}\` is ${value}.`, "Make it more than 0.");
    }
    this.#options = options;
    this.#headers = Object.fromEntries(
      Object.entries(options.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]),
    );
    this.#keyVariable = keyVariable;
    this.#transport = options.fetch ? fetchTransport(options.fetch) : nodeTransport();
  }

  /** Sends a request of our own making, with the key as a bearer token. With no `body` it is a GET. */
  async request(path: string, body: HttpRequest["body"], call: Call): Promise<unknown> {
    const apiKey = await this.#key(call.context);
    const headers: Record<string, string> = { "user-agent": "turnwise" };
    if (body) headers["content-type"] = "application/json";
    if (apiKey) headers.authorization = `Bearer ${apiKey}`;
    const url = new URL(path, this.url.origin + this.url.pathname.replace(/\/*$/, "/"));
    return this.#send({ url, method: body ? "POST" : "GET", headers, body }, apiKey, call);
  }

  /**
   * Lets a vendor's SDK make requests through us. With a `translator`, that reads the reply and the SDK gets an
   * empty one, because the SDKs' own stream parsers cost more than all the rest of a turn.
   */
  async throughSdk<Result>(call: Call, use: (connection: Connection) => Promise<Result>): Promise<Result> {
    const apiKey = await this.#key(call.context);
    let failure: { error: unknown } | undefined;
    const send: typeof fetch = async (input, { method = "GET", headers, body } = {}) => {
      const request = {
        url: new URL(String(input)),
        method,
        headers: Object.fromEntries(new Headers(headers)),
        body: typeof body === "string" ? mendSurrogates(body) : undefined,
      };
      try {
        const reply = await this.#send(request, apiKey, call);
        return call.translator ? new Response("") : Response.json(reply);
      } catch (error) {
        failure = { error };
        throw error;
      }
    };
    try {
      return await use({ apiKey, baseURL: this.url.origin + this.url.pathname.replace(/\/+$/, ""), fetch: send });
    } catch (error) {
      // Each SDK wraps what `fetch` throws in its own way.
      if (failure) throw failure.error;
      if (isTurnwiseError(error)) throw error;
      throw new TurnwiseError({
        code: "bad-request",
        problem: `The SDK behind "${this.id}" failed: ${this.#origin(apiKey).redact(messageOf(error))}`,
        remedy: "Check the model's name, `baseURL` and `vendorOptions`.",
      });
    }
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
    for (const stop of this.#running) {
      stop(new TurnwiseError({ code: "closed", problem: `"${this.id}" was closed.`, remedy: "Send again." }));
    }
    this.#transport.close();
  }

  async #send(request: HttpRequest, apiKey: string | undefined, call: Call): Promise<unknown> {
    const origin = this.#origin(apiKey);
    const { idleTimeoutMs = 180_000, firstByteTimeoutMs = idleTimeoutMs * 5 } = this.#options;
    const limit = call.timeoutMs ?? maxDelayMs;
    const sink = call.translator ? new FrameReader(call.translator) : new DocumentReader();
    Object.assign(request.headers, this.#headers);
    // Azure, for one, wants its `api-version` in the query of every request.
    for (const [name, value] of this.url.searchParams) request.url.searchParams.set(name, value);
    try {
      await exchange(request, sink, {
        transport: this.#transport,
        origin,
        idleTimeoutMs: Math.min(idleTimeoutMs, limit),
        firstByteTimeoutMs: Math.min(firstByteTimeoutMs, limit),
        signal: call.signal,
        running: this.#running,
      });
      return sink.end();
    } catch (error) {
      throw error instanceof Refusal ? refusalError(origin, error.body) : error;
    }
  }

  async #key(context: JsonObject = {}): Promise<string | undefined> {
    const { apiKey } = this.#options;
    const key = (typeof apiKey === "function" ? await apiKey(context) : apiKey)?.trim() || undefined;
    if (!key && this.#keyVariable) {
      throw new TurnwiseError({
        code: "not-signed-in",
        problem: `"${this.id}" has no key.`,
        remedy: this.#keyRemedy(),
      });
    }
    if (key && /[^\x20-\x7e]/.test(key)) {
      throw invalid(this.id, "the key holds a line break or a character outside ASCII.", "Copy the key again.");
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
    return `Pass a valid \`apiKey\`${this.#keyVariable ? `, or set ${this.#keyVariable}` : ""}.`;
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

class DocumentReader implements Sink {
  #text = "";

  push(text: string): void {
    this.#text += text;
    if (this.#text.length > maxFrameChars) throw badResponse("The reply is over 64 MiB.");
  }

  end(): unknown {
    return parseReply(this.#text.trimStart());
  }
}

function parseBaseURL({ id, baseURL }: { id: string; baseURL: string }): URL {
  const url = URL.parse(baseURL);
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw invalid(id, "`baseURL` is not an http or https URL.", "Write it in full, as in http://localhost:8080/v1.");
  }
  if (url.username || url.password) {
    throw invalid(id, "`baseURL` holds a user name or password.", "Pass them in `headers`, as `authorization`.");
  }
  // The address of the chat route is often pasted for that of the API.
  url.pathname = url.pathname.replace(/\/chat\/completions\/?$/, "");
  return url;
}

function invalid(id: string, problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "invalid-config", problem: `For "${id}", ${problem}`, remedy });
}
