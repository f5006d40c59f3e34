import type { ErrorCode, FinishReason } from "@turnwise/transcript";
import type { Failure } from "../agent/index.ts";
import type { Frame } from "./protocol.ts";

const codes: Record<string, ErrorCode> = {
  authentication_failed: "not-signed-in",
  oauth_org_not_allowed: "not-signed-in",
  billing_error: "quota-exceeded",
  model_not_found: "unknown-model",
};

/**
 * How a `result` ends its turn. A failed request has the subtype `success`, so only `is_error` tells.
 * `kind` is the `error` of the made-up message that came before it.
 */
export function endingOf(result: Frame, kind: string | undefined): { reason: FinishReason } | Failure {
  if (result.stop_reason === "refusal") return { reason: "refusal" };
  if (result.stop_reason === "max_tokens" || kind === "max_output_tokens") return { reason: "length" };
  if (!result.is_error) return { reason: "done" };
  const message = result.result || result.errors?.join("\n") || result.terminal_reason || "It gave no reason";
  return { message, status: result.api_error_status ?? undefined, code: codes[kind ?? ""] };
}

/** Claude Code retries a 401 for minutes. Only the first retry can help, after it has refreshed a token. */
export function hopelessRetry({ subtype, error_status: status, attempt = 0 }: Frame): Failure | undefined {
  if (subtype !== "api_retry" || status !== 401 || attempt < 2) return undefined;
  return { message: "The API refused its credentials (401)", status };
}
