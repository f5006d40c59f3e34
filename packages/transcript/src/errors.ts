import type { Open } from "./values.ts";

/** The codes that the spine acts on. Other packages add their own; `docs/errors.md` lists them all. */
export type ErrorCode = Open<
  // The host's own mistakes.
  | "invalid-input"
  | "invalid-config"
  | "unknown-model"
  | "unknown-tool"
  | "duplicate-tool"
  | "conflict"
  | "not-found"
  | "closed"
  // A provider is out of reach: a fallback list moves on after these.
  | "not-signed-in"
  | "quota-exceeded"
  | "rate-limited"
  | "overloaded"
  | "server-error"
  | "unreachable"
  | "timeout"
  | "stream-cut"
  | "cli-not-found"
  | "cli-crashed"
  // A provider answered, but not usefully.
  | "bad-request"
  | "bad-response"
  | "context-overflow"
  | "history-refused"
  | "media-refused"
  | "tools-refused"
  | "unsupported"
  | "session-lost"
  | "invalid-output"
  // The turn was stopped.
  | "cancelled"
  | "interrupted"
  | "incomplete"
  | "blocked"
  | "over-budget"
  | "cost-unknown"
  | "policy-not-enforced"
  | "project-untrusted"
  | "sandbox-unavailable"
  | "options-lost"
  | "setup-failed"
  // The store.
  | "store-full"
  | "store-unavailable"
  | "store-incompatible"
  | "store-damaged"
  | "lease-lost"
  | "internal"
>;

/** An error as events and results hold it. `message` ends with `remedy`. */
export interface ErrorInfo {
  code: ErrorCode;
  message: string;
  remedy: string;
}

/** Tell errors apart by `code`: `instanceof` fails when a bundle holds two copies of this class. */
export class TurnwiseError extends Error {
  override readonly name = "TurnwiseError";
  readonly code: ErrorCode;
  readonly remedy: string;
  /** How long the service asked us to wait. */
  readonly retryAfterMs: number | undefined;

  constructor(details: { code: ErrorCode; problem: string; remedy: string; retryAfterMs?: number; cause?: unknown }) {
    super(`${details.problem} ${details.remedy}`, { cause: details.cause });
    this.code = details.code;
    this.remedy = details.remedy;
    this.retryAfterMs = details.retryAfterMs;
  }

  /** The throwable form of an error that an event holds. */
  static from({ code, message, remedy }: ErrorInfo): TurnwiseError {
    const error = new TurnwiseError({ code, problem: "", remedy });
    error.message = message;
    return error;
  }
}

/** Use it in place of `instanceof`: it also knows errors from another copy of this package. */
export function isTurnwiseError(error: unknown, code?: ErrorCode): error is TurnwiseError {
  if (!(error instanceof Error) || error.name !== "TurnwiseError") return false;
  return code === undefined || (error as TurnwiseError).code === code;
}

/** Turns anything thrown into JSON. What is not ours gets the code `internal`. */
export function errorInfo(error: unknown): ErrorInfo {
  if (isTurnwiseError(error)) return { code: error.code, message: error.message, remedy: error.remedy };
  const remedy = "Check the provider or plugin that threw this.";
  return { code: "internal", message: `${messageOf(error).replace(/\.?$/, ".")} ${remedy}`, remedy };
}

/** The text of anything thrown, an `Error` or not. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
