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
