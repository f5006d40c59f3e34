import { type ErrorCode, type ErrorInfo, errorInfo, isTurnwiseError, TurnwiseError } from "@turnwise/transcript";

const statuses: Record<string, number> = {
  "invalid-input": 400,
  "unknown-model": 400,
  "unknown-tool": 400,
  unsupported: 400,
  "bad-request": 400,
  "context-overflow": 400,
  unauthorized: 401,
  forbidden: 403,
  blocked: 403,
  "not-found": 404,
  "session-lost": 404,
  conflict: 409,
  "turn-ended": 409,
  cancelled: 409,
  "too-large": 413,
  "rate-limited": 429,
  "quota-exceeded": 429,
  internal: 500,
  "invalid-config": 500,
  closed: 503,
  "store-damaged": 500,
  "options-lost": 409,
  "store-unavailable": 503,
  "files-unavailable": 503,
  "store-full": 507,
};

export function refusal(code: ErrorCode, problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code, problem, remedy });
}

/** The same answer for what does not exist and for what is someone else's. */
export function notFound(what: string): TurnwiseError {
  return refusal("not-found", `There is no such ${what}.`, "It may have been deleted; check its id.");
}

export function gatewayClosed(): TurnwiseError {
  const remedy = "The turn was not cancelled: read the rest in its conversation.";
  return refusal("closed", "The gateway closed before the answer was complete.", remedy);
}

/** What is not one of our errors may hold anything, so a client learns nothing of it. */
export function publicError(error: unknown): ErrorInfo {
  if (isTurnwiseError(error)) return errorInfo(error);
  return errorInfo(
    refusal("internal", "The gateway failed.", "Its host can read the cause with the `onError` option."),
  );
}

/** `{ error: { code, message } }` is also the shape that OpenAI's clients read. */
export function errorResponse(error: unknown): Response {
  const info = publicError(error);
  const response = Response.json({ error: info }, { status: statuses[info.code] ?? 502 });
  if (info.code === "unauthorized") response.headers.set("www-authenticate", "Bearer");
  if (isTurnwiseError(error) && error.retryAfterMs !== undefined)
    response.headers.set("retry-after", String(Math.ceil(error.retryAfterMs / 1000)));
  // OpenAI's clients retry by themselves, which would repeat whatever the turn had done.
  else response.headers.set("x-should-retry", "false");
  return response;
}

/** For a request that must not be sent again. The AI SDK ignores `x-should-retry`, and retries 408, 409, 429 and 5xx. */
export function finalErrorResponse(error: unknown): Response {
  const { status, body } = errorResponse(error);
  const isRetried = status >= 500 || [408, 409, 429].includes(status);
  const headers = { "content-type": "application/json", "x-should-retry": "false" };
  return new Response(body, { status: isRetried ? 424 : status, headers });
}

/** A reason to abort with. Given none, each `abort()` makes an error with a stack trace, which is most of its cost. */
export const noLongerWanted: Error = new DOMException("Nobody waits for this any more.", "AbortError");
