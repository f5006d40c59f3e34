import { messageOf, type Notice, TurnwiseError } from "@turnwise/transcript";

export function invalid(problem: string, remedy: string, cause?: unknown): TurnwiseError {
  return new TurnwiseError({ code: "invalid-input", problem, remedy, cause });
}

export function checkCount(name: string, value: number, most: number): number {
  if (Number.isInteger(value) && value >= 1 && value <= most) return value;
  throw invalid(`\`${name}\` is ${value}.`, `Use a whole number from 1 to ${most}.`);
}

export function failure(what: string, error: unknown): Notice {
  return { code: "knowledge-failed", level: "warning", message: `${what} failed: ${messageOf(error)}` };
}

export function uncheckedQuotes(cause: unknown): TurnwiseError {
  return new TurnwiseError({
    code: "store-unavailable",
    problem: `The history quotes documents or memories, and the knowledge index cannot say whether they may still be sent: ${messageOf(cause)}`,
    remedy: "Send the message again once the index is back, or start a new conversation.",
    cause,
  });
}
