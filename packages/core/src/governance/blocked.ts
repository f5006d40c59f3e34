import { TurnwiseError } from "@turnwise/transcript";

export function blocked(rule: string, problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "blocked", problem: `Blocked by the rule "${rule}": ${problem}.`, remedy });
}
