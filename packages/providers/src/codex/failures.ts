import type { ErrorCode } from "@turnwise/transcript";
import type { Failure } from "../agent/index.ts";
import type { TurnError } from "./protocol.ts";

const codes: Record<string, ErrorCode> = {
  contextWindowExceeded: "context-overflow",
  usageLimitExceeded: "quota-exceeded",
  sessionBudgetExceeded: "quota-exceeded",
  apiKeySpendLimitExceeded: "quota-exceeded",
  projectSpendLimitExceeded: "quota-exceeded",
  organizationSpendLimitExceeded: "quota-exceeded",
  rateLimitExceeded: "rate-limited",
  serverOverloaded: "overloaded",
  flexUnavailable: "overloaded",
  policyCapacityUnavailable: "overloaded",
  internalServerError: "server-error",
  unauthorized: "not-signed-in",
  modelNotFound: "unknown-model",
  badRequest: "bad-request",
};

export function failureOf({ message, additionalDetails, codexErrorInfo: info }: TurnError): Failure {
  const words = [message, additionalDetails].filter(Boolean).join(": ");
  if (typeof info === "string") {
    // A 400 is passed on as its bare body, with no status.
    return { message: words, code: codes[info], status: info === "other" && message[0] === "{" ? 400 : undefined };
  }
  return { message: words, status: Object.values(info ?? {})[0]?.httpStatusCode ?? undefined };
}
