import { type ErrorInfo, TurnwiseError } from "@turnwise/transcript";

export interface RequestOptions {
  /** Default: `POST` with a `body`, and `GET` without. */
  method?: string;
  query?: object;
  /** Sent as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** Sends one request to the gateway. `path` begins with a slash. */
export type Transport = (
  path: string,
  init: { method: string; headers: Record<string, string>; body?: string; signal?: AbortSignal },
) => Promise<Response>;

/** Resolves to a successful response, and rejects with a coded error otherwise. */
export type Requester = (path: string, options?: RequestOptions) => Promise<Response>;

export type Token = string | (() => string | Promise<string>);

export function createRequester(transport: Transport, token: Token | undefined): Requester {
  return async (path, { body, method = body === undefined ? "GET" : "POST", query = {}, signal, ...options } = {}) => {
    const headers = { ...options.headers };
    if (token !== undefined) headers.authorization = `Bearer ${typeof token === "string" ? token : await token()}`;
    if (body !== undefined) headers["content-type"] = "application/json";
    const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined)));
    const init = { method, headers, body: JSON.stringify(body), signal };
    const response = await transport(search ? `${path}?${search}` : path, init).catch((cause: unknown) => {
      throw signal?.aborted ? cause : unreachable("The gateway did not answer.", cause);
    });
    if (!response.ok) throw await errorIn(response);
    return response;
  };
}

export function unreachable(problem: string, cause?: unknown): TurnwiseError {
  const remedy = "Check that it is running, and that the client's `url` leads to it.";
  return new TurnwiseError({ code: "unreachable", problem, remedy, cause });
}

async function errorIn(response: Response): Promise<TurnwiseError> {
  const body: { error?: ErrorInfo } | null = await response.json().catch(() => null);
  // A proxy in front of a gateway that is down answers with a page of its own.
  return body?.error?.code ? TurnwiseError.from(body.error) : unreachable(`The answer was HTTP ${response.status}.`);
}
