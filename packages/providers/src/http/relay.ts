/** Requests that another library sends for us. They get our timeouts and our error codes, and keep its keys out of errors. */
import { isTurnwiseError, messageOf, TurnwiseError } from "@turnwise/transcript";
import { secretsIn, withoutCredentials } from "@turnwise/transcript/secrets";
import { badResponse, networkError, type Origin, refusalError, retryAfterIn } from "./errors.ts";
import { Exchanges, type Sink } from "./exchange.ts";
import { numberOf, objectOf, parseJson, textOf } from "./json.ts";
import { type HttpModelOptions, invalidOption } from "./options.ts";
import type { Call } from "./service.ts";

type Open<Piece> = (signal: AbortSignal) => Promise<AsyncIterable<Piece> | Iterable<Piece>>;

/** As the libraries of AWS, Google Cloud, Azure and the AI SDK say that they could not sign in. */
const noCredentials = /credential|api ?key|authenticat|\btoken\b|invalid_grant/i;
const noConnection = /fetch failed|connection|cannot connect|timed out|\bE(CONN|NOTFOUND|AI_AGAIN)/i;

export class Relay {
  readonly #exchanges: Exchanges;
  readonly #origin: Origin;

  /** `secrets` is asked each time, since a client renews its tokens. */
  constructor(options: HttpModelOptions & { id: string }, secrets: () => string[]) {
    const taken = (["baseURL", "apiKey", "fetch"] as const).find((name) => options[name] !== undefined);
    if (taken) throw invalidOption(options.id, `\`${taken}\` is given as well as \`client\`.`, "Set it on the client.");
    this.#exchanges = new Exchanges(options);
    this.#origin = {
      label: `"${options.id}"`,
      keyRemedy: "Check the credentials of the client or model that it was given.",
      redact: (text) => withoutCredentials(text, secrets()),
    };
  }

  /** Resolves to what the sink ends with. */
  run<Piece>(open: Open<Piece>, sink: Sink<Piece>, { signal, timeoutMs }: Call): Promise<unknown> {
    return this.#exchanges.run<Piece>({
      async open(stopped) {
        const pieces = await open(stopped);
        return {
          async read(onPiece) {
            for await (const piece of pieces) {
              if (stopped.aborted) return;
              onPiece(piece);
            }
          },
        };
      },
      sink,
      origin: this.#origin,
      errorOf: codedError,
      signal,
      timeoutMs,
    });
  }

  close(): void {
    this.#exchanges.close();
  }
}

/** The keys and tokens among the fields of a client, or among some headers. */
export function secretsOf(...holders: unknown[]): string[] {
  const fields = holders.flatMap((holder) => Object.entries(objectOf(holder)));
  return fields.flatMap(([name, value]) => (typeof value === "string" ? secretsIn({ [name]: value }) : []));
}

/** Goes by the error's fields, since its class belongs to a library that we do not load. */
function codedError(origin: Origin, error: unknown, answered: boolean): TurnwiseError {
  if (isTurnwiseError(error)) return error;
  const fields = objectOf(error);
  const message = textOf(fields.message) || messageOf(error);
  const status = numberOf(fields.status ?? fields.statusCode) ?? 0;
  if (status >= 400) {
    // Anthropic and OpenAI keep the body in `error`, the AI SDK in `responseBody`, and Google in the message.
    const body = fields.error ?? parseJson(textOf(fields.responseBody)) ?? parseJson(message) ?? message;
    const headers = new Headers((fields.headers ?? fields.responseHeaders) as Headers | undefined);
    return refusalError(origin, body, { status, retryAfterMs: retryAfterIn((name) => headers.get(name) ?? undefined) });
  }
  if (status >= 300) return badResponse(`${origin.label} redirects the request, which was not followed.`);
  const said = origin.redact(message).slice(0, 600).replace(/\.$/, "").toWellFormed();
  if (/TypeValidation|JSONParse|InvalidResponseData/.test(textOf(fields.name)))
    return badResponse(`${origin.label} could not read the reply: ${said}.`);
  if (answered || status > 0) return networkError(origin, error, true);
  const isNetwork = noConnection.test(message) && !/credential/i.test(message);
  if (isNetwork) return networkError(origin, error, false);
  const isSignIn = noCredentials.test(message);
  return new TurnwiseError({
    code: isSignIn ? "not-signed-in" : "bad-request",
    problem: `${origin.label} could not send the request: ${said}.`,
    remedy: isSignIn ? origin.keyRemedy : "Check the model's name and the options that it was given.",
  });
}
