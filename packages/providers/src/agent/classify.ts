import { type Program, signInRemedy } from "@turnwise/process";
import { type ErrorCode, TurnwiseError } from "@turnwise/transcript";
import { retryAfterInText } from "./retry-after.ts";

/** These outrank the status: a spent quota comes as 400, 403 or 429, and an overflow as 400. */
const telling: [RegExp, ErrorCode][] = [
  [
    /context[ _](length|window)|(prompt|input) is too long|maximum context|exceeds the maximum number of tokens/i,
    "context-overflow",
  ],
  [
    /usage[ _]limit|credit balance|insufficient[ _](quota|credits|funds|balance)|hit your .{0,20}limit/i,
    "quota-exceeded",
  ],
  [/overloaded|at capacity/i, "overloaded"],
];

/** Google says "quota" of a limit per minute too, and asks for a retry in seconds even when the limit is a day's or zero. */
const LASTING_QUOTA = /per[ _-]?day|daily|limit: 0\b/i;
const PASSING_QUOTA =
  /per[ _-]?min|retry in [\d.]+m?s|retryDelay|RESOURCE_EXHAUSTED|resource has been exhausted|\/rate-limits/i;

const hinting: [RegExp, ErrorCode][] = [
  [/rate[ _-]?limit|too many requests/i, "rate-limited"],
  [/unauthori[sz]ed|authenticat|api[ _-]?key|not (logged|signed) in|\/login/i, "not-signed-in"],
  [/timed? ?out/i, "timeout"],
  [
    /ECONNREFUSED|ENOTFOUND|connection (refused|error|failed)|(unable to|cannot) connect|fetch failed|error sending request/i,
    "unreachable",
  ],
  [/stream (disconnected|closed|ended)|ECONNRESET|socket|terminated/i, "stream-cut"],
];

const byStatus: Record<number, ErrorCode> = {
  401: "not-signed-in",
  402: "quota-exceeded",
  403: "not-signed-in",
  408: "timeout",
  413: "context-overflow",
  429: "rate-limited",
  503: "overloaded",
  529: "overloaded",
};

const remedies: Partial<Record<ErrorCode, string>> = {
  "context-overflow": "Shorten the input, or use a model with a larger window.",
  "quota-exceeded": "Wait for the quota to reset, add credit, or list a fallback model.",
  "rate-limited": "Wait and retry, or list a fallback model.",
  unreachable: "Check the network and the agent's base URL.",
  "bad-request": "Check the model name and the agent's settings.",
};

/** A failure of an agent's model, as the agent reported it. */
export interface Failure {
  /** Already redacted. */
  message: string;
  status?: number | undefined;
  /** Give it when the agent named the cause itself. */
  code?: ErrorCode | undefined;
  /** When the limit that it met resets, in milliseconds since 1970. */
  resetsAt?: number | undefined;
  /** Set while the agent's own retry may still help. */
  mayPass?: boolean | undefined;
}

/** The code for a failure. Without a `status`, it looks for one in the message. */
export function classify({ message, status = statusIn(message), code, mayPass }: Failure): ErrorCode {
  const first = (table: [RegExp, ErrorCode][]): ErrorCode | undefined =>
    table.find(([pattern]) => pattern.test(message))?.[1];
  const known = code ?? first(telling);
  if (known) return known;
  if (/quota/i.test(message))
    return !LASTING_QUOTA.test(message) && (mayPass || PASSING_QUOTA.test(message)) ? "rate-limited" : "quota-exceeded";
  if (status !== undefined && status >= 400)
    return byStatus[status] ?? (status >= 500 ? "server-error" : "bad-request");
  return first(hinting) ?? "bad-response";
}

/** The error to throw for a failure, with its remedy. */
export function agentError(program: Program, failure: Failure): TurnwiseError {
  const code = classify(failure);
  const remedy =
    code === "not-signed-in" ? signInRemedy(program) : (remedies[code] ?? "Retry, or list a fallback model.");
  const words = failure.message.slice(0, 2000).toWellFormed().replace(/\.?$/, ".");
  const retryAfterMs = code === "quota-exceeded" || code === "rate-limited" ? retryAfter(failure) : undefined;
  return new TurnwiseError({ code, problem: `${program.name} failed: ${words}`, remedy, retryAfterMs });
}

function retryAfter({ message, resetsAt }: Failure): number | undefined {
  if (resetsAt !== undefined) return Math.max(resetsAt - Date.now(), 0);
  return LASTING_QUOTA.test(message) && PASSING_QUOTA.test(message) ? undefined : retryAfterInText(message);
}

function statusIn(message: string): number | undefined {
  const digits = /(?:^|(?:status|code|error|http)\W{1,3})([45]\d\d)\b/i.exec(message)?.[1];
  return digits ? Number(digits) : undefined;
}
